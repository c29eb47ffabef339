package streams

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go/jetstream"
)

// Only EVENTS has a limit, its ceiling. With DiscardNew that refuses every kind of
// producer, and leaves the later streams free to drain.

// ErrFull says that there is no room for new events.
var ErrFull = errors.New("storage is full")

// ErrCeilingTooHigh says that the NATS server or account cannot set so much aside.
var ErrCeilingTooHigh = errors.New("NATS has less storage than that")

// IsFull reports whether an error is ErrFull, or the refusal by the ceiling.
func IsFull(err error) bool {
	const storeFailed = 10077
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, ErrFull) || ok && refusal.ErrorCode == storeFailed && refusal.Description == "maximum bytes exceeded"
}

// finalIfFull makes a lack of room final once ctx has ended, so that a process that is
// stopping does not wait for any.
func finalIfFull(ctx context.Context, err error) error {
	if ctx.Err() != nil && IsFull(err) {
		return backoff.Permanent(err)
	}
	return err
}

// Usage is what the streams hold, in bytes.
type Usage struct {
	Total, Events uint64
	// Queued is in ROUTED, DELIVERIES and LANES.
	Queued uint64
	// Uncopied is about how much is yet to be copied for each of its endpoints.
	Uncopied uint64
	// Shared is in DELIVERIES, where up to MaxSharing deliveries have one body.
	Shared uint64
	// Ceiling is the most that EVENTS may hold. Zero is no limit.
	Ceiling uint64
	// LastEvent is a sequence.
	LastEvent uint64
}

// Usage surveys the streams.
func (s *Store) Usage(ctx context.Context) (u Usage, err error) {
	// A delivery is larger than its event by an envelope, ids and a signature.
	const copyOverhead = 384
	// In the order of the flow, what moves on meanwhile is not missed.
	for _, config := range layout(s.opts) {
		info, err := s.streams[config.Name].Info(ctx)
		if err != nil {
			return u, unavailable(err)
		}
		switch u.Total += info.State.Bytes; config.Name {
		case eventsStream:
			u.Events, u.LastEvent, u.Ceiling = info.State.Bytes, info.State.LastSeq, uint64(max(info.Config.MaxBytes, 0))
			unrouted := s.unfinished(ctx, info.State, fanoutDurable)
			u.Uncopied += share(info.State, unrouted) + copyOverhead*unrouted
		case routedStream:
			u.Uncopied += share(info.State, s.unfinished(ctx, info.State, signerDurable, wideDurable, bulkDurable, lateDurable))
			u.Queued += info.State.Bytes
		case deliveriesStream:
			u.Queued, u.Shared = u.Queued+info.State.Bytes, info.State.Bytes
		case lanesStream:
			u.Queued += info.State.Bytes
		}
	}
	return u, nil
}

// unfinished counts the messages that consumers have yet to finish. One that is
// being made again counts none until it is back.
func (s *Store) unfinished(ctx context.Context, state jetstream.StreamState, consumers ...durable) (messages uint64) {
	if state.Msgs == 0 {
		return 0
	}
	for _, d := range consumers {
		if info, err := s.consumerInfo(ctx, d); err == nil {
			messages += info.NumPending + uint64(info.NumAckPending)
		}
	}
	return messages
}

// SetCeiling has EVENTS refuse what would take it past so many bytes, or with zero
// nothing. A lower ceiling removes no event, but on one replica it cuts short an
// atomic batch that is being stored and no longer fits.
func (s *Store) SetCeiling(ctx context.Context, bytes uint64) error {
	const accountExceeded, serverExceeded, streamExceeded = 10002, 10047, 10122
	if old, err := s.natsIsBefore(2, 14, 7); err != nil {
		return err
	} else if old && bytes > 0 {
		return fmt.Errorf("NATS %s may drop stored events to meet a limit: upgrade it to 2.14.7 or later, or pass --max-storage 0", s.nc.ConnectedServerVersion())
	}
	info, err := s.streams[eventsStream].Info(ctx)
	if err != nil {
		return unavailable(err)
	}
	config := info.Config
	config.MaxBytes = int64(bytes)
	_, err = s.js.UpdateStream(ctx, config)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok &&
		(refusal.ErrorCode == accountExceeded || refusal.ErrorCode == serverExceeded || refusal.ErrorCode == streamExceeded) {
		return ErrCeilingTooHigh
	}
	return unavailable(err)
}

// AccountRoom returns how many bytes the NATS account lets the streams hold, each
// counted once. It is zero if the account sets no limit.
func (s *Store) AccountRoom(ctx context.Context) (uint64, error) {
	account, err := s.js.AccountInfo(ctx)
	if err != nil {
		return 0, unavailable(err)
	}
	replicas := max(s.opts.Replicas, 1)
	if tier, ok := account.Tiers["R"+strconv.Itoa(replicas)]; ok {
		return uint64(max(tier.Limits.MaxStore, 0)), nil
	}
	return uint64(max(account.Limits.MaxStore, 0) / int64(replicas)), nil
}

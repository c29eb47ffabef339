package streams

import (
	"context"
	"time"

	"github.com/maildeck-webhooks/maildeck/proto/record"
)

// Mark is a place in the two streams that tell what has happened.
type Mark struct {
	Events, Attempts uint64
}

// Place is where a message that is being followed lies.
type Place struct {
	Sequence uint64
	Stored   time.Time
	// Left is how many messages are known to be behind it.
	Left uint64
}

// HistoryEnd returns the last sequences of EVENTS and ATTEMPTS.
func (s *Store) HistoryEnd(ctx context.Context) (Mark, error) {
	events, err := s.state(ctx, eventsStream, "")
	if err != nil {
		return Mark{}, err
	}
	attempts, err := s.state(ctx, attemptsStream, "")
	return Mark{events.LastSeq, attempts.LastSeq}, err
}

// Identity tells this store from any other, for views that are kept on disk.
func (s *Store) Identity() string {
	return s.streams[eventsStream].CachedInfo().Created.UTC().Format(time.RFC3339Nano)
}

// FollowEvents visits every event past a sequence, until it fails or ctx ends.
func (s *Store) FollowEvents(ctx context.Context, after uint64, visit func(StoredEvent, Place) error) error {
	return s.tail(ctx, eventsStream, after, func(m message, left uint64) error { return visitAt(m, left, storedEvent, visit) })
}

// FollowOutcomes visits every message of ATTEMPTS past a sequence, until it fails
// or ctx ends.
func (s *Store) FollowOutcomes(ctx context.Context, after uint64, visit func(*record.OutcomePack, Place) error) error {
	r := &mender{store: s, reached: after}
	return s.tail(ctx, attemptsStream, after, func(next message, left uint64) error {
		return r.take(ctx, next, func(m message) error {
			return visitAt(m, left+min(next.Sequence-m.Sequence, 1), decodeAs[record.OutcomePack], visit)
		})
	})
}

func visitAt[T any](m message, left uint64, decode func(message) (T, error), visit func(T, Place) error) error {
	return decoding(decode, func(item T) error { return visit(item, Place{m.Sequence, m.Time, left}) })(m)
}

// RoutedThrough returns the sequence up to which fan-out has finished every event.
func (s *Store) RoutedThrough(ctx context.Context) (uint64, error) {
	needed, err := s.resumesAt(ctx, fanoutDurable)
	return needed - 1, err
}

// OutcomesBefore returns a sequence of ATTEMPTS past which lies all that is
// recorded of the events stored from t on.
func (s *Store) OutcomesBefore(ctx context.Context, t time.Time) (uint64, error) {
	span, err := s.span(ctx, attemptsStream, t.Add(-time.Minute), time.Time{})
	return span.After, err
}

// ScanOutcomes visits the messages of ATTEMPTS past a sequence that were stored
// before the call, and returns the sequence to go on from.
func (s *Store) ScanOutcomes(ctx context.Context, after uint64, visit func(*record.OutcomePack)) (uint64, error) {
	state, err := s.state(ctx, attemptsStream, "")
	if err != nil {
		return 0, err
	}
	r := &mender{store: s, reached: after}
	each := decoding(decodeAs[record.OutcomePack], func(pack *record.OutcomePack) error { visit(pack); return nil })
	if err := s.scanPatiently(ctx, attemptsStream, Span{after, state.LastSeq}, func(m message) error { return r.take(ctx, m, each) }); err != nil {
		return 0, err
	}
	return state.LastSeq, r.fill(ctx, state.LastSeq, each)
}

// ForgottenThrough returns the last event that may have had a routing or an
// outcome among those trimmed from ATTEMPTS, or zero.
func (s *Store) ForgottenThrough(ctx context.Context) (uint64, error) {
	// The two streams may be stamped by different servers.
	const clockSkew = 5 * time.Second
	state, err := s.attemptsState(ctx)
	if err != nil || state.FirstSeq <= 1 {
		return 0, err
	}
	var wholeFrom time.Time
	if state.Msgs > 0 {
		wholeFrom = state.FirstTime.Add(clockSkew)
	}
	span, err := s.span(ctx, eventsStream, time.Time{}, wholeFrom)
	return span.Through, err
}

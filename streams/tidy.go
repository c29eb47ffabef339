package streams

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/maildeck-webhooks/maildeck/proto/record"
)

const (
	tidyEvery = time.Second
	// Tidying holds up deliveries for some milliseconds. So while work goes on, it waits for
	// a file's worth, or less under a low limit, but for no more than so many rounds.
	trimFrom, trimFromLimitShare, trimWithin = 8 << 20, 512, 30
)

// errPutOff says that a trim has not happened yet, as during a backup, or
// while a consumer is missing.
var errPutOff = errors.New("the trim was put off")

// Tidy runs until ctx ends. It saves how far each consumer has got, so that one
// that is deleted resumes there, and trims the queues behind their consumers.
// The limit is that of all storage, in bytes, or zero for none.
func (s *Store) Tidy(ctx context.Context, limit func() uint64) error {
	saved := map[string]uint64{}
	ticker := time.NewTicker(tidyEvery)
	defer ticker.Stop()
	// One more round follows the last acknowledgement, which the server may not
	// have taken in yet.
	for round, again := 1, true; ; round++ {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		// A due round is never skipped: the process that acknowledged last may have ended.
		acked, due := s.acked.Swap(false), round%trimWithin == 0
		if !acked && !again && !due {
			continue
		}
		var worthwhile uint64
		if acked && !due {
			worthwhile = min(trimFrom, cmp.Or(limit(), math.MaxUint64)/trimFromLimitShare)
		}
		if again = true; s.consumed.Load() < worthwhile {
			continue
		}
		s.consumed.Store(0)
		err := s.tidy(ctx, saved, worthwhile)
		if again = acked || err != nil; err != nil && !errors.Is(err, errPutOff) && ctx.Err() == nil && s.nc.IsConnected() {
			s.log.Warn().Err(err).Msg("could not trim the queues")
		}
	}
}

// tidy leaves alone a queue that holds no more than worthwhile bytes.
func (s *Store) tidy(ctx context.Context, saved map[string]uint64, worthwhile uint64) error {
	states, consumers, err := s.survey(ctx)
	if err != nil {
		return err
	}
	var positions []outgoing
	var putOff error
	moved := map[string]uint64{}
	keep := map[string]uint64{routedStream: math.MaxUint64, deliveriesStream: math.MaxUint64}
	for _, d := range durables() {
		info, needed := consumers[d.name], uint64(0)
		hasMoved := info != nil && info.AckFloor.Consumer > 0 && info.AckFloor.Stream != saved[d.name]
		if _, queue := keep[d.stream]; hasMoved || info != nil && queue && states[d.stream].Msgs > 0 {
			if needed, err = s.floor(ctx, d, info, states[d.stream].LastSeq); err != nil {
				return err
			}
		}
		if least, queue := keep[d.stream]; queue {
			if keep[d.stream] = min(least, needed); info == nil && states[d.stream].Msgs > 0 {
				putOff = errPutOff
			}
		}
		if hasMoved {
			positions = append(positions, encode(consumerPrefix+d.name, &record.Position{Sequence: needed}))
			moved[d.name] = info.AckFloor.Stream
		}
	}
	if _, err := s.append(ctx, stateStream, positions, false); err != nil {
		return err
	}
	maps.Copy(saved, moved)
	for stream, before := range keep {
		if states[stream].Bytes > worthwhile && before > states[stream].FirstSeq {
			if err := s.purge(ctx, stream, "", before); err != nil {
				return err
			}
			if state, err := s.state(ctx, stream, ""); err != nil || state.FirstSeq < before {
				return cmp.Or(err, errPutOff)
			}
		}
	}
	return putOff
}

// survey returns the state of every stream, and then that of its consumers.
func (s *Store) survey(ctx context.Context) (map[string]jetstream.StreamState, map[string]*jetstream.ConsumerInfo, error) {
	states, consumers := map[string]jetstream.StreamState{}, map[string]*jetstream.ConsumerInfo{}
	for name, stream := range s.streams {
		state, err := s.state(ctx, name, "")
		if err != nil {
			return nil, nil, err
		}
		if states[name] = state; state.Consumers == 0 {
			continue
		}
		list := stream.ListConsumers(ctx)
		for info := range list.Info() {
			consumers[info.Name] = info
		}
		if err := list.Err(); err != nil {
			return nil, nil, unavailable(err)
		}
	}
	return states, consumers, nil
}

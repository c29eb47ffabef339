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
	// a file's worth, or less under a low ceiling, but for no more than so many rounds.
	trimFrom, trimFromCeilingShare, trimWithin = 8 << 20, 128, 30
)

// errPutOff says that a trim has not happened yet, as during a backup, or
// while a consumer is missing.
var errPutOff = errors.New("the trim was put off")

// Tidy runs until ctx ends. It saves how far each consumer has got, so that one
// that is deleted resumes there, and trims the queues behind their consumers.
func (s *Store) Tidy(ctx context.Context) error {
	t := newTidier(s)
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
		if again = true; acked && !due && s.consumed.Load() < t.worthwhile {
			continue
		}
		s.consumed.Store(0)
		err := t.tidy(ctx, !acked || due)
		if again = acked || err != nil; err != nil && !errors.Is(err, errPutOff) && ctx.Err() == nil && s.nc.IsConnected() {
			s.log.Warn().Err(err).Msg("could not trim the queues")
		}
	}
}

// tidier is what one round of tidying leaves to the next.
type tidier struct {
	store *Store
	// saved is each consumer's ack floor when its position was last saved.
	saved map[string]uint64
	// worthwhile is the bytes of work that call for a round.
	worthwhile uint64
}

func newTidier(s *Store) *tidier { return &tidier{store: s, saved: map[string]uint64{}} }

func (t *tidier) tidy(ctx context.Context, thoroughly bool) error {
	s := t.store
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
		hasMoved := info != nil && info.AckFloor.Consumer > 0 && info.AckFloor.Stream != t.saved[d.name]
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
	maps.Copy(t.saved, moved)
	events, err := s.streams[eventsStream].Info(ctx)
	if err != nil {
		return unavailable(err)
	}
	t.worthwhile = min(trimFrom, uint64(events.Config.MaxBytes)/trimFromCeilingShare) // No ceiling is -1, and so vast.
	for stream, before := range keep {
		if size := states[stream].Bytes; (thoroughly && size > 0 || size > t.worthwhile) && before > states[stream].FirstSeq {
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

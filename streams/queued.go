package streams

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/maildeck-webhooks/maildeck/proto/record"
)

// Queued is a run of a delivery that a stream holds.
type Queued struct {
	EventSequence uint64
	EndpointID    string
	Run           uint64
	// RetrySequence is set for a message of RETRIES. Only outcomes tell whether
	// that is still open.
	RetrySequence uint64
}

func queuedOf(d *record.Delivery) Queued {
	return Queued{EventSequence: d.EventSequence, EndpointID: d.EndpointId, Run: d.Run}
}

// ScanQueued visits what ROUTED, DELIVERIES, RETRIES, LANES and DLQ hold, without
// what their readers have passed, for as long as more returns true. A delivery
// that it misses has had an outcome recorded meanwhile, or is lost: the one move
// without an outcome, from ROUTED to DELIVERIES, follows the order of the scan.
func (s *Store) ScanQueued(ctx context.Context, more func() bool, visit func(Queued)) error {
	for _, scan := range []func(context.Context, func(Queued)) error{s.scanRouted, s.scanDeliveries, s.scanRetries, s.scanLanes, s.scanDead} {
		if !more() {
			break
		}
		if err := scan(ctx, visit); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) scanRouted(ctx context.Context, visit func(Queued)) error {
	return s.scanUnfinished(ctx, routedStream, decoding(decodeAs[record.RoutedPack], func(pack *record.RoutedPack) error {
		for _, e := range pack.Events {
			for _, endpointID := range e.EndpointIds {
				visit(Queued{EventSequence: e.EventSequence, EndpointID: endpointID, Run: e.Run})
			}
		}
		return nil
	}))
}

func (s *Store) scanDeliveries(ctx context.Context, visit func(Queued)) error {
	return s.scanUnfinished(ctx, deliveriesStream, func(m message) error { return visitPack(m, 0, visit) })
}

func (s *Store) scanRetries(ctx context.Context, visit func(Queued)) error {
	return s.scanStored(ctx, retriesStream, func(m message) error {
		return decoding(decodeAs[record.Delivery], func(d *record.Delivery) error {
			visit(Queued{d.EventSequence, d.EndpointId, d.Run, m.Sequence})
			return nil
		})(m)
	})
}

func (s *Store) scanLanes(ctx context.Context, visit func(Queued)) error {
	positions, err := s.lanePositions(ctx)
	if err != nil {
		return err
	}
	return s.scanStored(ctx, lanesStream, func(m message) error {
		lane, err := parseLane(strings.TrimPrefix(m.Subject, lanesPrefix))
		switch position := positions[lane]; {
		case err != nil || m.Sequence < position.GetSequence():
			return err
		case m.Sequence == position.GetSequence():
			return visitPack(m, int(position.Index), visit)
		default:
			return visitPack(m, 0, visit)
		}
	})
}

func (s *Store) scanDead(ctx context.Context, visit func(Queued)) error {
	return s.ScanStoredDeadLetters(ctx, func(letter DeadLetter) error {
		visit(queuedOf(letter.Delivery))
		return nil
	})
}

// visitPack visits the members of a pack of deliveries, from an index on.
func visitPack(m message, from int, visit func(Queued)) error {
	return decoding(deliveryPack, func(pack *record.DeliveryPack) error {
		for _, d := range pack.Deliveries[min(from, len(pack.Deliveries)):] {
			visit(queuedOf(d))
		}
		return nil
	})(m)
}

// scanStored visits the messages that were stored before the call.
func (s *Store) scanStored(ctx context.Context, stream string, visit func(message) error) error {
	state, err := s.state(ctx, stream, "")
	if err != nil || state.Msgs == 0 {
		return err
	}
	return s.scanPatiently(ctx, stream, Span{Through: state.LastSeq}, func(m message) error {
		if isSeal(m.Subject) {
			return nil
		}
		return visit(m)
	})
}

// scanUnfinished is scanStored from the position of each subject's consumer.
func (s *Store) scanUnfinished(ctx context.Context, stream string, visit func(message) error) (err error) {
	from := map[string]uint64{}
	for _, d := range durables() {
		if d.stream != stream {
			continue
		}
		if from[d.filter], err = s.resumesAt(ctx, d); err != nil {
			return err
		}
	}
	return s.scanStored(ctx, stream, func(m message) error {
		if m.Sequence < from[m.Subject] {
			return nil
		}
		return visit(m)
	})
}

// resumesAt returns the first sequence that a consumer may still need, or that it
// will be made again at if it was deleted.
func (s *Store) resumesAt(ctx context.Context, d durable) (uint64, error) {
	state, err := s.state(ctx, d.stream, "")
	if err != nil {
		return 0, err
	}
	info, err := s.consumerInfo(ctx, d)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		var saved record.Position
		_, err = s.lastRecord(ctx, stateStream, consumerPrefix+d.name, &saved)
		return max(saved.Sequence, 1), err
	}
	if err != nil {
		return 0, err
	}
	return s.floor(ctx, d, info, state.LastSeq)
}

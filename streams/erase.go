package streams

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/maildeck-webhooks/maildeck/proto/record"
)

// SecurelyDeleted names the streams whose messages are erased one by one.
func SecurelyDeleted() []string { return []string{eventsStream, attemptsStream, deadStream} }

// remove deletes one message, and reports whether it was there. It waits while a backup
// has yet to copy the stream. A secure delete rewrites the message's file, and holds up
// the stream for as long.
func (s *Store) remove(ctx context.Context, stream string, sequence uint64, secure bool) (found bool, err error) {
	if err := outwaitHold(ctx, func() error { return s.refuseIfHeld(ctx, stream) }); err != nil {
		return false, err
	}
	if secure {
		err = s.streams[stream].SecureDeleteMsg(ctx, sequence)
	} else {
		err = s.streams[stream].DeleteMsg(ctx, sequence)
	}
	if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
		if m, lookupErr := s.get(ctx, stream, lookup{Sequence: sequence}); m == nil {
			return false, lookupErr
		}
	}
	return err == nil, unavailable(err)
}

// erase is a secure delete that leaves the stream to others for half the time.
func (s *Store) erase(ctx context.Context, stream string, sequence uint64) (found bool, err error) {
	const longestRest = 200 * time.Millisecond
	start := time.Now()
	found, err = s.remove(ctx, stream, sequence, true)
	time.Sleep(min(time.Since(start), longestRest))
	return found, err
}

// EraseEvent removes an event from the disk, if it is there.
func (s *Store) EraseEvent(ctx context.Context, sequence uint64) error {
	_, err := s.erase(ctx, eventsStream, sequence)
	return err
}

// EraseDeadLetter removes one from the disk, and reports whether it was on the list.
func (s *Store) EraseDeadLetter(ctx context.Context, sequence uint64) (found bool, err error) {
	return s.erase(ctx, deadStream, sequence)
}

// ScanStoredEvents visits every message of EVENTS up to a sequence, whatever its subject.
func (s *Store) ScanStoredEvents(ctx context.Context, through uint64, visit func(StoredEvent) error) error {
	return s.scanPatiently(ctx, eventsStream, Span{Through: through}, decoding(storedEvent, visit))
}

// ScanCopies visits the deliveries that ROUTED, DELIVERIES, RETRIES and LANES hold, even
// those that have moved on. One of ROUTED stands for all its endpoints, and names none.
func (s *Store) ScanCopies(ctx context.Context, visit func(*record.Delivery)) error {
	packed := decoding(deliveryPack, func(pack *record.DeliveryPack) error {
		for _, d := range pack.Deliveries {
			visit(d)
		}
		return nil
	})
	for _, queue := range []struct {
		stream string
		visit  func(message) error
	}{
		{routedStream, decoding(decodeAs[record.RoutedPack], func(pack *record.RoutedPack) error {
			for _, e := range pack.Events {
				visit(&record.Delivery{EventSequence: e.EventSequence, Application: e.Application, Body: e.Body})
			}
			return nil
		})},
		{deliveriesStream, packed},
		{retriesStream, decoding(decodeAs[record.Delivery], func(d *record.Delivery) error { visit(d); return nil })},
		{lanesStream, packed},
	} {
		if err := s.scanStored(ctx, queue.stream, queue.visit); err != nil {
			return err
		}
	}
	return nil
}

// LastExpired returns the last event that retention is known to have removed, or zero.
func (s *Store) LastExpired(ctx context.Context) (uint64, error) {
	var expired record.Expired
	_, err := s.lastRecord(ctx, stateStream, expiredSubject, &expired)
	return expired.Sequence, err
}

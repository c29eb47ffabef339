package streams

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/maildeck-webhooks/maildeck/pkg/batch"
	"github.com/maildeck-webhooks/maildeck/proto/record"
)

const (
	// maxUnrecorded is how many batches may wait for their routings to be written.
	maxUnrecorded = 8
	// Written at once, routings would always compete for the disk with their own deliveries.
	routingsLinger = 25 * time.Millisecond
)

// FanOut is Process for EVENTS. The handler returns, in order, the events that it has queued with
// QueueRouted. Their routings are recorded beside the next batch, as ATTEMPTS may be busy with
// others' failures, and only then is the batch acknowledged. The rest get a routing to no
// endpoint, which tells them from an event that was skipped.
func (s *Store) FanOut(ctx context.Context, route func(context.Context, []StoredEvent) ([]*record.Routed, error)) {
	feed := newFeed(s, fanoutDurable, storedEvent)
	defer feed.Close()
	grace, cancel := Grace(ctx)
	defer cancel()
	unrecorded := batch.NewQueue[routedBatch]()
	var recording sync.WaitGroup
	defer recording.Wait()
	defer unrecorded.Close()
	recording.Go(func() { s.recordRoutings(grace, unrecorded) })

	for events, ack := range feed.batches(ctx) {
		var routed []*record.Routed
		if s.Insist(grace, "run "+fanoutDurable.name, func() (err error) {
			routed, err = route(grace, events)
			return err
		}) == nil {
			unrecorded.Push(routedBatch{slices.Concat(routed, unrouted(events, routed)), ack}, 1)
			unrecorded.WaitBelow(maxUnrecorded)
		}
	}
}

type routedBatch struct {
	events []*record.Routed
	ack    func()
}

func (s *Store) recordRoutings(ctx context.Context, unrecorded *batch.Queue[routedBatch]) {
	for unrecorded.Wait() {
		unrecorded.Gather(maxUnrecorded/2, routingsLinger)
		taken := unrecorded.Take(maxUnrecorded)
		var events []*record.Routed
		for _, b := range taken {
			events = append(events, b.events...)
		}
		if s.Insist(ctx, "record routings", func() error { return s.appendRoutings(ctx, events) }) == nil {
			for _, b := range taken {
				b.ack()
			}
		}
	}
}

func (s *Store) appendRoutings(ctx context.Context, events []*record.Routed) error {
	var messages []outgoing
	for part := range batch.Split(events, maxPack, func(e *record.Routed) int { return 96 + 32*len(e.EndpointIds) }) {
		messages = append(messages, encode(routineSubject, &record.OutcomePack{Routings: routingsOf(part)}))
	}
	_, err := s.append(ctx, attemptsStream, messages, false)
	return err
}

// unrouted returns the taken events that the routed, which are in the same order,
// leave out. They name no application, as theirs may be any bytes.
func unrouted(taken []StoredEvent, routed []*record.Routed) (left []*record.Routed) {
	for _, e := range taken {
		if len(routed) > 0 && routed[0].EventSequence == e.Sequence {
			routed = routed[1:]
		} else {
			left = append(left, &record.Routed{EventSequence: e.Sequence})
		}
	}
	return left
}

// routingsOf gives one routing to each stretch of events that go the same way.
func routingsOf(events []*record.Routed) (routings []*record.Routing) {
	var last *record.Routing
	for _, e := range events {
		if last == nil || last.Run != e.Run || !slices.Equal(last.EndpointIds, e.EndpointIds) {
			last = &record.Routing{Application: e.Application, EndpointIds: e.EndpointIds, Run: e.Run}
			routings = append(routings, last)
		}
		last.EventSequences = append(last.EventSequences, e.EventSequence)
	}
	return routings
}

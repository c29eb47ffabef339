package api

import (
	"context"
	"slices"

	"github.com/maildeck-webhooks/maildeck/pkg/client"
	"github.com/maildeck-webhooks/maildeck/pkg/event"
	"github.com/maildeck-webhooks/maildeck/pkg/ident"
	"github.com/maildeck-webhooks/maildeck/pkg/tracing"
	"github.com/maildeck-webhooks/maildeck/streams"
)

// accept returns once the events are on disk. Each must name its application. The
// index tells the repeats of older events, and the stream those of recent ones.
func (s *Service) accept(ctx context.Context, from tracing.Origin, drafts ...event.Draft) (accepted []client.Accepted, err error) {
	span := s.Tracer.Publish(from, len(drafts))
	defer func() { span.End(err) }()
	traceparent := span.Traceparent()
	repeats, err := s.areStored(drafts)
	if err != nil {
		return nil, err
	}
	accepted = make([]client.Accepted, len(drafts))
	events, answerOf := make([]streams.NewEvent, 0, len(drafts)), make([]*client.Accepted, 0, len(drafts))
	for i, draft := range drafts {
		e := streams.NewEvent{Draft: draft, Unique: draft.ID == "", Traceparent: traceparent}
		if e.Unique {
			e.ID = ident.New(event.IDPrefix)
		}
		if accepted[i] = (client.Accepted{ID: e.ID, Duplicate: repeats[i]}); !repeats[i] {
			events, answerOf = append(events, e), append(answerOf, &accepted[i])
		}
	}
	if err := s.needRoom(len(events)); err != nil {
		return nil, err
	}
	flights := s.pacer.admit(ctx, s.costs(events))
	stored, err := s.appendEvents(ctx, events)
	s.pacer.stored(flights, events, stored)
	if err != nil {
		return nil, err
	}
	fresh := 0
	for i, result := range stored {
		if answerOf[i].Duplicate = result.Duplicate; !result.Duplicate {
			fresh++
		}
	}
	s.published.add(fresh, len(drafts)-fresh)
	span.Duplicates(len(drafts) - fresh)
	return accepted, nil
}

// appendEvents checks the types again, as one may have been deleted while the request was paced.
func (s *Service) appendEvents(ctx context.Context, events []streams.NewEvent) ([]streams.Accepted, error) {
	for i := range events {
		if err := s.checkType(ctx, events[i].Type); err != nil {
			return nil, err
		}
	}
	return s.Store.AppendEvents(ctx, events)
}

// areStored reports of each draft whether the index has an event with its application and id.
func (s *Service) areStored(drafts []event.Draft) ([]bool, error) {
	found, err := s.Index.FindEach(drafts)
	if err != nil {
		return nil, err
	}
	stored := make([]bool, len(drafts))
	for i, sequences := range found {
		earlier := slices.DeleteFunc(sequences, func(sequence uint64) bool { return !s.isEvent(drafts[i].Application, sequence) })
		stored[i] = len(earlier) > 0 && !s.Index.Expired(slices.Max(earlier))
	}
	return stored, nil
}

// costs estimates the work that events make for fan-out and the signer, by
// application. A small event for one endpoint costs one.
func (s *Service) costs(events []streams.NewEvent) map[string]int64 {
	const bytesPerUnit, endpointsPerUnit = 2 << 10, 3
	costs := map[string]int64{}
	for _, e := range events {
		costs[e.Application] += int64(1 + len(e.Data)/bytesPerUnit)
	}
	for application := range costs {
		costs[application] *= int64(1 + len(s.Registry.EndpointsOf(application))/endpointsPerUnit)
	}
	return costs
}

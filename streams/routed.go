package streams

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/maildeck-webhooks/maildeck/pkg/batch"
	"github.com/maildeck-webhooks/maildeck/pkg/event"
	"github.com/maildeck-webhooks/maildeck/proto/record"
)

// Routed returns a run of the event, for some endpoints.
func (e StoredEvent) Routed(envelope event.Envelope, run uint64, queuedAt time.Time, endpointIDs ...string) *record.Routed {
	return &record.Routed{
		EventSequence: e.Sequence, EventId: envelope.ID, Application: e.Application, Body: envelope.JSON,
		EndpointIds: endpointIDs, Run: run, QueuedAt: queuedAt.UnixMilli(),
	}
}

// AppendRouted queues events for signing, and then records on ATTEMPTS where they
// go. The config sequence is what the routing saw.
func (s *Store) AppendRouted(ctx context.Context, configSequence uint64, events []*record.Routed) error {
	// In this order, a routing proves that its deliveries were queued.
	if _, err := s.QueueRouted(ctx, configSequence, events, func(string) bool { return false }); err != nil {
		return err
	}
	return s.appendRoutings(ctx, events)
}

// QueueRouted is the first half of AppendRouted, for a handler of FanOut. Behind reports
// whether an endpoint's deliveries are being parked. It returns the applications that have
// work for the signer now: the late queue waits on purpose, and publishers must not wait with it.
func (s *Store) QueueRouted(ctx context.Context, configSequence uint64, events []*record.Routed, behind func(endpointID string) bool) (signing map[string]bool, err error) {
	var messages []outgoing
	signing = map[string]bool{}
	for subject, members := range bySigningQueue(events, behind) {
		for pack := range batch.Split(members, maxPack, WeightOf) {
			messages = append(messages, encode(subject, &record.RoutedPack{ConfigSequence: configSequence, Events: pack}))
		}
		if subject != routedLateSubject {
			for _, e := range members {
				signing[e.Application] = true
			}
		}
	}
	_, err = s.append(ctx, routedStream, messages, false)
	return signing, err
}

// bySigningQueue sets apart what would stand in front of others' events: as bulk, the work
// of jobs and of applications that bring many deliveries at once; and as wide, an event
// for so many endpoints that it costs a sync in most partitions. If so many are behind, their
// part is late: it would only wait, and so can wait to share those syncs.
func bySigningQueue(events []*record.Routed, behind func(string) bool) map[string][]*record.Routed {
	const bulkFrom = 1000
	deliveries := map[string]int{}
	for _, e := range events {
		deliveries[e.Application] += len(e.EndpointIds)
	}
	queues := map[string][]*record.Routed{}
	for _, e := range events {
		if e.Background || deliveries[e.Application] > bulkFrom {
			queues[routedBulkSubject] = append(queues[routedBulkSubject], e)
			continue
		}
		if late, prompt := splitLate(e.EndpointIds, behind); len(late) > Partitions {
			queues[routedLateSubject] = append(queues[routedLateSubject], narrowed(e, late))
			e = narrowed(e, prompt)
		}
		if len(e.EndpointIds) > Partitions {
			queues[routedWideSubject] = append(queues[routedWideSubject], e)
		} else if len(e.EndpointIds) > 0 {
			queues[routedLiveSubject] = append(queues[routedLiveSubject], e)
		}
	}
	return queues
}

// splitLate asks only about endpoints that are many enough to make a late part.
func splitLate(endpointIDs []string, behind func(string) bool) (late, prompt []string) {
	if len(endpointIDs) <= Partitions {
		return nil, endpointIDs
	}
	for _, id := range endpointIDs {
		if behind(id) {
			late = append(late, id)
		} else {
			prompt = append(prompt, id)
		}
	}
	return late, prompt
}

func narrowed(e *record.Routed, endpointIDs []string) *record.Routed {
	part := proto.CloneOf(e)
	part.EndpointIds = endpointIDs
	return part
}

// WeightOf is about what signing an event takes, in bytes. It grows with the endpoints, as the signer writes a copy for each.
func WeightOf(e *record.Routed) int {
	const perEndpoint, copiesPerWeight = 256, 2
	endpoints := len(e.EndpointIds)
	return (len(e.Body) + perEndpoint) * max(endpoints, copiesPerWeight) / copiesPerWeight
}

// Routed is what the signer consumes, side by side.
func (s *Store) Routed() (live, wide, bulk, late *Feed[*record.RoutedPack]) {
	late = s.routed(lateDurable)
	late.linger = time.Second
	return s.routed(signerDurable), s.routed(wideDurable), s.routed(bulkDurable), late
}

func (s *Store) routed(d durable) *Feed[*record.RoutedPack] {
	feed := newFeed(s, d, decodeAs[record.RoutedPack])
	feed.weigh = func(pack *record.RoutedPack) (weight int) {
		for _, e := range pack.Events {
			weight += WeightOf(e)
		}
		return weight
	}
	return feed
}

// UnsignedPacks returns how many messages of the bulk queue the signer has yet to finish.
func (s *Store) UnsignedPacks(ctx context.Context) (uint64, error) {
	info, err := s.consumerInfo(ctx, bulkDurable)
	if err != nil {
		return 0, err
	}
	return info.NumPending + uint64(info.NumAckPending), nil
}

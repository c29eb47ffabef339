// Package signer makes one signed delivery for each endpoint of a routed event,
// and signs afresh for the delivery service, which never holds a master key.
package signer

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/maildeck-webhooks/maildeck/pkg/clock"
	"github.com/maildeck-webhooks/maildeck/pkg/registry"
	"github.com/maildeck-webhooks/maildeck/pkg/signing"
	"github.com/maildeck-webhooks/maildeck/pkg/tracing"
	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

// Config is what the service needs.
type Config struct {
	Store    *streams.Store
	Registry *registry.Registry
	Vault    signing.Vault
	Tracer   *tracing.Tracer
	Log      zerolog.Logger
}

// Service turns ROUTED into DELIVERIES.
type Service struct {
	Config
	// crowdedAt is when delivery last said so, in Unix nanoseconds.
	crowdedAt atomic.Int64
}

// New returns the service.
func New(config Config) *Service { return &Service{Config: config} }

// Run blocks until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	stop, err := s.Store.ServeSigning(func(request *record.SignRequest) *record.SignReply {
		reply, err := s.signAfresh(ctx, request)
		if err != nil {
			return &record.SignReply{Error: err.Error()}
		}
		return reply
	})
	if err != nil {
		return err
	}
	defer stop()
	stopWatching, err := s.Store.WatchCrowding(func() { s.crowdedAt.Store(time.Now().UnixNano()) })
	if err != nil {
		return err
	}
	defer stopWatching()
	var queues sync.WaitGroup
	live, wide, bulk, late := s.Store.Routed()
	queues.Go(func() { live.Process(ctx, s.signLive) })
	queues.Go(func() { wide.Process(ctx, s.signInTurn) })
	queues.Go(func() { bulk.Process(ctx, s.signBulk) })
	queues.Go(func() { late.Process(ctx, s.signLate) })
	queues.Wait()
	return nil
}

// signLive rests after a batch that is spread over many applications and yet far from full, so
// that the next is larger: its syncs, one for each partition, are what it costs. A few
// applications could not fill it, as the API paces each.
func (s *Service) signLive(ctx context.Context, packs []*record.RoutedPack) error {
	const fullFrom, longestRest = 512 << 10, 100 * time.Millisecond
	start := time.Now()
	if err := s.sign(ctx, packs, true, s.Store.AppendDeliveries); err != nil {
		return err
	}
	applications, weight := map[string]bool{}, 0
	for _, pack := range packs {
		for _, e := range pack.Events {
			applications[e.Application], weight = true, weight+streams.WeightOf(e)
		}
	}
	if len(applications) > streams.Partitions && weight < fullFrom {
		rest(ctx, start, longestRest)
	}
	return nil
}

func (s *Service) signInTurn(ctx context.Context, packs []*record.RoutedPack) error {
	return s.sign(ctx, packs, true, s.Store.AppendDeliveriesInTurn)
}

// signLate leaves the signatures out, as they would be stale by the time of an attempt.
func (s *Service) signLate(ctx context.Context, packs []*record.RoutedPack) error {
	return s.sign(ctx, packs, false, s.Store.AppendDeliveriesInTurn)
}

// signBulk rests while delivery is crowded.
func (s *Service) signBulk(ctx context.Context, packs []*record.RoutedPack) error {
	const crowdedFor, longestRest = time.Second, 500 * time.Millisecond
	start := time.Now()
	err := s.signInTurn(ctx, packs)
	if err == nil && time.Since(time.Unix(0, s.crowdedAt.Load())).Abs() < crowdedFor {
		rest(ctx, start, longestRest)
	}
	return err
}

// rest follows work that began at start, so that a queue is worked on a sixth of the time.
func rest(ctx context.Context, start time.Time, longest time.Duration) {
	clock.Sleep(ctx, min(5*time.Since(start), longest))
}

func (s *Service) sign(ctx context.Context, packs []*record.RoutedPack, ahead bool, queue func(context.Context, uint64, []*record.Delivery) error) (err error) {
	var spans tracing.Spans
	defer func() { spans.End(err) }()
	var deliveries []*record.Delivery
	through := map[string]uint64{}
	now := time.Now().Unix()
	for _, pack := range packs {
		if err := s.Registry.Reach(ctx, pack.ConfigSequence); err != nil {
			return err
		}
		for _, e := range pack.Events {
			through[e.Application] = max(through[e.Application], e.EventSequence)
			traceparent := spans.Add(s.Tracer.Sign(e))
			for _, endpointID := range e.EndpointIds {
				d := &record.Delivery{
					EventSequence: e.EventSequence, EventId: e.EventId, Application: e.Application, Body: e.Body,
					EndpointId: endpointID, Run: e.Run, QueuedAt: e.QueuedAt, Background: e.Background, Traceparent: traceparent,
				}
				if ahead {
					d.Signature = s.signAhead(e, endpointID, now)
				}
				deliveries = append(deliveries, d)
			}
		}
	}
	if err := queue(ctx, s.Registry.Sequence(), deliveries); err != nil {
		return err
	}
	s.Store.AnnounceProgress(through)
	return nil
}

// signAhead returns nil where a signature made now would not be used. Delivery
// then asks for one, or cancels the delivery if the endpoint is gone.
func (s *Service) signAhead(e *record.Routed, endpointID string, now int64) *record.Signature {
	endpoint := s.Registry.Endpoint(endpointID)
	if endpoint == nil || e.Background || signing.HasSealedHeaders(endpoint) {
		return nil
	}
	value, err := s.Vault.Sign(endpoint, e.EventId, now, e.Body)
	if err != nil {
		s.Log.Warn().Err(err).Msg("could not sign")
		return nil
	}
	return &record.Signature{Timestamp: now, Value: value, Revision: endpoint.Revision}
}

func (s *Service) signAfresh(ctx context.Context, request *record.SignRequest) (*record.SignReply, error) {
	if err := s.Registry.Reach(ctx, request.Revision); err != nil {
		return nil, err
	}
	endpoint := s.Registry.Endpoint(request.EndpointId)
	if endpoint == nil {
		return nil, errors.New("the endpoint was deleted")
	}
	headers, err := s.Vault.Headers(endpoint)
	if err != nil {
		return nil, err
	}
	reply := &record.SignReply{Revision: endpoint.Revision, Headers: headers, Signatures: make([]string, len(request.Webhooks))}
	for i, webhook := range request.Webhooks {
		if reply.Signatures[i], err = s.Vault.Sign(endpoint, webhook.EventId, request.Timestamp, webhook.Body); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

// Package fanout decides which endpoints each event goes to: live, as events
// arrive, and in jobs that replay dead letters or backfill stored events.
package fanout

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	"github.com/maildeck-webhooks/maildeck/pkg/registry"
	"github.com/maildeck-webhooks/maildeck/pkg/tracing"
	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

// Config is what the service needs.
type Config struct {
	Store    *streams.Store
	Registry *registry.Registry
	Metrics  prometheus.Registerer
	Tracer   *tracing.Tracer
	Log      zerolog.Logger
}

// Service turns EVENTS into ROUTED.
type Service struct {
	Config
	routed, unmatched, invalid prometheus.Counter
	// turn lets one job at a time add a chunk to ROUTED.
	turn sync.Mutex
	// filters are those of live routing, for each matcher. Each job has its own.
	filters  [maxMatchers]*filters
	laggards *laggards
}

// New returns the service.
func New(config Config) *Service {
	events := promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "maildeck_fanout_events_total", Help: "Events that fan-out has handled, by result.",
	}, []string{"result"})
	s := &Service{
		Config: config, laggards: newLaggards(),
		routed: events.WithLabelValues("routed"), unmatched: events.WithLabelValues("unmatched"), invalid: events.WithLabelValues("invalid"),
	}
	for i := range s.filters {
		s.filters[i] = newFilters()
	}
	return s
}

// Run blocks until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	stop, err := s.Store.WatchParking(s.laggards.add)
	if err != nil {
		return err
	}
	defer stop()
	var jobs sync.WaitGroup
	jobs.Go(func() { s.runJobs(ctx) })
	s.Store.FanOut(ctx, s.route)
	jobs.Wait()
	return nil
}

func (s *Service) route(ctx context.Context, events []streams.StoredEvent) (routed []*record.Routed, err error) {
	// Whatever was configured before these events were accepted applies to them.
	if err := s.Registry.CatchUp(ctx); err != nil {
		return nil, err
	}
	var spans tracing.Spans
	defer func() { spans.End(err) }()
	var invalid []*record.DeadLetter
	through := map[string]uint64{}
	for i, m := range s.matchAll(events) {
		e, envelope, ids := events[i], m.envelope, m.endpointIDs
		if m.err != nil {
			spans.Add(s.Tracer.Refuse(e.Traceparent, streams.ReasonInvalidEvent))
			invalid = append(invalid, s.deadLetter(e, m.err))
			continue
		}
		through[e.Application] = max(through[e.Application], e.Sequence)
		traceparent := spans.Add(s.Tracer.FanOut(e.Traceparent, e.Application, envelope.ID, envelope.Type, len(ids)))
		if len(ids) > 0 {
			live := e.Routed(envelope, 0, e.Stored, ids...)
			live.Traceparent = traceparent
			routed = append(routed, live)
		}
	}
	if _, err := s.Store.AppendDeadLetters(ctx, invalid); err != nil {
		return nil, err
	}
	signing, err := s.Store.QueueRouted(ctx, s.Registry.Sequence(), routed, s.laggards.has)
	if err != nil {
		return nil, err
	}

	for application := range signing {
		delete(through, application) // The signer speaks for these.
	}
	s.Store.AnnounceProgress(through)
	s.count(len(events), len(routed), len(invalid))
	return routed, nil
}

func (s *Service) count(all, routed, invalid int) {
	s.routed.Add(float64(routed))
	s.invalid.Add(float64(invalid))
	s.unmatched.Add(float64(all - routed - invalid))
	if invalid > 0 {
		s.Log.Warn().Int("count", invalid).Msg("invalid events became dead letters: see `maildeck dlq list`")
	}
}

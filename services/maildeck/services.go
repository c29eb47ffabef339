package main

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"

	"github.com/maildeck-webhooks/maildeck/pkg/circuit"
	"github.com/maildeck-webhooks/maildeck/pkg/egress"
	"github.com/maildeck-webhooks/maildeck/pkg/heap"
	"github.com/maildeck-webhooks/maildeck/pkg/provider"
	"github.com/maildeck-webhooks/maildeck/pkg/signing"
	"github.com/maildeck-webhooks/maildeck/pkg/tracing"
	"github.com/maildeck-webhooks/maildeck/services/api"
	"github.com/maildeck-webhooks/maildeck/services/delivery"
	"github.com/maildeck-webhooks/maildeck/services/fanout"
	"github.com/maildeck-webhooks/maildeck/services/health"
	"github.com/maildeck-webhooks/maildeck/services/signer"
)

// service blocks until its context ends, or it fails.
type service = func(context.Context) error

// run runs the process's services until ctx ends or one of them fails.
func (n *node) run(ctx context.Context) error {
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), api.Readiness(n.ready))
	outbound := egress.NewClient(n.flags.network(), n.flags.authorities...)
	defer outbound.Close()
	tracer := tracing.FromEnvironment(ctx, version(), n.log)
	defer tracer.Close()

	group, ctx := errgroup.WithContext(ctx)
	for name, run := range n.services(metrics, outbound, tracer) {
		group.Go(func() error {
			if err := run(ctx); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// services returns those of --services, and those that every process needs, by name.
func (n *node) services(metrics *prometheus.Registry, outbound *egress.Client, tracer *tracing.Tracer) map[string]service {
	vault, embedding := signing.Vault{Keys: n.keys}, n.embedded != nil
	services := map[string]service{"registry": n.registry.Follow, "tidy": n.tidy}
	services["heap"] = func(ctx context.Context) error { heap.Tend(ctx); return nil }
	if n.holder != nil {
		services["master keys"] = n.holder.Run
	}
	if n.runs("api") {
		services["api"] = api.New(api.Config{
			Store: n.store, Registry: n.registry, Index: n.index, Vault: vault, Client: outbound, Fetch: provider.NewFetcher(n.flags.network()),
			Listener: n.listener, MetricsListener: n.metricsListener, PublicURL: n.publicURL(), TrustedProxies: n.flags.TrustedProxies,
			MaxEndpoints: n.flags.MaxEndpoints, Rates: n.flags.rates(), Version: version(),
			Ready: n.ready, Metrics: metrics, Tracer: tracer, Log: n.logOf("api"),
		}).Run
	} else {
		services["probes"] = func(ctx context.Context) error {
			return api.ServeProbes(ctx, api.Config{
				Store: n.store, Registry: n.registry, Listener: n.listener, MetricsListener: n.metricsListener,
				Ready: n.ready, Metrics: metrics, Log: n.logOf("api"),
			})
		}
	}
	if n.runs("fanout") {
		services["fanout"] = fanout.New(fanout.Config{Store: n.store, Registry: n.registry, Metrics: metrics, Tracer: tracer, Log: n.logOf("fanout")}).Run
	}
	if n.runs("signer") {
		services["signer"] = signer.New(signer.Config{Store: n.store, Registry: n.registry, Vault: vault, Tracer: tracer, Log: n.logOf("signer")}).Run
	}
	if n.runs("delivery") {
		services["delivery"] = delivery.New(delivery.Config{
			Store: n.store, Registry: n.registry, Client: outbound, Schedule: n.flags.RetrySchedule,
			Rules:          circuit.Rules{FailurePause: n.flags.FailurePause, RecoveryProbe: n.flags.RecoveryProbe},
			MaxConnections: n.flags.MaxConnections, Embedding: embedding, Metrics: metrics, Tracer: tracer, Log: n.logOf("delivery"),
		}).Run
	}
	if n.runs("health") {
		services["health"] = health.New(health.Config{Store: n.store, Registry: n.registry, Keeper: n.storageKeeper(), Embedding: embedding, Log: n.logOf("health")}).Run
	}
	return services
}

func (n *node) ready() error {
	if err := n.store.Ready(); err != nil || n.embedded == nil {
		return err
	}
	return n.embedded.Healthy()
}

package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/maildeck-webhooks/maildeck/pkg/keyring"
	"github.com/maildeck-webhooks/maildeck/tests/rig"
)

var clusterRows = []comparison{
	{name: "singles", load: singles.with(func(w *workload) { w.events = 25_000 })},
	{name: "batches", load: batches.with(func(w *workload) { w.events = 50_000 })},
}

// cluster is rates with every write synced on three NATS nodes. They share this
// machine's cores and disk, so the figures are a floor, and have no target.
func (b *bench) cluster() error {
	natsBinary, err := rig.BuildNATS(b.scratch)
	if err != nil {
		return err
	}
	fmt.Printf("%-30s %9s %9s %6s %12s %10s\n", "deliveries a second", "relay", "maildeck", "ratio", "maildeck MB", "a node MB")
	for _, row := range b.chosen(clusterRows) {
		w := row.load
		w.events = b.scaled(w.events)
		var relay, maildeck, ratio []float64
		var peak clusterPeak
		for range b.rounds {
			bare, bareErr := b.alone(row.load.with(relayed), func(sender) error { return nil })
			rate, err := b.clusterRate(natsBinary, w, &peak)
			if err := errors.Join(bareErr, err); err != nil {
				return fmt.Errorf("%s: %w", row.name, err)
			}
			relay, maildeck, ratio = append(relay, bare), append(maildeck, rate), append(ratio, rate/bare)
		}
		fmt.Printf("%-30s %9.0f %9.0f %6.2f %12.0f %10.0f\n", row.name, median(relay), median(maildeck), median(ratio), peak.maildeck, peak.node)
	}
	return nil
}

// clusterPeak is the most memory seen, in megabytes.
type clusterPeak struct {
	maildeck, node float64
}

func (b *bench) clusterRate(natsBinary string, w workload, peak *clusterPeak) (rate float64, err error) {
	directory, err := os.MkdirTemp(b.scratch, "")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(directory)
	cluster, err := rig.StartCluster(natsBinary, directory)
	defer cluster.Kill()
	if err != nil {
		return 0, err
	}
	err = b.withSubject(func(s *subject) error {
		to := newSink(w.events+1, w.endpoints, nil)
		t, err := s.addTenant("bench", to)
		if err != nil {
			return err
		}
		// The clock starts once the new streams have leaders, and the partition an owner.
		if err := s.publisher(t)(w.events, 1); err != nil {
			return err
		}
		if _, err := to.await(1); err != nil {
			return err
		}
		rate, err = w.measure(s.publisher(t), to)
		peak.maildeck = max(peak.maildeck, s.megabytes("VmHWM"))
		for _, node := range cluster.Nodes {
			peak.node = max(peak.node, megabytesOf(node.PID(), "VmHWM"))
		}
		_, missing := to.await(w.events + 1)
		return errors.Join(err, missing)
	}, "--nats-url", cluster.URL(), "--master-keys", keyring.Generate())
	return rate, err
}

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/maildeck-webhooks/maildeck/tests/rig"
)

// indexCost compares rates with those of a build whose index never runs. The index gives way
// for the first 20 s of a burst. The last row has no target, and is so long that this hardly counts.
func (b *bench) indexCost() error {
	const target, catchUpTarget = 0.85, 10
	plain, err := buildWithoutIndex(b.scratch)
	if err != nil {
		return err
	}
	printComparisonHead()
	for _, c := range b.chosen([]comparison{
		{name: "singles", load: singles, target: target},
		{name: "batches", load: batches, target: target},
		{name: "ten endpoints", load: tenEndpoints, target: target},
		{name: "batches, sustained", load: batches.with(func(w *workload) { w.events = 1_000_000 })},
	}) {
		c.name, c.against = c.name+", to no index", c.load.with(func(w *workload) { w.binary = plain })
		if err := b.printComparison(c); err != nil {
			return err
		}
		if c.target == 0 {
			continue
		}
		if _, err := b.alone(c.load, func(s sender) error {
			took, err := s.subject.awaitIndex()
			fmt.Printf("  caught up %.1f s after the same load alone, target %d s  %s\n", took.Seconds(), catchUpTarget, b.judge(c.name+", catching up", took.Seconds() < catchUpTarget))
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// buildWithoutIndex leaves the source as it is, and has the compiler see one call less.
func buildWithoutIndex(scratch string) (string, error) {
	const call = "s.Index.Run(ctx)"
	directory, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/maildeck-webhooks/maildeck/services/api").Output()
	if err != nil {
		return "", err
	}
	original, variant := filepath.Join(strings.TrimSpace(string(directory)), "api.go"), filepath.Join(scratch, "no-index")
	source, err := os.ReadFile(original)
	if err != nil || !bytes.Contains(source, []byte(call)) {
		return "", errors.Join(fmt.Errorf("%s does not call %s", original, call), err)
	}
	changed, overlay := filepath.Join(variant, "api.go"), filepath.Join(variant, "overlay.json")
	replace, err := json.Marshal(map[string]any{"Replace": map[string]string{original: changed}})
	if err := errors.Join(err, os.Mkdir(variant, 0o700),
		os.WriteFile(changed, bytes.Replace(source, []byte(call), []byte("nil"), 1), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return "", err
	}
	return rig.Build(variant, "-overlay", overlay)
}

// awaitIndex returns how long the index took to catch up.
func (s *subject) awaitIndex() (time.Duration, error) {
	for start := time.Now(); time.Since(start) < 5*time.Minute; {
		if overview, err := s.Admin().GetOverview(context.Background(), "1h"); err != nil || !overview.CatchingUp {
			return time.Since(start), err
		}
	}
	return 0, errors.New("the index did not catch up")
}

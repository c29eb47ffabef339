package main

import (
	"fmt"
	"slices"
	"strings"
)

var (
	singles      = workload{events: 100_000, clients: 64, perCall: 1, endpoints: 1}
	batches      = workload{events: 200_000, clients: 8, perCall: batchSize, endpoints: 1}
	tenEndpoints = workload{events: 25_000, clients: 64, perCall: 1, endpoints: 10}
)

// comparison is one row of rates: a workload, and the least share that it must
// reach of another's rate, if any.
type comparison struct {
	name          string
	load, against workload
	target        float64
}

func againstRelay(name string, w workload, target float64) comparison {
	return comparison{name, w, w.with(relayed), target}
}

func againstPlain(name string, plain workload, change func(*workload), target float64) comparison {
	return comparison{name, plain.with(change), plain, target}
}

func relayed(w *workload)  { w.relayed = true }
func ownIDs(w *workload)   { w.ownIDs = true }
func overBus(w *workload)  { w.overNATS = true }
func slowDisk(w *workload) { w.slowDisk, w.events = true, w.events/2 }

var comparisons = []comparison{
	againstRelay("singles, to the relay", singles, 0.27),
	againstRelay("batches, to the relay", batches, 0.45),
	againstRelay("ten endpoints, to the relay", tenEndpoints, 0.55),
	againstPlain("singles with ids, to without", singles, ownIDs, 0.85),
	againstPlain("batches with ids, to without", batches, ownIDs, 0.85),
	againstPlain("ten endpoints with ids, to without", tenEndpoints, ownIDs, 0.85),
	{"NATS batches, to HTTP singles", batches.with(overBus), singles, 1},
	{"NATS singles, to the relay", singles.with(func(w *workload) { w.overNATS, w.events = true, 40_000 }), singles.with(relayed), 0.10},
	againstPlain("1,000 applications, to one", singles, func(w *workload) { w.applications = 1000 }, 0.80),
	againstPlain("slow disk singles, to this disk", singles, slowDisk, 0.30),
	againstPlain("slow disk batches, to this disk", batches, slowDisk, 0.60),
	againstRelay("HTTPS/1.1 batches, to the relay", batches.with(func(w *workload) { w.scheme, w.events = https1, 100_000 }), 0),
	againstRelay("HTTP/2 batches, to the relay", batches.with(func(w *workload) { w.scheme, w.events = https2, 100_000 }), 0),
	againstRelay("200 B batches, to the relay", batches.with(func(w *workload) { w.size = 200 }), 0),
	againstRelay("10 KiB batches, to the relay", batches.with(func(w *workload) { w.size, w.events = 10<<10, 30_000 }), 0),
	againstRelay("200 KiB singles, to the relay", singles.with(func(w *workload) { w.size, w.events = 200<<10, 2000 }), 0),
}

func (b *bench) chosen(rows []comparison) []comparison {
	return slices.DeleteFunc(slices.Clone(rows), func(c comparison) bool { return !b.rows.MatchString(c.name) })
}

// rates compares deliveries a second, from the first publish to the last receipt.
func (b *bench) rates() error {
	printComparisonHead()
	for _, c := range b.chosen(comparisons) {
		if b.baseline != "" {
			c.against, c.target = c.load.with(func(w *workload) { w.binary = b.baseline }), 0
		}
		if err := b.printComparison(c); err != nil {
			return err
		}
	}
	return nil
}

func printComparisonHead() {
	fmt.Printf("%-36s %9s %9s %6s %13s %7s\n", "deliveries a second", "this", "that", "ratio", "rounds", "target")
}

func (b *bench) printComparison(c comparison) error {
	var these, those, ratios []float64
	for range b.rounds {
		this, that, err := b.compare(c.load, c.against)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		these, those, ratios = append(these, this), append(those, that), append(ratios, this/that)
	}
	target, verdict := "-", ""
	if c.target > 0 {
		target, verdict = fmt.Sprintf("%.2f", c.target), b.judge(c.name, median(ratios) >= c.target)
	}
	fmt.Printf("%-36s %9.0f %9.0f %6.2f %5.2f to %.2f %7s  %s\n",
		c.name, median(these), median(those), median(ratios), slices.Min(ratios), slices.Max(ratios), target, verdict)
	return nil
}

// memory runs each load of rates alone: in turns, NATS would have less in its
// cache. Ids and the rows without a target have no limit here either.
func (b *bench) memory() error {
	const target = 400
	fmt.Printf("%-36s %9s %9s %7s\n", "alone", "a second", "peak MB", "target")
	for _, c := range b.chosen(comparisons) {
		var peak float64
		rate, err := b.alone(c.load, func(s sender) error { peak = megabytesOf(s.pid, "VmHWM"); return nil })
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		load, _, _ := strings.Cut(c.name, ", to ")
		shown, verdict := "-", ""
		if c.target > 0 && !c.load.ownIDs {
			shown, verdict = fmt.Sprint(target), b.judge(load+", memory", peak <= target)
		}
		fmt.Printf("%-36s %9.0f %9.0f %7s  %s\n", load, rate, peak, shown, verdict)
	}
	return nil
}

func median(values []float64) float64 { return percentile(values, 50) }

func percentile(values []float64, p int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)-1)*p/100]
}

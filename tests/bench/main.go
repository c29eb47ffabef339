// Command bench drives the real maildeck binary from outside, beside a bare
// relay that stores nothing, and prints what it measures against the targets.
// It fails if a webhook is missing, repeated or wrongly signed, or a target is
// missed. All traffic stays on loopback. Memory is read from /proc, on Linux.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/maildeck-webhooks/maildeck/tests/rig"
)

// bench is one run.
type bench struct {
	binary, baseline, scratch string
	rounds                    int
	scale                     float64
	// cases and rows pick what is run.
	cases, rows regexp.Regexp
	missed      []string
}

type benchCase struct {
	name string
	run  func(*bench) error
}

func (c benchCase) String() string { return c.name }

var cases = []benchCase{
	{"rates", (*bench).rates},
	{"memory", (*bench).memory},
	{"latency", (*bench).latency},
	{"index", (*bench).indexCost},
	{"search", (*bench).search},
	{"source", (*bench).source},
	{"filters", (*bench).filters},
	{"isolation", (*bench).isolation},
	{"retries", (*bench).retries},
	{"limit", (*bench).limit},
	{"held", (*bench).held},
	{"outage", (*bench).outage},
	{"import", (*bench).imports},
	{"scale", (*bench).scaleOut},
	{"restart", (*bench).restart},
	{"growth", (*bench).growth},
	{"cluster", (*bench).cluster},
	{soakCase, (*bench).soak},
}

func main() {
	b := &bench{}
	flag.TextVar(&b.cases, "run", regexp.MustCompile(""), fmt.Sprintf("run only the cases that match, of %s; %s runs only when named", cases, soakCase))
	flag.TextVar(&b.rows, "rows", regexp.MustCompile(""), "run only the rows of rates, memory, index, filters, isolation, growth and cluster that match")
	relayTo := flag.String("relay", "", "act as the bare relay, posting to these URLs")
	flag.StringVar(&b.binary, "binary", "", "measure this binary instead of building one")
	flag.Func("baseline", "compare each row of rates with the same load on this binary instead", func(path string) (err error) {
		b.baseline, err = filepath.Abs(path)
		return err
	})
	flag.IntVar(&b.rounds, "rounds", 3, "rounds of each rate, of which the median counts")
	flag.Float64Var(&b.scale, "scale", 1, "multiplies the number of events")
	flag.Parse()

	var err error
	if *relayTo != "" {
		err = runRelay(*relayTo)
	} else {
		err = b.run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run() (err error) {
	if b.scratch, err = os.MkdirTemp("", "maildeck-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if err := trustSinks(b.scratch); err != nil {
		return err
	}
	if err := os.Setenv("CGO_ENABLED", "0"); err != nil { // It builds what a release does.
		return err
	}
	if b.binary == "" {
		b.binary, err = rig.Build(b.scratch)
	} else {
		b.binary, err = filepath.Abs(b.binary) // It runs in another directory.
	}
	if err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d cores, %s, events of %d bytes\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), eventSize)
	for _, c := range cases {
		if b.cases.MatchString(c.name) && (c.name != soakCase || !b.cases.MatchString("")) {
			fmt.Printf("\n== %s\n", c.name)
			if err := c.run(b); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	fmt.Println("\nNo webhook was missing or repeated.")
	if len(b.missed) > 0 {
		return errors.New("targets missed: " + fmt.Sprintf("%q", b.missed))
	}
	return nil
}

// judge notes whether a target holds, and returns a word for it.
func (b *bench) judge(name string, holds bool) string {
	if holds {
		return "ok"
	}
	b.missed = append(b.missed, name)
	return "MISSED"
}

func (b *bench) scaled(events int) int {
	return max(int(float64(events)*b.scale)/batchSize, 1) * batchSize
}

package main

import (
	"context"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// turnLength is far below the seconds in which a shared machine's speed changes, and far
// above the few milliseconds of work that a turn leaves in the receiver.
const turnLength = 300 * time.Millisecond

// compare returns the rates of two workloads that share the machine in turns, so that its
// speed changes for both alike. One sender is frozen while the other runs, so each pays for
// its own background work. The one that has done less of its load goes next. Timers run on
// meanwhile: a wait that a turn ends in is cut short, and periodic work comes more often.
func (b *bench) compare(this, that workload) (thisRate, thatRate float64, err error) {
	err = b.withSender(this, func(first sender) error {
		return b.withSender(that, func(second sender) error {
			one, other := &runner{sender: first}, &runner{sender: second}
			err := takeTurns(one, other)
			thisRate, thatRate = one.rate(), other.rate()
			return err
		})
	})
	return thisRate, thatRate, err
}

// runner is a sender with the sum of its turns.
type runner struct {
	sender
	ran time.Duration
	// done is the share of its webhooks that had arrived after its last turn.
	done float64
}

func takeTurns(one, other *runner) error {
	floods, ctx := errgroup.WithContext(context.Background())
	for _, r := range []*runner{one, other} {
		r.signal(syscall.SIGSTOP)
		floods.Go(func() error {
			_, err := flood(ctx, r.publish, r.events, r.clients, r.perCall)
			return err
		})
	}
	var err error
	for err == nil && ctx.Err() == nil && min(one.done, other.done) < 1 {
		if other.done < one.done {
			one, other = other, one
		}
		err = one.takeTurn()
	}
	one.signal(syscall.SIGCONT)
	other.signal(syscall.SIGCONT)
	if err != nil {
		return err // A sender that hangs holds its publishers until it is stopped.
	}
	return floods.Wait()
}

func (r *runner) takeTurn() error {
	start := time.Now()
	r.signal(syscall.SIGCONT)
	time.Sleep(turnLength)
	r.signal(syscall.SIGSTOP)
	end := time.Now()
	missing, last, err := r.to.missing(r.events)
	if r.done = 1 - float64(missing)/float64(r.deliveries()); missing == 0 {
		end = last
	}
	r.ran += max(end.Sub(start), 0)
	return err
}

func (r *runner) rate() float64 { return float64(r.deliveries()) / r.ran.Seconds() }

// signal leaves it to the sink to notice a sender that has died.
func (r *runner) signal(signal syscall.Signal) { _ = syscall.Kill(r.pid, signal) }

package delivery

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/maildeck-webhooks/maildeck/pkg/clock"
	"github.com/maildeck-webhooks/maildeck/pkg/lease"
	"github.com/maildeck-webhooks/maildeck/streams"
)

// term is one stay on the roster, and what its partitions share. After an eviction
// its memory tells of moves that were never recorded, so all of it is thrown away.
type term struct {
	*Service
	member      *lease.Member
	recorder    *recorder
	laneReaders *semaphore.Weighted
	idleWorkers chan *attempt

	mu          sync.Mutex
	dispatchers [streams.Partitions]*dispatcher
	seen        seen
	connections connections
	// waitingBytes is the sum over all outlets.
	waitingBytes int
	// stalled says that work was left undone while the leases were in doubt.
	stalled bool
	// successor is where an attempt that is ending wants the next one to begin.
	successor **attempt
}

func (s *Service) newTerm() *term {
	member := lease.NewMember(lease.Config{Store: s.Store, Service: streams.DeliveryRoster, Count: streams.Partitions, Embedding: s.Embedding, Log: s.Log})
	return &term{
		Service: s, member: member, recorder: newRecorder(s.Store, member, s.metrics), idleWorkers: make(chan *attempt),
		laneReaders: semaphore.NewWeighted(maxLaneReaders), connections: connections{limit: s.MaxConnections},
	}
}

// locked runs f with the lock and the time.
func (t *term) locked(f func(now time.Time)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f(time.Now())
}

// run returns once every partition is handed over or lost.
func (t *term) run(ctx context.Context) {
	grace, cancel := streams.Grace(ctx)
	defer context.AfterFunc(t.member.Evicted(), cancel)()
	var parts sync.WaitGroup
	parts.Go(func() { t.recorder.run(grace, t.settle) })
	parts.Go(func() { t.followSettings(grace) })
	parts.Go(func() { t.followLoad(grace) })
	parts.Go(func() {
		clock.Every(grace, shrinkEvery, func() { t.locked(func(time.Time) { t.seen.shrinkIfUnused() }) })
	})

	t.member.Run(ctx, func(granted []*lease.Lease) { t.own(grace, granted) })
	t.recorder.queue.Close()
	cancel()
	parts.Wait()
}

func (t *term) own(grace context.Context, granted []*lease.Lease) {
	var dispatchers []*dispatcher
	// A member hands over its highest leases first, so the lowest is wanted for longest.
	ctx := granted[0].Context()
	if t.Store.Insist(ctx, "take over partitions", func() (err error) {
		dispatchers, err = t.takeOver(ctx, granted)
		return err
	}) != nil {
		for _, l := range granted {
			l.Release()
		}
		return
	}
	var running sync.WaitGroup
	for _, d := range dispatchers {
		running.Go(func() {
			defer d.lease.Release()
			d.run(grace)
		})
	}
	running.Wait()
}

// followSettings looks at every endpoint again after a change or a stall.
func (t *term) followSettings(ctx context.Context) {
	const poll = 50 * time.Millisecond
	configured := t.Registry.Sequence()
	clock.Every(ctx, poll, func() {
		t.locked(func(now time.Time) {
			sequence := t.Registry.Sequence()
			if sequence == configured && !t.stalled || !t.member.Confirmed() {
				return
			}
			configured, t.stalled = sequence, false
			for _, d := range t.dispatchers {
				if d != nil {
					d.pumpAll(now)
				}
			}
		})
	})
}

// settle takes in what the recorder has stored: lanes have grown to the given
// tails, and the tasks that came from lanes are done with.
func (t *term) settle(moves []move, tails map[streams.Lane]uint64) {
	t.locked(func(now time.Time) {
		touched := map[*backlog]bool{}
		for _, m := range moves {
			if m.to == lane {
				b := m.by.backlog(m.lane)
				b.grow(tails[m.lane])
				touched[b] = true
			}
			if m.slot != nil {
				m.slot.settle()
				touched[m.slot.backlog] = true
			}
		}
		for b := range touched {
			b.pump(now)
		}
	})
}

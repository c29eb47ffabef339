package activity

import (
	"context"
	"sync"
	"time"

	"github.com/maildeck-webhooks/maildeck/proto/record"
)

const (
	// burstRate is the events and deliveries a second from which the index gives way.
	burstRate = 4000
	// It then makes one write, and so looks again, only this often.
	yieldFor = 2 * time.Second
	// It never lets itself fall further behind than this.
	maxLag = 20 * time.Second
	// Below a burst, it takes in outcomes this often.
	gatherFor = 500 * time.Millisecond
)

// pace has the index fall behind during a burst, and catch up after it.
type pace struct {
	// duplicateWindow also bounds the lag, as only the index knows older repeats.
	duplicateWindow time.Duration

	mu         sync.Mutex
	sampledAt  time.Time
	sampledEnd uint64
	// fanOut is how many deliveries an event has lately had.
	fanOut     float64
	burstUntil time.Time
	hurryUntil time.Time
}

// observe notes where EVENTS ends now.
func (p *pace) observe(end uint64) {
	const sampleEvery = 100 * time.Millisecond
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if elapsed := now.Sub(p.sampledAt); elapsed >= sampleEvery {
		if p.burstUntil = now; float64(end-min(end, p.sampledEnd))*(1+max(p.fanOut, 1)) > burstRate*elapsed.Seconds() {
			p.burstUntil = now.Add(yieldFor)
		}
		p.sampledAt, p.sampledEnd = now, end
	}
}

// observeFanOut keeps a moving average.
func (p *pace) observeFanOut(routings []*record.Routing) {
	events, deliveries := 0, 0
	for _, r := range routings {
		events, deliveries = events+len(r.EventSequences), deliveries+len(r.EventSequences)*len(r.EndpointIds)
	}
	if events > 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.fanOut += (float64(deliveries)/float64(events) - p.fanOut) / 8
	}
}

// hurry is called while someone waits for the index.
func (p *pace) hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hurryUntil = time.Now().Add(100 * time.Millisecond)
}

func (p *pace) hurried() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Now().Before(p.hurryUntil)
}

func (p *pace) yielding(stored time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	return now.Before(p.burstUntil) && now.Sub(stored) < min(maxLag, p.duplicateWindow/4)
}

// rest follows the indexing of some records, the last of which was stored at the
// given time.
func (p *pace) rest(ctx context.Context, stored time.Time) {
	p.waitWhile(ctx, func() bool { return p.yielding(stored) })
}

// gather lets outcomes collect. A delivery whose routing and end share a write is never
// posted or counted as pending, which is half of the work.
func (p *pace) gather(ctx context.Context) {
	start := time.Now()
	p.waitWhile(ctx, func() bool { return time.Since(start) < gatherFor })
}

// waitWhile ends early if someone waits for the index.
func (p *pace) waitWhile(ctx context.Context, resting func() bool) {
	for ctx.Err() == nil && resting() && !p.hurried() {
		time.Sleep(10 * time.Millisecond)
	}
}

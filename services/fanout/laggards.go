package fanout

import (
	"maps"
	"sync"
	"time"
)

// behindFor outlasts the time between two parkings of an endpoint that stays behind.
const behindFor = 5 * time.Second

// laggards are the endpoints that lately had deliveries parked.
type laggards struct {
	mu       sync.Mutex
	parkedAt map[string]time.Time
	sweptAt  time.Time
}

func newLaggards() *laggards { return &laggards{parkedAt: map[string]time.Time{}} }

func (l *laggards) add(endpointIDs []string) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.sweptAt) > behindFor {
		maps.DeleteFunc(l.parkedAt, func(_ string, at time.Time) bool { return now.Sub(at) > behindFor })
		l.sweptAt = now
	}
	for _, id := range endpointIDs {
		l.parkedAt[id] = now
	}
}

func (l *laggards) has(endpointID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	at, parked := l.parkedAt[endpointID]
	return parked && time.Since(at) <= behindFor
}

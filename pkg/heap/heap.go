// Package heap tunes the garbage collector to the load.
package heap

import (
	"context"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/maildeck-webhooks/maildeck/pkg/clock"
)

const (
	checkEvery = 250 * time.Millisecond
	// busyFrom is what a busy process allocates between checks. It is low, as at 100 events
	// a second a collection each second would hold up one in a hundred.
	busyFrom                  = 1 << 20
	busyPercent, quietPercent = 400, 100

	// After a burst, memory is handed back a few times: NATS caches its writes for some
	// seconds, and those buffers then pass through pools.
	releaseEvery, releases = 12, 9
)

// Tend runs until ctx ends. It leaves the collector's pace alone if GOGC or GOMEMLIMIT is set.
func Tend(ctx context.Context) {
	paces := os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == ""
	// What starting up left behind is handed back once.
	quietChecks := releaseEvery*releases - 2
	var before usage
	var applied settings
	clock.Every(ctx, checkEvery, func() {
		now, wanted := measure(), settings{quietPercent, math.MaxInt64}
		if quietChecks++; before.allocated > 0 && now.allocated-before.allocated > busyFrom {
			wanted, quietChecks = now.pace(), 0
		} else if quietChecks%releaseEvery == 0 && quietChecks <= releaseEvery*releases {
			debug.FreeOSMemory()
		}
		if before = now; paces && wanted != applied { // Each call stops the world.
			debug.SetGCPercent(wanted.percent)
			debug.SetMemoryLimit(wanted.limit)
			applied = wanted
		}
	})
}

// settings are the collector's.
type settings struct {
	percent int
	limit   int64
}

// usage is in bytes. The overhead is what Go holds beside the heap's objects and free pages.
type usage struct{ allocated, live, scanned, overhead uint64 }

func measure() usage {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"},
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	at := func(i int) uint64 { return samples[i].Value.Uint64() }
	return usage{allocated: at(0), live: at(1), scanned: at(2), overhead: at(3) - at(4) - at(5) - at(6)}
}

// pace returns the collector's settings for a busy process. A large heap is mostly NATS's cache,
// which costs the collector nothing. So it may grow by what must be scanned and a little more,
// rather than double. A small one gets more room, as each collection holds up a few webhooks.
// The limit only backs up the percentage: a heap that rests on it keeps returning pages, and
// faulting them in again.
func (u usage) pace() settings {
	const headroom, smallHeap, slack, step = 26 << 20, 280 << 20, 24 << 20, 4 << 20
	goal := max(u.live+u.live/16+u.scanned+headroom, smallHeap)
	return settings{int(min(busyPercent, 100*(goal-u.live)/max(u.live, 1))), int64(u.overhead+goal+slack) / step * step}
}

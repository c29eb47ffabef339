package storage

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

const (
	// The store is full from one share of its limit until it is below the other. The
	// rest is for the attempts and dead letters of what was accepted.
	fullFrom, fullUntil = 0.80, 0.75
	// minWindow fits the largest event.
	minWindow = 320 << 10
	// batchRoom is more than the API stores at once.
	batchRoom = 32 << 20
	// A window as wide as this outlasts a slow round at any rate.
	wideWindow           = 256 << 20
	slowRound, fastRound = time.Second, 200 * time.Millisecond
	// The ceiling of a full store first leaves time for the batches that the API has
	// taken, and then waits only so long for a quiet moment.
	closeAfter, closeWithin = time.Second, 3 * time.Second
	// diskReserve is the most of a nearly full disk that is left alone.
	diskReserve = 256 << 20
)

// gate decides how much more EVENTS may take: a window so narrow that the store
// stays within its limit if each new event is parked for every endpoint. Nothing
// after EVENTS is ever refused, so fan-out and delivery always go on.
type gate struct {
	Keeper
	// lastEvent is where EVENTS ended in the round before.
	lastEvent uint64
	// openAt is when the store last had room.
	openAt time.Time
	// widest is the most that NATS is thought to grant.
	widest uint64
}

func newGate(k Keeper) *gate {
	return &gate{Keeper: k, lastEvent: math.MaxUint64, openAt: time.Now(), widest: math.MaxUint64}
}

func (g *gate) adjust(ctx context.Context) (wait time.Duration, err error) {
	usage, err := g.Store.Usage(ctx)
	if err != nil {
		return slowRound, err
	}
	bounds := g.Registry.Storage()
	limit, err := g.withinDisk(bounds.GetLimit(), usage.Total)
	if err != nil {
		return slowRound, err
	}
	var ceiling uint64
	full, wait := false, slowRound
	if limit > 0 {
		var window uint64
		window, full = windowFor(usage, limit, g.Registry.MostEndpoints(), bounds.Full)
		if window = min(window, g.widest); window < wideWindow {
			wait = fastRound
		}
		quiet := usage.LastEvent == g.lastEvent
		if fullFor := time.Since(g.openAt); full {
			quiet = quiet && fullFor > closeAfter || fullFor > closeWithin
		}
		ceiling = ceilingFor(usage, window, quiet || usage.Ceiling == 0)
	}
	if !full {
		g.openAt = time.Now()
	}
	g.lastEvent = usage.LastEvent

	// The API refuses by the word in CONFIG, so that comes first and goes last.
	if full && !bounds.Full {
		g.Log.Warn().Str("used", humanize.IBytes(usage.Total)).Str("limit", humanize.IBytes(limit)).
			Msg("storage is full: new events are refused until deliveries drain or events expire. See `maildeck status`")
		if err := g.declare(ctx, true); err != nil {
			return wait, err
		}
	}
	if ceiling != usage.Ceiling {
		err = g.setCeiling(ctx, ceiling, usage)
	}
	if !full && bounds.Full {
		g.Log.Info().Str("used", humanize.IBytes(usage.Total)).Msg("storage has room again")
		err = errors.Join(err, g.declare(ctx, false))
	}
	return wait, err
}

func (g *gate) declare(ctx context.Context, full bool) error {
	return g.Registry.UpdateStorage(ctx, func(s *record.Storage) { s.Full = full })
}

// setCeiling makes do with less where NATS cannot grant so much.
func (g *gate) setCeiling(ctx context.Context, ceiling uint64, usage streams.Usage) error {
	for {
		err := g.Store.SetCeiling(ctx, ceiling)
		if !errors.Is(err, streams.ErrCeilingTooHigh) || ceiling < usage.Events+2*minWindow {
			return err
		}
		if g.widest == math.MaxUint64 {
			g.Log.Warn().Msg("--max-storage is more than NATS has room for: lower it, or a full server will stop delivery too")
		}
		g.widest = (ceiling - usage.Events) / 2
		ceiling = usage.Events + g.widest
	}
}

// withinDisk lowers a limit that the disk can no longer honour. A write that fails
// for lack of space blocks its stream until NATS is restarted.
func (g *gate) withinDisk(limit, used uint64) (uint64, error) {
	if limit == 0 || g.FreeDisk == nil {
		return limit, nil
	}
	free, err := g.FreeDisk()
	return min(limit, max(used+free-min(free, limit/16, diskReserve), 1)), err
}

// windowFor returns how many bytes of events may be added, which is none if the
// store is full.
func windowFor(usage streams.Usage, limit uint64, mostEndpoints int, wasFull bool) (window uint64, full bool) {
	endpoints := uint64(mostEndpoints)
	unshared := usage.Shared * (min(max(endpoints, 1), streams.MaxSharing) - 1)
	committed, threshold := usage.Total+usage.Uncopied*endpoints+unshared, fullFrom
	if wasFull {
		threshold = fullUntil
	}
	if float64(committed) >= threshold*float64(limit) {
		return 0, true
	}
	// An event is in EVENTS and ROUTED, and for a moment each delivery is in two queues.
	return max((limit-committed)/(2+2*endpoints), minWindow), false
}

// ceilingFor returns the ceiling that gives about a window. It moves only when it is
// well off. Unless it is quiet, it stays clear of what is stored, so as not to cut a
// batch in two.
func ceilingFor(usage streams.Usage, window uint64, quiet bool) uint64 {
	has := usage.Ceiling - min(usage.Ceiling, usage.Events)
	if usage.Ceiling == 0 {
		has = math.MaxUint64
	}
	switch {
	case window > 0 && has < max(window/4*3, minWindow):
		return usage.Events + window
	case window == 0 && quiet:
		return 1
	case !quiet:
		window = max(window, batchRoom)
	}
	if has > window/2*3 {
		return usage.Events + window
	}
	return usage.Ceiling
}

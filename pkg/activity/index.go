// Package activity is an index of events and deliveries. It is a view of EVENTS
// and ATTEMPTS, off the path of delivery: deleting it loses nothing.
package activity

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/rs/zerolog"

	"github.com/maildeck-webhooks/maildeck/pkg/clock"
	"github.com/maildeck-webhooks/maildeck/pkg/registry"
	"github.com/maildeck-webhooks/maildeck/streams"
)

// Index is safe for concurrent use.
type Index struct {
	store *streams.Store
	log   zerolog.Logger
	path  string
	// swapping guards db against readers. Nothing writes while it is swapped.
	swapping sync.RWMutex
	db       *pebble.DB
	damage   atomic.Pointer[pebble.DataCorruptionInfo]
	// events and attempts are the last sequences taken in.
	events, attempts atomic.Uint64
	pace             pace
	expiry           expiry
	// erased is what erasures returned when the followers started.
	erasures func() registry.Erasures
	erased   registry.Erasures
}

// Open opens the index in a directory. One that is damaged, of another version or
// of another store is thrown away, and Run builds it anew.
func Open(ctx context.Context, directory string, store *streams.Store, log zerolog.Logger) (*Index, error) {
	end, err := store.HistoryEnd(ctx)
	if err != nil {
		return nil, err
	}
	x := &Index{store: store, log: log, path: filepath.Join(directory, "index"), pace: pace{duplicateWindow: store.DuplicateWindow()}}
	x.Heed(registry.NoErasures)
	if err = x.open(end); err != nil {
		log.Warn().Err(err).Msg("rebuilding the index")
		err = x.startAnew()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the index: %w", err), x.swap(nil))
	}
	return x, nil
}

// Run keeps the index up to date until ctx ends. If it is deleted or found damaged
// meanwhile, Run builds it anew.
func (x *Index) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		cause := x.followUntilLost(ctx)
		if cause == nil {
			continue
		}
		x.log.Error().Err(cause).Msg("rebuilding the index")
		if err := x.startAnew(); err != nil {
			return fmt.Errorf("rebuild the index: %w", err)
		}
	}
	return nil
}

// followUntilLost returns nil if ctx ends first, or there is a new erasure to take in.
func (x *Index) followUntilLost(ctx context.Context) error {
	const checkEvery = 200 * time.Millisecond
	var followers sync.WaitGroup
	defer followers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	x.erased = x.erasures()
	unwiped, err := x.dropErased()
	if err != nil {
		return err
	}
	// Only the end of ctx ends these.
	if unwiped {
		followers.Go(func() { _ = x.store.Insist(ctx, "erase from the index", func() error { return x.wipeErased(ctx) }) })
	}
	followers.Go(func() { _ = x.store.Insist(ctx, "index events", func() error { return x.followEvents(ctx) }) })
	followers.Go(func() { _ = x.store.Insist(ctx, "index outcomes", func() error { return x.followOutcomes(ctx) }) })
	followers.Go(func() { x.followExpiry(ctx) })
	for ctx.Err() == nil && x.erasures().Number == x.erased.Number {
		clock.Sleep(ctx, checkEvery)
		if cause := x.lost(); cause != nil {
			_ = os.MkdirAll(x.path, 0o700) // A follower may be waiting for a flush, which needs it.
			return cause
		}
	}
	return nil
}

// Close saves the index. Run must have returned.
func (x *Index) Close() error {
	if x.lost() != nil { // A flush would be tried for ever.
		return x.swap(nil)
	}
	return errors.Join(x.reading((*pebble.DB).Flush), x.swap(nil))
}

// EventsThrough returns the sequence up to which every event is indexed.
func (x *Index) EventsThrough() uint64 { return x.events.Load() }

// CatchUp waits a moment for the index to hold all that was stored before the
// call, and reports whether it does.
func (x *Index) CatchUp(ctx context.Context) (bool, error) {
	const patience = time.Second
	end, err := x.store.HistoryEnd(ctx)
	if err != nil {
		return false, err
	}
	for deadline := time.Now().Add(patience); x.events.Load() < end.Events || x.attempts.Load() < end.Attempts; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return false, nil
		}
		x.pace.hurry()
	}
	return true, nil
}

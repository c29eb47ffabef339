package delivery

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/maildeck-webhooks/maildeck/pkg/clock"
	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

const (
	saveLanesEvery = time.Second
	// grownSavedWithin is in rounds of saving.
	grownSavedWithin = 15
	trimsPerRound    = 1
)

// keepLanes saves the lanes' positions and frees the space behind them until ctx ends.
func (d *dispatcher) keepLanes(ctx context.Context) {
	// The partitions spread their syncs over the round.
	clock.Sleep(ctx, saveLanesEvery*time.Duration(d.lease.Number)/streams.Partitions)
	clock.Every(ctx, saveLanesEvery, func() {
		for _, step := range []func(context.Context) error{d.saveLanes, d.trimLanes, d.forgetDeleted} {
			if err := step(ctx); err != nil {
				d.warnUnlessAway(ctx, err, "could not tend the lanes")
				return
			}
		}
	})
}

func (d *dispatcher) warnUnlessAway(ctx context.Context, err error, message string) {
	if ctx.Err() == nil && d.Store.Ready() == nil && !errors.Is(err, streams.ErrHeld) {
		d.Log.Warn().Err(err).Msg(message)
	}
}

// saveLanes saves each position that has moved. A tail only spares the next owner some
// reading, and each save is a sync, so lanes that have just grown take turns.
func (d *dispatcher) saveLanes(ctx context.Context) error {
	if err := d.member.AwaitConfirmed(ctx); err != nil {
		return err
	}
	d.saving.Lock()
	defer d.saving.Unlock()
	positions := map[streams.Lane]*record.Position{}
	d.locked(func(now time.Time) {
		all := d.backlogs()
		slices.SortFunc(all, func(a, b *backlog) int { return a.savedAt.Compare(b.savedAt) })
		turns := len(all)/grownSavedWithin + 1
		for _, b := range all {
			hasTurn := b.grown && (turns > 0 || d.ctx.Err() != nil)
			if hasTurn {
				turns--
			}
			if b.unsaved || hasTurn {
				positions[b.lane], b.unsaved, b.grown, b.savedAt = b.position(), false, false, now
			}
		}
	})
	err := d.Store.SaveLanes(ctx, positions)
	if err != nil {
		d.locked(func(time.Time) {
			for lane := range positions {
				d.backlog(lane).unsaved = true
			}
		})
	}
	return err
}

func (d *dispatcher) trimLanes(ctx context.Context) error {
	before := map[*backlog]uint64{}
	d.locked(func(now time.Time) {
		for _, b := range d.backlogs() {
			if b.worthTrimming(now) && len(before) < trimsPerRound {
				before[b], b.trimmedAt = b.position().Sequence, now
			}
		}
	})
	for b, sequence := range before {
		if err := d.Store.TrimLane(ctx, b.lane, sequence); err != nil {
			return err
		}
		d.locked(func(time.Time) { b.untrimmed, b.freed = b.position().Sequence != sequence, 0 })
	}
	return nil
}

// forgetDeleted drops the outlets of deleted endpoints once nothing is left of them.
func (d *dispatcher) forgetDeleted(ctx context.Context) error {
	var gone []string
	d.locked(func(time.Time) {
		for id, o := range d.outlets {
			idle := o.backlog.empty() && !o.backlog.untrimmed && o.waiting.len() == 0 && o.circuit.InFlight() == 0 && !o.signing
			if idle && len(gone) < trimsPerRound && d.Registry.Endpoint(id) == nil {
				o.backlog.alarm.stop()
				delete(d.outlets, id)
				gone = append(gone, id)
			}
		}
	})
	for _, id := range gone {
		if err := d.Store.ForgetEndpoint(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

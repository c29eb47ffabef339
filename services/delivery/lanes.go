package delivery

import (
	"context"
	"time"

	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

const (
	// maxLoaded bounds the bytes that one lane has in memory, and maxOut how far
	// reading may run ahead of the recorder or of one slow attempt.
	maxLoaded = 1 << 20
	maxOut    = 1 << 17
	// maxLaneReaders keeps the lanes of many endpoints that fail together from filling
	// the connection to NATS, in front of live deliveries.
	maxLaneReaders = 4
)

func (d *dispatcher) newBacklog(lane streams.Lane, pump func(time.Time)) *backlog {
	b := &backlog{lane: lane, pump: pump, madeAt: time.Now()}
	b.alarm.ring = func() {
		d.locked(func(now time.Time) {
			b.alarm.at = time.Time{}
			pump(now)
		})
	}
	return b
}

func (d *dispatcher) backlog(lane streams.Lane) *backlog {
	if lane.EndpointID != "" {
		return d.outlet(lane.EndpointID).backlog
	}
	if d.waitLanes[lane] == nil {
		d.waitLanes[lane] = d.newBacklog(lane, func(now time.Time) { d.releaseDue(d.waitLanes[lane], now) })
	}
	return d.waitLanes[lane]
}

func (d *dispatcher) backlogs() []*backlog {
	all := make([]*backlog, 0, len(d.outlets)+len(d.waitLanes))
	for _, o := range d.outlets {
		all = append(all, o.backlog)
	}
	for _, b := range d.waitLanes {
		all = append(all, b)
	}
	return all
}

// refill reads more of a lane in the background, if fewer than want are loaded.
func (d *dispatcher) refill(b *backlog, want int) {
	if b.reading || !b.hasUnread() || b.loaded.len() >= want || b.loaded.bytes >= maxLoaded || len(b.out) >= maxOut {
		return
	}
	b.reading = true
	ctx, from, tail := d.ctx, b.next, b.tail
	d.busy.Go(func() {
		d.recorder.waitForRoom()
		packs := d.readLane(ctx, b.lane, from.sequence, tail, want)
		d.locked(func(now time.Time) {
			if b.reading = false; b.next == from { // Otherwise it was unloaded meanwhile.
				for _, pack := range packs {
					b.load(pack.sequence, pack.deliveries)
				}
			}
			b.pump(now)
		})
	})
}

type lanePack struct {
	sequence   uint64
	deliveries []*record.Delivery
}

// readLane returns packs until it has want deliveries or has reached the tail.
func (d *dispatcher) readLane(ctx context.Context, lane streams.Lane, from, tail uint64, want int) (packs []lanePack) {
	for size := 0; from <= tail && want > 0 && size < maxLoaded; {
		var pack lanePack
		if d.Store.Insist(ctx, "read a lane", func() (err error) {
			if err := d.laneReaders.Acquire(ctx, 1); err != nil {
				return err
			}
			defer d.laneReaders.Release(1)
			pack.deliveries, pack.sequence, err = d.Store.ReadLane(ctx, lane, from)
			return err
		}) != nil {
			return nil
		}
		if pack.sequence == 0 { // The rest was removed from under us.
			pack.sequence = tail
		}
		packs, from, want = append(packs, pack), pack.sequence+1, want-len(pack.deliveries)
		for _, delivery := range pack.deliveries {
			size += streams.SizeOf(delivery)
		}
	}
	return packs
}

// releaseDue is the pump of a wait lane, whose retries fall due in order.
func (d *dispatcher) releaseDue(b *backlog, now time.Time) {
	const readAhead = 128
	if !d.mayStart() {
		return
	}
	var due []*task
	for b.loaded.len() > 0 && b.loaded.head().DueAt <= now.UnixMilli() {
		due = append(due, b.loaded.pop())
	}
	d.admit(due, now)
	d.refill(b, readAhead)
	if b.loaded.len() > 0 {
		b.alarm.set(time.UnixMilli(b.loaded.head().DueAt), now)
	}
}

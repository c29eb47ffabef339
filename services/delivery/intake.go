package delivery

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

// What may wait in memory, for one endpoint and for all.
const maxWaiting, maxWaitingInAll = 8 << 20, 48 << 20

func (d *dispatcher) takePack(ctx context.Context, pack *record.DeliveryPack, receipt *streams.Receipt) {
	// An endpoint that the view has yet to see would look deleted.
	if d.Registry.Sequence() < pack.ConfigSequence &&
		d.Store.Insist(ctx, "read the configuration", func() error { return d.Registry.Reach(ctx, pack.ConfigSequence) }) != nil {
		return
	}
	if len(pack.Deliveries) == 0 {
		d.answerRollCall(receipt)
		return
	}
	claim := &packClaim{receipt: receipt}
	claim.left.Store(int32(len(pack.Deliveries)))
	tasks := make([]*task, len(pack.Deliveries))
	for i, delivery := range pack.Deliveries {
		tasks[i] = newTask(delivery)
		tasks[i].pack = claim
	}
	d.take(tasks...)
	d.recorder.waitForRoom()
}

// packClaim acknowledges a pack of DELIVERIES once all its members have moved on.
type packClaim struct {
	receipt *streams.Receipt
	left    atomic.Int32
}

func (p *packClaim) release() {
	if p.left.Add(-1) == 0 {
		p.receipt.Ack()
	}
}

// take accepts tasks that are due.
func (d *dispatcher) take(tasks ...*task) {
	d.locked(func(now time.Time) { d.admit(tasks, now) })
}

func (d *dispatcher) admit(tasks []*task, now time.Time) {
	touched := map[*outlet]bool{}
	for _, t := range tasks {
		o := d.outlet(t.EndpointId)
		crowded := o.waiting.len() > 0 && (o.waiting.bytes > maxWaiting || d.waitingBytes > maxWaitingInAll)
		switch {
		case t.pack != nil && !d.seen.claim(t.key, stepArrived):
			d.dropCopy(t)
		case d.Registry.Endpoint(t.EndpointId) == nil:
			d.end(t, nowhere, record.Status_STATUS_CANCELLED)
		case d.ctx.Err() != nil, crowded, t.pack != nil && t.Background:
			d.record(t.park())
		default:
			t.since = now
			o.waiting.push(t)
			d.waitingBytes += t.size
			touched[o] = true
		}
	}
	for o := range touched {
		d.pump(o, now)
	}
}

package delivery

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/maildeck-webhooks/maildeck/pkg/circuit"
	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

// outlet is all that the dispatcher knows of one endpoint.
type outlet struct {
	id      string
	circuit *circuit.Circuit
	// streakVersion is that of the last streak stamped on an outcome.
	streakVersion uint64
	// waiting holds the tasks that are not in its lane. They go after those that are.
	waiting taskQueue
	backlog *backlog
	// expiresAt is when the head of a disabled endpoint's lane has been held too long.
	expiresAt time.Time
	// restsUntil follows a timeout.
	restsUntil time.Time
	signing    bool
	share      share
	// reserved is true while it holds a connection for a task that is being signed.
	reserved bool
}

func (d *dispatcher) outlet(endpointID string) *outlet {
	o := d.outlets[endpointID]
	if o == nil {
		o = &outlet{id: endpointID, circuit: circuit.New(d.Rules, circuit.Streak{})}
		o.backlog = d.newBacklog(streams.EndpointLane(endpointID), func(now time.Time) { d.pump(o, now) })
		o.share.resume = o.backlog.pump
		d.outlets[endpointID] = o
	}
	return o
}

// queue returns where the endpoint's next task is.
func (o *outlet) queue() *taskQueue {
	if o.backlog.loaded.len() > 0 || o.backlog.long() {
		return &o.backlog.loaded
	}
	return &o.waiting
}

// rest puts off the next attempt by chance. Endpoints that share an event and hang time out
// together, and would go on to read, sign and dial together, in front of everyone else.
func (o *outlet) rest(now time.Time) { o.restsUntil = now.Add(rand.N(patience)) }

func (o *outlet) resting(now time.Time) bool { return now.Before(o.restsUntil) }

// readAhead is how many of its lane's tasks to have loaded. After a failure that is
// enough to find a fresh one among retries.
func (o *outlet) readAhead() int {
	if o.circuit.Streak().Failures > 0 && !slices.ContainsFunc(o.backlog.loaded.tasks, (*task).fresh) {
		return 64
	}
	return 2 * (o.circuit.InFlight() + 1)
}

func (d *dispatcher) pop(o *outlet, q *taskQueue) *task {
	t := q.pop()
	if q == &o.waiting {
		d.waitingBytes -= t.size
	}
	return t
}

// pump does all that can be done for an endpoint now, and arranges to be called
// again when there is more. It is safe to call at any time.
func (d *dispatcher) pump(o *outlet, now time.Time) {
	if !d.mayStart() {
		return
	}
	endpoint := d.Registry.Endpoint(o.id)
	if endpoint == nil {
		d.cancelAll(o)
		return
	}
	o.circuit.Configure(circuit.Settings{
		Epoch: endpoint.HealthEpoch, DisabledByHand: endpoint.DisabledByHand, AutoRecover: endpoint.AutoRecover,
		MaxConcurrency: int(endpoint.MaxConcurrency), RateLimit: endpoint.RateLimit,
	})
	expiring := o.circuit.Disabled() && d.holdFor() > 0
	if expiring {
		d.expire(o, now)
	}
	if !o.resting(now) {
		d.startAttempts(o, endpoint, now)
	}
	d.shelve(o, expiring, now)
	o.setAlarm(expiring, now)
}

// shelve keeps in memory only what the endpoint may soon take, and the rest in its lane.
func (d *dispatcher) shelve(o *outlet, expiring bool, now time.Time) {
	opens, ever := o.circuit.OpensAt()
	shut := !ever || opens.Sub(now) > patience
	// What cannot but be parked waits only to fill a pack, as each is a sync.
	packed := o.backlog.empty() || o.waiting.bytes >= streams.MaxLanePack
	if o.waiting.len() > 0 && ((shut || o.backlog.long()) && packed || !now.Before(o.parksAt())) {
		d.parkWaiting(o)
	}
	if shut {
		o.backlog.unload() // So a backlog that cannot move takes no memory.
	}
	if !shut && !o.resting(now) || expiring && !now.Before(o.expiresAt) {
		d.refill(o.backlog, o.readAhead())
	}
}

// parksAt is the partition's first turn after the oldest task has run out of patience. Without
// turns, the endpoints that share an event would all park at once, and hold up the disk.
func (o *outlet) parksAt() time.Time {
	due := o.waiting.head().since.Add(patience)
	turn := due.Truncate(patience).Add(patience * time.Duration(o.backlog.lane.Partition) / streams.Partitions)
	return due.Add((turn.Sub(due) + patience) % patience)
}

// setAlarm arranges a pump for the next moment at which time alone changes something.
func (o *outlet) setAlarm(expiring bool, now time.Time) {
	o.backlog.alarm.set(o.restsUntil, now)
	if o.waiting.len() > 0 {
		o.backlog.alarm.set(o.parksAt(), now)
	}
	if o.queue().len() > 0 || o.backlog.hasUnread() {
		opens, _ := o.circuit.OpensAt()
		o.backlog.alarm.set(opens.Add(-patience), now) // To have its lane read by then.
		o.backlog.alarm.set(opens, now)
		if expiring {
			o.backlog.alarm.set(o.expiresAt, now)
		}
	}
}

func (d *dispatcher) startAttempts(o *outlet, endpoint *record.Endpoint, now time.Time) {
	for q := o.queue(); q.len() > 0 && o.circuit.Allows(now); q = o.queue() {
		if d.putFreshFirst(o, q); d.Registry.Erased(q.head().EventSequence) {
			d.end(d.pop(o, q), nowhere, record.Status_STATUS_CANCELLED)
			continue
		}
		// The connection comes first: a signature would go stale in line for one.
		if o.reserved = o.reserved || d.connections.take(&o.share, endpoint.Application); !o.reserved {
			return
		}
		if d.requestSignatures(o, q, endpoint, now); !signedFor(q.head(), endpoint, now) {
			return
		}
		t := d.pop(o, q)
		o.reserved = false
		if !d.seen.claim(t.key, t.made+1) {
			d.connections.giveBack(&o.share)
			d.dropCopy(t)
			continue
		}
		d.begin(o, t, endpoint, now)
	}
}

// putFreshFirst sends retries to the back of the lane while an endpoint is failing and
// a fresh delivery can test it instead. Otherwise a few events that it always refuses,
// retried side by side, would pause or disable one that is healthy.
func (d *dispatcher) putFreshFirst(o *outlet, q *taskQueue) {
	const failingFrom = 2
	if o.circuit.Streak().Failures < failingFrom {
		return
	}
	for range slices.IndexFunc(q.tasks, (*task).fresh) {
		d.record(d.pop(o, q).park())
	}
}

func (d *dispatcher) parkWaiting(o *outlet) {
	for o.waiting.len() > 0 {
		d.record(d.pop(o, &o.waiting).park())
	}
}

// holdFor is how long a disabled endpoint's deliveries are held. Zero is for good.
func (d *dispatcher) holdFor() time.Duration {
	return time.Duration(d.Registry.Storage().GetRetention())
}

// expire makes dead letters of what has been held for too long.
func (d *dispatcher) expire(o *outlet, now time.Time) {
	for loaded := &o.backlog.loaded; loaded.len() > 0; {
		if o.expiresAt = time.UnixMilli(loaded.head().QueuedAt).Add(d.holdFor()); now.Before(o.expiresAt) {
			return
		}
		d.end(loaded.pop(), deadLetters, record.Status_STATUS_DEAD)
	}
}

// cancelAll empties a deleted endpoint's queues.
func (d *dispatcher) cancelAll(o *outlet) {
	const readAhead = 512
	for _, q := range []*taskQueue{&o.backlog.loaded, &o.waiting} {
		for q.len() > 0 {
			d.end(d.pop(o, q), nowhere, record.Status_STATUS_CANCELLED)
		}
	}
	d.refill(o.backlog, readAhead)
}

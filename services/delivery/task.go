package delivery

import (
	"time"

	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

// task is a delivery in memory. It stays on disk where it came from, which is
// one of pack, retry and slot, until its move is recorded.
type task struct {
	*record.Delivery
	key  runKey
	size int
	// made counts its attempts so far, which may be more than its record lists.
	made uint32

	pack  *packClaim
	retry *openRetry
	slot  *slot

	// These belong to the dispatcher.
	since         time.Time
	signature     *record.Signature
	secretHeaders map[string]string
}

func newTask(d *record.Delivery) *task {
	t := &task{Delivery: d, key: keyOf(d.EventSequence, d.EndpointId, d.Run), size: streams.SizeOf(d), made: attemptsIn(d), signature: d.Signature}
	d.Signature = nil // It would be stale wherever the record is written next.
	return t
}

func (t *task) fresh() bool { return t.made == 0 }

func attemptsIn(d *record.Delivery) uint32 {
	if len(d.Attempts) == 0 {
		return 0
	}
	return d.Attempts[len(d.Attempts)-1].Number
}

// destination is where a delivery is kept next.
type destination int

const (
	// nowhere is for one that has ended, or is a copy.
	nowhere destination = iota
	sameRetry
	newRetry
	lane
	deadLetters
)

// move is what becomes of a task.
type move struct {
	*task
	by *dispatcher
	to destination
	// lane is set for a move to one.
	lane streams.Lane
	// outcome is nil for a copy, which is dropped without a record.
	outcome *record.Outcome
}

func (t *task) moveTo(to destination, status record.Status) move {
	return move{task: t, to: to, outcome: &record.Outcome{
		Application: t.Application, EventSequence: t.EventSequence, EndpointId: t.EndpointId, Run: t.Run, Status: status, Attempts: t.made,
	}}
}

func (t *task) park() move {
	m := t.moveTo(lane, record.Status_STATUS_PARKED)
	m.lane = streams.EndpointLane(t.EndpointId)
	return m
}

// taskQueue is first in, first out.
type taskQueue struct {
	tasks []*task
	bytes int
}

func (q *taskQueue) len() int { return len(q.tasks) }

func (q *taskQueue) head() *task { return q.tasks[0] }

func (q *taskQueue) push(t *task) { q.tasks, q.bytes = append(q.tasks, t), q.bytes+t.size }

func (q *taskQueue) pop() *task {
	t := q.tasks[0]
	q.tasks[0] = nil
	q.tasks, q.bytes = q.tasks[1:], q.bytes-t.size
	return t
}

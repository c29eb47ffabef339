// Package batch lets many producers share one costly step, such as a disk sync.
package batch

import (
	"iter"
	"math"
	"sync"
	"time"
)

// Queue is a first-in, first-out queue of weighed items with one consumer, which
// takes whatever has gathered while it was busy.
type Queue[T any] struct {
	mu      sync.Mutex
	changed sync.Cond
	items   []T
	weights []int
	weight  int
	// The consumer is woken at this length, or from this weight.
	wanted, wantedWeight int
	closed               bool
}

// NewQueue returns an empty queue.
func NewQueue[T any]() *Queue[T] {
	q := &Queue[T]{wanted: 1, wantedWeight: math.MaxInt}
	q.changed.L = &q.mu
	return q
}

// Push adds an item without blocking. It reports false if the queue is closed.
func (q *Queue[T]) Push(item T, weight int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	q.items, q.weights = append(q.items, item), append(q.weights, weight)
	q.weight += weight
	if len(q.items) == q.wanted || q.weight >= q.wantedWeight {
		q.changed.Broadcast()
	}
	return true
}

// WaitBelow blocks until the queue weighs less than limit or is closed.
func (q *Queue[T]) WaitBelow(limit int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.weight >= limit && !q.closed {
		q.changed.Wait()
	}
}

// Wait blocks until there is an item, and reports false once the queue is
// closed and empty.
func (q *Queue[T]) Wait() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.items) == 0 && !q.closed {
		q.changed.Wait()
	}
	return len(q.items) > 0
}

// Gather blocks until there are count items, or for at most patience.
func (q *Queue[T]) Gather(count int, patience time.Duration) { q.await(count, math.MaxInt, patience) }

// Fill blocks until the items have a weight, or for at most patience.
func (q *Queue[T]) Fill(weight int, patience time.Duration) { q.await(math.MaxInt, weight, patience) }

func (q *Queue[T]) await(count, weight int, patience time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	expired := false
	timer := time.AfterFunc(patience, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		expired = true
		q.changed.Broadcast()
	})
	defer timer.Stop()
	for q.wanted, q.wantedWeight = count, weight; len(q.items) < count && q.weight < weight && !q.closed && !expired; {
		q.changed.Wait()
	}
	q.wanted, q.wantedWeight = 1, math.MaxInt
}

// Take removes the oldest items that together weigh at most limit, or the
// oldest alone if it weighs more.
func (q *Queue[T]) Take(limit int) []T { return q.take(limit, 1) }

// TakeWithin is Take that never exceeds the limit, and so may take nothing.
func (q *Queue[T]) TakeWithin(limit int) []T { return q.take(limit, 0) }

func (q *Queue[T]) take(limit, atLeast int) []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	n, taken := 0, 0
	for n < len(q.items) && (n < atLeast || taken+q.weights[n] <= limit) {
		taken += q.weights[n]
		n++
	}
	items := append([]T(nil), q.items[:n]...)
	clear(q.items[:n])
	q.items, q.weights, q.weight = q.items[n:], q.weights[n:], q.weight-taken
	q.changed.Broadcast()
	return items
}

// Len returns how many items are waiting.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}

// Close refuses further items. Those already pushed can still be taken.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Broadcast()
}

// Split cuts items, in order, into runs that weigh at most limit. An item that
// weighs more is a run of its own.
func Split[T any](items []T, limit int, weigh func(T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		start, total := 0, 0
		for i, item := range items {
			weight := weigh(item)
			if i > start && total+weight > limit {
				if !yield(items[start:i:i]) {
					return
				}
				start, total = i, 0
			}
			total += weight
		}
		if start < len(items) {
			yield(items[start:])
		}
	}
}

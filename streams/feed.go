package streams

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/maildeck-webhooks/maildeck/pkg/batch"
)

const (
	// maxPull bounds the bytes asked for at once. It must exceed any one message.
	maxPull = 2 * minPayload
	// maxBatch bounds what Process hands over at once, and what waits behind it.
	maxBatch = 1 << 20
)

// Feed reads a durable consumer as records of type T. It outlasts a restart of
// NATS and the deletion of its consumer.
type Feed[T any] struct {
	*subscription
	decode func(message) (T, error)
	// weigh returns the bytes that handling a record involves, if those can be
	// many more than its own.
	weigh func(T) int
	// linger is how long Process waits for a full batch.
	linger  time.Duration
	mending atomic.Bool
}

func newFeed[T any](s *Store, d durable, decode func(message) (T, error)) *Feed[T] {
	sub := &subscription{store: s, durable: d, held: map[uint64]*Receipt{}}
	s.feeds.Store(sub, nil)
	return &Feed[T]{subscription: sub, decode: decode}
}

// Receive calls handle with each record in turn, until ctx has ended and what
// was already fetched is handed over. The handler settles each receipt, then or
// later.
func (f *Feed[T]) Receive(ctx context.Context, handle func(T, *Receipt)) {
	f.receive(ctx, func(item T, receipt *Receipt, _ int) { handle(item, receipt) })
}

func (f *Feed[T]) receive(ctx context.Context, handle func(T, *Receipt, int)) {
	for ctx.Err() == nil {
		var reading jetstream.ConsumeContext
		if f.store.Insist(ctx, "read "+f.durable.name, func() (err error) {
			reading, err = f.subscribe(ctx, handle)
			f.broken.Store(err != nil)
			return err
		}) != nil {
			return
		}
		closed := reading.Closed()
		stop := context.AfterFunc(ctx, reading.Drain)
		<-closed
		if stop() {
			f.broken.Store(true)
			f.store.log.Warn().Str("consumer", f.durable.name).Msg("a consumer was deleted, making it again")
		}
	}
}

func (f *Feed[T]) subscribe(ctx context.Context, handle func(T, *Receipt, int)) (jetstream.ConsumeContext, error) {
	consumer, err := f.store.ensure(ctx, f.durable)
	if err != nil {
		return nil, err
	}
	return consumer.Consume(func(msg jetstream.Msg) { f.handOver(msg, handle) },
		jetstream.PullMaxMessagesWithBytesLimit(f.durable.prefetch, maxPull), jetstream.PullHeartbeat(time.Second),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) {
			if errors.Is(err, jetstream.ErrNoHeartbeat) {
				f.mend(ctx)
			}
		}))
}

// mend makes a consumer that has gone silent again, if it was deleted. Reading does
// not wait for that: mostly a leader is being elected, and a look-up would time out.
func (f *Feed[T]) mend(ctx context.Context) {
	if f.mending.CompareAndSwap(false, true) {
		go func() {
			defer f.mending.Store(false)
			_ = f.store.Insist(ctx, "read "+f.durable.name, func() error { // Only the end of ctx stops it.
				_, err := f.store.ensure(ctx, f.durable)
				f.broken.Store(err != nil)
				return err
			})
		}()
	}
}

func (f *Feed[T]) handOver(msg jetstream.Msg, handle func(T, *Receipt, int)) {
	m, meta, err := received(msg)
	var item T
	if err == nil {
		item, err = f.decode(m)
	}
	if err != nil {
		// Left unacknowledged, it stays on disk with all that follows it, which is still read.
		f.store.log.Error().Err(err).Str("stream", f.durable.stream).Uint64("sequence", m.Sequence).Msg("a stored record is damaged")
	} else if receipt := f.hold(m.Sequence, meta.NumDelivered, msg.Reply()); receipt != nil {
		handle(item, receipt, len(m.Data))
	}
}

// Process calls handle with whatever has arrived since its last call, repeats
// the call until it succeeds, and only then acknowledges. It finishes what was
// fetched when ctx ends, and closes the feed.
func (f *Feed[T]) Process(ctx context.Context, handle func(context.Context, []T) error) {
	defer f.Close()
	grace, cancel := Grace(ctx)
	defer cancel()
	for items, ack := range f.batches(ctx) {
		if f.store.Insist(grace, "run "+f.durable.name, func() error { return finalIfFull(ctx, handle(grace, items)) }) == nil {
			ack()
		}
	}
}

// batches yields whatever has arrived meanwhile, and how to acknowledge it, until ctx has
// ended and all that was fetched is handed over. The loop must not be left early.
func (f *Feed[T]) batches(ctx context.Context) iter.Seq2[[]T, func()] {
	type work struct {
		item    T
		receipt *Receipt
	}
	return func(yield func([]T, func()) bool) {
		queue := batch.NewQueue[work]()
		go func() {
			defer queue.Close()
			f.receive(ctx, func(item T, receipt *Receipt, size int) {
				if f.weigh != nil {
					size = f.weigh(item)
				}
				queue.Push(work{item, receipt}, max(size, 256))
				queue.WaitBelow(maxBatch)
			})
		}()
		for queue.Wait() {
			if f.linger > 0 {
				queue.Fill(maxBatch, f.linger)
			}
			taken := queue.Take(maxBatch)
			items, receipts := make([]T, len(taken)), make([]*Receipt, len(taken))
			for i, w := range taken {
				items[i], receipts[i] = w.item, w.receipt
			}
			yield(items, func() {
				for _, receipt := range receipts {
					receipt.Ack()
				}
			})
		}
	}
}

package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// errPullLost says that a reader never got the request for its messages. On a
// cluster, that can go out before the route to a new reader is known. And nats.go
// makes none if a few large messages have used up its last before it is done sending that.
var errPullLost = errors.New("a request for messages was lost")

const maxLostPulls = 8

// readEach visits a reader's messages, each with the number left behind it. If
// finite, it returns errEnough when those that were left have been deleted since.
func readEach(ctx context.Context, reader jetstream.Consumer, finite bool, visit func(m message, left uint64) error) error {
	pulling, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	arrivals, stop, err := pull(pulling, reader, fail)
	if err != nil {
		return unavailable(err)
	}
	defer stop()
	for expected := uint64(1); ; expected++ {
		msg, err := awaitNext(pulling, reader, arrivals, finite, expected)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		m, meta, err := received(msg)
		if err != nil {
			return err
		}
		if meta.Sequence.Consumer != expected {
			return unavailable(fmt.Errorf("messages of %s were lost on the way", meta.Stream))
		}
		if err := visit(m, max(meta.NumPending, uint64(len(arrivals)))); err != nil {
			return err
		}
	}
}

// pull hands over a reader's messages until ctx ends. It does not use Messages,
// whose buffer has no room for the server's statuses, and so overflows behind a
// slow visitor.
func pull(ctx context.Context, reader jetstream.Consumer, fail func(error)) (_ <-chan jetstream.Msg, stop func(), _ error) {
	arrivals := make(chan jetstream.Msg, 16)
	handOver := func(msg jetstream.Msg) {
		select {
		case arrivals <- msg:
		case <-ctx.Done():
		}
	}
	pulling, err := reader.Consume(handOver, jetstream.PullMaxMessagesWithBytesLimit(eventPrefetch, maxPull), jetstream.PullHeartbeat(2*time.Second),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) {
			if !errors.Is(err, nats.ErrNoResponders) { // That is a lost pull, or else heartbeats stop too.
				fail(unavailable(err))
			}
		}))
	if err != nil {
		return nil, nil, err
	}
	return arrivals, pulling.Stop, nil
}

// awaitNext waits for a message. If finite, it asks a quiet reader why it is so.
func awaitNext(ctx context.Context, reader jetstream.Consumer, arrivals <-chan jetstream.Msg, finite bool, expected uint64) (jetstream.Msg, error) {
	const askAfter = 20 * time.Millisecond
	for deadline, unasked := time.Now().Add(callTimeout), false; ; {
		var quiet <-chan time.Time
		if finite && len(arrivals) == 0 {
			quiet = time.After(askAfter)
		}
		select {
		case msg := <-arrivals:
			return msg, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-quiet:
		}
		info, err := reader.Info(ctx)
		switch {
		case ctx.Err() != nil, len(arrivals) > 0:
		case err != nil:
			return nil, unavailable(err)
		case info.NumPending == 0 && info.Delivered.Consumer < expected:
			return nil, errEnough
		case time.Now().After(deadline):
			return nil, unavailable(nats.ErrTimeout)
		case info.NumWaiting == 0 && info.Delivered.Consumer < expected:
			if unasked { // The first time, it may only be late.
				return nil, unavailable(errPullLost)
			}
			unasked = true
		}
	}
}

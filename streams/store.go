package streams

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

const (
	callTimeout = 5 * time.Second
	// A server in this process cannot be lost, only slow, and goes on with what is given up.
	inProcessTimeout = 30 * time.Second
	// minPayload is the message size that the largest dead letter needs.
	minPayload = 1 << 20
)

// ErrUnavailable marks a failure of NATS or its storage, which may pass.
var ErrUnavailable = errors.New("storage is unavailable")

// Options say how to reach the store and how to lay it out.
type Options struct {
	URL string
	// Connect holds further options, such as credentials.
	Connect []nats.Option
	// Those of the rest that are zero stay as the store has them.
	Replicas        int
	DuplicateWindow time.Duration
	// Attempts is how many attempts a delivery has.
	Attempts int
	Log      zerolog.Logger
}

// Store is a connection to MailDeck's streams.
type Store struct {
	opts      Options
	log       zerolog.Logger
	nc        *nats.Conn
	clustered bool
	js        jetstream.JetStream
	streams   map[string]jetstream.Stream
	appenders map[string]*appender
	workers   sync.WaitGroup
	// feeds holds each open *subscription.
	feeds sync.Map
	// acked is set by each acknowledgement, so that an idle store is seldom tidied.
	acked atomic.Bool
	// consumed counts the bytes read from DELIVERIES, the larger queue, since it was last tidied.
	consumed atomic.Uint64
}

// Open connects, checks the store's format, and creates or updates every stream
// and consumer.
func Open(ctx context.Context, opts Options) (*Store, error) {
	s := &Store{opts: opts, log: opts.Log, streams: map[string]jetstream.Stream{}, appenders: map[string]*appender{}}
	if err := s.connect(); err != nil {
		return nil, err
	}
	if err := s.patiently(ctx, s.layOut); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) connect() (err error) {
	s.nc, err = nats.Connect(s.opts.URL, append([]nats.Option{
		nats.Name("maildeck"),
		nats.CustomInboxPrefix(inboxPrefix),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(2 * time.Second), // A server that hangs is left within 6 s.
		nats.Timeout(callTimeout),
		nats.IgnoreAuthErrorAbort(),
		// Nothing is kept to be sent later: a publish that was refused stays so.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { s.log.Warn().Err(err).Msg("lost the connection to NATS") }),
		nats.ReconnectHandler(func(*nats.Conn) { s.log.Info().Msg("connected to NATS again") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			s.log.Warn().Err(err).Msg("NATS reported an error")
		}),
	}, s.opts.Connect...)...)
	if err != nil {
		return fmt.Errorf("connect to NATS: %w", err)
	}
	s.clustered = s.nc.ConnectedClusterName() != ""
	timeout := callTimeout
	if s.opts.URL == "" {
		timeout = inProcessTimeout
	}
	s.js, err = jetstream.New(s.nc,
		jetstream.WithDefaultTimeout(timeout),
		jetstream.WithPublishAsyncTimeout(timeout),
		jetstream.WithPublishAsyncMaxPending(16*maxCommitMessages))
	return err
}

// patiently repeats a step while a cluster is starting or electing a leader.
func (s *Store) patiently(ctx context.Context, step func(context.Context) error) error {
	const patience, noSuitablePeers = time.Minute, 10005
	waits := backoff.NewExponentialBackOff() // Its jitter parts processes that began together.
	waits.MaxInterval = time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := step(ctx)
		refusal, refused := errors.AsType[*jetstream.APIError](err)
		mayPass := errors.Is(err, ErrUnavailable) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) ||
			errors.Is(err, nats.ErrDisconnected) || refused && (refusal.Code == http.StatusServiceUnavailable || refusal.ErrorCode == noSuitablePeers)
		if err != nil && (!mayPass || !s.clustered) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(patience),
		backoff.WithNotify(func(err error, _ time.Duration) { s.log.Info().Err(err).Msg("waiting for the NATS cluster") }))
	return backoff.LastError(err)
}

// Close finishes the appends under way and disconnects.
func (s *Store) Close() {
	for _, a := range s.appenders {
		a.queue.Close()
	}
	s.workers.Wait()
	s.js.CleanupPublisher()
	s.nc.Close()
}

// DuplicateWindow is how long EVENTS itself drops a repeat.
func (s *Store) DuplicateWindow() time.Duration { return s.opts.DuplicateWindow }

// Ready returns why events cannot flow through this process now, if so.
func (s *Store) Ready() error {
	if !s.nc.IsConnected() {
		return errors.New("not connected to NATS")
	}
	for key := range s.feeds.Range {
		if sub := key.(*subscription); sub.broken.Load() {
			return fmt.Errorf("consumer %s is not being read", sub.durable.name)
		}
	}
	return nil
}

// Insist calls try until it succeeds or ctx ends, logging each failure.
func (s *Store) Insist(ctx context.Context, what string, try func() error) error {
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = 50*time.Millisecond, time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, try() },
		backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) {
			if s.nc.IsConnected() && !IsFull(err) { // Each of these is logged once, for all.
				s.log.Warn().Err(err).Msgf("could not %s, trying again", what)
			}
		}))
	return backoff.LastError(err)
}

// Grace returns a context for finishing what is in flight: it ends some time
// after ctx does.
func Grace(ctx context.Context) (context.Context, context.CancelFunc) {
	const period = 12 * time.Second
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(period):
			cancel()
		case <-grace.Done():
		}
	})
	return grace, func() { stop(); cancel() }
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, nats.ErrReconnectBufExceeded) {
		err = nats.ErrDisconnected
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

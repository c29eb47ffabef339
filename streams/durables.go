package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/maildeck-webhooks/maildeck/proto/record"
)

// ackWait is how soon the work of a process that died is handed out again. A
// live one keeps its messages for as long as it needs.
const ackWait = 10 * time.Second

// durable is a consumer that outlives the processes that read it.
type durable struct {
	name, stream, filter string
	// stage is the name under which its backlog is reported.
	stage string
	// prefetch is how many messages may wait in the client. They are not kept
	// alive there, so it is small where a redelivery counts.
	prefetch   int
	maxPending int
}

// eventPrefetch is modest. The server sends each from a pooled buffer, which may have grown to
// a pack's size, so a deeper prefetch keeps tens of megabytes alive.
const eventPrefetch = 256

var (
	fanoutDurable  = durable{"fanout", eventsStream, "", "fanout", eventPrefetch, 1 << 16}
	signerDurable  = durable{"signer", routedStream, routedLiveSubject, "signer", 128, 1 << 16}
	wideDurable    = durable{"signer-wide", routedStream, routedWideSubject, "signer", 16, 1 << 16}
	bulkDurable    = durable{"signer-bulk", routedStream, routedBulkSubject, "signer", 16, 1 << 16}
	lateDurable    = durable{"signer-late", routedStream, routedLateSubject, "signer", 128, 1 << 16}
	healthDurable  = durable{"health", attemptsStream, troubledPrefix + "*", "health", 256, 1 << 16}
	noticesDurable = durable{"notices", configStream, "", "notices", 256, 1 << 16}
	jobsDurable    = durable{"jobs", jobsStream, jobQueuedPrefix + "*", "jobs", 16, 1 << 16}
)

func deliveryDurable(partition int) durable {
	p := strconv.Itoa(partition)
	return durable{"delivery-" + p, deliveriesStream, deliveriesPrefix + p, "delivery", 128, 1 << 16}
}

func retryDurable(partition int) durable {
	p := strconv.Itoa(partition)
	return durable{"retry-" + p, retriesStream, retriesPrefix + p, "retry", 128, 1 << 16}
}

func durables() []durable {
	all := []durable{fanoutDurable, signerDurable, wideDurable, bulkDurable, lateDurable, healthDurable, noticesDurable, jobsDurable}
	for partition := range Partitions {
		all = append(all, deliveryDurable(partition), retryDurable(partition))
	}
	return all
}

// maxDeliver is unlimited except for retries, where each redelivery is an
// attempt: the first delivery only starts the wait for attempt two.
func (s *Store) maxDeliver(d durable) int {
	const defaultAttempts = 5
	if d.stream == retriesStream {
		return max(cmp.Or(s.opts.Attempts, defaultAttempts), 2)
	}
	return -1
}

// ensure returns the consumer. One that is missing is created at the position
// last saved for it.
func (s *Store) ensure(ctx context.Context, d durable) (jetstream.Consumer, error) {
	config := jetstream.ConsumerConfig{
		Durable:       d.name,
		FilterSubject: d.filter,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       ackWait,
		MaxDeliver:    s.maxDeliver(d),
		MaxAckPending: d.maxPending,
	}
	consumer, err := s.js.Consumer(ctx, d.stream, d.name)
	switch {
	case err == nil:
		has := consumer.CachedInfo().Config
		if s.opts.Attempts == 0 {
			config.MaxDeliver = has.MaxDeliver
		}
		if has.MaxDeliver == config.MaxDeliver && has.AckWait == config.AckWait && has.MaxAckPending == config.MaxAckPending {
			return consumer, nil
		}
		config.DeliverPolicy, config.OptStartSeq = has.DeliverPolicy, has.OptStartSeq
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		var position record.Position
		if _, err := s.lastRecord(ctx, stateStream, consumerPrefix+d.name, &position); err != nil {
			return nil, err
		}
		if position.Sequence > 0 {
			config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, position.Sequence
		}
	default:
		return nil, fmt.Errorf("look up consumer %s: %w", d.name, err)
	}
	if consumer, err = s.js.CreateOrUpdateConsumer(ctx, d.stream, config); err != nil {
		return nil, fmt.Errorf("set up consumer %s: %w", d.name, err)
	}
	return consumer, nil
}

// floor returns the first sequence that a consumer may still need, given a last
// sequence of its stream. It asks the stream what is left to deliver, because the
// consumer's own count rises only some time after a message is stored.
func (s *Store) floor(ctx context.Context, d durable, info *jetstream.ConsumerInfo, streamLast uint64) (uint64, error) {
	if info.NumAckPending > 0 {
		return info.AckFloor.Stream + 1, nil
	}
	if info.Delivered.Stream >= streamLast {
		return streamLast + 1, nil
	}
	next, err := s.undelivered(ctx, d, info)
	if next == nil {
		return streamLast + 1, err
	}
	return next.Sequence, nil
}

// undelivered returns the next message that a consumer has yet to deliver, or nil.
func (s *Store) undelivered(ctx context.Context, d durable, info *jetstream.ConsumerInfo) (*message, error) {
	return s.get(ctx, d.stream, lookup{Sequence: info.Delivered.Stream + 1, NextOn: cmp.Or(d.filter, ">")})
}

func (s *Store) consumerInfo(ctx context.Context, d durable) (*jetstream.ConsumerInfo, error) {
	consumer, err := s.js.Consumer(ctx, d.stream, d.name)
	if err != nil {
		return nil, unavailable(err)
	}
	return consumer.CachedInfo(), nil
}

package streams

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/maildeck-webhooks/maildeck/proto/record"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/nats-io/nats-server/v2/server/ats.Register.func1"))
}

func open(t *testing.T) *Store {
	t.Helper()
	natsServer, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: t.TempDir(), SyncAlways: true, NoSigs: true})
	require.NoError(t, err)
	natsServer.Start()
	t.Cleanup(func() { natsServer.Shutdown(); natsServer.WaitForShutdown() })
	s, err := Open(t.Context(), Options{Connect: []nats.Option{nats.InProcessServer(natsServer)}, Replicas: 1, DuplicateWindow: time.Minute, Attempts: 5, Log: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func TestEachCallerOfASharedCommitGetsItsOwnSequences(t *testing.T) {
	s := open(t)
	var callers sync.WaitGroup
	for caller := range 40 {
		callers.Go(func() {
			messages := make([]outgoing, 1+caller%7*caller)
			for i := range messages {
				// Some ids are shared between callers, with the same data.
				text := fmt.Sprint(caller, "/", i)
				if messages[i].id = ""; i%5 == 4 {
					text = fmt.Sprint("shared/", i)
					messages[i].id = text
				}
				messages[i].subject, messages[i].data = EventSubject("a", "b"), []byte(text)
			}
			results, err := s.append(t.Context(), eventsStream, messages, caller%2 == 0)
			if assert.NoError(t, err) {
				for i, result := range results {
					m, err := s.get(t.Context(), eventsStream, lookup{Sequence: result.sequence})
					assert.NoError(t, err)
					assert.Equal(t, messages[i].data, m.Data)
				}
			}
		})
	}
	callers.Wait()

	stored := map[string]bool{}
	require.NoError(t, s.scanAll(t.Context(), eventsStream, eventsPrefix+">", func(m message) error {
		assert.False(t, stored[string(m.Data)], "%s is stored twice", m.Data)
		stored[string(m.Data)] = true
		return nil
	}))
	assert.Greater(t, len(stored), 1000)
}

func TestAChangeBasedOnAnOldViewIsRefused(t *testing.T) {
	s := open(t)
	first, err := s.AppendChange(t.Context(), &record.Change{}, 0)
	require.NoError(t, err)
	_, err = s.AppendChange(t.Context(), &record.Change{}, first-1)
	require.ErrorIs(t, err, ErrConflict)
}

func TestLanesCountWhatWasParkedAfterTheirPositionWasSaved(t *testing.T) {
	s := open(t)
	endpoint, wait := EndpointLane("ep_1"), WaitLane(3, 2*time.Minute)
	park := func() map[Lane]uint64 {
		tails, err := s.Park(t.Context(), map[Lane][]*record.Delivery{endpoint: {{}, {}, {}}, wait: {{}}})
		require.NoError(t, err)
		return tails
	}
	saved := park()[endpoint]
	require.NoError(t, s.SaveLanes(t.Context(), map[Lane]*record.Position{endpoint: {Sequence: saved, Index: 1, Tail: saved, Waiting: 2}}))
	tails := park()

	lanes, err := s.Lanes(t.Context(), []int{endpoint.Partition, wait.Partition})
	require.NoError(t, err)
	assert.Equal(t, []uint64{saved, tails[endpoint], 5}, []uint64{lanes[endpoint].Sequence, lanes[endpoint].Tail, lanes[endpoint].Waiting})
	assert.Equal(t, []uint64{0, tails[wait], 2}, []uint64{lanes[wait].Sequence, lanes[wait].Tail, lanes[wait].Waiting})

	for _, nothing := range []uint64{0, 1} {
		require.NoError(t, s.TrimLane(t.Context(), wait, nothing))
	}
	_, sequence, err := s.ReadLane(t.Context(), wait, 0)
	require.NoError(t, err)
	assert.Less(t, sequence, tails[wait])
	assert.Positive(t, sequence)
}

func TestAQueueIsTrimmedOnlyBehindEveryConsumer(t *testing.T) {
	s := open(t)
	one, other := "ep_1", "ep_2"
	require.NotEqual(t, PartitionOf(one), PartitionOf(other))
	for _, id := range []string{one, other, one} {
		require.NoError(t, s.AppendDeliveries(t.Context(), 0, []*record.Delivery{{EndpointId: id}}))
	}
	leftAfter := func(endpointID string, packs int) uint64 {
		ctx, stop := context.WithCancel(t.Context())
		feed := s.Deliveries(PartitionOf(endpointID))
		feed.Receive(ctx, func(_ *record.DeliveryPack, receipt *Receipt) {
			if receipt.Ack(); packs == 1 {
				stop()
			}
			packs--
		})
		stop()
		feed.Close()
		require.NoError(t, s.tidy(t.Context(), map[string]uint64{}, 0))
		state, err := s.state(t.Context(), deliveriesStream, "")
		require.NoError(t, err)
		return state.Msgs
	}
	assert.EqualValues(t, 2, leftAfter(one, 2))
	assert.Zero(t, leftAfter(other, 1))
}

func TestPartitionsNeverChange(t *testing.T) {
	assert.Equal(t, []int{5, 4}, []int{PartitionOf("ep_01KDYC1GM0T5V3Q8N6R2X9W4ZB"), PartitionOf("ep_1")})
}

func TestAScanEndsWhenWhatItCountedIsGone(t *testing.T) {
	s := open(t)
	// More than one pull holds, so that some are still to be sent when they go.
	messages := make([]outgoing, 3000)
	for i := range messages {
		messages[i].subject = EventSubject("a", "b")
	}
	_, err := s.append(t.Context(), eventsStream, messages, false)
	require.NoError(t, err)
	seen := 0
	require.NoError(t, s.scanAll(t.Context(), eventsStream, eventsPrefix+">", func(message) error {
		if seen++; seen == 1 {
			return s.streams[eventsStream].Purge(t.Context())
		}
		return nil
	}))
	assert.Less(t, seen, len(messages))
}

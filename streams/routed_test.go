package streams

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/tests/seeded"
)

func TestEachSigningQueueIsKeptCountedAndRestored(t *testing.T) {
	for d, e := range map[durable]*record.Routed{
		signerDurable: {EndpointIds: make([]string, Partitions)},
		wideDurable:   {EndpointIds: make([]string, Partitions+1)},
		lateDurable:   {EndpointIds: slices.Repeat([]string{"behind"}, Partitions+1)},
		bulkDurable:   {EndpointIds: make([]string, 1), Background: true},
	} {
		t.Run(d.name, func(t *testing.T) {
			ctx := t.Context()
			s, err := Open(ctx, emptyServer(t))
			require.NoError(t, err)
			t.Cleanup(s.Close)
			for range 2 {
				signing, err := s.QueueRouted(ctx, 0, []*record.Routed{e}, func(id string) bool { return id == "behind" })
				require.NoError(t, err)
				assert.Equal(t, d != lateDurable, signing[e.Application], "publishers wait for all but the late queue")
			}
			finish(t, s, d, 1)

			for _, s := range []*Store{s, restored(t, emptyServer(t), backUp(t, s))} {
				require.NoError(t, s.tidy(ctx, map[string]uint64{}, 0))
				queued, copies := 0, 0
				require.NoError(t, s.ScanQueued(ctx, func() bool { return true }, func(Queued) { queued++ }))
				require.NoError(t, s.ScanCopies(ctx, func(*record.Delivery) { copies++ }))
				assert.Equal(t, []int{len(e.EndpointIds), 1}, []int{queued, copies})
				// A consumer's count follows its stream's.
				require.NoError(t, await(ctx, func() (bool, error) {
					stats, err := s.Stats(ctx)
					return slices.ContainsFunc(stats.Stages, func(stage Stage) bool { return stage.Name == "signer" && stage.Backlog == 1 }), err
				}))
				usage, err := s.Usage(ctx)
				require.NoError(t, err)
				assert.Positive(t, usage.Uncopied)
			}
		})
	}
}

func TestAStoreFromBeforeTheWideQueueGainsIt(t *testing.T) {
	old, ctx := open(t), t.Context()
	require.NoError(t, old.js.DeleteConsumer(ctx, routedStream, wideDurable.name))
	config := old.streams[routedStream].CachedInfo().Config
	config.Subjects = []string{routedLiveSubject, routedBulkSubject, sealSubject(routedStream)}
	_, err := old.js.UpdateStream(ctx, config)
	require.NoError(t, err)

	s, err := Open(ctx, old.opts)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	_, err = s.consumerInfo(ctx, wideDurable)
	require.NoError(t, err)
	appendSome(t, s, routedStream, routedWideSubject, 1)
	finish(t, s, wideDurable, 1)
}

func TestOnlyEndpointsThatAreBehindAreEverLate(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		e, behind := &record.Routed{EventSequence: 7, Body: []byte("{}")}, map[string]bool{}
		lagging := rapid.IntRange(0, 2*Partitions).Draw(t, "lagging")
		for i := range lagging + rapid.IntRange(0, 2*Partitions).Draw(t, "healthy") {
			e.EndpointIds, behind[strconv.Itoa(i)] = append(e.EndpointIds, strconv.Itoa(i)), i < lagging
		}
		e.EndpointIds = rapid.Permutation(e.EndpointIds).Draw(t, "order")
		before := slices.Clone(e.EndpointIds)
		var queued []string
		queues := bySigningQueue([]*record.Routed{e}, func(id string) bool { return behind[id] })
		require.Equal(t, lagging > Partitions && lagging == len(before), len(queues) == 1 && queues[routedLateSubject] != nil, "any other part is paced")
		for subject, parts := range queues {
			require.Len(t, parts, 1)
			require.Equal(t, []any{e.EventSequence, e.Body}, []any{parts[0].EventSequence, parts[0].Body})
			require.Equal(t, subject == routedLiveSubject, len(parts[0].EndpointIds) <= Partitions)
			for _, id := range parts[0].EndpointIds {
				require.Equal(t, behind[id] && lagging > Partitions, subject == routedLateSubject)
				queued = append(queued, id)
			}
		}
		require.ElementsMatch(t, before, queued)
		require.Equal(t, before, e.EndpointIds, "its routing names them all")
	})
}

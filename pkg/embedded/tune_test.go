package embedded

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// If this fails after an upgrade of the server, a private field has moved.
func TestTuningReachesEachStreamAndConsumer(t *testing.T) {
	directory := newDirectory(t)
	for _, start := range []string{"new", "recovered"} {
		withEvents(t, directory, func(s *Server, js jetstream.JetStream, _ jetstream.Stream) {
			for name, storage := range map[string]jetstream.StorageType{"FILES": jetstream.FileStorage, "MEMORY": jetstream.MemoryStorage} {
				stream, err := js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: name, Storage: storage})
				require.NoError(t, err)
				_, err = stream.CreateOrUpdateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "reader"})
				require.NoError(t, err)
			}
			settings := func() (expiries []time.Duration, saves []chan struct{}) {
				for _, store := range s.stores() {
					withField(store, "fcfg", func(config *server.FileStoreConfig) { expiries = append(expiries, config.CacheExpire) })
					for _, consumer := range slices.Collect(store.Consumers()) {
						withField(consumer, "fch", func(save *chan struct{}) { saves = append(saves, *save) })
					}
				}
				return expiries, saves
			}
			expiries, own := settings()
			assert.Equal(t, []time.Duration{10 * time.Second, 10 * time.Second}, expiries, start)
			s.Tune("MEMORY")
			_, saves := settings()
			assert.Equal(t, own, saves, "it was not named")
			s.Tune("FILES")
			expiries, saves = settings()
			assert.Equal(t, []time.Duration{cacheFor, cacheFor}, expiries, start)
			require.Len(t, saves, 1)
			assert.NotEqual(t, own, saves, start)
		})
	}
}

func TestACleanStopSavesWhatATunedConsumerAcknowledged(t *testing.T) {
	directory, ctx := newDirectory(t), t.Context()
	for start := range uint64(3) {
		withEvents(t, directory, func(s *Server, js jetstream.JetStream, events jetstream.Stream) {
			reader, err := events.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{Durable: "reader"})
			require.NoError(t, err)
			require.Equal(t, start*5, reader.CachedInfo().AckFloor.Stream)
			s.Tune("EVENTS")
			for range 5 {
				_, err := js.Publish(ctx, "e", nil)
				require.NoError(t, err)
				msg, err := reader.Next()
				require.NoError(t, err)
				require.NoError(t, msg.DoubleAck(ctx))
			}
		})
	}
}

func TestAChangeIsSavedAtOnceOrAfterARestAndNeverLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		save, closed := make(chan struct{}, 1), make(chan struct{})
		defer close(closed)
		changed, start := throttled(save, closed), time.Now()
		changed <- struct{}{}
		<-save
		assert.Zero(t, time.Since(start))

		changed <- struct{}{}
		<-save
		assert.WithinRange(t, time.Now(), start.Add(saveWithin*3/4), start.Add(saveWithin))

		time.Sleep(time.Minute)
		assert.Empty(t, save, "nothing changed")
	})
}

func TestAPrivateFieldThatIsMissingIsPassedOver(t *testing.T) {
	for _, owner := range []any{nil, 1, (*server.Account)(nil), &server.Account{}, &struct{ moved int }{}, &struct{ mu, moved int }{}} {
		withField(owner, "moved", func(*int) { t.Errorf("found it in %T", owner) })
	}
}

package embedded

import (
	"reflect"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// If this fails after an upgrade of the server, a private field has moved.
func TestTheCacheOfEachStreamIsShortened(t *testing.T) {
	directory := newDirectory(t)
	for _, start := range []string{"new", "recovered"} {
		withEvents(t, directory, func(s *Server, js jetstream.JetStream, _ jetstream.Stream) {
			for name, storage := range map[string]jetstream.StorageType{"FILES": jetstream.FileStorage, "MEMORY": jetstream.MemoryStorage} {
				_, err := js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: name, Storage: storage})
				require.NoError(t, err)
			}
			expiries := func() (all []time.Duration) {
				s.eachFileStore(func(config *server.FileStoreConfig) { all = append(all, config.CacheExpire) })
				return all
			}
			assert.Equal(t, []time.Duration{10 * time.Second, 10 * time.Second}, expiries(), start)
			s.ShortenCaches()
			assert.Equal(t, []time.Duration{cacheFor, cacheFor}, expiries(), start)
		})
	}
}

func TestAPrivateFieldThatIsMissingIsPassedOver(t *testing.T) {
	for _, owner := range []any{nil, 1, (*server.Account)(nil), &server.Account{}, &struct{ moved int }{}, &struct{ mu, moved int }{}} {
		withField(reflect.ValueOf(owner), "moved", func(reflect.Value) { t.Errorf("found it in %T", owner) })
	}
}

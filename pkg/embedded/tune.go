package embedded

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	// cacheFor is how long a stream keeps what was written to it in memory. The server's own ten
	// seconds make memory grow with the rate. Much less would have it read files back at low rates.
	cacheFor = 2 * time.Second
	// saveWithin is how old a busy consumer's saved state may get. The server's own ten saves a
	// second, of two syncs each, hold up the streams' syncs. A clean stop saves everything.
	saveWithin = time.Second
)

// Tune applies cacheFor to the streams that exist, and saveWithin to the consumers of the queues.
// The server exports no way to set either. So this follows private fields, and tests hold them to
// the version in go.mod. Where one is missing, the server keeps its own behaviour.
func (s *Server) Tune(queues ...string) {
	for name, store := range s.stores() {
		withField(store, "fcfg", func(config *server.FileStoreConfig) { config.CacheExpire = cacheFor })
		if !slices.Contains(queues, name) {
			continue
		}
		for _, consumer := range slices.Collect(store.Consumers()) {
			var closed chan struct{}
			withField(consumer, "qch", func(quit *chan struct{}) { closed = *quit })
			withField(consumer, "fch", func(save *chan struct{}) {
				if closed != nil {
					*save = throttled(*save, closed)
				}
			})
		}
	}
}

// throttled returns a channel whose signals reach save after at most saveWithin, until closed.
func throttled(save, closed chan struct{}) chan struct{} {
	changed := make(chan struct{}, 1)
	go func() {
		for waiting, rested := changed, (<-chan time.Time)(nil); ; {
			select {
			case <-closed:
				return
			case <-rested:
				waiting = changed
			case <-waiting:
				select {
				case save <- struct{}{}:
				default: // One is due already.
				}
				waiting, rested = nil, time.After(saveWithin-rand.N(saveWithin/4)) // So that they drift apart.
			}
		}
	}()
	return changed
}

func (s *Server) stores() map[string]server.StreamStore {
	var jetStream any
	streams, stores := map[string]any{}, map[string]server.StreamStore{}
	withValue(s.account, "js", func(field reflect.Value) { jetStream = field.Interface() })
	withValue(jetStream, "streams", func(byName reflect.Value) {
		for name, stream := range byName.Seq2() {
			streams[name.String()] = stream.Interface()
		}
	})
	for name, stream := range streams {
		withField(stream, "store", func(store *server.StreamStore) {
			if *store != nil {
				stores[name] = *store
			}
		})
	}
	return stores
}

// withField is withValue for a field whose type can be named.
func withField[T any](owner any, name string, use func(*T)) {
	withValue(owner, name, func(field reflect.Value) {
		if typed, ok := reflect.TypeAssert[*T](field.Addr()); ok {
			use(typed)
		}
	})
}

// withValue calls use with a private field of one of the server's structs, under that struct's lock.
func withValue(pointer any, name string, use func(reflect.Value)) {
	owner := reflect.Indirect(reflect.ValueOf(pointer))
	if owner.Kind() != reflect.Struct {
		return
	}
	mu, field := owner.FieldByName("mu"), owner.FieldByName(name)
	if !mu.IsValid() || !field.IsValid() {
		return
	}
	exposed := func(v reflect.Value) reflect.Value { return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()) }
	if lock, ok := reflect.TypeAssert[sync.Locker](exposed(mu)); ok {
		lock.Lock()
		defer lock.Unlock()
		use(exposed(field).Elem())
	}
}

package embedded

import (
	"reflect"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// cacheFor is how long a stream keeps what was written to it in memory. The server's own ten
// seconds make memory grow with the rate. Much less would have it read files back at low rates.
const cacheFor = 2 * time.Second

// ShortenCaches applies cacheFor to the files that the streams begin from now on. The server has
// the setting, but exports no way to it. So this follows private fields, and a test holds them to
// the version in go.mod. Where one is missing, nothing changes.
func (s *Server) ShortenCaches() {
	s.eachFileStore(func(config *server.FileStoreConfig) { config.CacheExpire = cacheFor })
}

func (s *Server) eachFileStore(visit func(*server.FileStoreConfig)) {
	var jetStream reflect.Value
	var streams []reflect.Value
	withField(reflect.ValueOf(s.account), "js", func(field reflect.Value) { jetStream = field.Elem() })
	withField(jetStream, "streams", func(byName reflect.Value) {
		for _, stream := range byName.Seq2() {
			streams = append(streams, stream)
		}
	})
	for _, stream := range streams {
		withField(stream, "store", func(store reflect.Value) {
			withField(store.Elem(), "fcfg", func(field reflect.Value) {
				if config, ok := reflect.TypeAssert[*server.FileStoreConfig](field.Addr()); ok {
					visit(config)
				}
			})
		})
	}
}

// withField calls use with a private field of one of the server's structs, under that struct's lock.
func withField(owner reflect.Value, name string, use func(reflect.Value)) {
	if owner = reflect.Indirect(owner); owner.Kind() != reflect.Struct {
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

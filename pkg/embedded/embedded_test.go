package embedded

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

func newDirectory(t *testing.T) *Directory {
	directory, err := OpenDirectory(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { directory.Close() })
	return directory
}

// withEvents runs a server that has a stream EVENTS, on the subject e.
func withEvents(t *testing.T, directory *Directory, use func(*Server, jetstream.JetStream, jetstream.Stream)) {
	var passwords []Password
	for _, user := range []string{ProducerUser, ServiceUser, OperatorUser} {
		password, err := directory.Password(user, "", false)
		require.NoError(t, err)
		passwords = append(passwords, password)
	}
	s, err := Start(directory, Config{Listen: "127.0.0.1:0", Passwords: passwords, Log: zerolog.Nop()})
	require.NoError(t, err)
	defer s.Stop()
	connection, err := nats.Connect("", s.ConnectOptions()...)
	require.NoError(t, err)
	defer connection.Close()
	js, err := jetstream.New(connection)
	require.NoError(t, err)
	stream, err := js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"e"}})
	require.NoError(t, err)
	use(s, js, stream)
}

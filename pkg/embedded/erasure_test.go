package embedded

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A plain delete leaves on the disk what a secure one does that is cut short.
func TestASecureDeleteThatWasCutShortIsFinishedAtTheNextStart(t *testing.T) {
	const messages = 20 // Three blocks.
	ctx := t.Context()
	directory := newDirectory(t)
	run := func(use func(jetstream.JetStream, jetstream.Stream)) {
		withEvents(t, directory, func(_ *Server, js jetstream.JetStream, stream jetstream.Stream) { use(js, stream) })
	}
	name := func(sequence uint64) string { return fmt.Sprintf("<message %d>", sequence) }
	run(func(js jetstream.JetStream, _ jetstream.Stream) {
		for i := range uint64(messages) {
			_, err := js.Publish(ctx, "e", append([]byte(name(i+1)), make([]byte, 1_000_000)...), jetstream.WithMsgID(name(i+1)))
			require.NoError(t, err)
		}
	})
	files := filepath.Join(directory.path, "jetstream", "MAILDECK", "streams", "EVENTS", "msgs")
	deleted := map[uint64]bool{}
	for _, sequence := range []uint64{1, 9, 16, messages} {
		deleted[sequence] = true
		run(func(_ jetstream.JetStream, stream jetstream.Stream) {
			require.NoError(t, stream.DeleteMsg(ctx, sequence))
		})
		if sequence > 9 { // Without it, the server checks each checksum.
			require.NoError(t, os.Remove(filepath.Join(files, "index.db")))
		}
	}
	require.NoError(t, os.WriteFile(filepath.Join(files, "2.blk.tmp"), []byte(name(9)), 0o600))
	run(func(_ jetstream.JetStream, stream jetstream.Stream) {
		var onDisk strings.Builder
		paths, err := filepath.Glob(filepath.Join(files, "*.blk*"))
		require.NoError(t, err)
		for _, path := range paths {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			onDisk.Write(content)
		}
		for sequence := uint64(1); sequence <= messages; sequence++ {
			_, err := stream.GetMsg(ctx, sequence)
			assert.Equal(t, deleted[sequence], err != nil, sequence)
			assert.Equal(t, !deleted[sequence], strings.Contains(onDisk.String(), name(sequence)), sequence)
		}
	})
}

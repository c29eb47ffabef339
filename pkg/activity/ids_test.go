package activity

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/maildeck-webhooks/maildeck/pkg/event"
	"github.com/maildeck-webhooks/maildeck/streams"
	"github.com/maildeck-webhooks/maildeck/tests/seeded"
)

func TestFindsExactlyTheIDsOfEachApplication(t *testing.T) {
	drafts := rapid.SliceOf(rapid.Custom(func(t *rapid.T) event.Draft {
		return event.Draft{Application: rapid.StringMatching("[ab]").Draw(t, "application"), ID: rapid.StringMatching("[a-h]?").Draw(t, "id")}
	}))
	seeded.Check(t, func(t *rapid.T) {
		x, indexed := inMemory(t), map[[2]string]bool{}
		defer x.db.Close()
		w := &writes{batch: x.db.NewBatch()}
		for i, d := range drafts.Draw(t, "indexed") {
			indexed[[2]string{d.Application, d.ID}] = d.ID != ""
			indexEvent(w, streams.StoredEvent{Sequence: uint64(i + 1), Application: d.Application}, d)
			require.NoError(t, w.commit(eventsKey, &x.events, uint64(i+1)))
			if rapid.Bool().Draw(t, "flushed") {
				require.NoError(t, x.db.Flush())
			}
		}
		asked := drafts.Draw(t, "asked")
		found, err := x.FindEach(asked)
		require.NoError(t, err)
		for i, d := range asked {
			require.Equal(t, indexed[[2]string{d.Application, d.ID}], len(found[i]) > 0, "%+v", d)
			if d.ID != "" {
				each, err := x.Find(d.Application, d.ID)
				require.NoError(t, err)
				require.Equal(t, each, found[i])
			}
		}
	})
}

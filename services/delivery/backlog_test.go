package delivery

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/tests/seeded"
)

// A restart reads a lane from its saved position. That must lose nothing, and
// with nothing in flight it must repeat nothing.
func TestALanesPositionLosesNothing(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var lane []lanePack
		var flying []*task
		b, settled := &backlog{}, []int{}
		read := func() {
			if b.hasUnread() {
				pack := lane[slices.IndexFunc(lane, func(p lanePack) bool { return p.sequence >= b.next.sequence })]
				b.load(pack.sequence, pack.deliveries)
			}
		}
		settle := func(i int) {
			flying[i].slot.settle()
			settled[flying[i].EventSequence]++
			flying = slices.Delete(flying, i, i+1)
		}
		restart := func() {
			position := b.position()
			b, flying = &backlog{}, nil
			b.restore(position)
		}
		crashed := false
		t.Repeat(map[string]func(*rapid.T){
			"park": func(t *rapid.T) {
				pack := lanePack{sequence: b.tail + rapid.Uint64Range(1, 3).Draw(t, "gap")}
				for range rapid.IntRange(1, 4).Draw(t, "count") {
					pack.deliveries = append(pack.deliveries, &record.Delivery{EventSequence: uint64(len(settled))})
					settled = append(settled, 0)
					b.grow(pack.sequence)
				}
				lane = append(lane, pack)
			},
			"read":   func(*rapid.T) { read() },
			"unload": func(*rapid.T) { b.unload() },
			"begin": func(t *rapid.T) {
				for range min(b.loaded.len(), rapid.IntRange(1, 3).Draw(t, "count")) {
					flying = append(flying, b.loaded.pop())
				}
			},
			"settle": func(t *rapid.T) {
				if len(flying) > 0 {
					settle(rapid.IntRange(0, len(flying)-1).Draw(t, "which"))
				}
			},
			"stop or crash": func(t *rapid.T) {
				if rapid.IntRange(0, 9).Draw(t, "crash") == 9 {
					crashed = true
				} else {
					for len(flying) > 0 {
						settle(0)
					}
				}
				restart()
			},
		})
		for !b.empty() {
			for read(); b.loaded.len() > 0; {
				flying = append(flying, b.loaded.pop())
			}
			for len(flying) > 0 {
				settle(0)
			}
		}
		require.Zero(t, b.position().Waiting)
		for _, times := range settled {
			require.True(t, times == 1 || crashed && times > 1, "settled %d times", times)
		}
	})
}

func TestALaneIsTrimmedSoonOnlyIfThatFreesMuchOrAll(t *testing.T) {
	now := time.Now()
	after := func(settled, left, size int) *backlog {
		b := &backlog{madeAt: now}
		for sequence := range uint64(settled + left) {
			b.grow(sequence + 1)
			b.load(sequence+1, []*record.Delivery{{Body: make([]byte, size)}})
		}
		for range settled {
			b.loaded.pop().slot.settle()
		}
		return b
	}
	require.True(t, after(1, 0, 1).worthTrimming(now))
	require.True(t, after(2, 1, 128<<10).worthTrimming(now))
	require.False(t, after(2, 1, 1).worthTrimming(now.Add(time.Minute)))
	require.True(t, after(2, 1, 1).worthTrimming(now.Add(5*time.Minute)))
	require.False(t, after(0, 1, 1).worthTrimming(now.Add(time.Hour)))
}

package batch_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/maildeck-webhooks/maildeck/pkg/batch"
	"github.com/maildeck-webhooks/maildeck/tests/seeded"
)

func TestRunsKeepOrderAndLimit(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		const limit = 10
		weights := rapid.SliceOfN(rapid.IntRange(1, 14), 1, 30).Draw(t, "weights")
		q := batch.NewQueue[int]()
		for _, weight := range weights {
			q.Push(weight, weight)
		}
		q.Close()
		var runs [][]int
		for q.Wait() {
			run, total := q.Take(limit), 0
			for _, weight := range run {
				total += weight
			}
			require.True(t, total <= limit || len(run) == 1)
			runs = append(runs, run)
		}
		require.Equal(t, weights, slices.Concat(runs...))
		require.Equal(t, runs, slices.Collect(batch.Split(weights, limit, func(weight int) int { return weight })))
		require.False(t, q.Push(1, 1))
	})
}

func TestTakeWithinNeverExceedsItsLimitOrSkipsAnItem(t *testing.T) {
	q := batch.NewQueue[int]()
	for _, weight := range []int{3, 4, 9, 1} {
		q.Push(weight, weight)
	}
	assert.Empty(t, q.TakeWithin(-1))
	assert.Empty(t, q.TakeWithin(2))
	assert.Equal(t, []int{3, 4}, q.TakeWithin(8))
	assert.Empty(t, q.TakeWithin(8))
	assert.Equal(t, []int{9, 1}, q.TakeWithin(10))
	assert.Empty(t, q.TakeWithin(10))
}

func TestWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, start := batch.NewQueue[int](), time.Now()
		go func() {
			for range 3 {
				time.Sleep(time.Second)
				q.Push(0, 5)
			}
			time.Sleep(time.Hour)
			q.Take(5)
		}()
		q.Wait()
		assert.Equal(t, time.Second, time.Since(start))
		q.Gather(3, time.Minute)
		assert.Equal(t, 3*time.Second, time.Since(start))
		q.Gather(4, time.Minute)
		assert.Equal(t, time.Minute+3*time.Second, time.Since(start))
		q.WaitBelow(15)
		assert.Equal(t, time.Hour+3*time.Second, time.Since(start))
	})
}

func TestFillEndsWithTheWeightOrWithPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, start := batch.NewQueue[int](), time.Now()
		go func() {
			for range 3 {
				time.Sleep(time.Second)
				q.Push(0, 5)
			}
		}()
		q.Fill(9, time.Minute)
		assert.Equal(t, 2*time.Second, time.Since(start))
		q.Fill(16, time.Minute)
		assert.Equal(t, 62*time.Second, time.Since(start))
	})
}

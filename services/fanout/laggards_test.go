package fanout

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnEndpointLagsOnlyWhileItKeepsBeingParked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLaggards()
		l.add([]string{"caught up", "behind"})
		assert.True(t, l.has("caught up"))
		assert.False(t, l.has("healthy"))
		time.Sleep(behindFor + time.Millisecond)
		assert.False(t, l.has("behind"))
		l.add([]string{"behind"})
		assert.True(t, l.has("behind"))
		assert.Len(t, l.parkedAt, 1)
	})
}

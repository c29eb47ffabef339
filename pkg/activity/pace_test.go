package activity

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheIndexRestsOnlyWhileNobodyWaitsForIt(t *testing.T) {
	const reader = 105 * time.Millisecond
	for name, c := range map[string]struct {
		rest  func(*testing.T, *pace)
		lasts time.Duration
	}{
		"gathering": {func(t *testing.T, p *pace) { p.gather(t.Context()) }, gatherFor},
		"in a burst": {func(t *testing.T, p *pace) {
			p.observe(0)
			time.Sleep(100 * time.Millisecond)
			p.observe(burstRate)
			p.rest(t.Context(), time.Now())
		}, 100*time.Millisecond + yieldFor},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			c.rest(t, &pace{duplicateWindow: time.Hour})
			assert.Equal(t, c.lasts, time.Since(start), name)

			p := &pace{duplicateWindow: time.Hour}
			start = time.Now()
			time.AfterFunc(reader, p.hurry)
			c.rest(t, p)
			assert.InDelta(t, reader, time.Since(start), float64(10*time.Millisecond), name)
		})
	}
}

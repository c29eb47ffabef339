package storage

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/maildeck-webhooks/maildeck/streams"
)

const gb = 1 << 30

func TestTheWindowLeavesRoomForEveryCopy(t *testing.T) {
	for name, c := range map[string]struct {
		usage   streams.Usage
		wasFull bool
		window  uint64
	}{
		"empty":                       {streams.Usage{}, false, 5 * gb},
		"nearly full":                 {streams.Usage{Total: 78 * gb}, false, 22 * gb / 20},
		"not yet well below":          {streams.Usage{Total: 78 * gb}, true, 0},
		"full":                        {streams.Usage{Total: 80 * gb}, false, 0},
		"full once it is all parked":  {streams.Usage{Total: 10 * gb, Shared: 10 * gb}, false, 0},
		"full once fan-out has ended": {streams.Usage{Total: 8 * gb, Uncopied: 8 * gb}, false, 0},
	} {
		window, full := windowFor(c.usage, 100*gb, 9, c.wasFull)
		assert.Equal(t, []any{c.window, c.window == 0}, []any{window, full}, name)
	}
}

func TestTheCeilingStaysClearOfArrivingEvents(t *testing.T) {
	usage := streams.Usage{Events: gb, Ceiling: 2 * gb}
	assert.EqualValues(t, 2*gb, ceilingFor(usage, gb+1000, false), "near enough")
	assert.EqualValues(t, 3*gb, ceilingFor(usage, 2*gb, false))
	assert.EqualValues(t, gb+batchRoom, ceilingFor(usage, 0, false))
	assert.EqualValues(t, gb+minWindow, ceilingFor(usage, minWindow, true))
	assert.EqualValues(t, 1, ceilingFor(usage, 0, true))
}

func TestADiskThatOthersFillLowersTheLimit(t *testing.T) {
	for free, expected := range map[uint64]uint64{500 * gb: 100 * gb, gb + diskReserve: 11 * gb, 0: 10 * gb} {
		limit, err := newGate(Keeper{FreeDisk: func() (uint64, error) { return free, nil }}).withinDisk(100*gb, 10*gb)
		assert.NoError(t, err)
		assert.Equal(t, expected, limit)
	}
}

package streams

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/tests/seeded"
)

func TestEachDeliveryComesOutOfItsPackWithItsOwnBody(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		bodies := [][]byte{[]byte("a"), []byte("b"), bytes.Repeat([]byte("c"), maxPack/3)}
		var deliveries []*record.Delivery
		for _, event := range rapid.SliceOfN(rapid.Uint64Range(0, 2), 1, 40).Draw(t, "events") {
			endpointID := fmt.Sprint("ep_", rapid.IntRange(0, 2).Draw(t, "endpoint"))
			deliveries = append(deliveries, &record.Delivery{EventSequence: event, EndpointId: endpointID, Body: bodies[event]})
		}
		var read []*record.Delivery
		for _, m := range packByPartition(0, deliveries) {
			pack, err := deliveryPack(message{Data: m.data})
			require.NoError(t, err)
			read = append(read, pack.Deliveries...)
		}
		require.Len(t, read, len(deliveries))
		for _, d := range append(read, deliveries...) {
			require.Equal(t, bodies[d.EventSequence], d.Body)
		}
	})
}

func TestOnlySoManyDeliveriesShareABody(t *testing.T) {
	body := []byte("the body")
	var deliveries []*record.Delivery
	for range 2*MaxSharing + 1 {
		deliveries = append(deliveries, &record.Delivery{Body: body})
	}
	messages := packByPartition(0, deliveries)
	require.Len(t, messages, 1)
	assert.Equal(t, 3, bytes.Count(messages[0].data, body))
}

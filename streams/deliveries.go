package streams

import (
	"bytes"
	"context"
	"slices"

	"github.com/maildeck-webhooks/maildeck/pkg/batch"
	"github.com/maildeck-webhooks/maildeck/proto/record"
)

// AppendDeliveries queues fresh deliveries, packed by partition.
func (s *Store) AppendDeliveries(ctx context.Context, configSequence uint64, deliveries []*record.Delivery) error {
	_, err := s.append(ctx, deliveriesStream, packByPartition(configSequence, deliveries), false)
	return err
}

// AppendDeliveriesInTurn is AppendDeliveries a pack at a time, so that other callers
// wait for one sync at most.
func (s *Store) AppendDeliveriesInTurn(ctx context.Context, configSequence uint64, deliveries []*record.Delivery) error {
	for pack := range slices.Chunk(packByPartition(configSequence, deliveries), 1) {
		if _, err := s.append(ctx, deliveriesStream, pack, false); err != nil {
			return err
		}
	}
	return nil
}

func packByPartition(configSequence uint64, deliveries []*record.Delivery) (messages []outgoing) {
	var byPartition [Partitions][]*record.Delivery
	for _, d := range deliveries {
		partition := PartitionOf(d.EndpointId)
		byPartition[partition] = append(byPartition[partition], d)
	}
	for partition, members := range byPartition {
		for pack := range batch.Split(members, maxPack, SizeOf) {
			dropRepeatedBodies(pack)
			messages = append(messages, encode(deliveryDurable(partition).filter, &record.DeliveryPack{ConfigSequence: configSequence, Deliveries: pack}))
			restoreBodies(pack)
		}
	}
	return messages
}

// MaxSharing is how many deliveries may share a stored body, and so how many times larger
// DELIVERIES may become by being parked.
const MaxSharing = 8

// dropRepeatedBodies leaves out a body that the delivery before has too.
func dropRepeatedBodies(pack []*record.Delivery) {
	for i := len(pack) - 1; i > 0; i-- {
		if i%MaxSharing > 0 && bytes.Equal(pack[i].Body, pack[i-1].Body) {
			pack[i].Body = nil
		}
	}
}

func restoreBodies(pack []*record.Delivery) {
	for i := 1; i < len(pack); i++ {
		if len(pack[i].Body) == 0 {
			pack[i].Body = pack[i-1].Body
		}
	}
}

// deliveryPack decodes a message of DELIVERIES, whose members may share a body.
func deliveryPack(m message) (*record.DeliveryPack, error) {
	pack, err := decodeAs[record.DeliveryPack](m)
	restoreBodies(pack.GetDeliveries())
	return pack, err
}

// Deliveries is the fresh deliveries of one partition.
func (s *Store) Deliveries(partition int) *Feed[*record.DeliveryPack] {
	return newFeed(s, deliveryDurable(partition), func(m message) (*record.DeliveryPack, error) {
		s.consumed.Add(uint64(len(m.Data)))
		return deliveryPack(m)
	})
}

// SizeOf is about what a delivery takes, on disk or in memory.
func SizeOf(d *record.Delivery) int {
	const fields = 256
	size := fields + len(d.Body)
	for _, attempt := range d.Attempts {
		size += attemptSize(attempt)
	}
	return size
}

func attemptSize(a *record.Attempt) int {
	const fields = 48
	return fields + len(a.GetError()) + len(a.GetResponseBody())
}

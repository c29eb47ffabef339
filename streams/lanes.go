package streams

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/maildeck-webhooks/maildeck/pkg/batch"
	"github.com/maildeck-webhooks/maildeck/proto/record"
)

// MaxLanePack is small because each lane that is being read has a pack in memory.
const MaxLanePack = 64 << 10

// Lane is one queue on LANES. It has no consumer: its owner reads it by sequence
// and saves a position.
type Lane struct {
	Partition int
	// EndpointID is set for the deliveries that wait for one endpoint.
	EndpointID string
	// Wait is set for the retries that RETRIES has no room for. All in the lane
	// wait so long, so they fall due in order.
	Wait time.Duration
}

// EndpointLane returns the lane where deliveries wait for an endpoint.
func EndpointLane(endpointID string) Lane {
	return Lane{Partition: PartitionOf(endpointID), EndpointID: endpointID}
}

// WaitLane returns the lane where a partition's retries wait for a fixed time.
func WaitLane(partition int, wait time.Duration) Lane {
	return Lane{Partition: partition, Wait: wait.Truncate(time.Millisecond)}
}

func (l Lane) tokens() string {
	if l.EndpointID != "" {
		return strconv.Itoa(l.Partition) + ".endpoint." + l.EndpointID
	}
	return fmt.Sprintf("%d.wait.%d", l.Partition, l.Wait.Milliseconds())
}

func parseLane(tokens string) (Lane, error) {
	if _, id, ok := strings.Cut(tokens, ".endpoint."); ok {
		return EndpointLane(id), nil
	}
	var partition, milliseconds int
	if _, err := fmt.Sscanf(tokens, "%d.wait.%d", &partition, &milliseconds); err != nil {
		return Lane{}, fmt.Errorf("%q is not a lane: %w", tokens, err)
	}
	return WaitLane(partition, time.Duration(milliseconds)*time.Millisecond), nil
}

// Park appends deliveries to lanes, and returns the last sequence of each.
func (s *Store) Park(ctx context.Context, parked map[Lane][]*record.Delivery) (map[Lane]uint64, error) {
	var messages []outgoing
	var lanes []Lane
	var endpointIDs []string
	for lane, deliveries := range parked {
		// A job's deliveries are parked however well their endpoint keeps up.
		if lane.EndpointID != "" && slices.ContainsFunc(deliveries, func(d *record.Delivery) bool { return !d.Background }) {
			endpointIDs = append(endpointIDs, lane.EndpointID)
		}
		for pack := range batch.Split(deliveries, MaxLanePack, SizeOf) {
			messages = append(messages, encode(lanesPrefix+lane.tokens(), &record.DeliveryPack{Deliveries: pack}))
			lanes = append(lanes, lane)
		}
	}
	s.announceParking(endpointIDs)
	results, err := s.append(ctx, lanesStream, messages, false)
	tails := make(map[Lane]uint64, len(parked))
	for i, r := range results {
		tails[lanes[i]] = max(tails[lanes[i]], r.sequence)
	}
	return tails, err
}

// ReadLane returns a lane's first pack at or past a sequence, with its own
// sequence. That is zero if there is none.
func (s *Store) ReadLane(ctx context.Context, lane Lane, from uint64) ([]*record.Delivery, uint64, error) {
	subject, from := lanesPrefix+lane.tokens(), max(from, 1)
	// A direct get is cheaper, but a replica that is behind may answer it.
	raw, err := s.streams[lanesStream].GetMsg(ctx, from, jetstream.WithGetMsgSubject(subject))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		var pack record.DeliveryPack
		sequence, err := s.getRecord(ctx, lanesStream, lookup{Sequence: from, NextOn: subject}, &pack)
		return pack.Deliveries, sequence, err
	}
	if err != nil {
		return nil, 0, unavailable(err)
	}
	pack, err := decodeAs[record.DeliveryPack](message{Data: raw.Data})
	return pack.Deliveries, raw.Sequence, err
}

// lanePositions returns the positions as they were last saved.
func (s *Store) lanePositions(ctx context.Context) (map[Lane]*record.Position, error) {
	positions := map[Lane]*record.Position{}
	return positions, s.scanAll(ctx, stateStream, lanePlacePrefix+">", func(m message) error {
		lane, err := parseLane(strings.TrimPrefix(m.Subject, lanePlacePrefix))
		if err == nil {
			positions[lane], err = decodeAs[record.Position](m)
		}
		return err
	})
}

// Waiting returns how many deliveries were in an endpoint's lane when its
// position was last saved.
func (s *Store) Waiting(ctx context.Context, endpointID string) (uint64, error) {
	var position record.Position
	_, err := s.lastRecord(ctx, stateStream, lanePlacePrefix+EndpointLane(endpointID).tokens(), &position)
	return position.Waiting, err
}

// Lanes returns the position of every lane of some partitions that has one or
// holds messages, counting in what was parked after the position was saved.
func (s *Store) Lanes(ctx context.Context, partitions []int) (map[Lane]*record.Position, error) {
	positions, err := s.lanePositions(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(positions, func(lane Lane, _ *record.Position) bool { return !slices.Contains(partitions, lane.Partition) })
	state, err := s.state(ctx, lanesStream, lanesPrefix+"*.>")
	if err != nil {
		return nil, err
	}
	for subject := range state.Subjects {
		lane, err := parseLane(strings.TrimPrefix(subject, lanesPrefix))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(partitions, lane.Partition) {
			continue
		}
		if positions[lane] == nil {
			positions[lane] = &record.Position{}
		}
		for position := positions[lane]; ; {
			pack, sequence, err := s.ReadLane(ctx, lane, position.Tail+1)
			if err != nil {
				return nil, err
			}
			if sequence == 0 {
				break
			}
			position.Tail, position.Waiting = sequence, position.Waiting+uint64(len(pack))
		}
	}
	return positions, nil
}

// SaveLanes saves the positions of lanes.
func (s *Store) SaveLanes(ctx context.Context, positions map[Lane]*record.Position) error {
	var messages []outgoing
	for lane, position := range positions {
		messages = append(messages, encode(lanePlacePrefix+lane.tokens(), position))
	}
	_, err := s.append(ctx, stateStream, messages, false)
	return err
}

// TrimLane frees the space of a lane's messages before a sequence. It holds up
// parking while it runs, so call it rarely.
func (s *Store) TrimLane(ctx context.Context, lane Lane, before uint64) error {
	return s.purgeOrRefuse(ctx, lanesStream, lanesPrefix+lane.tokens(), before)
}

// ForgetEndpoint removes the saved state of a deleted endpoint whose lane is
// empty and trimmed.
func (s *Store) ForgetEndpoint(ctx context.Context, endpointID string) error {
	for _, subject := range []string{streakPrefix + endpointID, lanePlacePrefix + EndpointLane(endpointID).tokens()} {
		if err := s.streams[stateStream].Purge(ctx, jetstream.WithPurgeSubject(subject)); err != nil {
			return unavailable(err)
		}
	}
	return nil
}

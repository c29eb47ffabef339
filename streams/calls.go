package streams

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/maildeck-webhooks/maildeck/proto/record"
)

// MaxSignRequest bounds the bodies in one request, unless it has only one.
const MaxSignRequest = maxPack

// Sign asks a signer for fresh signatures.
func (s *Store) Sign(ctx context.Context, request *record.SignRequest) (*record.SignReply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	msg, err := s.nc.RequestMsgWithContext(ctx, encode(signSubject, request).message())
	if err != nil {
		return nil, unavailable(err)
	}
	return decodeAs[record.SignReply](message{Data: msg.Data})
}

// ServeSigning answers requests to sign, sharing them with other signers, until
// the returned function is called.
func (s *Store) ServeSigning(sign func(*record.SignRequest) *record.SignReply) (stop func(), err error) {
	return s.listen(signSubject, "signers", func(msg *nats.Msg) {
		var request record.SignRequest
		if proto.Unmarshal(msg.Data, &request) == nil {
			_ = msg.Respond(encode(msg.Reply, sign(&request)).data) // The asker asks again.
		}
	})
}

// AnnounceProgress tells API processes how far each application's events have
// got. It is only a hint, and may be lost.
func (s *Store) AnnounceProgress(through map[string]uint64) {
	if len(through) > 0 {
		_ = s.nc.PublishMsg(encode(progressSubject, &record.Progress{Through: through}).message())
	}
}

// WatchProgress passes on each announcement until the returned function is called.
func (s *Store) WatchProgress(heard func(through map[string]uint64)) (stop func(), err error) {
	return s.listen(progressSubject, "", hearing(decodeAs[record.Progress], func(p *record.Progress) { heard(p.Through) }))
}

// AnnounceCrowding tells the signers that a delivery process is parking much of
// what it gets. It is only a hint.
func (s *Store) AnnounceCrowding() { _ = s.nc.Publish(crowdedSubject, nil) }

// WatchCrowding passes on each announcement until the returned function is called.
func (s *Store) WatchCrowding(heard func()) (stop func(), err error) {
	return s.listen(crowdedSubject, "", func(*nats.Msg) { heard() })
}

// announceParking tells fan-out of endpoints that are behind. It is only a hint.
func (s *Store) announceParking(endpointIDs []string) {
	const atOnce = 4096
	for ids := range slices.Chunk(endpointIDs, atOnce) {
		_ = s.nc.PublishMsg(encode(parkingSubject, &record.Parking{EndpointIds: ids}).message())
	}
}

// WatchParking passes on each announcement until the returned function is called.
func (s *Store) WatchParking(heard func(endpointIDs []string)) (stop func(), err error) {
	return s.listen(parkingSubject, "", hearing(decodeAs[record.Parking], func(p *record.Parking) { heard(p.EndpointIds) }))
}

// hearing passes over an announcement that does not decode, as each is only a hint.
func hearing[T any](decode func(message) (T, error), heard func(T)) nats.MsgHandler {
	return func(msg *nats.Msg) {
		if announcement, err := decode(message{Data: msg.Data}); err == nil {
			heard(announcement)
		}
	}
}

func (s *Store) listen(subject, group string, handle nats.MsgHandler) (stop func(), err error) {
	sub, err := s.nc.QueueSubscribe(subject, group, handle)
	if err != nil {
		return nil, unavailable(err)
	}
	return func() { _ = sub.Unsubscribe() }, nil
}

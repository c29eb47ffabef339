package api

import (
	"context"
	"net/http"
	"time"

	"github.com/maildeck-webhooks/maildeck/pkg/client"
	"github.com/maildeck-webhooks/maildeck/pkg/event"
	"github.com/maildeck-webhooks/maildeck/pkg/tracing"
	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

func (s *Service) replayDeadLetter(ctx context.Context, c caller, in *byID) (client.Replay, error) {
	letter, err := s.findDeadLetter(ctx, c, in.ID)
	if err != nil {
		return client.Replay{}, err
	}
	return s.replay(ctx, c, letter)
}

func (s *Service) replayDelivery(ctx context.Context, c caller, in *byID) (client.Replay, error) {
	d, _, err := s.findDelivery(ctx, c, in.ID)
	if err != nil {
		return client.Replay{}, err
	}
	if s.Registry.Endpoint(d.EndpointID) == nil {
		return client.Replay{}, refuse(http.StatusConflict, "the endpoint %s was deleted: create another and backfill it", d.EndpointID)
	}
	// A dead delivery is replayed as its dead letter, which then leaves the list.
	if sequence := d.Latest().DeadLetterSequence; sequence != 0 {
		if letter, err := s.Store.DeadLetter(ctx, sequence); err != nil {
			return client.Replay{}, err
		} else if letter != nil && !s.Registry.Erased(d.Event.Sequence) {
			return s.replay(ctx, c, letter)
		}
	}
	stored, envelope, err := s.readEvent(ctx, d.Event.Sequence)
	if err != nil {
		return client.Replay{}, err
	}
	if stored == nil {
		return client.Replay{}, refuse(http.StatusConflict, "the event %s is no longer stored", d.Event.Id)
	}
	now := time.Now()
	run := stored.Routed(envelope, uint64(now.UnixNano()), now, d.EndpointID) // Far from the numbers of any other run.
	replay := client.Replay{DeliveryID: deliveryID(stored.Sequence, d.EndpointID), EventID: envelope.ID, EndpointID: d.EndpointID}
	return replay, s.Store.AppendRouted(ctx, s.Registry.Sequence(), []*record.Routed{run})
}

// replay queues the new run before it takes the dead letter off the list, so a
// crash in between loses nothing.
func (s *Service) replay(ctx context.Context, c caller, letter *streams.DeadLetter) (replay client.Replay, err error) {
	ctx = context.WithoutCancel(ctx)
	d := letter.Delivery
	replay = client.Replay{DeliveryID: deliveryID(d.EventSequence, d.EndpointId), EventID: d.EventId, EndpointID: d.EndpointId}
	switch {
	case letter.Reason == streams.ReasonInvalidEvent:
		replay.EventID, err = s.publishAgain(ctx, c, letter)
	case s.Registry.Endpoint(replay.EndpointID) == nil:
		err = refuse(http.StatusConflict, "the endpoint %s was deleted: create another and backfill it, or delete this dead letter", replay.EndpointID)
	default:
		err = s.Store.AppendRouted(ctx, s.Registry.Sequence(), []*record.Routed{letter.Replay(time.Now())})
	}
	if err != nil {
		return replay, err
	}
	return replay, s.Store.DeleteDeadLetter(ctx, letter.Sequence)
}

// publishAgain replays an invalid event that has become valid, as when its
// application has been created since. Only the admin may publish this way.
func (s *Service) publishAgain(ctx context.Context, c caller, letter *streams.DeadLetter) (string, error) {
	original := letter.Event()
	envelope, err := original.Envelope()
	if err != nil || !c.isAdmin() || s.checkType(ctx, original.Type) != nil || s.Registry.Application(original.Application) == nil {
		return "", invalid("an invalid event cannot be replayed (%s). Publish it again, corrected, and delete this dead letter", letter.Error)
	}
	draft, err := event.Parse(envelope.JSON)
	if err != nil {
		return "", err
	}
	draft.Application = original.Application
	_, err = s.accept(ctx, tracing.Origin{}, draft)
	return draft.ID, err
}

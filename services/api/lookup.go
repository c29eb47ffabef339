package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/maildeck-webhooks/maildeck/pkg/client"
	"github.com/maildeck-webhooks/maildeck/pkg/event"
	"github.com/maildeck-webhooks/maildeck/streams"
)

func (s *Service) getEvent(ctx context.Context, c caller, in *byID) (prewritten[client.Event], error) {
	current, err := s.Index.CatchUp(ctx)
	if err != nil {
		return nil, err
	}
	sequences, err := s.findEvents(c, in.ID)
	if err != nil {
		return nil, err
	}
	var found *streams.StoredEvent
	var latest event.Envelope
	for _, sequence := range sequences {
		stored, envelope, err := s.readEvent(ctx, sequence)
		switch {
		case err != nil:
			return nil, err
		case stored == nil:
		case found != nil && found.Application != stored.Application:
			return nil, invalid("several applications have an event with this id: name one in the %s header", client.HeaderApplication)
		default:
			found, latest = stored, envelope
		}
	}
	if found == nil {
		return nil, notIndexed(current, "event", in.ID)
	}
	return latest.JSON, nil
}

// findEvents returns the sequences of the events with an id in each application that
// the caller reaches. The result is never nil.
func (s *Service) findEvents(c caller, id string) ([]uint64, error) {
	sequences, id := []uint64{}, strings.TrimSpace(id)
	keep := func(application string, sequence uint64) {
		if s.isEvent(application, sequence) {
			sequences = append(sequences, sequence)
		}
	}
	if c.application == "" {
		events, err := s.Index.FindAnywhere(id)
		for _, e := range events {
			keep(e.Application, e.Sequence)
		}
		return sequences, err
	}
	found, err := s.Index.Find(c.application, id)
	for _, sequence := range found {
		keep(c.application, sequence)
	}
	return sequences, err
}

// isEvent reports whether what the index has at a sequence counts as an event of the application.
func (s *Service) isEvent(application string, sequence uint64) bool {
	return s.Registry.OwnerOfEvent(application, sequence) != nil && !s.Registry.Erased(sequence) && s.hadType(sequence)
}

// readEvent returns nil unless the sequence holds a valid event of an application
// that exists.
func (s *Service) readEvent(ctx context.Context, sequence uint64) (*streams.StoredEvent, event.Envelope, error) {
	stored, err := s.Store.Event(ctx, sequence)
	if envelope, valid := s.envelopeOf(stored); valid {
		return stored, envelope, nil
	}
	return nil, event.Envelope{}, err
}

func (s *Service) envelopeOf(stored *streams.StoredEvent) (event.Envelope, bool) {
	if stored == nil || s.Registry.OwnerOfEvent(stored.Application, stored.Sequence) == nil || s.Registry.Erased(stored.Sequence) {
		return event.Envelope{}, false
	}
	envelope, err := stored.Envelope()
	return envelope, err == nil && s.Registry.Types().Existed(stored.Type, stored.Sequence, stored.Stored)
}

// notIndexed is the answer for what the index does not have.
func notIndexed(current bool, kind, id string) error {
	if current {
		return notFound(kind, id)
	}
	return refuse(http.StatusServiceUnavailable, "the index is catching up, and has no %s %.80q so far: try again shortly", kind, id)
}

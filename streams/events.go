package streams

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/maildeck-webhooks/maildeck/pkg/event"
)

// NewEvent is an event to be stored.
type NewEvent struct {
	event.Draft
	// Unique says that its id was just made, and need not be checked for a repeat.
	Unique bool
	// Traceparent, if any, is stored as a header, as a NATS producer would send it.
	Traceparent string
}

// Accepted is an event that is on disk.
type Accepted struct {
	Sequence uint64
	// Duplicate says that it was there already.
	Duplicate bool
}

// AppendEvents stores events, which must name their application and id. Up to
// 1,000 without a repeat among them are stored all or none.
func (s *Store) AppendEvents(ctx context.Context, events []NewEvent) ([]Accepted, error) {
	messages := make([]outgoing, len(events))
	for i, e := range events {
		messages[i] = outgoing{subject: EventSubject(e.Application, e.Type), data: e.Message(), traceparent: e.Traceparent}
		if !e.Unique {
			messages[i].id = e.Application + ":" + e.ID
		}
	}
	results, err := s.append(ctx, eventsStream, messages, true)
	accepted := make([]Accepted, len(results))
	for i, r := range results {
		accepted[i] = Accepted{r.sequence, r.duplicate}
	}
	return accepted, err
}

// StoredEvent is a message of EVENTS. A NATS producer may have put anything in it.
type StoredEvent struct {
	Sequence uint64
	Stored   time.Time
	Subject  string
	// Application and Type are as the subject gives them.
	Application, Type string
	Message           []byte
	// Traceparent is unchecked, and set only in what fan-out consumes.
	Traceparent string
}

func storedEvent(m message) (StoredEvent, error) {
	application, eventType, _ := strings.Cut(strings.TrimPrefix(m.Subject, eventsPrefix), ".")
	return StoredEvent{m.Sequence, m.Time, m.Subject, application, eventType, m.Data, m.traceparent}, nil
}

const traceHeader = "traceparent"

// traceparentIn takes the name in any case, which NATS keeps and clients differ in.
func traceparentIn(header nats.Header) string {
	for name, values := range header {
		if len(values) > 0 && strings.EqualFold(name, traceHeader) {
			return values[0]
		}
	}
	return ""
}

// Envelope returns the event as it is sent, or why it is not a valid event.
func (e StoredEvent) Envelope() (event.Envelope, error) {
	return event.FromMessage(e.Type, e.Message, e.Sequence, e.Stored)
}

// EventBounds are the ends of EVENTS. While it is empty, First is past Last.
type EventBounds struct {
	First, Last         uint64
	FirstTime, LastTime time.Time
}

// EventBounds returns the ends of EVENTS.
func (s *Store) EventBounds(ctx context.Context) (EventBounds, error) {
	state, err := s.state(ctx, eventsStream, "")
	return EventBounds{max(state.FirstSeq, 1), state.LastSeq, state.FirstTime, state.LastTime}, err
}

// NextEvent returns the first event past a sequence, or nil. An empty
// application is any; the pattern is empty or as Types.ParsePattern returns it.
func (s *Store) NextEvent(ctx context.Context, application, pattern string, after uint64) (*StoredEvent, error) {
	if pattern == "" || pattern == event.Everything {
		pattern = ">"
	}
	pattern = strings.Replace(pattern, ".*", ".>", 1) // A custom type may have more than two words.
	return s.getEvent(ctx, lookup{Sequence: after + 1, NextOn: EventSubject(filterToken(application), pattern)})
}

// Event returns the event at a sequence, or nil.
func (s *Store) Event(ctx context.Context, sequence uint64) (*StoredEvent, error) {
	return s.getEvent(ctx, lookup{Sequence: sequence})
}

func (s *Store) getEvent(ctx context.Context, want lookup) (*StoredEvent, error) {
	m, err := s.get(ctx, eventsStream, want)
	if m == nil {
		return nil, err
	}
	e, err := storedEvent(*m)
	return &e, err
}

// SeekEvents returns a sequence from which to look for the first event stored at
// or after t. It errs early, by up to a minute or 256 events, in case the clock
// went back.
func (s *Store) SeekEvents(ctx context.Context, t time.Time, bounds EventBounds) (uint64, error) {
	const marginEvents = 256
	exact, err := s.before(ctx, eventsStream, t, bounds.Last)
	if err != nil {
		return 0, err
	}
	early, err := s.before(ctx, eventsStream, t.Add(-time.Minute), bounds.Last)
	return max(min(early, exact), exact-min(exact, marginEvents)), err
}

// EventSpan returns where the events stored from since until until lie.
func (s *Store) EventSpan(ctx context.Context, since, until time.Time) (Span, error) {
	return s.span(ctx, eventsStream, since, until)
}

// CountEvents counts an application's events of some types in a span.
func (s *Store) CountEvents(ctx context.Context, application string, types []string, span Span) (uint64, error) {
	return s.count(ctx, eventsStream, eventSubjects(application, types), span)
}

// ScanEvents visits an application's events of some types in a span.
func (s *Store) ScanEvents(ctx context.Context, application string, types []string, span Span, visit func(StoredEvent) error) error {
	return s.scan(ctx, eventsStream, eventSubjects(application, types), span, decoding(storedEvent, visit))
}

func eventSubjects(application string, types []string) []string {
	subjects := make([]string, len(types))
	for i, eventType := range types {
		subjects[i] = EventSubject(filterToken(application), eventType)
	}
	return subjects
}

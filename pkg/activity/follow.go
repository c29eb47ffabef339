package activity

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"

	"github.com/maildeck-webhooks/maildeck/pkg/event"
	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

const (
	// commitEvery is how many records share a write while the index is behind.
	commitEvery = 2000
	// gatherFrom is how many deliveries in one write show a steady load.
	gatherFrom = 16
)

// writes gathers keys, to be committed together with the place that they reach.
type writes struct {
	batch *pebble.Batch
	err   error
	value []byte
}

func (w *writes) set(key, value []byte) { w.err = errors.Join(w.err, w.batch.Set(key, value, nil)) }

func (w *writes) merge(key, value []byte) { w.err = errors.Join(w.err, w.batch.Merge(key, value, nil)) }

func (w *writes) delete(key []byte) { w.err = errors.Join(w.err, w.batch.Delete(key, nil)) }

func (w *writes) setRecord(key []byte, m proto.Message) {
	var err error
	w.value, err = proto.MarshalOptions{}.MarshalAppend(w.value[:0], m)
	w.err = errors.Join(w.err, err)
	w.set(key, w.value)
}

func (w *writes) commit(placeKey []byte, reached *atomic.Uint64, sequence uint64) error {
	if w.set(placeKey, withSequence(nil, sequence)); w.err != nil {
		return w.err
	}
	if err := w.batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	w.batch.Reset()
	reached.Store(sequence)
	return nil
}

func (x *Index) followEvents(ctx context.Context) error {
	w, gathered := &writes{batch: x.db.NewBatch()}, 0
	defer w.batch.Close()
	raise(&x.events, x.erased.Skip(x.events.Load()))
	return x.store.FollowEvents(ctx, x.events.Load(), func(e streams.StoredEvent, place streams.Place) error {
		draft, err := event.ReadMessage(e.Type, e.Message, e.Sequence, e.Stored)
		if err == nil && utf8.ValidString(e.Application) && !x.erased.Events.Contains(e.Sequence) { // Invalid ones are dead letters.
			indexEvent(w, e, draft)
		}
		reached := x.erased.Skip(place.Sequence) // Those may never come.
		if gathered++; gathered < commitEvery && place.Left > reached-place.Sequence {
			return nil
		}
		defer x.pace.rest(ctx, place.Stored)
		gathered = 0
		x.pace.observe(place.Sequence + place.Left)
		defer x.expiry.holdOff()()
		return w.commit(eventsKey, &x.events, reached)
	})
}

func indexEvent(w *writes, e streams.StoredEvent, draft event.Draft) {
	w.setRecord(eventKey(e.Sequence), &record.IndexedEvent{
		Application: e.Application, Id: draft.ID, Type: e.Type, StoredAt: e.Stored.UnixMilli(),
		ResourceId: forLists(draft.About.ResourceID), Recipient: forLists(draft.About.Recipient),
	})
	w.merge(idKey(e.Application, draft.ID), withSequence(nil, e.Sequence))
	if !event.IsBuiltIn(e.Type) {
		w.set(withSequence(termPrefix(fieldType, anyCustomType, e.Application), e.Sequence), nil)
	}
	for _, term := range [][2]string{
		{fieldType, e.Type}, {fieldResource, draft.About.ResourceID}, {fieldRecipient, draft.About.Recipient}, {fieldProviderID, draft.About.ProviderMessageID},
	} {
		if field, value := term[0], term[1]; value != "" {
			w.set(withSequence(termPrefix(field, value, e.Application), e.Sequence), nil)
		}
	}
}

func forLists(text string) string {
	const maxBytes = 254 // The longest address.
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
}

func (x *Index) followOutcomes(ctx context.Context) error {
	w := &writes{batch: x.db.NewBatch()}
	defer w.batch.Close()
	changes, err := x.newChanges()
	if err != nil {
		return err
	}
	return x.followKeptOutcomes(ctx, func(pack *record.OutcomePack, place streams.Place) error {
		x.heedPack(pack)
		x.pace.observeFanOut(pack.Routings)
		if err := changes.take(pack, place); err != nil || len(changes.open) < commitEvery && place.Left > 0 {
			return err
		}
		if err := x.awaitEvent(ctx, changes.lastEvent()); err != nil {
			return err
		}
		defer x.pace.rest(ctx, place.Stored)
		if place.Left == 0 && len(changes.open) >= gatherFrom {
			defer x.pace.gather(ctx)
		}
		defer x.expiry.holdOff()()
		changes.write(w)
		return w.commit(attemptsKey, &x.attempts, place.Sequence)
	})
}

// awaitEvent returns once an event is indexed, or is known not to be stored.
func (x *Index) awaitEvent(ctx context.Context, sequence uint64) error {
	const poll, pollsPerCheck = time.Millisecond, 1000
	for polls := 1; x.events.Load() < sequence && ctx.Err() == nil; polls++ {
		if time.Sleep(poll); polls%pollsPerCheck == 0 {
			end, err := x.store.HistoryEnd(ctx)
			if sequence = min(sequence, end.Events); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

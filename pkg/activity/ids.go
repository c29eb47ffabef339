package activity

import (
	"bytes"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/maildeck-webhooks/maildeck/pkg/event"
)

// maxRepeats is how many events with one id can be found by it, the latest. Only a
// NATS producer can store more than one.
const maxRepeats = 100

// Find returns the sequences of an application's events with an id, oldest first.
func (x *Index) Find(application, id string) (sequences []uint64, err error) {
	_, err = x.get(idKey(application, id), func(value []byte) error {
		sequences = appendSequences(sequences, value)
		return nil
	})
	return sequences, err
}

// FindEach is Find for each draft's application and id, and cheaper for many.
func (x *Index) FindEach(drafts []event.Draft) ([][]uint64, error) {
	found := make([][]uint64, len(drafts))
	keys, order := make([][]byte, len(drafts)), []int(nil)
	for i, draft := range drafts {
		if draft.ID != "" {
			keys[i], order = idKey(draft.Application, draft.ID), append(order, i)
		}
	}
	if order == nil {
		return found, nil
	}
	slices.SortFunc(order, func(a, b int) int { return bytes.Compare(keys[a], keys[b]) })
	return found, x.walking(false, func(w walk) error {
		for _, i := range order {
			if w.keys.SeekPrefixGE(keys[i]) {
				found[i] = appendSequences(nil, w.keys.Value())
			}
			if err := w.keys.Error(); err != nil { // The next seek would clear it.
				return err
			}
		}
		return nil
	})
}

// FindAnywhere returns every application's events with an id.
func (x *Index) FindAnywhere(id string) (events []Event, err error) {
	var sequences []uint64
	err = x.walking(false, func(w walk) error {
		prefix := idKey("", id)
		for more := w.keys.SeekGE(prefix); more && bytes.HasPrefix(w.keys.Key(), prefix); more = w.keys.Next() {
			sequences = appendSequences(sequences, w.keys.Value())
		}
		return nil
	})
	for _, sequence := range sequences {
		if e, found, err := x.Event(sequence); err != nil {
			return nil, err
		} else if found {
			events = append(events, e)
		}
	}
	return events, err
}

func appendSequences(to []uint64, value []byte) []uint64 {
	for sequence := range slices.Chunk(value, sequenceSize) {
		to = append(to, sequenceAt(sequence))
	}
	return to
}

// repeatsMerger adds a sequence to an id's without reading them first.
var repeatsMerger = &pebble.Merger{
	Name:  "maildeck.repeats",
	Merge: func(_, value []byte) (pebble.ValueMerger, error) { return &repeats{slices.Clone(value)}, nil },
}

type repeats struct {
	sequences []byte
}

func (r *repeats) MergeNewer(value []byte) error { return r.keep(r.sequences, value) }

func (r *repeats) MergeOlder(value []byte) error { return r.keep(value, r.sequences) }

func (r *repeats) Finish(bool) ([]byte, io.Closer, error) { return r.sequences, nil, nil }

func (r *repeats) keep(older, newer []byte) error {
	all := slices.Concat(older, newer)
	r.sequences = all[max(len(all)-maxRepeats*sequenceSize, 0):]
	return nil
}

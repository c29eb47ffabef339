package streams

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/maildeck-webhooks/maildeck/proto/record"
)

// ErrConflict says that CONFIG has moved past the sequence that a change was
// based on.
var ErrConflict = errors.New("the configuration changed meanwhile")

// Change is a message of CONFIG.
type Change struct {
	*record.Change
	Sequence uint64
	Stored   time.Time
}

func change(m message) (Change, error) {
	c, err := decodeAs[record.Change](m)
	return Change{c, m.Sequence, m.Time}, err
}

// AppendChange stores a change if CONFIG still ends at the given sequence, and
// returns the change's own.
func (s *Store) AppendChange(ctx context.Context, c *record.Change, last uint64) (uint64, error) {
	return s.appendIf(ctx, encode(configSubject, c), jetstream.WithExpectLastSequence(last))
}

// ConfigReader is a view of CONFIG. It ignores what it has already passed.
type ConfigReader interface {
	Sequence() uint64
	Apply(change *record.Change, sequence uint64)
	// Restore replaces all that it holds with a snapshot's records.
	Restore(records []*record.Change, through uint64)
}

// errOvertaken says that what was being read has been replaced by a snapshot.
var errOvertaken = errors.New("a later snapshot has replaced what was being read")

// ReadConfig brings a view up to every change that was stored before the call,
// from the latest snapshot if the view is behind that. With no change it costs one request.
func (s *Store) ReadConfig(ctx context.Context, view ConfigReader) error {
	if s.configEndsAt(ctx, view.Sequence()) {
		return nil
	}
	for {
		if err := s.readConfig(ctx, view); !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// configEndsAt is on each webhook's path, so it asks by a direct get, which is quicker. It
// reports false for a server outside the process, where a replica that is behind may answer that.
func (s *Store) configEndsAt(ctx context.Context, sequence uint64) bool {
	if s.opts.URL != "" {
		return false
	}
	_, err := s.streams[configStream].GetMsg(ctx, sequence+1, jetstream.WithGetMsgSubject(">"))
	return errors.Is(err, jetstream.ErrMsgNotFound)
}

func (s *Store) readConfig(ctx context.Context, view ConfigReader) error {
	last, err := s.get(ctx, configStream, lookup{LastOn: ">"})
	if last == nil || last.Sequence <= view.Sequence() {
		return err
	}
	if last.Sequence > view.Sequence()+1 {
		if err := s.restore(ctx, view); err != nil {
			return err
		}
	}
	each := decoding(change, func(c Change) error {
		if reached := view.Sequence(); c.Sequence > reached+1 {
			if err := s.checkNoSnapshotPast(ctx, reached); err != nil {
				return err
			}
		}
		view.Apply(c.Change, c.Sequence)
		return nil
	})
	if err := s.scan(ctx, configStream, nil, Span{view.Sequence(), last.Sequence - 1}, each); err != nil {
		return err
	}
	return each(*last)
}

// Changes is what notices are made from.
func (s *Store) Changes() *Feed[Change] { return newFeed(s, noticesDurable, change) }

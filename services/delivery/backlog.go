package delivery

import (
	"time"

	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

// place is where a delivery lies in a lane.
type place struct {
	sequence uint64
	index    uint32
}

// slot is a delivery that was read from a lane.
type slot struct {
	place
	backlog *backlog
	size    int
	settled bool
}

// backlog follows one lane. Deliveries are read in order and settled in any, and
// the position is the first that is not settled.
type backlog struct {
	lane streams.Lane
	// pump is called when the lane has changed or its alarm rings.
	pump  func(now time.Time)
	alarm alarm

	// tail is the lane's last message.
	tail uint64
	// next is the first place not read, and unread the deliveries from there on.
	next   place
	unread uint64
	// out holds what was read, from the position on. It ends with the slots of
	// loaded, the tasks not yet handed on.
	out     []*slot
	loaded  taskQueue
	reading bool

	// unsaved says that the position has moved, and grown that only its tail has.
	unsaved, grown, untrimmed bool
	// freed is the bytes that were settled since it was last trimmed.
	freed                      int
	madeAt, savedAt, trimmedAt time.Time
}

func (b *backlog) restore(p *record.Position) {
	b.next, b.tail, b.unread, b.untrimmed = place{p.Sequence, p.Index}, p.Tail, p.Waiting, p.Sequence > 0
	b.unsaved = b.hasUnread()
}

func (b *backlog) position() *record.Position {
	first := b.next
	if len(b.out) > 0 {
		first = b.out[0].place
	}
	return &record.Position{Sequence: first.sequence, Index: first.index, Tail: b.tail, Waiting: b.unread + uint64(len(b.out))}
}

func (b *backlog) hasUnread() bool { return b.tail > 0 && b.next.sequence <= b.tail }

func (b *backlog) empty() bool { return !b.hasUnread() && len(b.out) == 0 && !b.reading }

// long reports whether new deliveries must join the lane. They pass a short one by, or a
// steady flow would keep it from ever emptying.
func (b *backlog) long() bool {
	const longFrom = 256
	return b.hasUnread() && b.unread > longFrom
}

// worthTrimming is rare, as a trim holds up parking and rewrites files that other lanes share.
func (b *backlog) worthTrimming(now time.Time) bool {
	const worthwhile, soonest, latest = 256 << 10, 30 * time.Second, 5 * time.Minute
	if b.empty() || b.freed >= worthwhile {
		return b.untrimmed && now.Sub(b.trimmedAt) >= soonest
	}
	return b.untrimmed && now.Sub(b.madeAt) >= latest && now.Sub(b.trimmedAt) >= latest
}

// grow counts in one delivery that was parked in a message up to tail.
func (b *backlog) grow(tail uint64) {
	if b.tail, b.grown = max(b.tail, tail), true; b.hasUnread() {
		b.unread++
	}
}

// load takes in the next pack.
func (b *backlog) load(sequence uint64, pack []*record.Delivery) {
	for i, d := range pack {
		if sequence == b.next.sequence && uint32(i) < b.next.index {
			continue
		}
		t := newTask(d)
		t.slot = &slot{place: place{sequence, uint32(i)}, backlog: b, size: t.size}
		b.out = append(b.out, t.slot)
		b.loaded.push(t)
		b.unread -= min(b.unread, 1)
	}
	if b.next, b.tail = (place{sequence: sequence + 1}), max(b.tail, sequence); !b.hasUnread() {
		b.unread, b.unsaved = 0, b.unsaved || b.unread > 0 || len(b.out) == 0
	}
}

// unload forgets the loaded tasks, to read them again later.
func (b *backlog) unload() {
	if count := b.loaded.len(); count > 0 {
		b.next, b.unread = b.loaded.head().slot.place, b.unread+uint64(count)
		b.out, b.loaded = append([]*slot(nil), b.out[:len(b.out)-count]...), taskQueue{}
	}
}

func (s *slot) settle() {
	s.settled, s.backlog.freed = true, s.backlog.freed+s.size
	for b := s.backlog; len(b.out) > 0 && b.out[0].settled; {
		b.out, b.unsaved, b.untrimmed = b.out[1:], true, true
	}
}

// alarm rings once, at the earliest time that it was set to.
type alarm struct {
	ring  func()
	timer *time.Timer
	at    time.Time
}

func (a *alarm) set(at, now time.Time) {
	if !at.After(now) || a.at.After(now) && !at.Before(a.at) {
		return
	}
	if a.at = at; a.timer == nil {
		a.timer = time.AfterFunc(at.Sub(now), a.ring)
	} else {
		a.timer.Reset(at.Sub(now))
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// workload is one way to publish and to receive.
type workload struct {
	events, clients, perCall, endpoints int
	// applications share the events, each with endpoints of its own. Zero is one.
	applications int
	// size is that of an event. Zero is eventSize.
	size   int
	scheme scheme
	// binary is another build of maildeck than the run's.
	binary string
	// relayed puts the bare relay in maildeck's place.
	relayed                    bool
	overNATS, ownIDs, slowDisk bool
}

func (w workload) with(change func(*workload)) workload {
	change(&w)
	return w
}

func (w workload) newSink() *sink { return newSinkOn(w.scheme, w.events, w.endpoints, nil) }

// eventWriter returns what writes the workload's events.
func (w workload) eventWriter() func(out []byte, number int) []byte {
	tail := eventTail
	if size := cmp.Or(w.size, eventSize); size < eventSize {
		tail = `","diagnostic":"` + strings.Repeat("x", size-80) + `"}}`
	} else {
		tail = strings.TrimSuffix(tail, `"}}`) + strings.Repeat("250 OK. ", (size-eventSize)/8) + `"}}`
	}
	return func(out []byte, number int) []byte {
		if out = append(out, '{'); w.ownIDs { // Scattered, as UUIDs are.
			out = fmt.Appendf(out, `"id":"%016x%016x",`, uint64(number)*0x9e3779b97f4a7c15, number)
		}
		out = append(out, `"type":"`+eventType+`","data":{`+numberMark...)
		return append(strconv.AppendInt(out, int64(number), 10), tail...)
	}
}

func (w workload) deliveries() int { return w.events * w.endpoints }

func (w workload) measure(publish publisher, to *sink) (float64, error) {
	start := time.Now()
	if _, err := flood(context.Background(), publish, w.events, w.clients, w.perCall); err != nil {
		return 0, err
	}
	end, err := to.await(w.events)
	return float64(w.deliveries()) / end.Sub(start).Seconds(), err
}

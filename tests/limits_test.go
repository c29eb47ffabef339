package tests

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/maildeck-webhooks/maildeck/pkg/client"
	"github.com/maildeck-webhooks/maildeck/pkg/egress"
)

func TestMaxConcurrency(t *testing.T) {
	t.Parallel()
	a, r := start(t).app("acme"), listen(t).answers(taking(50*time.Millisecond))
	a.endpoint(r.url, `"maxConcurrency":5`)
	ids := a.publish(300) // More than a second's worth, so some are parked.
	r.awaitEach(ids)
	a.settle()
	r.gotExactly(ids...)
	assert.Equal(t, 5, r.mostAtOnce())
	assert.Positive(t, a.outcomes("parked"))
}

// The benchmark checks that the rate is also reached.
func TestRateLimitCoversRetriesAndBackfills(t *testing.T) {
	t.Parallel()
	const limit = 50
	a := start(t, "--retry-schedule", "20ms", "--failure-pause", "1ms").app("acme")
	r := listen(t)
	r.answers(func(w http.ResponseWriter, h hook) {
		if r.count()%5 == 0 {
			failingOnce(w, h)
		}
	})
	a.publish(60)
	endpoint := a.endpoint(r.url, fmt.Sprint(`"rateLimit":`, limit))
	began := time.Now()
	must(a.api().BackfillEndpoint(t.Context(), endpoint.ID, client.Backfill{Since: time.Unix(0, 0), Until: began}))
	a.publish(100)
	r.await(161)
	a.settle()

	for i, h := range r.all() {
		assert.LessOrEqual(t, float64(i), h.at.Sub(began).Seconds()*limit+3, "request %d came early", i)
	}
}

func TestOneApplicationCannotTakeEveryConnection(t *testing.T) {
	t.Parallel()
	const connections = 30
	s := start(t, "--max-connections", fmt.Sprint(connections))
	greedy, modest, slow, fast := s.app("greedy"), s.app("modest"), listen(t), listen(t)
	for i := range 4 {
		greedy.endpoint(fmt.Sprint(slow.url, "/", i))
	}
	modest.endpoint(fast.url)
	greedy.publish(1)
	s.settle()

	release, began := make(chan struct{}), time.Now()
	slow.answers(heldUntil(release))
	greedy.publish(100)
	slow.await(4 + connections*2/3)
	fast.awaitEach(modest.publish(50))
	// Until the first could time out, every request was still open.
	open := slices.DeleteFunc(slow.all()[4:], func(h hook) bool { return h.at.Sub(began) >= egress.Timeout })
	close(release)
	// The first endpoint may fill the share before the other three begin, and each may still have one.
	assert.LessOrEqual(t, len(open), connections*2/3+3, "it keeps to its share")
	slow.await(4 + 400)
	s.settle()
	assert.Equal(t, 4+400+int(s.metric(`maildeck_attempts_total{result="timeout"}`)), slow.count())
}

func TestEndpointsThatAreBehindGetAllThatTheyShareWithAHealthyOne(t *testing.T) {
	t.Parallel()
	const laggards = 20
	a, healthy := start(t).app("acme"), listen(t)
	a.endpoint(healthy.url)
	var receivers []*receiver
	var endpoints []client.Endpoint
	for range laggards {
		r := listen(t)
		receivers, endpoints = append(receivers, r), append(endpoints, a.endpoint(r.url))
	}
	switchAll := func(action string) {
		for _, e := range endpoints {
			a.do("POST /v1/endpoints/"+e.ID+"/"+action, "").is(http.StatusOK)
		}
	}
	switchAll("disable")
	var ids []string
	for range 3 { // After the first round, fan-out knows of them.
		ids = append(ids, a.publish(10)...)
		healthy.awaitEach(ids)
		eventually(t, "all are held", func() bool { return a.status().Parked == uint64(laggards*len(ids)) })
	}
	ids = append(ids, a.publish(10)...)
	a.restart()
	switchAll("enable")
	for i, r := range receivers {
		r.awaitEach(ids)
		for _, h := range r.all() {
			assert.NoError(t, h.verify(endpoints[i].Secret))
		}
	}
	a.settle()
	for _, r := range append(receivers, healthy) {
		r.gotExactly(ids...)
	}
}

func TestAnEndpointThatTimedOutIsTriedAgainWithNoNewEvent(t *testing.T) {
	t.Parallel()
	a, r := start(t, "--retry-schedule", "1h").app("acme"), listen(t)
	release := make(chan struct{})
	defer close(release)
	r.answers(func(w http.ResponseWriter, h hook) {
		if r.count() == 1 {
			heldUntil(release)(w, h)
		}
	})
	a.endpoint(r.url)
	r.awaitEach(a.publish(3))
	assert.EqualValues(t, 1, a.metric(`maildeck_attempts_total{result="timeout"}`))
}

func TestRetriesBeyondWhatTheConsumerHoldsWaitInALane(t *testing.T) {
	t.Parallel()
	const held, failures = 10_000, 10_300
	a := start(t, "--retry-schedule", "1h", "--failure-pause", "0s").app("acme")
	r := listen(t)
	r.answers(func(w http.ResponseWriter, h hook) {
		if r.count()%2 == 0 {
			failingOnce(w, h)
		}
	})
	a.endpoint(r.url, `"maxConcurrency":1`)
	// A retry takes up room only once it is stored, so the rest come after that.
	for _, total := range []int{held, failures} {
		r.awaitEach(a.publish(2*total - r.count()))
		eventually(t, "all wait for a retry", func() bool { status := a.status(); return status.Retrying == uint64(total) && status.Parked == 0 })
	}
	assert.EqualValues(t, held, a.stored("RETRIES"))

	a.restart()
	eventually(t, "they still do", func() bool { return a.status().Retrying == failures })
	assert.Equal(t, 2*failures, r.count())
}

package tests

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/maildeck-webhooks/maildeck/pkg/client"
)

func (a *app) finish(job *client.Job, err error) *client.Job {
	a.t.Helper()
	job = must(job, err)
	eventually(a.t, "the job is completed", func() bool {
		job = must(a.api().GetJob(a.t.Context(), job.ID))
		return job.Status == "completed"
	})
	return job
}

// expiring has the dead letters of disabled endpoints appear at once.
var expiring = []string{"--retention", "1ms"}

func TestBulkReplayTakesOnlyWhatMatches(t *testing.T) {
	t.Parallel()
	a, one, two := start(t, expiring...).app("acme"), listen(t), listen(t)
	endpoints := []client.Endpoint{a.endpoint(one.url), a.endpoint(two.url), a.endpoint(two.url)}
	for _, endpoint := range endpoints {
		must(a.api().DisableEndpoint(t.Context(), endpoint.ID))
	}
	var ids [3][]string
	var ends [3]time.Time
	for i := range ids {
		ids[i] = a.publish(20)
		a.deadLetters(60 * (i + 1))
		ends[i] = time.Now()
	}
	for _, endpoint := range endpoints {
		must(a.api().EnableEndpoint(t.Context(), endpoint.ID))
	}

	job := a.finish(a.api().ReplayDeadLetters(t.Context(), client.DeadLetterFilter{EndpointID: endpoints[0].ID, Since: ends[0], Until: ends[1]}))
	assert.Equal(t, []uint64{20, 20, 0}, []uint64{job.Done, job.Total, job.Skipped})
	one.awaitEach(ids[1])
	a.settle()
	one.gotExactly(ids[1]...)
	two.gotExactly()
	a.deadLetters(160)

	a.do("DELETE /v1/endpoints/"+endpoints[2].ID, "").is(204)
	job = a.finish(a.api().ReplayDeadLetters(t.Context(), client.DeadLetterFilter{Until: ends[1]}))
	assert.Equal(t, []uint64{100, 100, 40}, []uint64{job.Done, job.Total, job.Skipped})
	one.await(40)
	two.await(40)
	a.settle()
	one.gotExactly(slices.Concat(ids[0], ids[1])...)
	two.gotExactly(slices.Concat(ids[0], ids[1])...)
	a.deadLetters(100)

	a.do("POST /v1/dead-letters/replay", `{"since":"2027-01-02T00:00:00Z","until":"2027-01-01T00:00:00Z"}`).refuses(422, "before since")
	a.do("GET /v1/jobs/job_none", "").refuses(404)
}

func TestBackfillSendsEventsFromBeforeTheEndpoint(t *testing.T) {
	t.Parallel()
	a, r := start(t).app("acme"), listen(t)
	a.publish(5)
	since := time.Now()
	ids := a.publish(30)
	a.do("POST /v1/events", `{"type":"mailbox.created","data":{"id":"m"}}`).is(202)
	until := time.Now()
	a.publish(5)
	endpoint := a.endpoint(r.url, `"eventTypes":["message.*"]`)

	for run := 1; run <= 2; run++ { // Each backfill is a run of its own.
		job := a.finish(a.api().BackfillEndpoint(t.Context(), endpoint.ID, client.Backfill{Since: since, Until: until}))
		assert.Equal(t, []uint64{30, 30}, []uint64{job.Done, job.Total})
		r.await(30 * run)
		a.settle()
		r.gotExactly(slices.Repeat(ids, run)...)
	}
	assert.NoError(t, r.all()[0].verify(endpoint.Secret))
	assert.Contains(t, a.do("GET /v1/events?limit=100", "").body, r.all()[0].body)
	a.do("POST /v1/endpoints/"+endpoint.ID+"/backfill", "{}").refuses(422, "since")
}

func TestJobsSurviveRestartsAndCrashes(t *testing.T) {
	t.Parallel()
	const count = 6000
	a, r := start(t, expiring...).app("acme"), listen(t)
	endpoint := a.endpoint(r.url)
	must(a.api().DisableEndpoint(t.Context(), endpoint.ID))
	ids := a.publish(count)
	eventually(t, "all are dead", func() bool { return a.status().DeadLetters == count })
	a.settle()

	// Held again, so that a crash cannot repeat a webhook that was in flight.
	a.Args = append(a.Args, "--retention", "0")
	a.restart()
	// Those events may have expired. These go to no endpoint until the backfill.
	since := time.Now()
	a.do("PATCH /v1/endpoints/"+endpoint.ID, `{"eventTypes":["mailbox.*"]}`).is(200)
	ids = append(ids, a.publish(count)...)
	eventually(t, "they are passed over", func() bool { return a.status().Stages[0].Backlog == 0 })
	a.restart() // That is saved. A crash within 100 ms could have them routed again, as subscribed then.
	a.do("PATCH /v1/endpoints/"+endpoint.ID, `{"eventTypes":["*"]}`).is(200)
	replay := must(a.api().ReplayDeadLetters(t.Context(), client.DeadLetterFilter{Since: time.Unix(0, 0)}))
	backfill := must(a.api().BackfillEndpoint(t.Context(), endpoint.ID, client.Backfill{Since: since}))
	eventually(t, "the replay is under way", func() bool { return must(a.api().GetJob(t.Context(), replay.ID)).Done > 0 })
	a.crash()
	a.restart()
	for _, job := range []*client.Job{replay, backfill} {
		job = a.finish(job, nil)
		assert.Equal(t, []uint64{count, count}, []uint64{job.Done, job.Total})
	}
	must(a.api().EnableEndpoint(t.Context(), endpoint.ID))
	r.await(2 * count)
	a.settle()
	r.gotExactly(ids...)
	a.deadLetters(0)
}

package delivery

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/maildeck-webhooks/maildeck/pkg/circuit"
	"github.com/maildeck-webhooks/maildeck/pkg/egress"
	"github.com/maildeck-webhooks/maildeck/pkg/signing"
	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

// attempt is one request, with what it needs from under the lock.
type attempt struct {
	*dispatcher
	outlet   *outlet
	task     *task
	endpoint *record.Endpoint
	ticket   circuit.Ticket

	signature     *record.Signature
	secretHeaders map[string]string
}

// begin starts an attempt that the circuit allows and that has its connection.
func (d *dispatcher) begin(o *outlet, t *task, endpoint *record.Endpoint, now time.Time) {
	a := &attempt{d, o, t, endpoint, o.circuit.Begin(now), t.signature, t.secretHeaders}
	d.metrics.inFlight.Inc()
	d.busy.Add(1)
	d.assign(a)
}

// run returns the first attempt that this one's end lets begin, if any.
func (a *attempt) run() (next *attempt) {
	defer a.busy.Done()
	o, t := a.outlet, a.task
	// A shutdown waits for the attempt, so it has no context to cancel it.
	result := a.Client.Post(context.Background(), egress.Request{
		URL:            a.endpoint.Url,
		AllowedCIDRs:   a.Registry.Application(a.endpoint.Application).GetAllowedCidrs(),
		CACertificates: a.endpoint.CaCertificates,
		Signature:      signing.FormatOf(a.endpoint).Fields(t.EventId, a.signature.Timestamp, a.signature.Value),
		SecretHeaders:  a.secretHeaders,
		Body:           t.Body,
	})
	a.metrics.attempted(result)
	m := a.conclude(t, result)
	a.Tracer.Attempt(t.Delivery, m.outcome, result.Started, result.Duration)
	a.locked(func(now time.Time) {
		if o.circuit.End(a.ticket, result.Succeeded(), now) {
			m.outcome.Streak = o.stampStreak(now)
		}
		if result.Reason == egress.ReasonTimeout && o.circuit.InFlight() == 0 {
			o.rest(now)
		}
		if m.outcome.Status != record.Status_STATUS_RETRYING {
			a.seen.claim(t.key, stepEnded)
		}
		a.record(m)
		a.connections.giveBack(&o.share)
		a.successor = &next
		a.connections.resumeWaiters(now)
		a.pump(o, now)
		a.successor = nil
	})
	return next
}

// conclude decides what follows an attempt.
func (d *dispatcher) conclude(t *task, result egress.Result) move {
	t.made++
	m := t.moveTo(nowhere, record.Status_STATUS_SUCCEEDED)
	m.outcome.Attempt = &record.Attempt{
		Number: t.made, StartedAt: result.Started.UnixMilli(), DurationMs: uint32(result.Duration.Milliseconds()),
		HttpStatus: uint32(result.Status), Reason: result.Reason, Error: result.Error, ResponseBody: result.Body,
	}
	if result.Succeeded() {
		return m
	}
	d.Log.Debug().Str("endpoint", t.EndpointId).Str("event", t.EventId).Uint32("attempt", t.made).
		Str("reason", result.Reason).Int("status", result.Status).Msg("attempt failed")

	wait, again := d.Schedule.Wait(int(t.made), result.RetryAfter, rand.Float64())
	if !again {
		m.to, m.outcome.Status = deadLetters, record.Status_STATUS_DEAD
		return m
	}
	if m.to = d.ledger.placeFor(t.retry); m.to == lane {
		wait = d.Schedule.FixedWait(int(t.made), result.RetryAfter)
		m.lane = streams.WaitLane(d.lease.Number, wait)
	}
	m.outcome.Status, m.outcome.DueAt = record.Status_STATUS_RETRYING, time.Now().Add(wait).UnixMilli()
	return m
}

// stampStreak returns the endpoint's run of failures as a record that is newer
// than any before it, even if the clock went back.
func (o *outlet) stampStreak(now time.Time) *record.Streak {
	streak := o.circuit.Streak()
	o.streakVersion = max(o.streakVersion+1, uint64(now.UnixNano()))
	stamp := &record.Streak{EndpointId: o.id, Epoch: streak.Epoch, Version: o.streakVersion, Failures: uint32(streak.Failures)}
	if streak.Failures > 0 {
		stamp.FailedAt = streak.FailedAt.UnixMilli()
	}
	return stamp
}

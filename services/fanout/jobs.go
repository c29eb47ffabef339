package fanout

import (
	"context"
	"sync"
	"time"

	"github.com/maildeck-webhooks/maildeck/pkg/storage"
	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/streams"
)

const (
	// jobsAtOnce is how many of one application's jobs run side by side.
	jobsAtOnce = 2
	// chunkSize is how much a job adds to ROUTED in one turn.
	chunkSize = 256 << 10
	// A job waits for the signer to catch up before each chunk, but not for ever.
	signerPoll, signerPatience = 2 * time.Millisecond, time.Second
)

// runJobs runs each queued job from where it last got to.
func (s *Service) runJobs(ctx context.Context) {
	feed := s.Store.Jobs()
	defer feed.Close()
	var running sync.WaitGroup
	defer running.Wait()
	slots := map[string]chan struct{}{}
	feed.Receive(ctx, func(queued *record.Job, receipt *streams.Receipt) {
		if slots[queued.Application] == nil {
			slots[queued.Application] = make(chan struct{}, jobsAtOnce)
		}
		slot := slots[queued.Application]
		running.Go(func() {
			slot <- struct{}{}
			defer func() { <-slot }()
			if s.Store.Insist(ctx, "run job "+queued.Id, func() error { return s.runJob(ctx, queued.Id, receipt.Sequence) }) == nil {
				receipt.Ack()
			} else {
				receipt.Postpone(time.Now())
			}
		})
	})
}

func (s *Service) runJob(ctx context.Context, id string, number uint64) error {
	job, err := s.Store.Job(ctx, id)
	if job == nil || job.FinishedAt != 0 {
		return err
	}
	if err := s.Registry.CatchUp(ctx); err != nil {
		return err
	}
	run := &jobRun{Service: s, job: job, filters: newFilters()}
	span := streams.Span{After: job.After, Through: job.Through}
	if job.Kind == record.JobKind_JOB_KIND_REPLAY {
		err = s.Store.ScanDeadLetters(ctx, streams.ReplayedBy(job), span, func(letter streams.DeadLetter) error { return run.replay(ctx, letter) })
	} else {
		err = s.Store.ScanEvents(ctx, job.Application, job.EventTypes, span, func(e streams.StoredEvent) error { return run.backfill(ctx, e, number) })
	}
	if err != nil {
		return err
	}
	// What was counted but not met has left the list in some other way.
	job.Total = max(job.Total, job.Done)
	job.Done, job.FinishedAt = job.Total, time.Now().UnixMilli()
	return run.flush(ctx)
}

// jobRun is a job with the chunk that it is gathering.
type jobRun struct {
	*Service
	job     *record.Job
	filters *filters
	routed  []*record.Routed
	letters []streams.DeadLetter
	size    int
}

func (r *jobRun) replay(ctx context.Context, letter streams.DeadLetter) error {
	if r.Registry.Endpoint(letter.Delivery.EndpointId) == nil {
		return r.add(ctx, letter.Sequence, nil)
	}
	r.letters = append(r.letters, letter)
	return r.add(ctx, letter.Sequence, letter.Replay(time.Now()))
}

func (r *jobRun) backfill(ctx context.Context, e streams.StoredEvent, jobNumber uint64) error {
	endpoint := r.Registry.Endpoint(r.job.EndpointId)
	envelope, err := r.envelope(e)
	offered := offer{Envelope: envelope, filters: r.filters}
	if endpoint == nil || err != nil || !offered.takenBy(endpoint, 0) {
		return r.add(ctx, e.Sequence, nil)
	}
	// The low half of the run's number is left for its replays, which count up from it.
	return r.add(ctx, e.Sequence, e.Routed(envelope, jobNumber<<32, time.Now(), endpoint.Id))
}

// add counts a record as done. With nothing to send, it counts as skipped.
func (r *jobRun) add(ctx context.Context, sequence uint64, routed *record.Routed) error {
	r.job.After = sequence
	r.job.Done++
	if routed == nil {
		r.job.Skipped++
	} else {
		routed.Background = true
		r.routed = append(r.routed, routed)
	}
	if r.size += 256 + len(routed.GetBody()); r.size < chunkSize {
		return nil
	}
	return r.flush(ctx)
}

// flush queues the chunk, takes its dead letters off the list, and saves the
// job's progress, in that order: a crash in between only makes copies, which
// delivery drops.
func (r *jobRun) flush(ctx context.Context) error {
	if r.job.Kind == record.JobKind_JOB_KIND_BACKFILL && len(r.routed) > 0 {
		if err := storage.AwaitRoom(ctx, r.Store, r.Registry.View); err != nil {
			return err
		}
	}
	grace, cancel := streams.Grace(ctx)
	defer cancel()
	if err := r.queue(ctx, grace); err != nil {
		return err
	}
	if err := r.Store.UnlistDeadLetters(grace, r.job, r.letters); err != nil {
		return err
	}
	r.routed, r.letters, r.size = nil, nil, 0
	return r.Store.SaveJob(grace, r.job)
}

func (r *jobRun) queue(ctx, grace context.Context) error {
	r.turn.Lock()
	defer r.turn.Unlock()
	for deadline := time.Now().Add(signerPatience); time.Now().Before(deadline); time.Sleep(signerPoll) {
		waiting, err := r.Store.UnsignedPacks(ctx)
		if err != nil {
			return err
		}
		if waiting <= 2 {
			break
		}
	}
	return r.queueUnerased(grace)
}

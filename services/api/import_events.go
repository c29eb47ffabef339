package api

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/maildeck-webhooks/maildeck/pkg/client"
	"github.com/maildeck-webhooks/maildeck/pkg/event"
)

func (s *Service) importEvents(request *http.Request, c caller) (prewritten[client.ImportedBatch], error) {
	var in client.EventImport
	if err := s.readImport(request, event.MaxBatchSize, "8 MiB for an import of events: split it", &in); err != nil {
		return nil, err
	}
	if len(in.Events) == 0 || len(in.Events) > event.MaxBatchCount {
		return nil, invalid(`"events" must hold from 1 to the limit of 1,000 events`)
	}
	s.limits.events.count(c.account(), int64(len(in.Events)-1)) // The request has counted as one.
	// This comes before the checks, as a type may be deleted during the wait.
	err := s.awaitIndex(request.Context())
	if err != nil {
		return nil, err
	}
	results := make([]client.Imported, len(in.Events))
	var drafts []event.Draft
	var resultOf []*client.Imported
	for i, row := range in.Events {
		draft, err := event.Parse(row)
		if err == nil {
			_, err = s.Registry.Types().Lookup(draft.Type)
		}
		if err == nil {
			draft.Application, err = s.importInto(c, draft.Application)
		}
		if err != nil {
			results[i] = s.refusedRow(err)
			continue
		}
		if draft.History = draft.History || !in.Send; draft.ID == "" {
			draft.ID = draft.ContentID()
		}
		drafts, resultOf = append(drafts, draft), append(resultOf, &results[i])
	}
	var accepted []client.Accepted
	if in.DryRun {
		accepted, err = s.rehearse(drafts)
	} else {
		accepted, err = s.accept(request.Context(), originOf(request), drafts...)
	}
	if err != nil {
		return nil, err
	}
	for i, a := range accepted {
		if *resultOf[i] = (client.Imported{Result: client.ImportAdded, ID: a.ID}); a.Duplicate {
			resultOf[i].Result = client.ImportExisting
		}
	}
	return json.Marshal(client.ImportedBatch{Items: results})
}

// awaitIndex returns once the index knows every stored event, so that a repeat is
// found however old it is, also while the index is being rebuilt.
func (s *Service) awaitIndex(ctx context.Context) error {
	const patience = 10 * time.Second
	bounds, err := s.Store.EventBounds(ctx)
	for deadline := time.Now().Add(patience); err == nil && bounds.First <= bounds.Last && s.Index.EventsThrough() < bounds.Last; {
		if time.Now().After(deadline) {
			return refuse(http.StatusServiceUnavailable, "the index, which tells what is stored already, is catching up: try again shortly")
		}
		_, err = s.Index.CatchUp(ctx)
	}
	return err
}

// rehearse answers as store would, for events that have ids.
func (s *Service) rehearse(drafts []event.Draft) ([]client.Accepted, error) {
	stored, err := s.areStored(drafts)
	if err != nil {
		return nil, err
	}
	accepted, seen := make([]client.Accepted, len(drafts)), map[[2]string]bool{}
	for i, draft := range drafts {
		name := [2]string{draft.Application, draft.ID}
		accepted[i], seen[name] = client.Accepted{ID: draft.ID, Duplicate: stored[i] || seen[name]}, true
	}
	return accepted, nil
}

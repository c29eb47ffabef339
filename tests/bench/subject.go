package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/maildeck-webhooks/maildeck/pkg/client"
	"github.com/maildeck-webhooks/maildeck/tests/rig"
)

// subject is a maildeck on default settings and fresh data, with the sinks that
// it sends to.
type subject struct {
	*rig.Server
	sinks []*sink
}

// withSubject runs measure, and fails if a sink got anything twice.
func (b *bench) withSubject(measure func(*subject) error, flags ...string) error {
	directory, err := os.MkdirTemp(b.scratch, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	s := &subject{Server: &rig.Server{Binary: b.binary, Directory: directory, Args: rig.Flags(flags...)}}
	if err := s.Start(); err != nil {
		return err
	}
	err = errors.Join(measure(s), s.Stop())
	for _, sink := range s.sinks {
		err = errors.Join(err, sink.finish())
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, s.Log())
	}
	return nil
}

// tenant is an application with a key to publish with.
type tenant struct {
	id, key   string
	endpoints []string
}

// addTenant creates an application whose endpoints are a sink's.
func (s *subject) addTenant(id string, to *sink) (tenant, error) {
	if !slices.Contains(s.sinks, to) {
		s.sinks = append(s.sinks, to)
	}
	ctx, api, t := context.Background(), s.Admin().For(id), tenant{id: id}
	if _, err := s.Admin().CreateApplication(ctx, client.NewApplication{ID: id, Name: id, AllowedCIDRs: []string{"127.0.0.1/32"}}); err != nil {
		return t, err
	}
	for _, url := range to.urls() {
		endpoint, err := s.addEndpoint(id, url)
		if err != nil {
			return t, err
		}
		t.endpoints = append(t.endpoints, endpoint)
	}
	key, err := api.CreateKey(ctx, client.NewAPIKey{Name: id, Scopes: []string{client.ScopeEventsWrite}})
	if err != nil {
		return t, err
	}
	t.key = key.Key
	return t, nil
}

// addEndpoint subscribes it to every type, unless it is given some.
func (s *subject) addEndpoint(application, url string, types ...string) (id string, err error) {
	if len(types) == 0 {
		types = []string{"*"}
	}
	endpoint, err := s.Admin().For(application).CreateEndpoint(context.Background(),
		client.NewEndpoint{URL: url, EventTypes: types, Secret: secret, SkipVerification: true})
	if err != nil {
		return "", err
	}
	return endpoint.ID, nil
}

func (s *subject) publisher(t tenant) publisher { return overHTTP(s.URL(), t.key) }

// megabytes reads one of the process's memory figures: VmRSS now, or VmHWM at
// its peak. It is zero where there is no /proc.
func (s *subject) megabytes(figure string) float64 { return megabytesOf(s.PID(), figure) }

func megabytesOf(pid int, figure string) (megabytes float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := strings.Cut(string(status), figure+":")
	_, _ = fmt.Sscan(line, &megabytes)
	return megabytes * 1024 / 1e6
}

// diskMegabytes returns what a stream, or the index, takes in the data directory.
func (s *subject) diskMegabytes(stream string) (megabytes float64) {
	_ = filepath.WalkDir(s.DataDir(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.Contains(filepath.ToSlash(path), "/"+stream+"/") {
			if info, err := entry.Info(); err == nil { // Files come and go as it runs.
				megabytes += float64(info.Size()) / 1e6
			}
		}
		return nil
	})
	return megabytes
}

package main

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/maildeck-webhooks/maildeck/pkg/webhook"
)

const (
	secret = "whsec_c2VjcmV0IG9mIHRoZSBiZW5jaG1hcmsncyBzaW5rcyE="
	// verifyEvery keeps the receiver cheap, so that it does not hide the sender's cost.
	verifyEvery = 64
	// silence is how long a sink waits for the next webhook before it gives up.
	silence = 45 * time.Second
)

// sink is a receiver for some endpoints, which counts each numbered event that
// it accepts for each.
type sink struct {
	*httptest.Server
	endpoints int
	// status, if set, decides the answer to an event. It may take its time.
	status func(request *http.Request, number int) int

	mu sync.Mutex
	// arrived holds when each webhook was accepted, by event and then endpoint.
	arrived                    []time.Time
	accepted, repeated, forged int
	last, awaited              time.Time
}

// scheme is how a sink is reached.
type scheme int

const (
	plainHTTP scheme = iota
	https1
	https2
)

func newSink(events, endpoints int, status func(*http.Request, int) int) *sink {
	return newSinkOn(plainHTTP, events, endpoints, status)
}

func newSinkOn(over scheme, events, endpoints int, status func(*http.Request, int) int) *sink {
	s := &sink{endpoints: endpoints, status: status, awaited: time.Now(), arrived: make([]time.Time, events*endpoints)}
	if s.Server = httptest.NewUnstartedServer(s); over == plainHTTP {
		s.Start()
	} else {
		s.EnableHTTP2, s.Config.ErrorLog = over == https2, log.New(io.Discard, "", 0) // A sender that stops may be in a handshake.
		s.StartTLS()
	}
	return s
}

// trustSinks has every process that starts from now on trust the sinks' one certificate.
func trustSinks(scratch string) error {
	s := newSinkOn(https1, 0, 0, nil)
	path := filepath.Join(scratch, "sinks.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	return errors.Join(s.finish(), os.WriteFile(path, certificate, 0o600), os.Setenv("SSL_CERT_FILE", path))
}

func (s *sink) urls() []string {
	urls := make([]string, s.endpoints)
	for i := range urls {
		urls[i] = s.URL + "/" + strconv.Itoa(i)
	}
	return urls
}

var bodies = sync.Pool{New: func() any { return new([]byte) }}

func (s *sink) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	buffer, size := bodies.Get().(*[]byte), max(int(request.ContentLength), 0)
	defer bodies.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], size)
	body := (*buffer)[:size]
	_, err := io.ReadFull(request.Body, body)
	_, rest, _ := bytes.Cut(body, []byte(numberMark))
	digits, _, _ := bytes.Cut(rest, []byte(`"`))
	number, badNumber := strconv.Atoi(string(digits))
	endpoint, badPath := strconv.Atoi(request.URL.Path[1:])
	if err != nil || badNumber != nil || badPath != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if s.status != nil {
		if status := s.status(request, number); status != http.StatusOK {
			w.WriteHeader(status)
			return
		}
	}
	now := time.Now()
	forged := number%verifyEvery == 0 && webhook.Format{}.Verify(request.Header, body, now, secret) != nil

	s.mu.Lock()
	defer s.mu.Unlock()
	switch at := &s.arrived[number*s.endpoints+endpoint]; {
	case forged:
		s.forged++
	case !at.IsZero():
		s.repeated++
	default:
		*at, s.last = now, now
		s.accepted++
	}
}

// await returns when the last of so many events had arrived at every endpoint.
func (s *sink) await(events int) (time.Time, error) {
	s.mu.Lock()
	s.awaited = time.Now()
	s.mu.Unlock()
	for ; ; time.Sleep(5 * time.Millisecond) {
		if count, last, err := s.missing(events); count <= 0 || err != nil {
			return last, err
		}
	}
}

// missing counts the webhooks of so many events that are still to come, and says when the
// last one came. It fails after a long silence.
func (s *sink) missing(events int) (count int, last time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if count = events*s.endpoints - s.accepted; count > 0 && min(time.Since(s.last), time.Since(s.awaited)) > silence {
		err = fmt.Errorf("%d of %d webhooks are missing", count, events*s.endpoints)
	}
	return count, s.last, err
}

// finish closes the sink, once its sender has stopped, and reports what it should
// not have got.
func (s *sink) finish() error {
	s.CloseClientConnections()
	s.Close()
	if s.repeated > 0 || s.forged > 0 {
		return fmt.Errorf("%d webhooks were repeated and %d wrongly signed", s.repeated, s.forged)
	}
	return nil
}

package tests

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/maildeck-webhooks/maildeck/pkg/archive"
	"github.com/maildeck-webhooks/maildeck/pkg/client"
	"github.com/maildeck-webhooks/maildeck/pkg/keyring"
	"github.com/maildeck-webhooks/maildeck/proto/record"
	"github.com/maildeck-webhooks/maildeck/tests/rig"
)

func (s *server) backUp() (file string) {
	s.t.Helper()
	file = filepath.Join(s.t.TempDir(), "maildeck.backup")
	stdout, stderr, err := s.run("", "backup", file)
	require.NoError(s.t, err, stderr)
	assert.Contains(s.t, stdout, "no master key")
	return file
}

// restore runs the command where the server will run, and returns what it printed.
func (s *server) restore(file string, flags ...string) (string, error) {
	command := exec.Command(binary, append([]string{"restore", must(filepath.Abs(file))}, flags...)...)
	command.Dir, command.Env = s.Directory, rig.Environment(s.Env...)
	printed, err := command.CombinedOutput()
	return string(printed), err
}

func (s *server) restores(file string, flags ...string) {
	s.t.Helper()
	printed, err := s.restore(file, flags...)
	require.NoError(s.t, err, printed)
}

func (s *server) refusesToRestore(reason, file string, flags ...string) {
	s.t.Helper()
	printed, err := s.restore(file, flags...)
	assert.Error(s.t, err)
	assert.Contains(s.t, printed, reason)
}

// rewritten returns a copy of a backup, with changes.
func rewritten(t *testing.T, file string, header func(*record.BackupHeader), message func(stream string, m *record.BackupMessage)) string {
	var changed bytes.Buffer
	reader := must(archive.NewReader(bytes.NewReader(must(os.ReadFile(file)))))
	header(reader.Header)
	writer := must(archive.NewWriter(&changed, reader.Header))
	for _, stream := range reader.Header.Streams {
		require.NoError(t, reader.ReadStream(func(m *record.BackupMessage) error { message(stream.Name, m); return writer.Add(m) }))
		require.NoError(t, writer.EndStream())
	}
	require.NoError(t, writer.Close(nil))
	return fileOf(t, changed.Bytes())
}

func fileOf(t *testing.T, content []byte) string {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, content, 0o600))
	return file
}

func (a *app) publishType(eventType string) string {
	a.t.Helper()
	return must(a.api().Publish(a.t.Context(), client.NewEvent{Type: eventType, Data: []byte(`{"id":"m"}`)})).ID
}

func only(eventType string) string { return `"eventTypes":["` + eventType + `"]` }

func TestABackupUnderLoadRestoresOnAFreshDirectory(t *testing.T) {
	t.Parallel()
	checkBackupUnderLoad(t)
}

func TestABackupUnderLoadRestoresOnACluster(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	s := checkBackupUnderLoad(t, "--nats-url", cluster.URL(), "--service-password", rig.ServicePassword, "--replicas", "3")

	connection := must(nats.Connect(cluster.URL(), nats.UserInfo("operator", rig.OperatorPassword)))
	defer connection.Close()
	assert.Len(t, must(must(jetstream.New(connection)).Stream(t.Context(), "EVENTS")).CachedInfo().Cluster.Replicas, 2)
	s.refusesToRestore("replaces nothing", s.backUp(), "--nats-url", cluster.URL(), "--service-password", rig.ServicePassword)

	// And back again.
	events, single := s.auditsClean().Events, prepare(t, s.Args[:len(s.Args)-6]...)
	single.restores(s.backUp())
	require.NoError(t, single.Start())
	assert.GreaterOrEqual(t, single.auditsClean().Events, events)
}

// checkBackupUnderLoad returns the server on the restored store.
func checkBackupUnderLoad(t *testing.T, target ...string) *server {
	flags := rig.Flags("--master-keys", keyring.Generate(), "--failure-pause", "1ms", "--recovery-probe", "10ms")
	old := prepare(t, append(slices.Clone(flags), "--retry-schedule", "none")...)
	require.NoError(t, old.Start())
	quiet, busy := old.app("quiet"), old.app("busy")

	// What is to outlast the restore cannot succeed before it.
	var isRestored atomic.Bool
	var succeeded sync.Map
	until := func(refuse func(http.ResponseWriter, hook) bool) *receiver {
		return listen(t).answers(func(w http.ResponseWriter, h hook) {
			if isRestored.Load() || !refuse(w, h) {
				succeeded.Store(h.id, true)
			}
		})
	}
	later := until(func(w http.ResponseWriter, _ hook) bool {
		w.Header().Set("Retry-After", "10")
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	quiet.endpoint(later.url, only("message.bounced"))
	quiet.endpoint(later.url, only("message.failed"))
	heldReceiver := listen(t)
	held := quiet.endpoint(heldReceiver.url, only("message.sent"), `"headers":{"X-Token":"sealed"}`)
	must(quiet.api().DisableEndpoint(t.Context(), held.ID))
	deadID := quiet.publishType("message.bounced")
	letter := quiet.deadLetters(1)[0]
	job := quiet.finish(quiet.api().BackfillEndpoint(t.Context(), held.ID, client.Backfill{Since: time.Now()}))

	flags = append(flags, "--retry-schedule", "50ms,50ms,50ms,10s")
	old.Args = flags
	old.restart()
	healthy, slow := listen(t), listen(t).answers(taking(30*time.Millisecond))
	busy.endpoint(healthy.url)
	busy.endpoint(slow.url, `"maxConcurrency":16`)
	busy.endpoint(until(func(w http.ResponseWriter, h hook) bool {
		refused := h.id[len(h.id)-1] <= '3'
		if refused {
			failing(w, h)
		}
		return refused
	}).url)
	l := busy.underLoad()
	l.awaitMore(t, 2000)

	cursor := must(quiet.api().Events(t.Context(), "", client.Paging{})).Checkpoint
	retryID, heldID := quiet.publishType("message.failed"), quiet.publishType("message.sent")
	_, js := old.producer()
	must(js.Publish(t.Context(), "maildeck.events.quiet.message.queued", []byte(`{"data":{"id":"its id and time are derived"}}`)))
	sinceCursor := "GET /v1/events?cursor=" + url.QueryEscape(cursor)
	listed := decode[client.EventPage](quiet.do(sinceCursor, "").is(200).body).Items
	require.Len(t, listed, 3)
	eventually(t, "the retry is pending", func() bool {
		return len(must(quiet.api().Deliveries(t.Context(), client.DeliveryFilter{Status: "retrying"}, client.Paging{})).Items) == 1
	})
	l.awaitMore(t, 100)
	before := l.count()
	file := old.backUp()
	l.stop()
	old.Kill()
	assert.Equal(t, os.FileMode(0o600), must(os.Stat(file)).Mode())

	isRestored.Store(true)
	s := prepare(t, append(flags, target...)...)
	s.restores(file, target...)
	require.NoError(t, s.Start())
	quiet.server, busy.server = s, s
	s.auditsClean()
	assert.Equal(t, listed, decode[client.EventPage](quiet.do(sinceCursor, "").is(200).body).Items)
	assert.Equal(t, job, must(quiet.api().GetJob(t.Context(), job.ID)))
	assert.Equal(t, letter, quiet.deadLetters(1)[0])
	must(quiet.api().ReplayDeadLetter(t.Context(), letter.ID))
	must(quiet.api().EnableEndpoint(t.Context(), held.ID))
	h := heldReceiver.await(1)[0]
	assert.Equal(t, []string{heldID, "sealed"}, []string{h.id, h.Header.Get("X-Token")})
	assert.NoError(t, h.verify(held.Secret))

	accepted := slices.Concat(l.accepted[:before], busy.publish(10))
	healthy.awaitEach(accepted)
	slow.awaitEach(accepted)
	s.settle()
	busy.finish(busy.api().ReplayDeadLetters(t.Context(), client.DeadLetterFilter{}))
	for _, id := range append(accepted, deadID, retryID) {
		eventually(t, id+" has succeeded", func() bool { _, ok := succeeded.Load(id); return ok })
	}
	s.settle()
	assert.Zero(t, s.auditsClean().Queued)
	retried := must(quiet.api().Deliveries(t.Context(), client.DeliveryFilter{EventID: retryID}, client.Paging{})).Items[0]
	assert.Equal(t, http.StatusServiceUnavailable, *retried.Attempts[0].HTTPStatus)
	t.Logf("%d events accepted; the healthy endpoint got %d requests", l.count()+10, healthy.count())
	return s
}

func TestAJobThatHadNotRunRunsAfterARestore(t *testing.T) {
	t.Parallel()
	keys := []string{"--master-keys", keyring.Generate()}
	a, r := start(t, append(keys, "--services", "api")...).app("acme"), listen(t)
	ids := a.publish(5)
	job := must(a.api().BackfillEndpoint(t.Context(), a.endpoint(r.url).ID, client.Backfill{Since: time.Now().Add(-time.Hour)}))
	file := a.backUp()

	a.server = prepare(t, rig.Flags(keys...)...)
	a.restores(file)
	require.NoError(t, a.Start())
	a.finish(job, nil)
	r.awaitEach(ids)
}

// awaitMembers returns once every node holds a stream. A new node is healthy before the others
// count it as a member, and until then its vote makes no quorum.
func awaitMembers(t *testing.T, cluster *rig.Cluster) {
	t.Helper()
	connection := must(nats.Connect(cluster.URL(), nats.UserInfo("service", rig.ServicePassword)))
	defer connection.Close()
	js := must(jetstream.New(connection))
	eventually(t, "every node holds a stream", func() bool {
		stream, err := js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: "OTHER", Replicas: len(cluster.Nodes)})
		if err != nil {
			return false
		}
		replicas := stream.CachedInfo().Cluster.Replicas
		return len(replicas) == len(cluster.Nodes)-1 && !slices.ContainsFunc(replicas, func(p *jetstream.PeerInfo) bool { return !p.Current })
	})
}

func TestARestoreWaitsForAClusterThatIsStarting(t *testing.T) {
	t.Parallel()
	file, cluster := start(t).backUp(), startCluster(t)
	awaitMembers(t, cluster)
	cluster.Kill()
	alone := cluster.Nodes[0]
	require.NoError(t, alone.Start())

	command := exec.CommandContext(t.Context(), binary, "restore", file,
		"--nats-url", "nats://"+alone.Address, "--service-password", rig.ServicePassword, "--replicas", "1")
	command.Env = rig.Environment()
	log := bufio.NewReader(must(command.StderrPipe()))
	require.NoError(t, command.Start())
	first, _ := log.ReadString('\n')
	require.Contains(t, first, "waiting for the NATS cluster")

	require.NoError(t, cluster.Nodes[1].Start())
	rest := must(io.ReadAll(log))
	require.NoError(t, command.Wait(), string(rest))
}

func TestARestoreRefusesWhatItCannotDoWhole(t *testing.T) {
	t.Parallel()
	a := start(t).app("acme")
	secret := a.endpoint(listen(t).url).Secret
	a.publish(100)
	file := a.backUp()
	masterKeys := bytes.TrimSpace(must(os.ReadFile(a.DataDir() + ".master-keys")))
	newer := rewritten(t, file, func(h *record.BackupHeader) { h.StoreFormat++ }, func(_ string, m *record.BackupMessage) {
		assert.NotContains(t, string(m.Data), secret)
		assert.NotContains(t, string(m.Data), string(masterKeys[2:]))
	})
	content := must(os.ReadFile(file))
	flipped := slices.Clone(content)
	flipped[len(flipped)/2] ^= 1

	s := prepare(t, rig.Flags()...)
	s.refusesToRestore("upgrade maildeck", newer)
	s.refusesToRestore("cut short", fileOf(t, content[:len(content)-1]))
	s.refusesToRestore("damaged", fileOf(t, flipped), "--check")
	s.refusesToRestore("not a file that", fileOf(t, []byte("{}\n")))
	s.refusesToRestore("needs a cluster", file, "--replicas", "3")
	s.refusesToRestore("in use", file, "--data-dir", a.DataDir())
	s.restores(file, "--check")
	require.NoDirExists(t, s.DataDir())

	require.NoError(t, os.MkdirAll(filepath.Join(s.DataDir(), "restoring", "jetstream"), 0o700)) // As one that is killed leaves it.
	require.ErrorContains(t, s.Start(), "cut short")
	s.restores(file)
	s.refusesToRestore("already holds a store", file)
	require.ErrorContains(t, s.Start(), "master key is missing")
	require.NoError(t, os.WriteFile(s.DataDir()+".master-keys", masterKeys, 0o600))
	require.NoError(t, s.Start())
	assert.EqualValues(t, 100, s.auditsClean().Events)
}

func TestABackupThatFailsLeavesTheLastOneAlone(t *testing.T) {
	t.Parallel()
	a := start(t).app("acme")
	file := a.backUp()
	whole := must(os.ReadFile(file))
	cutShort := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Write(whole[:len(whole)-9]) })

	for reason, flags := range map[string][]string{"admin": {"--api-key", a.key}, "cut short": {"--api-url", cutShort}} {
		_, stderr, err := a.run("", append([]string{"backup", file}, flags...)...)
		assert.Error(t, err)
		assert.Contains(t, stderr, reason)
	}
	assert.Equal(t, whole, must(os.ReadFile(file)))
	assert.Len(t, must(os.ReadDir(filepath.Dir(file))), 1)
	a.call(rig.AdminKey, "POST /v1/backups", "", client.HeaderApplication, "acme").refuses(422, "whole store")
}

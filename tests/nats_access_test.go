package tests

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/maildeck-webhooks/maildeck/pkg/keyring"
	"github.com/maildeck-webhooks/maildeck/tests/rig"
)

func TestTheOperatorReadsButNotTheConfigurationAndChangesNothing(t *testing.T) {
	t.Parallel()
	a := start(t).app("acme")
	a.publish(1)
	denied := make(chan error, 16)
	connection := must(nats.Connect(a.NATS(), nats.UserInfo("operator", rig.OperatorPassword),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { denied <- err })))
	defer connection.Close()
	js, ctx := must(jetstream.New(connection)), t.Context()

	assert.Positive(t, must(js.AccountInfo(ctx)).Streams)
	events := must(js.Stream(ctx, "EVENTS"))
	assert.Contains(t, string(must(events.GetMsg(ctx, 1)).Data), "msg_1")
	assert.Equal(t, "fanout", must(events.Consumer(ctx, "fanout")).CachedInfo().Name)

	for _, subject := range []string{
		"$JS.API.DIRECT.GET.CONFIG", "$JS.API.DIRECT.GET.CONFIG.maildeck.config",
		"$JS.API.STREAM.MSG.GET.CONFIG", "$JS.API.STREAM.PURGE.EVENTS", "$JS.API.STREAM.DELETE.DLQ", "$JS.API.STREAM.SNAPSHOT.CONFIG",
		"$JS.API.CONSUMER.CREATE.CONFIG", "$JS.API.CONSUMER.MSG.NEXT.CONFIG.notices", "$JS.API.CONSUMER.DELETE.EVENTS.fanout",
		"maildeck.events.acme.message.sent", "maildeck.calls.sign",
	} {
		require.NoError(t, connection.Publish(subject, []byte(`{"seq":1}`)))
		assert.ErrorIs(t, <-denied, nats.ErrPermissionViolation, subject)
	}
	require.NoError(t, connection.PublishRequest("$JS.API.STREAM.INFO.EVENTS", "maildeck.events.acme.message.sent", nil))
	assert.EqualValues(t, 1, must(events.Info(ctx)).State.Msgs)
}

// certificateFiles writes one that is good for 127.0.0.1, and is its own authority.
func certificateFiles(t *testing.T) (certificate, key string) {
	example := httptest.NewTLSServer(nil)
	defer example.Close()
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return write("CERTIFICATE", example.Certificate().Raw), write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(example.TLS.Certificates[0].PrivateKey)))
}

func TestProcessesJoinOverTLS(t *testing.T) {
	t.Parallel()
	certificate, key := certificateFiles(t)
	a, r := start(t, "--services", allButDelivery, "--nats-cert", certificate, "--nats-key", key).app("acme"), listen(t)
	a.endpoint(r.url)
	ids := a.publish(1)

	assert.ErrorContains(t, prepare(t, rig.Flags("--services", "delivery", "--nats-url", a.NATS())...).Start(), "certificate")
	a.join("delivery", "--nats-ca", certificate)
	r.awaitEach(ids)
}

func TestProcessesShowACertificateAndCredentialsToAnOutsideServer(t *testing.T) {
	t.Parallel()
	operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	claims, accounts := jwt.NewAccountClaims(must(account.PublicKey())), &natsserver.MemAccResolver{}
	claims.Limits.DiskStorage = jwt.NoLimit
	system := jwt.NewAccountClaims(must(must(nkeys.CreateAccount()).PublicKey()))
	for _, c := range []*jwt.AccountClaims{claims, system} {
		require.NoError(t, accounts.Store(c.Subject, must(c.Encode(operator))))
	}
	credentials := filepath.Join(t.TempDir(), "user.creds")
	token := must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account))
	require.NoError(t, os.WriteFile(credentials, must(jwt.FormatUserConfig(token, must(user.Seed()))), 0o600))

	certificate, key := certificateFiles(t)
	outside := runOnLoopback(t, &natsserver.Options{
		TrustedKeys: []string{must(operator.PublicKey())}, AccountResolver: accounts, SystemAccount: system.Subject, TLSTimeout: 30, AuthTimeout: 30,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(certificate, key))}, ClientAuth: tls.RequireAnyClientCert},
	})
	flags := []string{"--nats-url", outside, "--nats-ca", certificate, "--master-keys", keyring.Generate(), "--admin-key", rig.AdminKey}
	withCertificate, withCredentials := []string{"--nats-cert", certificate, "--nats-key", key}, []string{"--nats-creds", credentials}
	assert.ErrorContains(t, prepare(t, slices.Concat(flags, withCertificate)...).Start(), "Authorization")
	assert.ErrorContains(t, prepare(t, slices.Concat(flags, withCredentials)...).Start(), "connect to NATS")

	s, r := prepare(t, slices.Concat(flags, withCertificate, withCredentials)...), listen(t)
	require.NoError(t, s.Start())
	a := s.app("acme")
	a.endpoint(r.url)
	r.awaitEach(a.publish(1))
}

// runOnLoopback starts a NATS server with JetStream, and returns its URL.
func runOnLoopback(t *testing.T, options *natsserver.Options) string {
	options.JetStream, options.StoreDir, options.NoSigs = true, t.TempDir(), true
	options.Host, options.Port = "127.0.0.1", natsserver.RANDOM_PORT
	outside := must(natsserver.NewServer(options))
	outside.Start()
	t.Cleanup(outside.Shutdown)
	require.True(t, outside.ReadyForConnections(time.Minute))
	return outside.ClientURL()
}

func TestAnOutsideServerThatDoesNotSyncIsWarnedOf(t *testing.T) {
	t.Parallel()
	accounts := "NATS_SERVICE_PASSWORD: " + rig.ServicePassword + "\nNATS_PRODUCER_PASSWORD: p\nNATS_OPERATOR_PASSWORD: o\n" +
		string(must(os.ReadFile("../deploy/nats/accounts.conf")))
	for config, warning := range map[string]string{accounts: `"servers":["lazy"]`, "": "cannot ask whether the NATS servers sync"} {
		options := &natsserver.Options{}
		require.NoError(t, options.ProcessConfigString("server_name: lazy\n"+config))
		assert.Contains(t, start(t, "--services", "delivery", "--nats-url", runOnLoopback(t, options)).Log(), warning)
	}
}

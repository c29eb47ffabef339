// Package embedded runs a NATS server inside the process, with every write
// synced to disk before it is acknowledged.
package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/crypto/bcrypt"

	deployed "github.com/maildeck-webhooks/maildeck/deploy/nats"
)

// The users, whose rights are in deploy/nats/accounts.conf.
const (
	ProducerUser = "producer"
	ServiceUser  = "service"
	OperatorUser = "operator"
	// ownUser is this process, and cannot connect over the network.
	ownUser = "maildeck"
)

// Directory is a locked data directory. NATS does not lock its own, and two
// servers on one would each acknowledge what the other overwrites.
type Directory struct {
	path string
	lock *flock.Flock
}

// OpenDirectory creates the directory if need be, and locks it.
func OpenDirectory(path string) (*Directory, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(path, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("the data directory %s is locked, in use by another maildeck: stop that one, or choose another --data-dir", path)
	}
	return &Directory{path, lock}, nil
}

// Close unlocks the directory.
func (d *Directory) Close() error { return d.lock.Unlock() }

// Server is a running NATS server.
type Server struct {
	nats     *server.Server
	password string
	// account holds the streams.
	account *server.Account
}

// Config says how the server is reached.
type Config struct {
	// Listen may have port 0, for a free one.
	Listen    string
	Passwords []Password
	// Certificate and Key name PEM files. With them, clients must use TLS.
	Certificate, Key string
	Log              zerolog.Logger
}

// Start runs a server on the directory.
func Start(directory *Directory, config Config) (*Server, error) {
	host, portText, err := net.SplitHostPort(config.Listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("--nats-listen: %q is not an address such as 127.0.0.1:4222", config.Listen)
	}
	if err := directory.checkNotFilling(); err != nil {
		return nil, err
	}
	if err := directory.finishErasing(); err != nil {
		return nil, err
	}
	s := &Server{password: rand.Text()}
	opts, err := accounts(config.Passwords, s.password)
	if err != nil {
		return nil, err
	}
	if config.Certificate != "" {
		if opts.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: config.Certificate, KeyFile: config.Key}); err != nil {
			return nil, fmt.Errorf("--nats-cert and --nats-key: %w", err)
		}
	}
	opts.ServerName, opts.Host, opts.Port, opts.NoSigs = "maildeck", host, int(port), true
	opts.JetStream, opts.StoreDir, opts.SyncAlways = true, directory.path, true
	opts.JetStreamMaxStore = 1 << 60 // The server's own limit would block every stream. Ours stops only intake.
	if port == 0 {
		opts.Port = server.RANDOM_PORT
	}
	if s.nats, err = server.NewServer(opts); err != nil {
		return nil, err
	}
	logger := &natsLogger{log: config.Log.With().Str("service", "nats").Logger(), fatal: make(chan error, 1)}
	s.nats.SetLoggerV2(logger, false, false, false)
	addThreads()
	s.nats.Start()
	select {
	case err = <-logger.fatal:
	default:
		if !s.nats.ReadyForConnections(10 * time.Second) {
			err = errors.New("it did not become ready")
		}
	}
	if err == nil {
		s.account, err = s.nats.LookupAccount(serviceOf(opts).Account.Name)
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("start the embedded NATS server (--nats-listen moves it to another port): %w", err)
	}
	return s, nil
}

func accounts(passwords []Password, ownPassword string) (*server.Options, error) {
	var variables strings.Builder
	for _, p := range passwords {
		fmt.Fprintf(&variables, "NATS_%s_PASSWORD: %q\n", strings.ToUpper(p.User), p.hash)
	}
	opts := &server.Options{}
	if err := opts.ProcessConfigString(variables.String() + deployed.Accounts); err != nil {
		return nil, err
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(ownPassword), bcrypt.MinCost)
	opts.Users = append(opts.Users, &server.User{
		Username: ownUser, Password: string(hash), Account: serviceOf(opts).Account, AllowedConnectionTypes: map[string]struct{}{"IN_PROCESS": {}},
	})
	return opts, err
}

func serviceOf(opts *server.Options) *server.User {
	return opts.Users[slices.IndexFunc(opts.Users, func(u *server.User) bool { return u.Username == ServiceUser })]
}

// Address is where others connect.
func (s *Server) Address() string { return s.nats.Addr().String() }

// ConnectOptions connect the process to its own server.
func (s *Server) ConnectOptions() []nats.Option {
	return []nats.Option{nats.InProcessServer(s.nats), nats.UserInfo(ownUser, s.password), nats.PingInterval(time.Minute)}
}

// Healthy returns what is wrong, if anything. A stream that a disk error has
// blocked shows nowhere else.
func (s *Server) Healthy() error {
	if status := s.nats.Healthz(&server.HealthzOptions{}); status.Error != "" {
		return errors.New("the embedded NATS server is unhealthy: " + status.Error)
	}
	return nil
}

// Stop shuts the server down.
func (s *Server) Stop() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

package main

import (
	"context"
	"errors"

	"github.com/maildeck-webhooks/maildeck/pkg/embedded"
	"github.com/maildeck-webhooks/maildeck/pkg/registry"
	"github.com/maildeck-webhooks/maildeck/streams"
)

// natsFlags say how to reach an outside NATS server.
type natsFlags struct {
	NATSURL         string `group:"NATS" name:"nats-url" secret:"" placeholder:"URL,…" help:"Use this NATS server or cluster instead of the embedded one."`
	Replicas        int    `group:"NATS" placeholder:"N" help:"Copies of each stream. A new store on a cluster gets 3, and one that exists keeps its number."`
	ServicePassword string `group:"NATS" secret:"" placeholder:"PASSWORD" help:"Of the NATS user service: to connect as with --nats-url, and else to replace the one that the first start makes."`
	NATSCreds       string `group:"NATS" name:"nats-creds" type:"existingfile" placeholder:"FILE" help:"A NATS credentials file to connect with."`
	NATSCA          string `group:"NATS" name:"nats-ca" type:"existingfile" placeholder:"FILE" help:"Requires TLS to --nats-url, and trusts these PEM certificates."`
	NATSCert        string `group:"NATS" name:"nats-cert" type:"existingfile" placeholder:"FILE" help:"A PEM certificate: this client's with --nats-url, and else the embedded server's, which then requires TLS."`
	NATSKey         string `group:"NATS" name:"nats-key" type:"existingfile" placeholder:"FILE" help:"That certificate's private key."`
}

func (f natsFlags) check() error {
	switch {
	case f.Replicas < 0 || f.Replicas > 5:
		return errors.New("--replicas must be from 1 to 5")
	case f.Replicas > 1 && f.NATSURL == "":
		return errors.New("--replicas needs a cluster: give its --nats-url")
	case f.NATSCreds+f.NATSCA != "" && f.NATSURL == "":
		return errors.New("--nats-creds and --nats-ca are for an outside server: give its --nats-url")
	case (f.NATSCert == "") != (f.NATSKey == ""):
		return errors.New("give --nats-cert and --nats-key together")
	}
	return nil
}

func (f natsFlags) options() streams.Options {
	if f.NATSURL == "" {
		return streams.Options{}
	}
	access := streams.Access{User: embedded.ServiceUser, Password: f.ServicePassword, Credentials: f.NATSCreds, CA: f.NATSCA, Certificate: f.NATSCert, Key: f.NATSKey}
	return streams.Options{URL: f.NATSURL, Replicas: f.Replicas, Connect: access.Options()}
}

func (n *node) embed(context.Context) (err error) {
	if n.flags.NATSURL != "" {
		return nil
	}
	for _, given := range [][2]string{
		{embedded.ProducerUser, n.flags.ProducerPassword}, {embedded.ServiceUser, n.flags.ServicePassword}, {embedded.OperatorUser, n.flags.OperatorPassword},
	} {
		password, err := n.directory.Password(given[0], given[1], n.flags.ResetCredentials)
		if err != nil {
			return err
		}
		n.passwords = append(n.passwords, password)
	}
	config := embedded.Config{Listen: n.flags.NATSListen, Passwords: n.passwords, Certificate: n.flags.NATSCert, Key: n.flags.NATSKey, Log: n.log}
	if n.embedded, err = embedded.Start(n.directory, config); err != nil {
		return err
	}
	n.closers = append(n.closers, n.embedded.Stop)
	return nil
}

func (n *node) openStore(ctx context.Context) (err error) {
	options := n.flags.options()
	options.Log = n.log
	if n.runs("api") {
		options.DuplicateWindow = n.flags.DuplicateWindow
	}
	if n.runs("delivery") {
		options.Attempts = n.flags.RetrySchedule.Attempts()
	}
	if n.embedded != nil {
		options.Connect = n.embedded.ConnectOptions()
	}
	if n.store, err = streams.Open(ctx, options); err != nil {
		return err
	}
	n.closers = append(n.closers, n.store.Close)
	if n.embedded == nil {
		n.warnUnlessSynced(ctx)
	} else {
		n.embedded.Tune(streams.Queues()...)
	}
	return n.store.Insist(ctx, "read the configuration", func() (err error) {
		n.registry, err = registry.Load(ctx, n.store)
		return err
	})
}

func (n *node) warnUnlessSynced(ctx context.Context) {
	const cure = "accepted events can die with the power unless each has sync_interval: always"
	if servers, err := n.store.Unsynced(ctx); err != nil {
		n.log.Warn().Msg("cannot ask whether the NATS servers sync their writes (see docs/operating.md): " + cure)
	} else if len(servers) > 0 {
		n.log.Warn().Strs("servers", servers).Msg("NATS servers do not sync their writes: " + cure)
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/maildeck-webhooks/maildeck/pkg/storage"
)

type storageFlags struct {
	Retention    *time.Duration `group:"Storage" placeholder:"720h" help:"How long events and activity are kept, and a disabled endpoint's deliveries are held. 0 is for good. The store remembers one that is longer than the default."`
	DLQRetention *time.Duration `group:"Storage" name:"dlq-retention" placeholder:"2160h" help:"The same for dead letters."`
	MaxStorage   size           `group:"Storage" placeholder:"SIZE" help:"What the streams may hold, such as 50GB; 0 is no limit. Events are refused from four fifths of it. The store remembers it. By default, three quarters of the free disk at first start."`
}

func (f storageFlags) checkRetention() error {
	if f.Retention != nil && *f.Retention < 0 || f.DLQRetention != nil && *f.DLQRetention < 0 {
		return errors.New("--retention and --dlq-retention cannot be negative: 0 keeps things for good")
	}
	return nil
}

// size is a flag for a number of bytes, which is nil unless it is given.
type size struct {
	bytes *uint64
}

func (s *size) UnmarshalText(text []byte) error {
	const least, most = 1_000_000, 1 << 59
	given := strings.TrimSpace(string(text))
	bytes, err := humanize.ParseBytes(given)
	// The parser drops commas, which would make 1,5GB ten times too much.
	if err != nil || strings.Contains(given, ",") || bytes > most {
		return fmt.Errorf("%.40q is not a size such as 500MB, 1.5GB or 20GiB", given)
	}
	if bytes < least && strings.ContainsAny(given, "123456789") {
		return fmt.Errorf("%.40q is less than 1MB: give a unit, as in 500MB or 20GiB", given)
	}
	s.bytes = &bytes
	return nil
}

func (n *node) storageKeeper() storage.Keeper {
	keeper := storage.Keeper{Store: n.store, Registry: n.registry, Log: n.logOf("storage")}
	if n.embedded != nil {
		keeper.FreeDisk = storage.FreeDiskOf(n.flags.DataDir)
	}
	return keeper
}

func (n *node) settleStorage(ctx context.Context) error {
	return n.storageKeeper().Settle(ctx, storage.Given{
		Retention: n.flags.Retention, DeadLetterRetention: n.flags.DLQRetention, Limit: n.flags.MaxStorage.bytes, Expires: n.runs("health"),
	})
}

func (n *node) tidy(ctx context.Context) error {
	return n.store.Tidy(ctx, func() uint64 { return n.registry.Storage().GetLimit() })
}

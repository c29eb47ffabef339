package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// sender is a maildeck or the relay, set up for a workload.
type sender struct {
	workload
	pid     int
	publish publisher
	to      *sink
	// subject is nil for the relay.
	subject *subject
}

func (b *bench) withSender(w workload, use func(sender) error) (err error) {
	if w.events = b.scaled(w.events); w.relayed {
		return withRelay(w, use)
	}
	own := *b
	if own.binary = cmp.Or(w.binary, b.binary); w.slowDisk {
		if own.binary, err = onSlowDisk(own.binary, b.scratch); err != nil {
			return err
		}
	}
	return own.withSubject(func(s *subject) error {
		to := w.newSink()
		publishers := make([]publisher, cmp.Or(w.applications, 1))
		for i := range publishers {
			t, err := s.addTenant(fmt.Sprint("bench", i), to)
			if err != nil {
				return err
			}
			if publishers[i] = writingOverHTTP(s.URL(), t.key, w.eventWriter()); w.overNATS {
				var disconnect func()
				if publishers[i], disconnect, err = overNATS(s.NATS(), t.id); err != nil {
					return err
				}
				defer disconnect()
			}
		}
		inTurn := func(first, count int) error { return publishers[first/count%len(publishers)](first, count) }
		return use(sender{w, s.PID(), inTurn, to, s})
	})
}

// alone returns the rate of a workload that has the machine to itself. It calls after as
// soon as the last webhook has arrived.
func (b *bench) alone(w workload, after func(sender) error) (rate float64, err error) {
	err = b.withSender(w, func(s sender) error {
		if rate, err = s.measure(s.publish, s.to); err != nil {
			return err
		}
		return after(s)
	})
	return rate, err
}

// onSlowDisk returns a script that runs a binary with 2 ms added to each sync, as on a cloud volume.
func onSlowDisk(binary, scratch string) (string, error) {
	const tracer = "strace -D -f --seccomp-bpf -qq -o /dev/null -e signal=none -e trace=fsync,fdatasync -e inject=fsync,fdatasync:delay_enter=2000"
	script := filepath.Join(scratch, filepath.Base(binary)+"-on-slow-disk")
	return script, os.WriteFile(script, fmt.Appendf(nil, "#!/bin/sh\nexec %s %q \"$@\"\n", tracer, binary), 0o700) //nolint:gosec // It is a script.
}

func withRelay(w workload, use func(sender) error) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	to := w.newSink()
	command := exec.Command(self, "-relay", strings.Join(to.urls(), ","))
	command.Stderr = os.Stderr
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, command.Start()); err != nil {
		return err
	}
	url, err := bufio.NewReader(output).ReadString('\n')
	if err == nil {
		err = use(sender{workload: w, pid: command.Process.Pid, publish: writingOverHTTP(strings.TrimSpace(url), "none", w.eventWriter()), to: to})
	}
	return errors.Join(err, input.Close(), command.Wait(), to.finish())
}

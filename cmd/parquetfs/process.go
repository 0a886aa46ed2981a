package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"os/user"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/task"
)

// release is set by the linker when a package is built.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return release
}

// ensureHome supplies $HOME, which a mount at boot lacks.
func ensureHome() {
	if os.Getenv("HOME") != "" {
		return
	}
	if u, err := user.Current(); err == nil {
		_ = os.Setenv("HOME", u.HomeDir)
	}
}

// withRuntime runs the program with the collector tuned, and any profiles on.
func withRuntime(run func() error) (err error) {
	// By default the heap grows to twice what is live, which doubles the cost of
	// the cache. A low GOGC alone would collect a small heap constantly, and a
	// memory limit would thrash on a table that needs more. Counting untouched
	// memory as live gives a margin of 16 MiB plus a quarter, at any size.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(-1) // until start-up is over
		time.AfterFunc(20*time.Millisecond, func() { debug.SetGCPercent(25) })
		defer runtime.KeepAlive(make([]byte, 64<<20))
	}

	if path := os.Getenv("PARQUETFS_CPUPROFILE"); path != "" {
		profile, err := os.Create(path)
		if err == nil {
			err = pprof.StartCPUProfile(profile)
		}
		if err != nil {
			return fmt.Errorf("$PARQUETFS_CPUPROFILE: %w", err)
		}
		defer pprof.StopCPUProfile()
	}
	if path := os.Getenv("PARQUETFS_MEMPROFILE"); path != "" {
		profile, createErr := os.Create(path)
		if createErr != nil {
			return fmt.Errorf("$PARQUETFS_MEMPROFILE: %w", createErr)
		}
		defer func() { err = errors.Join(err, pprof.WriteHeapProfile(profile)) }()
	}
	return run()
}

// stopSignals returns the signals that ask the program to stop, and from now on
// keeps a closed pipe from killing it halfway.
func stopSignals() []os.Signal {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) { // as under nohup
		return []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	}
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
}

// interruptibly runs work that has to clean up after itself. A first signal
// cancels it, and a second ends the process at once.
func interruptibly(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(ctx, stopSignals()...)
	defer stop()
	context.AfterFunc(ctx, stop)
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted; no partial file was left")
	}
	return err
}

// runUntilSignal runs work that loses nothing if the process ends, but that may wait
// on a lock or a stopped daemon. A signal cancels it, and gives it a moment to tidy
// up. advice says what an interruption leaves.
func runUntilSignal(ctx context.Context, advice string, work func(context.Context) error) error {
	const grace = time.Second
	ctx, stop := signal.NotifyContext(ctx, stopSignals()...)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- task.Catch(func() error { return work(ctx) }) }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(grace):
			err = ctx.Err()
		}
	}
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted; " + advice)
	}
	return err
}

// Package task runs work on goroutines of our own, where a panic would otherwise
// end the process. Whatever parses a table's bytes off the caller's goroutine
// goes through it.
package task

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"golang.org/x/sync/errgroup"
)

// Catch runs work, and turns its panic into an error.
func Catch(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("a bug in parquetfs; please report it: panic: %v\n%s", value, debug.Stack())
		}
	}()
	return work()
}

// Group is an errgroup.Group whose goroutines run under Catch.
type Group struct{ errgroup.Group }

// Go starts work, once the group's limit allows.
func (g *Group) Go(work func() error) { g.Group.Go(func() error { return Catch(work) }) }

// Await runs work and waits for it, or until ctx ends. The work then goes on
// alone, since others may be waiting for what it loads; so it must not write to
// anything of the caller's.
func Await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var none, value T
	done := make(chan error, 1)
	go func() {
		done <- Catch(func() (err error) {
			value, err = work()
			return err
		})
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// Sleep waits for some time, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

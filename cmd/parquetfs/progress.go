package main

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/parquetfs/parquetfs/internal/task"
)

const (
	progressDelay    = 400 * time.Millisecond // quick work shows no bar
	progressInterval = 100 * time.Millisecond
)

// progress shows a count of bytes on a terminal until stop is called. measure
// runs beside the work, only once a bar shows, and gives the total or 0.
func (c *console) progress(ctx context.Context, label string, measure func(context.Context) int64) (advance func(bytes int64), stop func()) {
	if !c.stderrTerminal {
		return func(int64) {}, func() {}
	}
	var done, total atomic.Int64
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	findTotal := func() {
		// A table that breaks the measuring is for the work itself to report.
		_ = task.Catch(func() error {
			total.Store(measure(ctx))
			return nil
		})
	}
	running.Go(func() {
		var measuring sync.Once
		for pause := progressDelay; ; pause = progressInterval {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			measuring.Do(func() { running.Go(findTotal) })
			c.drawBar(label, done.Load(), total.Load())
		}
	})
	return func(bytes int64) { done.Add(bytes) }, func() {
		cancel()
		running.Wait()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.bar != nil {
			_ = c.bar.Clear()
			c.bar = nil
		}
	}
}

func (c *console) drawBar(label string, done, total int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A spinner cannot become a bar: it would lose count.
	if c.bar == nil || total > 0 && c.bar.GetMax64() != total {
		c.bar = progressbar.NewOptions64(cmp.Or(total, -1), progressbar.OptionSetWriter(c.stderr),
			progressbar.OptionSetDescription(label), progressbar.OptionSetWidth(20),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionUseIECUnits(true),
			progressbar.OptionSetSpinnerChangeInterval(0))
	}
	if total > 0 {
		done = min(done, total-1) // a full bar would stop drawing
	}
	_ = c.bar.Set64(done)
}

package main

import (
	"cmp"
	"context"
	"fmt"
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

// meter is how far some work has come. Its total is 0 if that is not known.
type meter struct {
	label       string
	done, total int64
	unit        meterUnit
}

type meterUnit int

const (
	inBytes meterUnit = iota
	inRows
	uncounted // only the label and a spinner show
)

// progress shows a count of bytes on a terminal until stop is called. measure
// runs beside the work, only once a bar shows, and gives the total or 0.
func (c *console) progress(ctx context.Context, label string, measure func(context.Context) int64) (advance func(bytes int64), stop func()) {
	var done, total atomic.Int64
	var once sync.Once
	var measuring sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	findTotal := func() {
		// A table that breaks the measuring is for the work itself to report.
		_ = task.Catch(func() error {
			total.Store(measure(ctx))
			return nil
		})
	}
	stopDrawing := c.showMeter(ctx, func() meter {
		once.Do(func() { measuring.Go(findTotal) })
		return meter{label, done.Load(), total.Load(), inBytes}
	})
	return func(bytes int64) { done.Add(bytes) }, func() {
		cancel()
		stopDrawing()
		measuring.Wait()
	}
}

// showMeter draws what read returns on a terminal, again and again until stop is called.
func (c *console) showMeter(ctx context.Context, read func() meter) (stop func()) {
	if !c.stderrTerminal {
		return func() {}
	}
	var drawing sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	drawing.Go(func() {
		defer c.clearBar()
		var last meter
		for pause := progressDelay; ; pause = progressInterval {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			now := read()
			if now.label != last.label || now.total != last.total { // a bar that is reused would lose count
				c.clearBar()
			}
			c.drawBar(now)
			last = now
		}
	})
	return func() {
		cancel()
		drawing.Wait()
	}
}

func (c *console) clearBar() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear()
		c.bar = nil
	}
}

func (c *console) drawBar(m meter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar == nil {
		options := []progressbar.Option{
			progressbar.OptionSetWriter(c.stderr), progressbar.OptionSetDescription(m.label), progressbar.OptionSetWidth(20),
			progressbar.OptionShowBytes(m.unit == inBytes), progressbar.OptionUseIECUnits(true), progressbar.OptionSetSpinnerChangeInterval(0),
		}
		if m.unit != uncounted {
			options = append(options, progressbar.OptionShowCount())
		}
		c.bar = progressbar.NewOptions64(cmp.Or(m.total, -1), options...)
	}
	if m.total > 0 {
		m.done = min(m.done, m.total-1) // a full bar would stop drawing
	}
	_ = c.bar.Set64(m.done)
}

// stages is the meter of work that goes through several stages. It is safe for concurrent use.
type stages struct {
	mu  sync.Mutex
	now meter
}

func (s *stages) read() meter {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now
}

func (s *stages) set(m meter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = m
}

func (s *stages) begin(label string) { s.set(meter{label: label, unit: uncounted}) }

func (s *stages) countRows(label string, done, total int) {
	s.set(meter{label, int64(done), int64(total), inRows})
}

// listingProgress counts on a terminal the shards that a slow first listing has read.
func (c *console) listingProgress() func(done, total int) {
	var due time.Time // zero between listings
	var shown bool
	return func(done, total int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		switch now := time.Now(); {
		case done == total:
			due = time.Time{}
			if shown {
				_, _ = c.stderr.WriteString("\r\x1b[K")
			}
			shown = false
		case due.IsZero():
			due = now.Add(progressDelay)
		case now.After(due) && c.bar == nil:
			// The cursor goes back, so that a message replaces this one.
			_, _ = fmt.Fprintf(c.stderr, "\r\x1b[Klisting: %d of %d shards\r", done, total)
			due, shown = now.Add(progressInterval), true
		}
	}
}

package workspace

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquetfs/parquetfs/internal/overlay"
)

// slowTable takes a fixed time to commit, and notes when it began to.
type slowTable struct {
	size    int64
	cost    time.Duration
	failure error

	mu      sync.Mutex
	mounted time.Time
	backlog overlay.Backlog
	starts  []time.Duration
}

func (s *slowTable) edit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog.Latest, s.backlog.Bytes = time.Now(), s.size
	if s.backlog.Oldest.IsZero() {
		s.backlog.Oldest = time.Now()
	}
}

func (s *slowTable) Uncommitted() (overlay.Backlog, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog, !s.backlog.Oldest.IsZero()
}

func (s *slowTable) Commit(context.Context) (overlay.Result, error) {
	s.mu.Lock()
	s.starts = append(s.starts, time.Since(s.mounted))
	if s.failure == nil {
		s.backlog = overlay.Backlog{}
	}
	s.mu.Unlock()
	time.Sleep(s.cost)
	return overlay.Result{Changed: s.failure == nil}, s.failure
}

func TestWhenCommitsStart(t *testing.T) {
	const second = time.Second
	for name, c := range map[string]struct {
		after, editEvery time.Duration
		table            *slowTable
		want             []time.Duration // in seconds
	}{
		"a small table, after each pause":       {0, 100 * second, &slowTable{size: 1000, cost: second}, []time.Duration{30, 130, 230}},
		"a large table, estimated and measured": {0, 101 * second, &slowTable{size: 20 * localRate, cost: 10 * second}, []time.Duration{380, 580, 780}},
		"a delay that is given":                 {30 * second, 100 * second, &slowTable{size: 20 * localRate, cost: 10 * second}, []time.Duration{30, 130, 230}},
		"a steady writer":                       {0, 7 * second, &slowTable{cost: second}, []time.Duration{600, 1202, 1804}},
		"a steady writer and a given delay":     {10 * second, 7 * second, &slowTable{cost: 50 * second}, []time.Duration{200, 403, 606}},
		"a steady writer and a large table":     {0, 7 * second, &slowTable{size: 100 * localRate, cost: 100 * second}, []time.Duration{1900, 3900, 5900}},
		"failures":                              {10 * second, time.Hour, &slowTable{failure: errors.New("full")}, []time.Duration{10, 30, 70}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Hour)
				defer cancel()
				c.table.mounted = time.Now()
				var running sync.WaitGroup
				running.Go(func() { newSchedule(c.after, false).run(ctx, c.table) })
				for ; ctx.Err() == nil; time.Sleep(c.editEvery) {
					c.table.edit()
				}
				running.Wait()
				got := c.table.starts[:min(len(c.want), len(c.table.starts))]
				if !slices.EqualFunc(got, c.want, func(got, want time.Duration) bool { return got == want*second }) {
					t.Errorf("commits began at %v, want %d s", got, c.want)
				}
			})
		})
	}
}

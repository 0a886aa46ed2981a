package browse

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/task"
)

const (
	// A memo keeps results that stand for this many files in all, and the last two whatever their size.
	keptFiles = 4_000_000
	// leastFiles is what a small result counts for.
	leastFiles = 50_000
	// grace lets work outlive a page, since the next page will want it too.
	grace = 5 * time.Second
	// retryAfter is how long a result with problems stands. Their cause may pass.
	retryAfter = 30 * time.Second
)

type result interface {
	weight() int // in files
	Problems() []string
}

// memo does a piece of work once for all who ask, and keeps the latest results.
// Unlike a cache.Cache, it gives up work that nobody waits for, which in a remote
// dataset could go on downloading for hours.
type memo[K comparable, V result] struct {
	ctx  context.Context
	mu   sync.Mutex
	jobs map[K]*job[V]
}

type job[V result] struct {
	done  chan struct{}
	value V
	err   error

	cancel      context.CancelFunc
	waiters     int
	used, ended time.Time
}

func newMemo[K comparable, V result](ctx context.Context) *memo[K, V] {
	return &memo[K, V]{ctx: ctx, jobs: map[K]*job[V]{}}
}

// peek returns a result that is ready.
func (m *memo[K, V]) peek(key K) (value V, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	j := m.find(key)
	if j == nil || j.ended.IsZero() {
		return value, false
	}
	return j.value, true
}

func (m *memo[K, V]) find(key K) *job[V] {
	j := m.jobs[key]
	if j == nil || !j.ended.IsZero() && len(j.value.Problems()) > 0 && time.Since(j.ended) > retryAfter {
		return nil
	}
	j.used = time.Now()
	return j
}

func (m *memo[K, V]) get(ctx context.Context, key K, work func(context.Context) (V, error)) (none V, err error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	m.mu.Lock()
	j := m.find(key)
	if j == nil {
		j = m.start(key, work)
	}
	j.waiters++
	m.mu.Unlock()

	select {
	case <-j.done:
		return j.value, j.err
	case <-ctx.Done():
		time.AfterFunc(grace, func() { m.leave(key, j) })
		return none, ctx.Err()
	}
}

func (m *memo[K, V]) start(key K, work func(context.Context) (V, error)) *job[V] {
	ctx, cancel := context.WithCancel(m.ctx)
	j := &job[V]{done: make(chan struct{}), cancel: cancel}
	m.jobs[key] = j
	go func() {
		defer cancel()
		j.err = task.Catch(func() (err error) {
			j.value, err = work(ctx)
			return err
		})
		m.finish(key, j)
	}()
	return j
}

func (m *memo[K, V]) leave(key K, j *job[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	j.waiters--
	if j.waiters == 0 && j.ended.IsZero() {
		j.cancel()
		delete(m.jobs, key)
	}
}

func (m *memo[K, V]) finish(key K, j *job[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer close(j.done)
	j.ended, j.used = time.Now(), time.Now()
	if j.err != nil && m.jobs[key] == j {
		delete(m.jobs, key)
	}
	latestFirst := slices.SortedFunc(maps.Keys(m.jobs), func(a, b K) int { return m.jobs[b].used.Compare(m.jobs[a].used) })
	count, files := 0, 0
	for _, key := range latestFirst {
		if m.jobs[key].ended.IsZero() {
			continue
		}
		count++
		files += max(m.jobs[key].value.weight(), leastFiles)
		if count > 2 && files > keptFiles {
			delete(m.jobs, key)
		}
	}
}

package cache

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
)

func put(c *Cache, id, size int64) {
	_, _ = Load(c, Key{A: id}, func() (int64, int64, error) { return id, size, nil })
}

func has(c *Cache, id int64) bool {
	v, ok := Get[int64](c, Key{A: id})
	return ok && v == id
}

func TestEvictsTheLeastRecentlyUsed(t *testing.T) {
	c := New(3 * (1000 + entryOverhead))
	for _, id := range []int64{1, 2, 3, 1, 4} {
		put(c, id, 1000)
	}
	put(c, 5, c.Limit())
	for id, want := range map[int64]bool{1: true, 2: false, 3: true, 4: true, 5: false} {
		if has(c, id) != want {
			t.Errorf("value %d kept: %v", id, !want)
		}
	}
}

func TestEmptyValuesCountToo(t *testing.T) {
	c := New(10 * entryOverhead)
	for id := range int64(1000) {
		put(c, id, 0)
	}
	if len(c.entries) != 10 || c.used != c.Limit() {
		t.Errorf("%d entries use %d bytes", len(c.entries), c.used)
	}
}

func TestErrorsAreNotKept(t *testing.T) {
	c, failure := New(1<<20), errors.New("failed")
	if _, err := Load(c, Key{A: 1}, func() (int64, int64, error) { return 0, 0, failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	put(c, 1, 0)
	if !has(c, 1) {
		t.Error("the second load was not kept")
	}
}

func TestConcurrentLoadsMerge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, release, loads := New(0), make(chan struct{}), 0
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() {
				v, err := Load(c, Key{}, func() (string, int64, error) {
					loads++
					put(c, 1, 0)
					<-release
					return "shared", 6, nil
				})
				if v != "shared" || err != nil {
					t.Errorf("got %q, %v", v, err)
				}
			})
		}
		synctest.Wait()
		close(release)
		readers.Wait()
		if loads != 1 {
			t.Errorf("%d loads", loads)
		}
	})
}

func TestAPanicReleasesWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, release := New(1<<20), make(chan struct{})
		load := func() (int64, int64, error) { <-release; panic("bug") }
		go func() {
			defer func() {
				if recover() == nil {
					t.Error("the panic was swallowed")
				}
			}()
			_, _ = Load(c, Key{}, load)
		}()
		synctest.Wait()
		var err error
		go func() { _, err = Load(c, Key{}, load) }()
		synctest.Wait()
		close(release)
		synctest.Wait()
		put(c, 0, 0)
		if !errors.Is(err, errAbandoned) || !has(c, 0) {
			t.Errorf("the waiter got %v; loaded afterwards: %v", err, has(c, 0))
		}
	})
}

func TestAHitAllocatesNothing(t *testing.T) {
	c, value := New(1<<20), make([]byte, 10)
	hit := func() { _, _ = Load(c, Key{}, func() ([]byte, int64, error) { return value, 10, nil }) }
	if n := testing.AllocsPerRun(100, hit); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestLoansAndPartsPushValuesOut(t *testing.T) {
	const cost = 1000 + entryOverhead
	c := New(4 * cost)
	for id := range int64(4) {
		put(c, id, 1000)
	}
	part := c.Part(cost)
	c.Lend(cost)
	put(part, 8, 1000)
	put(part, 9, 1000)
	if has(c, 1) || !has(c, 2) || has(part, 8) || !has(part, 9) || c.used != c.Limit() {
		t.Errorf("%d entries and the loans use %d bytes", len(c.entries), c.used)
	}
	c.Lend(-cost)
	put(c, 4, 1000)
	if len(c.entries) != 3 {
		t.Errorf("%d entries once a loan is back", len(c.entries))
	}
}

func TestACostlyValueStaysUntilItGrowsTooLarge(t *testing.T) {
	c := New(80_000)
	costly := func(id int64) {
		_, _ = LoadCostly(c, Key{A: id}, func() (int64, int64, error) { return id, 1000, nil })
	}
	costly(-1)
	costly(-2)
	c.Grow(Key{A: -2}, 20_000)
	for id := range int64(200) {
		put(c, id, 1000)
	}
	if has(c, -1) || !has(c, -2) || c.used > c.Limit() {
		t.Errorf("kept the first: %v, and the last: %v, in %d bytes", has(c, -1), has(c, -2), c.used)
	}
	before := c.used
	c.Grow(Key{A: -2}, 10_000)
	if has(c, -2) || c.used != before-21_000-entryOverhead {
		t.Errorf("its use went from %d to %d bytes", before, c.used)
	}
}

package readahead

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/view"
)

const (
	// A run in a listing's order shows after this many entries, among IDs this close.
	listedRun, listedSpan = 4, 64
	// Sorted order has no such test, and chance would often give a shorter run.
	sortedRun = 8

	// The distance ahead starts small, and doubles each time the program follows.
	firstWindow, maxWindow = 4, 256 // entries
	maxBytes               = 32 << 20
)

// scan follows a program through the entries of one kind: files or directories.
type scan struct {
	tree Tree
	kind uint32 // the S_IFMT bits
	// walking is set while any request may tell how far the program has come.
	walking atomic.Bool

	mu     sync.Mutex
	recent []entry // the last that were asked for, up to sortedRun

	// The rest belongs to Ahead.Run.
	walk    *walk
	planned []entry // ahead of the program, in order
	window  int
	// sinceLeftOut is what was planned after the last entry that was left out.
	sinceLeftOut distance
}

// request is a program's first for an entry, with the run that it ends, if any.
type request struct {
	scan   *scan
	id     view.ID
	run    []entry
	sorted bool
}

// distance measures a stretch of a walk.
type distance struct {
	entries int
	cached  int64 // bytes of the kernel's memory
	size    int64 // of the whole files
}

func (d *distance) add(e entry) {
	d.entries++
	d.cached += e.cached
	d.size += e.size
}

func (d distance) within(limit distance) bool {
	return d.entries < limit.entries && d.cached < limit.cached && d.size < limit.size
}

func (s *scan) record(e entry) request {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.recent) == sortedRun {
		s.recent = slices.Delete(s.recent, 0, 1)
	}
	s.recent = append(s.recent, e)

	r := request{scan: s, id: e.id}
	last := s.recent[max(0, len(s.recent)-listedRun):]
	byPath := func(a, b entry) int { return strings.Compare(a.path, b.path) }
	isFar := func(e entry) bool { return e.id-last[0].id > listedSpan }
	switch {
	case len(s.recent) == sortedRun && slices.IsSortedFunc(s.recent, byPath):
		r.run, r.sorted = slices.Clone(last), true
	case len(last) == listedRun && last[0].id < e.id && !slices.ContainsFunc(last, isFar):
		r.run = slices.Clone(last)
	}
	return r
}

// catchUp reports whether the request is part of a scan, and then has planned start
// just after it.
func (s *scan) catchUp(ctx context.Context, r request) bool {
	if i := slices.IndexFunc(s.planned, func(e entry) bool { return e.id == r.id }); i >= 0 {
		s.planned = s.planned[i+1:]
		s.window = min(2*s.window, maxWindow)
		return true
	}
	if r.run == nil || s.walk != nil && s.walk.hasPassed(r.id) {
		return false
	}
	if s.walk == nil || !s.walk.skipTo(ctx, r.id, maxWindow) { // the program may have overtaken it
		s.walk = startWalk(ctx, s.tree, s.kind, r.run, false)
		if s.walk == nil && r.sorted {
			s.walk = startWalk(ctx, s.tree, s.kind, r.run, true)
		}
		s.window = firstWindow
		s.sinceLeftOut = distance{}
	}
	s.planned = nil
	s.walking.Store(s.walk != nil)
	return s.walk != nil
}

func (s *scan) fillWindow(ctx context.Context, p Prefetcher) {
	// The program comes back for the files that are left out, and for the rest of large ones.
	// What was downloaded along with their neighbours must still be cached by then.
	limit := distance{entries: s.window, cached: maxBytes, size: s.tree.CacheRoom() / 8}
	// Several entries are left out within the limit, so that the walk never stands still.
	between := distance{entries: max(limit.entries/4, 2), cached: limit.cached / 4, size: limit.size / 4}

	var ahead distance
	for _, e := range s.planned {
		ahead.add(e)
	}
	for ahead.within(limit) {
		e, more := s.walk.next(ctx, p)
		if !more {
			return
		}
		s.planned = append(s.planned, e)
		ahead.add(e)
		s.sinceLeftOut.add(e)
		if s.sinceLeftOut.within(between) {
			p.Fetch(e.path, min(e.size, maxFileBytes))
		} else {
			s.sinceLeftOut = distance{}
		}
	}
}

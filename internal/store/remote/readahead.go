package remote

import (
	"cmp"
	"slices"
	"sync"
)

const (
	maxRuns = 16
	// A run is evident after this many bytes in this many steps. One small file,
	// or one large file that was hinted whole, stays short of that.
	evidentBytes = 2 << 20
	evidentSteps = 3
	// The window is how far fetching runs ahead of reading: 24 MiB carries
	// 800 MB/s over a round trip of 30 ms.
	maxWindow    = 24 << 20
	windowGrowth = 4
	maxPiece     = 4 << 20
	// Bounds on what a request takes beyond a read, before its run is evident.
	minExtra, maxExtra = blockSize / 2, 512 << 10
	// What it takes while some run is evident. A round trip then holds up a whole
	// scan, and a few more bytes do not.
	scanExtra = 2 << 20
)

// readAheadLimit is a window that there is room for until it is read, on disk or else
// in memory.
func (c *Client) readAheadLimit() int64 {
	room := int64(c.blocks.limit) * blockSize
	if c.config.CacheDir != "" {
		room = max(room, c.config.DiskCacheSize)
	}
	return max(blockSize, min(room/2, maxWindow))
}

// span is the bytes from start up to end.
type span struct{ start, end int64 }

// run is a series of reads that move forward through an object. It tolerates
// gaps and steps back, since page headers and parallel readers cause both.
type run struct {
	span
	bytes   int64 // really asked for, gaps aside
	steps   int
	fetched int64 // read-ahead has been started up to here
	touched int   // the clock at its last step
}

func (r *run) evident() bool { return r.steps >= evidentSteps && r.bytes >= evidentBytes }

// runs follows several runs at once, so that reads elsewhere do not break one.
type runs struct {
	maxWindow int64

	mu    sync.Mutex
	all   []run
	clock int // counts the runs that were started
}

// observe notes a read or a hint. It returns how much further a request for it
// should go, and the spans to fetch ahead of it, a request each.
func (rs *runs) observe(s span) (extra int64, ahead []span) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.find(s)
	extra = min(max(2*r.bytes, minExtra), maxExtra)
	for i := range rs.all {
		if other := &rs.all[i]; other.evident() && rs.clock-other.touched < maxRuns {
			extra = scanExtra
		}
	}
	if s.end <= r.end {
		return extra, nil
	}
	r.bytes += s.end - max(s.start, r.end)
	r.end, r.touched = s.end, rs.clock
	r.steps++
	if !r.evident() {
		return extra, nil
	}
	window := min(r.bytes*windowGrowth, rs.maxWindow)
	piece := min(window/4, maxPiece)
	for r.fetched = max(r.fetched, r.end); r.fetched+piece <= r.end+window; r.fetched += piece {
		ahead = append(ahead, span{r.fetched, r.fetched + piece})
	}
	return extra, ahead
}

// find returns the longest run that s belongs to, or starts one.
func (rs *runs) find(s span) *run {
	var best *run
	for i := range rs.all {
		r := &rs.all[i]
		gap := 2*blockSize + min(r.bytes/2, maxPiece)
		if s.start >= max(r.start, r.end-maxSpan) && s.start <= r.end+gap && (best == nil || r.bytes > best.bytes) {
			best = r
		}
	}
	if best != nil {
		return best
	}
	rs.clock++
	if len(rs.all) == maxRuns {
		// A run's claim to its place is its length, which fades while it rests.
		claim := func(r run) int64 { return r.bytes >> ((rs.clock - r.touched) / 8) }
		slices.SortFunc(rs.all, func(a, b run) int { return cmp.Compare(claim(b), claim(a)) })
		rs.all = rs.all[:maxRuns-1]
	}
	rs.all = append(rs.all, run{span: span{s.start, s.start}})
	return &rs.all[len(rs.all)-1]
}

package remote

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

const (
	maxRuns = 16
	// A run is a scan after this many bytes in this many steps. One small file,
	// or one large file that was hinted whole, stays short of that.
	scanBytes = 2 << 20
	scanSteps = 3
	// The window is how far fetching runs ahead of reading: 24 MiB carries
	// 800 MB/s over a round trip of 30 ms.
	maxWindow    = 24 << 20
	windowGrowth = 4
	maxPiece     = 4 << 20
	// Bounds on what a request takes beyond a read, before its run is a scan.
	minExtra, maxExtra = blockSize / 2, 512 << 10
	// What it takes while some run is a scan. A round trip then holds up a whole
	// scan, and a few more bytes do not.
	scanExtra = 2 << 20
)

// Room is how many bytes the caches hold before any is lost, on disk or else in memory.
func (c *Client) Room() int64 { return max(int64(c.blocks.limit)*blockSize, c.disk.room()) }

// budget shares out what may be fetched ahead among the runs of all objects, so that
// no run pushes out of the caches what another has yet to read.
type budget struct {
	total func() int64 // half of the Room

	mu     sync.Mutex
	clock  int64 // counts the bytes that scans have read
	shares map[*run]share
}

type share struct {
	bytes int64
	taken int64 // by the clock
}

// take notes that a run has read some bytes, and returns how far ahead of its reader it
// may now be. A run that has rested while others read the whole budget loses its share.
func (b *budget) take(r *run, read, wanted int64) int64 {
	total := b.total()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.clock += read
	maps.DeleteFunc(b.shares, func(other *run, s share) bool { return other == r || b.clock-s.taken > total })
	free := total
	for _, s := range b.shares {
		free -= s.bytes
	}
	granted := max(min(wanted, free, total/int64(len(b.shares)+1)), 0)
	// What it has fetched already stays in the caches, even if its share has shrunk.
	b.shares[r] = share{max(granted, r.fetched-r.end), b.clock}
	return granted
}

// span is the bytes from start up to end.
type span struct{ start, end int64 }

func (s span) firstBlock() int64 { return s.start / blockSize }
func (s span) lastBlock() int64  { return (s.end - 1) / blockSize }

// run is a series of reads that move forward through an object. It tolerates
// gaps and steps back, since page headers and parallel readers cause both.
type run struct {
	span
	bytes   int64 // really asked for, gaps aside
	steps   int
	fetched int64 // read-ahead has been started up to here
	touched int   // the clock at its last step
}

func (r *run) isScan() bool { return r.steps >= scanSteps && r.bytes >= scanBytes }

// runs follows several runs at once, so that reads elsewhere do not break one.
type runs struct {
	budget *budget

	mu    sync.Mutex
	all   []*run
	clock int // counts the runs that were started
}

// observe notes a read or a hint of an object of some size. It returns how much further a
// request for it should go, and the spans to fetch ahead of it, a request each.
func (rs *runs) observe(s span, size int64) (extra int64, ahead []span) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.find(s)
	extra = min(max(2*r.bytes, minExtra), maxExtra)
	if slices.ContainsFunc(rs.all, func(other *run) bool { return other.isScan() && rs.clock-other.touched < maxRuns }) {
		extra = scanExtra
	}
	extra = min(extra, rs.budget.total()/8)
	if s.end <= r.end {
		return extra, nil
	}
	step := s.end - max(s.start, r.end)
	r.bytes += step
	r.end, r.touched = s.end, rs.clock
	r.steps++
	if !r.isScan() {
		return extra, nil
	}
	window := min(r.bytes*windowGrowth, maxWindow)
	granted := rs.budget.take(r, step, min(window, size-r.end))
	reachesEnd := granted == size-r.end
	if !reachesEnd {
		window = granted
	}
	piece := max(min(window/4, maxPiece), blockSize)
	r.fetched = max(r.fetched, r.end)
	for r.fetched < size && r.fetched+piece <= r.end+window {
		next := min(r.fetched+piece, size)
		ahead = append(ahead, span{r.fetched, next})
		r.fetched = next
	}
	return extra, ahead
}

// find returns the longest run that s belongs to, or starts one.
func (rs *runs) find(s span) *run {
	var best *run
	for _, r := range rs.all {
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
		// The run that goes is the shortest, where a run counts for less the longer it rests.
		weight := func(r *run) int64 { return r.bytes >> ((rs.clock - r.touched) / 8) }
		slices.SortFunc(rs.all, func(a, b *run) int { return cmp.Compare(weight(b), weight(a)) })
		rs.all = rs.all[:maxRuns-1]
	}
	rs.all = append(rs.all, &run{span: span{s.start, s.start}})
	return rs.all[len(rs.all)-1]
}

package readahead

import (
	"context"
	"math/bits"
	"sync"

	"github.com/parquetfs/parquetfs/internal/view"
)

// A file that is picked at random costs two round trips, and the first is only for its name.
// So a directory in which many names are looked up is listed, which gives the kernel the rest.
const (
	// warmUp lookups pass first, since a Prefetcher costs about as much to start.
	warmUp = 64
	// leastLookups in one directory make more there likely.
	leastLookups = 8
	// siblingsPerLookup bounds the work that may be for nothing.
	siblingsPerLookup = 16
	maxSiblings       = 8192
)

// lookups counts by directory, until another takes its place.
type lookups struct {
	mu    sync.Mutex
	all   int
	byDir [4096]busyDirectory
}

type busyDirectory struct {
	id      view.ID
	lookups int
}

// Looked hears that a program has found a name in a directory whose entries are cheap to
// describe.
func (a *Ahead) Looked(dir view.ID) {
	d := a.lookups.add(dir)
	hasDoubled := bits.OnesCount(uint(d.lookups)) == 1
	if !hasDoubled || d.lookups < leastLookups || d.lookups*siblingsPerLookup > maxSiblings {
		return
	}
	select {
	case a.busy <- d:
	default:
	}
}

func (l *lookups) add(dir view.ID) busyDirectory {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.all < warmUp {
		l.all++
		return busyDirectory{}
	}
	const spread = 0x9e3779b97f4a7c15
	d := &l.byDir[uint64(dir)*spread>>32%uint64(len(l.byDir))]
	if d.id != dir {
		*d = busyDirectory{id: dir}
	}
	d.lookups++
	return *d
}

// list has the kernel list a directory, unless it is too large for the lookups so far.
func (a *Ahead) list(ctx context.Context, d busyDirectory) error {
	room := d.lookups * siblingsPerLookup
	listErr := a.tree.List(ctx, d.id, 0, func(view.Entry) bool {
		room--
		return room >= 0
	})
	path, pathErr := a.tree.Path(ctx, d.id)
	if room < 0 || listErr != nil || pathErr != nil {
		return nil //nolint:nilerr // nobody has asked for the listing
	}
	err := a.startPrefetcher()
	if err == nil {
		a.prefetcher.Fetch(path, 0)
	}
	return err
}

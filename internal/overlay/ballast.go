package overlay

import (
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// The ballast is as large as the table, within these bounds. A removal takes about
// 50 bytes and its name in the journal.
const (
	minBallast = 1 << 20
	maxBallast = 8 << 20
	// ballastStep is less than reserveStep, so that written data cannot take it.
	ballastStep = 64 << 10
	// worthPunching is how much staged data must be removed before a disk that is
	// known to be full gets it back unasked.
	worthPunching = 1 << 20
)

// ballast is a deleted file that holds space for the day when the disk is full.
// Then it is given back, to record removals and to commit them. Nothing depends
// on it, so its failures are ignored. It is guarded by Overlay.mu.
type ballast struct {
	file        sys.File
	size, given int64
	// lacking says that it may hold less than its size.
	lacking bool
}

// fillBallast makes the ballast, or fills it up.
func (o *Overlay) fillBallast() {
	s := &o.ballast
	if s.file == nil {
		path := filepath.Join(o.staging.dir, ballastName+draftSuffix)
		f, err := o.disk.Create(path, 0o600)
		if err != nil {
			return
		}
		_ = o.disk.Remove(path)
		s.file = f
	}
	s.size, s.given = max(s.size, min(max(o.tableSize, minBallast), maxBallast)), 0
	// Some filesystems punch no hole past the end of a file.
	s.lacking = s.file.File().Truncate(s.size) != nil || s.file.Reserve(0, s.size) != nil
}

// freeBallast frees up to n bytes, and reports whether there were any left.
func (o *Overlay) freeBallast(n int64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := &o.ballast
	n = min(n, s.size-s.given)
	if n == 0 {
		return false
	}
	_ = s.file.Punch(s.given, n)
	s.given, s.lacking = s.given+n, true
	return true
}

// reclaim frees the space of deleted files and of dead data in the journal.
func (o *Overlay) reclaim() {
	o.journal.freeing.Wait()
	_ = o.whenNotCommitting(func() error { return o.punchGarbage(false) })
}

// isWorthReclaiming reports whether much staged data has been removed while the
// disk is short of space.
func (o *Overlay) isWorthReclaiming() bool {
	if o.garbage < worthPunching || o.ballast.file == nil {
		return false
	}
	o.garbage = 0
	// The only portable way to learn of free space is to ask for some.
	short := o.ballast.file.Reserve(o.ballast.size, minBallast) != nil
	_ = o.ballast.file.File().Truncate(o.ballast.size)
	return short
}

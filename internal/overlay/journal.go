package overlay

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/sys"
)

const segmentPrefix = publish.SegmentPrefix

// journal is the segments that hold the edits since the last commit, oldest
// first. Each commit starts a new one, so that the edits that it covers and
// those that arrive meanwhile never share a file.
type journal struct {
	disk     sys.Disk
	dir      string
	secret   []byte
	segments []*segment
	next     uint64 // the generation of the next segment
	// The last segment takes no more frames while frozen by a commit, nor ever
	// again once it has ended.
	frozen, ended bool
	scratch       []byte
	// freeing counts the last closes of deleted files, which take long for a large
	// one and so run in the background.
	freeing background
}

func segmentPath(dir string, generation uint64) string {
	return filepath.Join(dir, segmentPrefix+strconv.FormatUint(generation, 10))
}

// generations lists the segments in a directory, in order.
func generations(dir string) ([]uint64, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	var found []uint64
	for _, e := range entries {
		if number, ok := strings.CutPrefix(e.Name(), segmentPrefix); ok {
			if generation, err := strconv.ParseUint(number, 10, 63); err == nil {
				found = append(found, generation)
			}
		}
	}
	slices.Sort(found)
	return found, err
}

func (j *journal) size() (size int64) {
	for _, s := range j.segments {
		size += s.end
	}
	return size
}

// current returns the segment to append to.
func (j *journal) current() (*segment, error) {
	var follows int64
	if len(j.segments) > 0 {
		last := j.segments[len(j.segments)-1]
		if !j.frozen && !j.ended {
			return last, nil
		}
		follows = last.end
	}
	s, err := j.create(segmentInfo{generation: j.next, follows: follows})
	if err != nil {
		return nil, err
	}
	return s, j.publish(s)
}

func (j *journal) create(l segmentInfo) (*segment, error) {
	return createSegment(j.disk, segmentPath(j.dir, l.generation), l, j.secret)
}

func (j *journal) publish(s *segment) error {
	renamed, err := s.publish(j.disk)
	if err != nil {
		// If a crash reveals s after all, nothing may have come between.
		j.ended = j.ended || renamed
		return err
	}
	j.segments, j.next = append(j.segments, s), j.next+1
	j.frozen, j.ended = false, false
	return nil
}

// retire deletes the segments before a generation. One that cannot be deleted
// is harmless, since recovery passes over it.
func (j *journal) retire(before uint64) {
	for len(j.segments) > 0 && j.segments[0].generation < before {
		_ = j.disk.Remove(j.segments[0].path)
		j.freeing.Go(j.segments[0].drop)
		j.segments = slices.Delete(j.segments, 0, 1)
	}
}

// Sync makes every edit so far survive a crash.
func (o *Overlay) Sync() error {
	if o.flush() == nil {
		return nil
	}
	// A segment cannot be trusted after a failed fsync, so write a new one.
	_ = o.committing.lock(context.Background())
	defer o.committing.unlock()
	if err := o.finishPending(context.Background()); err != nil {
		return stagingError(err)
	}
	failure := o.flush()
	if failure == nil {
		return nil
	}
	return stagingError(o.locked(func() error {
		if len(o.history) > 0 { // which a checkpoint would lose
			return failure
		}
		return o.checkpoint()
	}))
}

// flush syncs the segments, in order. Edits do not wait for it.
func (o *Overlay) flush() error {
	o.syncing.Lock()
	defer o.syncing.Unlock()
	o.mu.Lock()
	segments := slices.Clone(o.journal.segments)
	ends := make([]int64, len(segments))
	for i, s := range segments {
		ends[i] = s.end
		s.hold()
		defer s.drop()
	}
	o.mu.Unlock()
	for i, s := range segments {
		if err := s.sync(ends[i]); err != nil {
			return err
		}
	}
	return nil
}

package overlay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/view"
)

// notApplicable is the error for a record that cannot apply to the tree.
type notApplicable struct {
	reason string // "" if there is none to give
}

func (e notApplicable) Error() string { return cmp.Or(e.reason, "an edit does not fit the table") }

// replay rebuilds the edits from the segments of the given generations, none of
// which comes before the base's first.
func (o *Overlay) replay(found []uint64) error {
	j := &o.journal
	for _, generation := range found {
		s, err := openSegment(o.disk, segmentPath(j.dir, generation), j.secret)
		if err != nil {
			return err
		}
		switch {
		case s.generation != generation:
			s.drop()
			return corrupt.Errorf("%s was renamed from generation %d", s.path, s.generation)
		case s.checkpoint && uint64(s.follows) != o.base.First:
			// It failed to be published, and then its edits were committed.
			s.drop()
			continue
		case s.checkpoint:
			o.dropSegments(0)
		}
		j.segments = append(j.segments, s)
	}
	for i := 0; i < len(j.segments); i++ {
		s := j.segments[i]
		if !s.checkpoint && s.generation != j.next {
			return corrupt.Errorf("%s is missing", segmentPath(j.dir, j.next))
		}
		j.next, j.ended = s.generation+1, true
		later, length := j.segments[i+1:], int64(math.MaxInt64)
		if len(later) > 0 {
			length = later[0].follows
		}
		if err := o.replaySegment(s, length); err != nil {
			return err
		}
		// What follows a torn tail is dropped with it. None of that can have been
		// synced, since segments are synced in order.
		if len(later) > 0 && s.end != length {
			if slices.ContainsFunc(later, func(s *segment) bool { return s.synced > headerSize }) {
				return s.damaged(s.end, errTorn)
			}
			o.dropSegments(i + 1)
		}
	}
	return o.finishReplay()
}

// dropSegments closes the segments from an index on, and leaves their files.
func (o *Overlay) dropSegments(from int) {
	for _, s := range o.journal.segments[from:] {
		s.drop()
	}
	o.journal.segments = o.journal.segments[:from]
}

func (o *Overlay) replaySegment(s *segment, length int64) error {
	numbered := map[view.ID]*node{view.Root: o.nodes[view.Root]}
	return s.scan(length, func(records []byte, data run) error {
		for p := (parser{rest: records}); len(p.rest) > 0; {
			r := p.record()
			st, err := step{r, numbered[r.node], numbered[r.dir]}, p.err
			if err == nil {
				st.n, err = o.resolve(st, data.size, s.checkpoint)
			}
			_, cannotApply := errors.AsType[notApplicable](err)
			if cannotApply && r.name != "" && o.config.Secret == nil { // errors may go to a log
				err = notApplicable{place{st.parent, r.name}.lastPath() + " is not what it was"}
			}
			if cannotApply || errors.Is(err, errRecord) {
				return corrupt.Errorf("%s, byte %d: %w", s.path, s.end, err)
			}
			if err != nil {
				return err
			}
			numbered[r.node] = st.n
			if r.op != opBind {
				o.apply(st, s.generation, extent{r.offset, data.size, s, data, 0})
			}
		}
		return nil
	})
}

// resolve checks that a step can be applied, and returns the node that it is
// about.
func (o *Overlay) resolve(s step, dataSize int64, inCheckpoint bool) (*node, error) {
	n, fits := s.n, false
	var there *node
	adaptPlaceholders(s)
	if s.op == opBind || s.op == opCreate || s.op == opAttach || s.op == opLink || s.op == opUnlink || s.op == opRestore {
		if s.parent == nil || !s.parent.isDir() || !s.parent.under(o.nodes[view.Root]) || checkName(s.name) != nil {
			return nil, notApplicable{}
		}
		var err error
		there, err = o.child(place{s.parent, s.name})
		if err != nil {
			return nil, err
		}
		there = o.makeFit(s, there)
	}
	switch {
	case s.op == opBind:
		// A checkpoint goes on to move the very name that it has bound.
		fits = n == nil && there != nil && (there.of == nil || !inCheckpoint)
		if fits {
			n = there.file()
		}
	case s.op == opCreate:
		fits = n == nil && there == nil && checkKind(s.mode, s.value) == nil && s.parent.depth() < view.MaxDepth
		n = o.newNode(s.mode)
	case s.op == opRestore:
		gone := s.parent.vacated[s.name]
		if there != nil || gone == nil || gone.linked() || gone.of != nil || n != nil && n != gone {
			break
		}
		return gone, o.findStored(gone)
	case n == nil:
	case s.op == opAttach:
		fits = there == nil && !n.linked()
	case s.op == opDetach && inCheckpoint:
		fits = n.at.dir != nil
	case s.op == opDetach && n.at.dir != nil:
		if _, err := o.loadOtherName(n); err != nil {
			return nil, err
		}
		fits = !n.hasOtherNames()
	case s.op == opLink:
		fits = there == nil && n.linked() && !n.isDir() && s.parent.depth() < view.MaxDepth &&
			(n.attr.Link != 0 || s.offset != 0 && o.byLink[uint64(s.offset)] == nil)
	case s.op == opUnlink && there != nil && there.file() == n:
		if _, err := o.loadOtherName(there); err != nil {
			return nil, err
		}
		fits = n.hasOtherNames()
	case s.op == opPunch:
		fits = n.kind() == syscall.S_IFREG && s.length() > 0 && s.offset <= math.MaxInt64-s.length()
	case s.op == opAttr:
		fits = s.mode&syscall.S_IFMT == n.kind()
	case s.op == opXattrs:
		_, err := decodeXattrs(s.value)
		fits = err == nil
	case s.op == opWrite:
		fits = n.kind() == syscall.S_IFREG && dataSize > 0 && s.offset <= math.MaxInt64-dataSize
	}
	if !fits {
		return nil, notApplicable{}
	}
	return n, nil
}

// finishReplay checks what only the outcome shows, and frees the nodes that the
// replay alone needed.
func (o *Overlay) finishReplay() error {
	o.findTakenNames()
	o.findGone()
	nodes := slices.Collect(maps.Values(o.nodes))
	for _, n := range nodes {
		if n.isDir() && !n.linked() && !n.isPlaceholder {
			if err := o.requireEmpty(n); view.IsAnswer(err) {
				o.addMergeConflict(cmp.Or(n.homePath(), n.left.lastPath()), isRefilled)
			} else if err != nil {
				return fmt.Errorf("replaying %s: %w", o.journal.dir, err)
			}
		}
	}
	for _, n := range nodes {
		o.release(n)
	}
	return nil
}

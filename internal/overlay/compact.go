package overlay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/view"
)

const (
	// defaultSlack is how much garbage a journal may hold beyond as much again as
	// its live bytes.
	defaultSlack = 64 << 20
	// recordCost is about what a node or an extent adds to a checkpoint.
	recordCost = 128
	// copySize is the most data in one frame of a checkpoint.
	copySize = 1 << 20
)

var errNotNow = errors.New("there is no space to reclaim now")

// whenNotCommitting runs upkeep that a commit must not overlap, unless one is
// under way.
func (o *Overlay) whenNotCommitting(upkeep func() error) error {
	if !o.committing.tryLock() {
		return errNotNow
	}
	defer o.committing.unlock()
	return upkeep()
}

// compact replaces a journal that is mostly garbage. A checkpoint keeps only the outcome
// of the edits, so a journal whose history matters stays, and has its garbage punched out.
func (o *Overlay) compact() error {
	defer o.moveOrphanedData(context.Background())
	var mustStay bool
	err := o.locked(func() (err error) {
		var live int64
		for _, n := range o.dirtyNodes() {
			live += int64(2+len(n.punched))*recordCost + int64(len(encodeXattrs(n.xattrs)))
			for e := range n.staged.all() {
				live += recordCost + e.size
			}
		}
		isWasteful := o.pending == nil && o.journal.size() > 2*live+o.slack
		mustStay = isWasteful && len(o.history) > 0
		if isWasteful && !mustStay {
			err = o.checkpoint()
		}
		o.compactAt = max(2*live, o.journal.size()) + o.slack
		return err
	})
	if mustStay {
		return o.punchGarbage(true)
	}
	return err
}

func (o *Overlay) dirtyNodes() []*node {
	var dirty []*node
	for _, n := range o.nodes {
		if n.linked() && o.dirty(n.changed) {
			dirty = append(dirty, n)
		}
	}
	return dirty
}

// checkpoint writes the edits afresh from memory, as one durable segment that
// replaces all others. Edits wait for it.
func (o *Overlay) checkpoint() error {
	j := &o.journal
	s, err := j.create(segmentInfo{generation: j.next, checkpoint: true, follows: int64(o.base.First)})
	if err != nil {
		return err
	}
	w := checkpointWriter{segment: s, scratch: &j.scratch, bound: map[*node]bool{}, staged: map[*node]extents{}}
	o.describe(&w)
	if w.err != nil {
		s.discard(o.disk)
		return w.err
	}
	if err := j.publish(s); err != nil {
		return err
	}
	for n, staged := range w.staged {
		n.staged = staged
	}
	for n := range w.bound {
		n.bound = s.generation
	}
	for _, n := range o.nodes {
		if !n.linked() {
			n.holdOpen()
		}
	}
	j.retire(s.generation)
	return nil
}

// describe writes the records that lead from the table to the tree in memory.
func (o *Overlay) describe(w *checkpointWriter) {
	dirty := o.dirtyNodes()
	slices.SortFunc(dirty, func(a, b *node) int { return cmp.Or(a.depth()-b.depth(), cmp.Compare(a.id, b.id)) })
	touched := slices.AppendSeq(slices.Clone(dirty), maps.Keys(o.removed))
	// Number everything while it is still at home, and only then move it.
	for _, n := range touched {
		w.bind(n.file())
		if n.of != nil {
			w.bind(n.home.dir)
		}
		w.bind(n.at.dir)
	}
	for _, n := range touched {
		if n.home.dir != nil && n.of != nil {
			w.put(unlink(n.of, n.home, n.of.attr.Mtime), nil)
		}
	}
	for _, n := range touched {
		if n.home.dir != nil && n.at != n.home && n.of == nil {
			w.put(detach(n, n.attr.Mtime), nil)
		}
	}
	dirty = slices.DeleteFunc(dirty, func(n *node) bool { return n.of != nil })
	for _, n := range dirty {
		if !n.inTable() {
			w.put(step{record{op: opCreate, name: n.at.name, mode: n.attr.Mode, value: n.target}, n, n.at.dir}, nil)
			w.bound[n] = true
		} else if n.at != n.home {
			w.put(attach(n, n.at, n.attr.Mtime), nil)
		}
	}
	for _, n := range touched {
		if n.of != nil && n.linked() {
			w.put(link(n.of, n.at, n.of.attr.Link, n.of.attr.Mtime), nil)
		}
	}
	for _, n := range dirty {
		if n.kind() == syscall.S_IFREG && o.dirty(n.rewritten) {
			truncation := attrRecord(n)
			truncation.offset = n.kept
			w.put(step{truncation, n, nil}, nil)
			for _, h := range n.punched.within(0, n.kept) {
				w.put(punch(n, h, n.attr.Mtime), nil)
			}
			w.copy(n)
		}
		if n.annotated != 0 {
			w.put(step{record{op: opXattrs, value: encodeXattrs(n.xattrs)}, n, nil}, nil)
		}
		w.put(step{attrRecord(n), n, nil}, nil)
	}
}

// checkpointWriter appends until something fails.
type checkpointWriter struct {
	segment *segment
	scratch *[]byte
	bound   map[*node]bool
	staged  map[*node]extents
	err     error
}

func (w *checkpointWriter) put(s step, data []byte) (r run) {
	if w.err == nil {
		r, w.err = w.segment.append(w.scratch, s.append(nil), data)
	}
	return r
}

func (w *checkpointWriter) bind(n *node) {
	if n != nil && n.id != view.Root && n.inTable() && !w.bound[n] {
		w.bind(n.home.dir)
		w.put(bind(n, n.home), nil)
		w.bound[n] = true
	}
}

// copy stages the extents of n again, joining neighbours.
func (w *checkpointWriter) copy(n *node) {
	var staged extents
	var data []byte
	var off int64
	emit := func() {
		if len(data) > 0 {
			r := w.put(step{record{op: opWrite, offset: off}, n, nil}, data)
			staged.put(extent{off, r.size, w.segment, r, 0})
		}
	}
	for e := range n.staged.all() {
		if e.off != off+int64(len(data)) || len(data) >= copySize {
			emit()
			data, off = data[:0], e.off
		}
		if w.err != nil {
			return
		}
		data = append(data, make([]byte, e.size)...)
		w.err = e.segment.read(e.run, e.skip, data[int64(len(data))-e.size:])
	}
	emit()
	w.staged[n] = staged
}

// punchGarbage frees the data that nothing refers to any more. Unlike a
// checkpoint it needs no space, so it works on a full disk. Unless it
// keepsRemoved, a copy of an edited file that was removed can no longer be known by its bytes.
func (o *Overlay) punchGarbage(keepsRemoved bool) error {
	garbage := map[*segment][]run{}
	err := o.locked(func() error {
		type key struct {
			*segment
			run
		}
		live := map[key]bool{}
		for _, n := range o.nodes {
			for e := range n.staged.all() {
				live[key{e.segment, e.run}] = true
			}
		}
		for _, m := range o.history {
			if !keepsRemoved {
				m.content = nil
			} else if m.content != nil {
				for _, e := range m.content.staged {
					live[key{e.segment, e.run}] = true
				}
			}
		}
		for _, s := range o.journal.segments {
			s.runs = slices.DeleteFunc(s.runs, func(r run) bool {
				if !live[key{s, r}] {
					garbage[s] = append(garbage[s], r)
				}
				return !live[key{s, r}]
			})
		}
		if len(garbage) == 0 {
			return errNotNow
		}
		return nil
	})
	if err == nil {
		err = o.flush()
	}
	if err != nil {
		return err
	}
	o.syncing.Lock()
	defer o.syncing.Unlock()
	for s, runs := range garbage {
		// Until the mark of what is synced is itself durable, a replay would take
		// a hole for a torn tail.
		s.failed = cmp.Or(s.failed, s.file.Sync())
		if s.failed != nil {
			return s.failed
		}
		for _, r := range runs {
			if err := s.file.Punch(r.at, s.stored(r.size)); err != nil {
				return err
			}
		}
	}
	return nil
}

package overlay

import (
	"math"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// step is a record with the nodes that it is about.
type step struct {
	record
	n, parent *node
}

func now() time.Time { return time.Now().Round(0) }

func bind(n *node, p place) step { return step{record{op: opBind, name: p.name}, n, p.dir} }

func detach(n *node, t time.Time) step { return step{record{op: opDetach, time: t}, n, nil} }

func attach(n *node, p place, t time.Time) step {
	return step{record{op: opAttach, name: p.name, time: t}, n, p.dir}
}

// attrRecord is the record that would leave the attributes of n as they are.
func attrRecord(n *node) record {
	return record{op: opAttr, mode: n.attr.Mode, uid: n.attr.UID, gid: n.attr.GID, offset: n.attr.Size, time: n.attr.Mtime}
}

func (s step) append(b []byte) []byte {
	s.node = s.n.id
	if s.parent != nil {
		s.dir = s.parent.id
	}
	return s.record.append(b)
}

func (o *Overlay) newNode(mode uint32) *node {
	o.lastID++
	return &node{id: o.lastID, attr: view.Attr{Ino: freshInodes + uint64(o.lastID), Mode: mode, Links: 1}}
}

// perform journals an edit that has been checked, and then applies it, which
// cannot fail. So memory never runs ahead of the journal.
func (o *Overlay) perform(data []byte, steps ...step) error {
	// A node that is gone has no future to record, but its data needs a place.
	gone := steps[0].op != opCreate && steps[0].op != opRestore && !steps[0].n.linked()
	if gone && data == nil {
		o.apply(steps[0], o.journal.next, extent{})
		return nil
	}
	s, err := o.journal.current()
	if err != nil {
		return stagingError(err)
	}
	var records []byte
	var numbered []*node
	var number func(*node)
	number = func(n *node) {
		if n == nil || n.id == view.Root || n.bound == s.generation {
			return
		}
		if n.linked() {
			number(n.at.dir)
			records = bind(n, n.at).append(records)
		}
		n.bound, numbered = s.generation, append(numbered, n)
	}
	if !gone {
		for _, st := range steps {
			number(st.parent)
			number(st.n)
		}
		for _, st := range steps {
			records = st.append(records)
		}
	}
	r, err := s.append(&o.journal.scratch, records, data)
	if err != nil {
		for _, n := range numbered {
			n.bound = 0
		}
		return stagingError(err)
	}
	for _, st := range steps {
		o.apply(st, s.generation, extent{st.offset, r.size, s, r, 0})
	}
	if o.attempt != nil {
		for _, st := range steps {
			o.attempt.edited(st.n)
		}
	}
	return nil
}

// stagingError lets a full disk reach the caller as such. Anything else is a
// fault.
func stagingError(err error) error {
	if sys.IsFull(err) {
		return refuse(err)
	}
	return err
}

// apply changes the tree in memory, for an edit and for its replay alike.
func (o *Overlay) apply(s step, generation uint64, data extent) {
	n := s.n
	o.applied++
	if n.linked() || s.parent != nil {
		o.changedAt = time.Now()
		if o.changed != generation {
			o.changed, o.begunAt[generation] = generation, o.changedAt
		}
	}
	n.touch(generation)
	if s.op == opAttr || s.op == opXattrs || s.op == opWrite || s.op == opPunch {
		n.altered = generation
	}
	switch s.op {
	case opCreate:
		n.attr.Mode, n.attr.UID, n.attr.GID, n.attr.Mtime = s.mode, s.uid, s.gid, s.time
		n.target, n.attr.Size, n.rewritten = s.value, int64(len(s.value)), generation
		if n.isDir() {
			n.attr.Links = 2
		}
		o.remember(n)
		place{s.parent, s.name}.fill(n)
		o.noteArrival(n, generation)
		s.parent.count(n, +1, s.time, generation)
	case opDetach:
		o.noteLeaving(n, generation)
		o.takeOut(n, s.time, generation)
	case opLink:
		o.addName(n, place{s.parent, s.name}, s.record, generation)
	case opUnlink:
		o.dropName(n, s.parent.children[s.name], s.time, generation)
	case opPunch:
		n.punch(view.Range{Off: s.offset, Size: s.length()}, generation)
		n.attr.Mtime, n.rewritten = s.time, generation
	case opAttach:
		place{s.parent, s.name}.fill(n)
		o.noteArrival(n, generation)
		if n.at == n.home {
			delete(n.home.dir.vacated, n.home.name)
		}
		delete(o.removed, n)
		s.parent.count(n, +1, s.time, generation)
	case opRestore:
		o.restore(n)
		s.parent.count(n, +1, s.time, generation)
	case opAttr:
		n.attr.Mode, n.attr.UID, n.attr.GID, n.attr.Mtime = s.mode, s.uid, s.gid, s.time
		if n.kind() == syscall.S_IFREG && s.offset != n.attr.Size {
			n.staged.cut(s.offset, math.MaxInt64)
			n.attr.Size, n.rewritten = s.offset, generation
			n.kept, n.frozenKept = min(n.kept, s.offset), min(n.frozenKept, s.offset)
		}
	case opXattrs:
		n.xattrs, _ = decodeXattrs(s.value)
		n.annotated = generation
		if n.kept == 0 {
			n.damage = nil
		}
	case opWrite:
		n.staged.put(data)
		n.attr.Size, n.attr.Mtime, n.rewritten = max(n.attr.Size, data.end()), s.time, generation
	}
}

// takeOut removes n from its directory.
func (o *Overlay) takeOut(n *node, t time.Time, generation uint64) {
	if n.at == n.home {
		n.vacate()
	}
	delete(n.at.dir.children, n.at.name)
	n.at.dir.count(n, -1, t, generation)
	n.left = n.at
	n.at = (place{})
	if n.home.dir != nil || n.frozen.dir != nil {
		o.removed[n] = struct{}{}
	}
}

// touch marks n as changed. Its ctime only ever grows.
func (n *node) touch(generation uint64) {
	t := now()
	if !t.After(n.ctime) {
		t = n.ctime.Add(time.Nanosecond)
	}
	n.changed, n.ctime = generation, t
}

// count notes that a child has entered or left the directory n.
func (n *node) count(child *node, delta int, t time.Time, generation uint64) {
	n.touch(generation)
	n.attr.Mtime = t
	// A count of 1 stands for unknown.
	if child.isDir() && n.attr.Links > 1 {
		n.attr.Links = uint32(int(n.attr.Links) + delta)
	}
}

package packed

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/view"
)

// lister gives the entries of a directory, and notes what damage has taken from it.
type lister struct {
	*reader
	yield  func(view.Entry) bool
	prefix sortKey
	loss   view.Loss
}

// List implements view.Tree. A position is the row to go on from. Damage ends a
// listing with a view.Loss, but only after all that is left.
func (t *Table) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	l := lister{reader: t.reader(), yield: yield}
	finished := l.list(dir, int64(min(from, uint64(t.rows+1))))
	if finished && from > 0 && t.damaged.Load() {
		// What is lost may lie before the position.
		l = lister{reader: l.reader, yield: func(view.Entry) bool { return true }}
		l.list(dir, 0)
	}
	if finished {
		l.noteLostAttributes(dir)
	}
	if dir == view.Root {
		l.loss.Err = cmp.Or(l.loss.Err, t.chainErr)
	}
	if finished && l.loss.Err != nil {
		l.loss.Salvaged = t.env.Options.Salvage
		l.fail(new(l.loss))
	}
	return l.release()
}

func (l *lister) list(dir view.ID, from int64) (finished bool) {
	t := l.table
	switch path := l.directory(dir); {
	case dir == t.lostAndFoundID():
		return l.listFound(from)
	case dir != view.Root:
		l.prefix = keyOf(path + "/")
	}
	row := from
	if from == 0 {
		row = l.search(l.prefix.path)
	}
	for row < t.rows && l.err == nil {
		var more bool
		row, more = l.step(row)
		if !more {
			return false
		}
	}
	return (dir != view.Root || l.emitLostAndFound(from)) && l.err == nil
}

// step deals with a row, and returns the next to look at.
func (l *lister) step(row int64) (next int64, more bool) {
	key, lost := l.name(row)
	if lost != nil {
		return l.skipGap(lost), true
	}
	rest, inside := strings.CutPrefix(key.path, l.prefix.path)
	if !inside {
		return l.table.rows, true
	}
	// Another directory's name may be escaped like this one's.
	name, own := strings.CutPrefix(key.exact(), l.prefix.exact())
	if subdirectory, _, deeper := strings.Cut(rest, "/"); deeper {
		next = max(row+1, l.search(l.prefix.path+subdirectory+"0"))
		name, _, _ = strings.Cut(name, "/")
		return next, !own || !l.table.damaged.Load() || l.emitImplied(name, next)
	}
	if !own || key.path == "." {
		return row + 1, true
	}
	if !view.IsName(name) {
		l.noteGap(&gap{first: row, end: row + 1, err: l.try(func() { l.invalid(row, "its path is not a valid name") })})
		return row + 1, true
	}
	return row + 1, l.emitRow(name, key.exact(), row)
}

func (l *lister) skipGap(lost *gap) (next int64) {
	rest, inside := strings.CutPrefix(lost.min, l.prefix.path)
	if !inside && lost.min > l.prefix.path {
		return l.table.rows
	}
	if subdirectory, _, deeper := strings.Cut(rest, "/"); inside && deeper && strings.HasPrefix(lost.max, l.prefix.path+subdirectory+"/") {
		// It is for the subdirectory to report, if that can be reached.
		if _, _, alsoLost := l.place(sortKey{path: l.prefix.path + subdirectory}); alsoLost == nil {
			return lost.end
		}
	}
	l.noteGap(lost)
	return lost.end
}

func (l *lister) noteGap(lost *gap) {
	l.loss.Err = cmp.Or(l.loss.Err, lost.err)
	l.loss.Nameless = append(l.loss.Nameless, view.Rows{Table: l.table.owner, First: lost.first, Count: lost.end - lost.first})
}

func (l *lister) emit(e view.Entry) bool { return l.err == nil && l.yield(e) }

func (l *lister) emitRow(name, path string, row int64) bool {
	e := view.Entry{Name: name, ID: idOf(row), Type: l.shownKind(row), Next: uint64(row + 1)}
	_ = l.try(func() { e.Link, _ = l.hardLinks(row, e.Type) }) // Stat reports it
	e.Ino, _ = l.ino(row, path, e.Type, e.Link)
	if l.table.env.Options.Salvage && e.Type != syscall.S_IFDIR {
		l.noteLostAttributes(e.ID)
	}
	return l.emit(e)
}

// emitImplied gives a subdirectory whose own row is lost.
func (l *lister) emitImplied(name string, next int64) bool {
	path := l.prefix.exact() + name
	if !view.IsName(name) {
		return true
	}
	id, _ := l.lookup(path)
	if id <= l.table.lostAndFoundID() {
		return true
	}
	ino, _ := l.ino(noRow, path, syscall.S_IFDIR, 0)
	return l.emit(view.Entry{Name: name, ID: id, Type: syscall.S_IFDIR, Ino: ino, Next: uint64(next)})
}

// noteLostAttributes notes an entry that Stat or Xattrs gives stand-ins for.
func (l *lister) noteLostAttributes(id view.ID) {
	attr, damage := l.stat(id)
	if damage == nil && l.table.env.Options.Salvage {
		damage = l.try(func() { l.xattrs(l.row(id)) })
	}
	if damage == nil {
		return
	}
	bare := l.lostAttributes(id, attr.Ino, damage)
	l.loss.Err, l.loss.Bare = cmp.Or(l.loss.Err, bare.Err), append(l.loss.Bare, bare.Bare...)
}

// lostAttributes is the fault of an entry whose attributes are lost.
func (r *reader) lostAttributes(id view.ID, ino uint64, damage error) *view.Loss {
	entry := view.Bare{Ino: ino}
	if r.row(id) == noRow {
		entry.Nameless, _ = r.whyNoRow(r.path(id))
	}
	return &view.Loss{Err: fmt.Errorf("attributes lost: %w", damage), Bare: []view.Bare{entry}}
}

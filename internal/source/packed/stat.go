package packed

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Stat implements view.Tree. A directory has one link, which tells tools that
// its subdirectories are not counted: that would take listing it. One whose
// attributes are lost gets stand-ins, or all below it would be out of reach, and
// its listing fails instead.
func (t *Table) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	r := t.reader()
	attr, damage := r.stat(id)
	if damage != nil && attr.Mode&syscall.S_IFMT != syscall.S_IFDIR && !t.env.Options.Salvage {
		r.fail(damage)
	} else if damage != nil {
		t.env.NotifyOnce("stand-ins", "attributes that are lost to damage are shown as mode 0600 or 0700, your own user and the year 1970")
	}
	return attr, r.release()
}

// stat gives a stand-in for each attribute that is lost, and the first damage.
func (r *reader) stat(id view.ID) (attr view.Attr, damage error) {
	t, row := r.table, r.row(id)
	number := func(column int, standIn int64) (n int64) {
		lost := r.try(func() { n = r.cell(column, row).Int() })
		damage = cmp.Or(damage, lost)
		if lost != nil || row == noRow {
			return standIn
		}
		return n
	}
	kind, path := r.kind(row), r.path(id)
	private := int64(kind | 0o600) // since nobody knows who was allowed
	if kind != syscall.S_IFREG {
		private |= 0o100
	}
	attr = view.Attr{
		Mode: uint32(number(schema.ModeColumn, private)), Links: 1,
		UID: uint32(number(schema.UIDColumn, int64(t.env.UID))), GID: uint32(number(schema.GIDColumn, int64(t.env.GID))),
		Mtime: time.UnixMicro(number(schema.MtimeColumn, 0)).Add(time.Duration(number(schema.MtimeNanosColumn, 0))),
	}
	if lost := r.try(func() { attr.Size = r.length(row) }); lost != nil {
		attr.Size, damage = r.measure(row, kind, lost), cmp.Or(damage, lost)
	}
	var names []view.ID
	damage = cmp.Or(damage, r.try(func() { attr.Link, names = r.hardLinks(row, kind) }))
	attr.Links = uint32(max(len(names), 1))
	var lost error
	attr.Ino, lost = r.ino(row, path, kind, attr.Link)
	if attr.Size > MaxLoaded && lost == nil {
		attr.Holes = min(checksum.Holes(r.checksumIfKeyed(row)), attr.Size)
	}
	if row == noRow && id != t.lostAndFoundID() {
		_, lost = r.whyNoRow(path)
	}
	return attr, cmp.Or(damage, lost)
}

// measure returns the size of an entry whose length is lost.
func (r *reader) measure(row int64, kind uint32, lost error) int64 {
	switch {
	case kind == syscall.S_IFDIR:
		return 0
	case !r.table.env.Options.Salvage:
		r.fail(lost)
		return 0
	case kind == syscall.S_IFLNK:
		return int64(len(r.cell(schema.LinkTargetColumn, row).Value))
	}
	opened := r.open(row)
	return opened.Size()
}

// ino goes by the path alone if the checksum is lost.
func (r *reader) ino(row int64, path string, kind uint32, link uint64) (ino uint64, damage error) {
	var checksum []byte
	if kind == syscall.S_IFREG {
		damage = r.try(func() { checksum = r.checksumIfKeyed(row) })
	}
	if link != 0 {
		return naming.Ino("/"+strconv.FormatUint(link, 10), checksum), damage
	}
	return naming.Ino(naming.Join(r.table.place.Path, path), checksum), damage
}

// checksumIfKeyed gives nil if the key of the payload columns is missing. That fails only
// the reading of a file, and not its listing.
func (r *reader) checksumIfKeyed(row int64) []byte {
	if r.err != nil {
		return nil
	}
	sum := r.checksum(row)
	if r.err != nil && errors.Is(r.err, keys.ErrMissing) {
		r.err = nil
	}
	return sum
}

// kind returns the S_IFMT bits. If the mode is lost, other columns tell.
func (r *reader) kind(row int64) (kind uint32) {
	lost := r.try(func() { kind = uint32(r.cell(schema.ModeColumn, row).Int()) & syscall.S_IFMT })
	switch {
	case row == noRow:
		return syscall.S_IFDIR
	case lost == nil:
		if r.err == nil && kind != syscall.S_IFREG && kind != syscall.S_IFDIR && kind != syscall.S_IFLNK {
			r.invalid(row, "its mode is not that of a file, a directory or a symbolic link")
		}
		return kind
	case r.checksum(row) != nil:
		return syscall.S_IFREG
	case r.cell(schema.LinkTargetColumn, row).Value != nil:
		return syscall.S_IFLNK
	}
	return syscall.S_IFDIR
}

// shownKind takes an entry that nothing tells the kind of for a file, which then
// fails alone.
func (r *reader) shownKind(row int64) (kind uint32) {
	if r.try(func() { kind = r.kind(row) }) != nil {
		return syscall.S_IFREG
	}
	return kind
}

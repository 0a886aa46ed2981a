package edit

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"syscall"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/view"
)

// stemInTable is what the files of one row have in common, in the folders of their columns.
type stemInTable struct{ table, stem string }

// addRows gives a row to each free file that has found none. Files with one stem in
// different columns get one row, also if the table already has one of them.
func (r *resolution) addRows(free []*file) error {
	partners := map[stemInTable][]*file{}
	var rowless []*file
	for _, f := range free {
		if !f.role.is(fileKind) {
			rowless = append(rowless, f)
		} else if p, err := r.destinationOf(f.path, nil); err == nil && f.role.rank() == newFileRank {
			key := stemInTable{p.dir, naming.Stem(p.rest)}
			partners[key] = append(partners[key], f)
		}
	}
	if err := r.addStoredPartners(rowless, partners); err != nil {
		return err
	}
	for _, f := range rowless {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		if err := r.noteRefusal(f.path, r.addFileRow(f, partners)); err != nil {
			return err
		}
	}
	return nil
}

func (r *resolution) addFileRow(f *file, partners map[stemInTable][]*file) error {
	p, err := r.placeNew(f.path)
	if err != nil {
		return err
	}
	key := stemInTable{p.dir, naming.Stem(p.rest)}
	f.row, f.slot, err = r.partnerRow(partners[key], p)
	if err != nil {
		return err
	}
	if f.row == nil {
		f.row, f.slot = r.addRow(p.destination), slot{column: p.column}
	}
	f.kind, partners[key] = fileKind, append(partners[key], f)
	r.addComponents(f, p)

	set, err := r.fieldsOf(f.row, f.slot)
	if err != nil {
		return err
	}
	what := fileChange{path: f.path, fileType: syscall.S_IFREG}
	if f.put != nil {
		what.fileType = f.put.Attr.Mode & syscall.S_IFMT
	}
	f.row.files = append(f.row.files, what)
	if what.fileType == syscall.S_IFREG {
		err = r.addContent(f, set)
	} else {
		set.setNull()
		set.set(set.column.Target, []byte(f.put.Target))
		set.setInt(set.column.Length, int64(len(f.put.Target)))
	}
	if p.name != "" {
		set.setName(set.column.nameColumns[0], p.name)
	}
	if f.put != nil {
		set.setAll(f.put)
	}
	return errors.Join(err, set.err)
}

func (r *resolution) addContent(f *file, set *fields) error {
	if reason := set.column.whyNoBytes; reason != "" {
		return refuse(syscall.EPERM, "%s", reason)
	}
	bytes, err := r.contentOf(f)
	if err != nil {
		return err
	}
	r.checkContent(f.row.shard, set.column, bytes, true)
	if set.old != nil {
		set.fillGroup()
	}
	set.setContent(bytes)
	return nil
}

// setAll stores all the attributes that the table has columns for.
func (f *fields) setAll(put *view.Put) {
	f.setModeAndOwner(put.Attr)
	f.setMtime(put.Attr.Mtime)
	f.setXattrs(ordinaryXattrs(put))
}

// addStoredPartners finds the table's files that have a new one's stem in other columns' folders.
func (r *resolution) addStoredPartners(added []*file, partners map[stemInTable][]*file) error {
	keyOf, folders := map[string]stemInTable{}, map[string]bool{}
	for _, f := range added {
		p, err := r.destinationOf(f.path, nil)
		if err != nil || !p.shard.table.hasColumnFolders {
			continue
		}
		for _, c := range p.shard.columns[:p.shard.shows] {
			if stem := path.Join(p.dir, c.Title, naming.Stem(p.rest)); c != p.column {
				keyOf[stem], folders[path.Dir(stem)] = stemInTable{p.dir, naming.Stem(p.rest)}, true
			}
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		found, err := r.entriesIn(folder, func(stem string) bool { return keyOf[stem] != stemInTable{} })
		if err != nil {
			return err
		}
		for _, e := range found {
			if f, key := r.include(e), keyOf[naming.Stem(e.Path)]; f.hasRow() && f.path == e.Path {
				partners[key] = append(partners[key], f)
			}
		}
	}
	return nil
}

// entriesIn returns those of a folder whose paths have a wanted stem.
func (c *Changes) entriesIn(folder string, isWanted func(stem string) bool) (found []*entry, err error) {
	dir, err := view.Resolve(c.ctx, c.Version, folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var failed error
	err = c.List(c.ctx, dir, 0, func(child view.Entry) bool {
		if isWanted(path.Join(folder, naming.Stem(child.Name))) {
			var e *entry
			e, failed = c.entry(child.ID)
			found = append(found, e)
		}
		return failed == nil
	})
	return found, errors.Join(err, failed)
}

// partnerRow returns the row of one of some files that has room for another, or nil.
func (r *resolution) partnerRow(partners []*file, p placement) (*row, slot, error) {
	for _, partner := range partners {
		if r.titleAt(partner.path) == p.column.Title {
			continue
		}
		joined, err := r.rowFor(partner)
		if err != nil {
			return nil, slot{}, err
		}
		at := slot{column: joined.shard.column(p.column.Node.Path())}
		if at.column == nil || joined.contents[at] != nil || len(at.column.Lists) > 0 && !joined.isNew {
			continue
		}
		sharesName := len(at.column.nameColumns) > 0 && slices.Contains(partner.slot.column.Names, at.column.nameColumns[0])
		if other, _ := r.destinationOf(partner.path, nil); sharesName && other.rest != p.rest {
			continue
		}
		if joined.isNew {
			return joined, at, nil
		}
		if count, err := r.reader(joined.shard).countFiles([]*column{at.column}, joined.index); count == 0 || err != nil {
			return joined, at, err
		}
	}
	return nil, slot{}, nil
}

// checkContent notes a problem if a column's readers could not take some bytes. Bytes
// that cannot be read pass, and fail the commit.
func (c *Changes) checkContent(s *shard, into *column, bytes *content, isNewFile bool) {
	if into.holdsText() && !isUTF8(bytes.reader()) {
		c.problem(bytes.name, "is not UTF-8, and the column %s holds text; convert it, or move it out", into.Node.Path())
	}
	kind := s.features().Kind(celltext.FieldPath(into.Node)...)
	if kind == "" {
		return
	}
	head, err := io.ReadAll(io.LimitReader(bytes.reader(), naming.SniffSize))
	switch {
	case err != nil, kind.Accepts("", head):
	case len(head) == 0:
		c.problem(bytes.name, "is empty, so it is not %s; write it again, or remove it", kind)
	case isNewFile && !kind.Accepts(bytes.name, head):
		c.problem(bytes.name, "is not %s; move it out", kind)
	default:
		c.notice(bytes.name, "is stored, but does not start like %s of a known format; check that it opens", kind)
	}
}

func isUTF8(r io.Reader) bool {
	text := bufio.NewReader(r)
	for {
		char, size, err := text.ReadRune()
		if err != nil {
			return true
		}
		if char == utf8.RuneError && size == 1 {
			return false
		}
	}
}

// checkNewRow notes a problem if a new row lacks a value that it must have. It reports
// whether any column is left null.
func (c *Changes) checkNewRow(r *row) (hasNulls bool) {
	present, at := r.present(), r.files[0].path
	if leaf := r.shard.firstRequired(present); leaf != nil {
		c.problem(at, "has no value for the required column %s; give it one, or move it out", leaf.Path())
		return false
	}
	for _, field := range r.shard.Schema().Root().Children {
		cell := celltext.Cell{}
		for _, leaf := range field.Columns() {
			if !slices.Contains(present, leaf) {
				cell[leaf] = absentEntries(leaf, present)
			}
		}
		if len(cell) < len(field.Columns()) {
			continue
		}
		hasNulls = true
		if err := r.shard.rules.Check(cell); err != nil {
			c.problem(at, "needs a value for %s: %v; %s, or move it out", field.Name, err, c.howToSet(field.Name))
		}
	}
	return hasNulls
}

// howToSet advises on giving a new file's row a value.
func (c *Changes) howToSet(column string) string {
	if c.isBulk {
		return "give it one in the folder's metadata.jsonl"
	}
	return "set the attribute " + view.ColumnXattr + column
}

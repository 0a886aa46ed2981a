package foreign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

// placement is what a path says of the row that is to have it.
type placement struct {
	// to is the shard that the row will be in. payload is the file's column in its
	// old shard, or in to if it is new.
	to      *shardEditor
	payload *payload
	name    string // "" if it stays
	// fields holds the text of each column of the template that changes.
	fields map[string]string
}

// refusal is a reason that wraps an errno without repeating it.
type refusal struct {
	reason string
	errno  syscall.Errno
}

func (r refusal) Error() string { return r.reason }
func (r refusal) Unwrap() error { return r.errno }

func forbid(format string, args ...any) error {
	return refusal{fmt.Sprintf(format, args...), syscall.EPERM}
}

// locate returns the payload column that new rows at a path go to, and the rest of
// the path.
func (d *dataset) locate(at string) (to *shardEditor, column *payload, rest string, err error) {
	var own *part
	for _, p := range d.parts { // parents come first
		if inside, found := strings.CutPrefix(at, p.place+"/"); found || p.place == "." {
			own, rest = p, inside
		}
	}
	if own == nil {
		return nil, nil, "", forbid("a file must be in the folder of a table, such as %s", d.parts[0].place)
	}
	title := own.payloads[0].title
	if own.folders != nil {
		title, rest, _ = strings.Cut(rest, "/")
	}
	for _, p := range slices.Backward(own.payloads) {
		if p.title == title && rest != "" {
			return own.editors[p.file], p, rest, nil
		}
	}
	return nil, nil, "", forbid("a table's top directory holds only a directory for each payload column")
}

// fieldsOf reads a path in a payload column back.
func (d *dataset) fieldsOf(rest string) (map[string]string, error) {
	if d.matcher == nil {
		return map[string]string{"name": rest}, nil
	}
	fields, err := d.matcher.Match(rest)
	if err != nil {
		return nil, forbid("%v", err)
	}
	return fields, nil
}

// place reads a path back, for a file or, if old is nil, for a new row. Only what
// differs from the file's home counts, so a column that was set in another way
// stays as it is.
func (d *dataset) place(old *node, at string) (pl placement, err error) {
	var rest string
	if pl.to, pl.payload, rest, err = d.locate(at); err != nil {
		return pl, err
	}
	if pl.fields, err = d.fieldsOf(rest); err != nil {
		return pl, err
	}
	var was map[string]string
	if old != nil {
		if _, _, rest, err = d.locate(old.home()); err == nil {
			was, err = d.fieldsOf(rest)
		}
		if err != nil {
			return pl, err
		}
	}
	if pl.name, err = nameIn(pl.payload.file, pl.fields, was, at); err != nil {
		return pl, err
	}
	wholeName, _ := nameIn(pl.payload.file, pl.fields, nil, at)
	maps.DeleteFunc(pl.fields, func(field, text string) bool { return pl.payload.file.isBuiltIn(field) || was[field] == text })
	from := pl.to
	if old == nil {
		err = pl.checkNew()
	} else {
		from, _, _ = old.slotOf()
		err = pl.checkMove(old, wholeName)
	}
	for field, text := range pl.fields {
		if err == nil {
			_, _, err = from.parseComponent(from.shard.classes(), field, text)
		}
	}
	return pl, err
}

// nameIn gives the name that the built-in fields spell, or "" if they are as they were.
func nameIn(s *shard, fields, was map[string]string, at string) (name string, err error) {
	changes := func(field string) bool { return s.isBuiltIn(field) && fields[field] != was[field] }
	switch {
	case changes("row"):
		return "", forbid("{row} in --name is the row's number, which cannot be chosen; mount with {name} in its place")
	case !changes("name") && !changes(stemField) && !changes("ext"):
		return "", nil
	case fields["name"] != "":
		name = fields["name"]
	case fields[stemField] == "" || !s.isBuiltIn(stemField):
		return "", forbid("{ext} in --name cannot be stored without {stem}")
	case fields["ext"] != "":
		name = fields[stemField] + "." + fields["ext"]
	default:
		name = fields[stemField] + path.Ext(at)
	}
	if stem := fields[stemField]; stem != "" && s.isBuiltIn(stemField) && stem != naming.Stem(name) || fields["ext"] != "" && "."+fields["ext"] != path.Ext(name) {
		return "", forbid("the path gives {name}, {stem} and {ext} that disagree")
	}
	return name, nil
}

func (pl *placement) checkNew() error {
	a := &pl.to.abilities[pl.payload.number]
	if a.noRow != "" {
		return forbid("no file can be added, because %s", a.noRow)
	}
	return pl.to.allowName(pl.payload, a.homes[0], cmp.Or(pl.name, "unnamed"))
}

func (pl *placement) checkMove(old *node, wholeName string) error {
	from, g, at := old.slotOf()
	if pl.payload.title != g.title {
		return refusal{"a value cannot move to another column", syscall.EXDEV}
	}
	r := g.takeReader(at)
	defer g.readers.Put(r)
	if pl.payload = g.payload; pl.to.part == from.part {
		pl.to = from
	} else if err := from.checkTransfer(r, pl.to); err != nil {
		return err
	} else if old.part.entries[old.entry].flags&numbered != 0 && from.abilities[g.number].noName == "" {
		pl.name = wholeName // its number means nothing in another table
	}
	if pl.name == "" {
		return nil
	}
	return from.allowRename(r, g.payload, pl.name)
}

// hasColumnsOf reports whether rows mean the same in both shards.
func (e *shardEditor) hasColumnsOf(to *shardEditor) bool {
	sameLeaf := func(a, b *parquet.Node) bool {
		return a.Path() == b.Path() && a.MaxDef() == b.MaxDef() && a.MaxRep() == b.MaxRep() && parquet.SameType(a, b) &&
			slices.Equal(e.shard.classes()[a], to.shard.classes()[b])
	}
	return slices.EqualFunc(e.file.Schema().Columns(), to.file.Schema().Columns(), sameLeaf)
}

// checkTransfer never gives EXDEV, after which mv would copy the file without its columns.
func (e *shardEditor) checkTransfer(r *reader, to *shardEditor) error {
	if !e.hasColumnsOf(to) {
		return forbid("a row cannot move to %s, whose columns or classes differ; copy the file to make a new row", to.file.Name())
	}
	if r.slot().placement() == filevalue.External && path.Dir(e.stored) != path.Dir(to.stored) {
		return forbid("a reference cannot move to a shard in another folder; copy the file to make a new row")
	}
	count, err := e.valuesIn(r.row)
	if err == nil && count > 1 {
		return forbid("row %d has several files, so it cannot move to another table; show the others with --sidecar", r.row)
	}
	return err
}

// parseComponent reads a column from its part of a path. isNewClass says that it
// names a class that has to be added first.
func (e *shardEditor) parseComponent(classes celltext.Labels, column, text string) (cell celltext.Cell, isNewClass bool, err error) {
	field, err := e.settable(column)
	if err != nil {
		return nil, false, forbid("{%s} in --name cannot be stored, because %v", column, err)
	}
	value, names := naming.ComponentValue(text), classes[field]
	known := slices.IndexFunc(names, func(name string) bool { return naming.SafeComponent(name) == text })
	switch {
	case known >= 0:
		cell, err = classes.Parse(field, []byte(names[known]))
	case value == "":
		cell, err = celltext.Null(field)
	case names != nil && text != "-1" && utf8.ValidString(value) && naming.SafeComponent(value) == text:
		return nil, true, nil
	default:
		if cell, err = classes.Parse(field, []byte(value)); err == nil && naming.SafeComponent(string(classes.AppendText(nil, field, cell[field][0].Value))) != text {
			err = fmt.Errorf("the column %s would spell that value otherwise", column)
		}
	}
	if err != nil {
		return nil, false, refusal{err.Error(), syscall.EINVAL}
	}
	return cell, false, nil
}

// Allow implements view.Editor. It cannot see the other edits that are waiting, so
// it passes what they may give a meaning to. Write reports what is left without one.
func (d *dataset) Allow(_ context.Context, change view.Proposal) error {
	err := d.allow(change)
	if r, isOwn := errors.AsType[refusal](err); isOwn {
		return fmt.Errorf("%s: %s: %w", d.name, r.reason, r.errno)
	}
	return err
}

func (d *dataset) allow(change view.Proposal) (err error) {
	old := &node{role: looseRole}
	if change.From != 0 {
		if old, err = d.nodeOf(change.From); err != nil {
			return err
		}
	}
	switch {
	case old.fixed && (change.Action == view.Move || change.Action == view.Remove):
		return forbid("the directory of a table or a payload column cannot be moved or removed")
	case change.Action == view.Add || change.Action == view.Move:
		return d.allowPath(old, change)
	case change.Action == view.SetXattr:
		return d.allowXattr(old, change)
	case change.Action == view.SetAttr || old.role != fileRole:
		return nil
	}
	e, g, at := old.slotOf()
	r := g.takeReader(at)
	defer g.readers.Put(r)
	if change.Action == view.Remove {
		return e.allowRemove(r)
	}
	return e.allowRewrite(r)
}

func (d *dataset) allowPath(old *node, change view.Proposal) error {
	there := &d.nodes[d.byPath[change.Path]] // the top, if nothing is
	stem, _, isSidecar := d.sidecarShape(change.Path)
	switch isDir := change.Type == syscall.S_IFDIR; {
	case there.hidden && (!isDir || there.role != folderRole), isSidecar && !isDir && d.nodes[d.byStem[stem]].hidden:
		return refusal{"the name belongs to a row that --where leaves out", syscall.EEXIST}
	case change.Type == syscall.S_IFLNK:
		return forbid("it has no place for symbolic links")
	case isDir, naming.IsLitter(change.Path), old.role == sidecarRole, old.role == fileRole && change.Path == old.home():
		return nil
	case old.role == fileRole && !old.isAdded():
		_, err := d.place(old, change.Path)
		return err
	case isSidecar, there.role == fileRole: // it can take over that file's row
		return nil
	case old.role != fileRole:
		old = nil
	}
	_, err := d.place(old, change.Path)
	return err
}

func (n *node) isAdded() bool { return n.pin != nil && n.pin.Added }

func (d *dataset) allowXattr(old *node, change view.Proposal) error {
	column, isColumn := strings.CutPrefix(change.Xattr, view.ColumnXattr)
	_, _, isSidecar := d.sidecarShape(change.Path)
	switch {
	case !isColumn:
		return refusal{"it has no place for extended attributes, but for " + view.ColumnXattr + "NAME", syscall.ENOTSUP}
	case old.role != fileRole && (change.Type != syscall.S_IFREG || isSidecar || old.role == sidecarRole):
		return refusal{"a column is set on a row's own file", syscall.ENOTSUP}
	}
	e, _, _, err := d.locate(change.Path)
	if old.role == fileRole {
		e, _, _ = old.slotOf()
	} else if err != nil {
		return err
	}
	if _, err := e.parseColumn(e.shard.classes(), column, []byte(change.Value)); err != nil && !change.Removes {
		return refusal{err.Error(), syscall.EINVAL}
	}
	return nil
}

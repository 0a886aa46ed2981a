package foreign

import (
	"context"
	"fmt"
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

// Allow implements view.Editor. It cannot see the other edits that are
// waiting, so it allows only what can be stored whatever those are.
func (e *editable) Allow(ctx context.Context, change view.Proposal) error {
	p, name := e.locate(change.Path)
	var r *reader // at the entry's row, if it has one
	if change.From != 0 {
		from, err := e.entryOf(change.From)
		if err != nil {
			return err
		}
		if g := e.groupOf(from); g != nil {
			r = g.takeReader(int(from.slot))
			defer g.readers.Put(r)
		}
	}
	switch change.Action {
	case view.Add, view.Move:
		if p == nil || e.isFolder(change.From) {
			return e.refuse(syscall.EPERM, "its top directory holds only a directory for each payload column")
		}
		if r != nil {
			return e.allowRename(r, p, name)
		}
		return e.allowNew(p, name, change.Type)
	case view.Rewrite:
		return e.allowRewrite(r)
	case view.Remove:
		if e.isFolder(change.From) {
			return e.refuse(syscall.EPERM, "the directory of a payload column cannot be removed")
		}
		return e.allowRemove(r)
	case view.SetXattr:
		if column, isColumn := strings.CutPrefix(change.Xattr, view.ColumnXattr); isColumn {
			return e.allowColumn(p, column, change)
		}
		if p == nil || p.xattrName == nil || r == nil && change.Type == syscall.S_IFDIR && !e.storesTree() {
			return e.refuse(syscall.ENOTSUP, "it has no place for extended attributes")
		}
	case view.SetAttr:
		if p == nil || p.mtime == nil || r == nil && change.Type == syscall.S_IFDIR && !e.storesTree() {
			e.notifyTemporary()
		}
	}
	return nil
}

func (e *editable) allowColumn(p *payload, column string, change view.Proposal) error {
	if p == nil || change.Type != syscall.S_IFREG {
		return e.refuse(syscall.ENOTSUP, "only a file has columns")
	}
	if _, err := e.parseColumn(e.file.classes(), column, []byte(change.Value)); err != nil && !change.Removes {
		return e.refuse(syscall.EINVAL, err.Error())
	}
	return nil
}

// settable returns a top-level column that says nothing of where files are.
func (e *editable) settable(column string) (*parquet.Node, error) {
	field := e.file.Schema().Root().Child(column)
	if field == nil {
		return nil, fmt.Errorf("it has no top-level column %q", column)
	}
	holdsFiles := slices.ContainsFunc(e.columns, func(c *filevalue.Column) bool { return isWithin(c.Node, field) })
	describesFiles := slices.ContainsFunc(e.payloads, func(p *payload) bool {
		own := []*parquet.Node{p.mtime, p.length, p.path, p.rawPath, p.nanos, p.target, p.mode, p.uid, p.gid, p.xattrName, append(slices.Clip(p.names), nil)[0]}
		return slices.ContainsFunc(own, func(n *parquet.Node) bool { return isWithin(n, field) })
	})
	if holdsFiles || describesFiles {
		return nil, fmt.Errorf("the column %s follows the files; write, rename or touch them instead", column)
	}
	return field, nil
}

func (e *editable) parseColumn(classes celltext.Labels, column string, text []byte) (celltext.Cell, error) {
	field, err := e.settable(column)
	if err != nil {
		return nil, err
	}
	return classes.Parse(field, text)
}

func (e *editable) refuse(errno syscall.Errno, reason string) error {
	if reason == "" {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", e.name, reason, errno)
}

func (e *editable) notifyTemporary() {
	e.env.NotifyOnce("temporary", e.name+": empty directories, and modes, owners and times that it has no column for, last only until unmount")
}

// locate returns the column that a path lies in, or nil, and the name there.
func (e *editable) locate(path string) (*payload, string) {
	if e.folders == nil {
		return e.payloads[0], path
	}
	title, name, _ := strings.Cut(path, "/")
	if i := slices.IndexFunc(e.payloads, func(p *payload) bool { return p.title == title }); i >= 0 && name != "" {
		return e.payloads[i], name
	}
	return nil, ""
}

func (e *editable) isFolder(id view.ID) bool {
	return id > view.Root && slices.ContainsFunc(e.payloads, func(p *payload) bool { return idOf(p.folder) == id })
}

func (e *editable) allowNew(p *payload, name string, fileType uint32) error {
	a := &e.abilities[p.number]
	switch {
	case fileType == syscall.S_IFDIR && !e.storesTree():
		return e.allowDepth(name)
	case fileType == syscall.S_IFLNK && (!e.storesTree() || p.target == nil):
		return e.refuse(syscall.EPERM, "it has no place for symbolic links")
	case a.noRow != "":
		return e.refuse(syscall.EPERM, "no file can be added, because "+a.noRow)
	}
	return e.allowName(p, a.homes[0], name)
}

func (e *editable) allowDepth(name string) error {
	if !isClean(name) {
		return e.refuse(syscall.ENAMETOOLONG, "the path is deeper than the limit")
	}
	return nil
}

func (e *editable) allowName(p *payload, home *parquet.Node, name string) error {
	if !p.canSpell(home, name) {
		return e.refuse(syscall.EILSEQ, fmt.Sprintf("the column %s holds only names that are UTF-8", home.Path()))
	}
	if err := e.allowDepth(name); err != nil {
		return err
	}
	if home != p.path && naming.Safe(name) != name {
		e.env.NotifyOnce("unsafe name", e.name+": a new name, such as one with a backslash, is stored as it is, but the next mount will show it changed")
	}
	return nil
}

func (p *payload) canSpell(home *parquet.Node, name string) bool {
	return utf8.ValidString(name) || !celltext.IsText(home) || home == p.path && p.rawPath != nil
}

func (e *editable) allowRename(r *reader, to *payload, name string) error {
	a := &e.abilities[r.number]
	switch {
	case to != r.payload:
		return e.refuse(syscall.EXDEV, "a value cannot move to another column")
	case a.noName != "":
		return e.refuse(syscall.EPERM, "no file can be renamed, because "+a.noName)
	}
	home, _, err := r.nameHome(a.homes)
	if err != nil {
		return err
	}
	for _, other := range e.payloads {
		if other != r.payload && slices.Contains(other.names, home) && other.valuesIn(r.row) > 0 {
			return e.refuse(syscall.EPERM, fmt.Sprintf("the name in row %d is also that of a value of %s, which would be renamed too; "+
				"mount one column with --column", r.row, other.Node.Path()))
		}
	}
	old, err := r.entry(home)
	if err != nil {
		return err
	}
	if old.Def < home.Parent().MaxDef() {
		return e.refuse(syscall.EPERM, fmt.Sprintf("the group that holds %s is null in row %d", home.Path(), r.row))
	}
	if r.isReferencedBy(home) {
		// The name is all that leads to the bytes, so they must come into the table.
		size, err := r.group.size(r.at)
		switch {
		case err != nil:
			return err
		case a.noBytes != "":
			return e.refuse(syscall.EPERM, "the name is the reference, and "+a.noBytes)
		case size > e.maxSize:
			return e.refuse(syscall.EFBIG, "the name is the reference, and its target is too large to store")
		}
	}
	return e.allowName(r.payload, home, name)
}

func (r *reader) isReferencedBy(home *parquet.Node) bool {
	return home == r.Path && r.slot().placement() == filevalue.External
}

// nameHome returns the column that names the slot or, if none is set, the best.
func (r *reader) nameHome(homes []*parquet.Node) (home *parquet.Node, isSet bool, err error) {
	for _, n := range homes {
		if name, err := r.field(n); err != nil || len(name) > 0 {
			return n, true, err
		}
	}
	return append(homes, nil)[0], false, nil
}

// isNamedByURI reports whether new bytes, which clear a reference, take the name too.
// Beside inline bytes a uri refers to nothing, and so can stay.
func (r *reader) isNamedByURI() (bool, error) {
	uri, err := r.field(r.URI)
	if err != nil || len(uri) == 0 || r.isMapValue() || r.slot().placement() == filevalue.Inline {
		return false, err
	}
	_, isSet, err := r.nameHome(r.names)
	return !isSet, err
}

func (e *editable) allowRewrite(r *reader) error {
	if r == nil {
		return nil
	}
	a := &e.abilities[r.number]
	byURI, err := r.isNamedByURI()
	switch {
	case err != nil:
		return err
	case byURI && a.noName != "":
		return e.refuse(syscall.EPERM, "the file would lose its name with its uri, because "+a.noName)
	}
	return e.refuse(syscall.EPERM, a.noBytes)
}

func (e *editable) allowRemove(r *reader) error {
	if r == nil || r.slot().isNull() || r.canBeNull() {
		return nil
	}
	count, err := e.valuesIn(r.row)
	if err == nil && count > 1 {
		return e.refuse(syscall.EPERM, fmt.Sprintf("row %d has other files, and the column %s cannot be null", r.row, r.Node.Path()))
	}
	return err
}

// canBeNull is also true of a required group whose fields can all be unset.
func (p *payload) canBeNull() bool {
	return p.Node.Repetition == parquet.Optional || p.Node.Type == parquet.Group &&
		!slices.ContainsFunc(append(p.Fields(), p.Path), func(n *parquet.Node) bool { return n != nil && n.Repetition != parquet.Optional })
}

func (p *payload) valuesIn(row int64) (count int) {
	slots := p.slotsOf(row)
	for i := range slots {
		if !slots[i].isNull() {
			count++
		}
	}
	return count
}

// valuesIn counts a row's files, shown or not.
func (e *editable) valuesIn(row int64) (count int, err error) {
	for _, p := range e.payloads {
		count += p.valuesIn(row)
	}
	for _, hidden := range e.columns[len(e.payloads):] {
		values, err := e.file.Values.Cursor(hidden).Row(row)
		if err != nil {
			return 0, err
		}
		count += len(values)
	}
	return count, nil
}

package edit

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Allow implements view.Editor. It refuses only what could never be stored. It cannot see
// the other edits that are waiting, so it allows an edit that they may yet make sense of,
// such as a temporary file. If they never do, the commit reports a problem.
func (v *Version) Allow(_ context.Context, p view.Proposal) error {
	err := v.allow(p)
	if r, isRefusal := errors.AsType[refusal](err); isRefusal {
		return fmt.Errorf("%s: %w", v.source.Name, r)
	}
	return err
}

func (v *Version) allow(p view.Proposal) error {
	old := &entry{pin: pin{Kind: unstoredKind}}
	if p.From != 0 {
		var err error
		old, err = v.entry(p.From)
		if err != nil {
			return err
		}
	}
	switch p.Action {
	case view.Add, view.Move:
		return v.allowPath(old, p)
	case view.SetXattr:
		return v.allowXattr(old, p)
	case view.SetAttr:
		return nil
	}
	if old.Kind == folderKind && v.isColumnFolder(old.Path) {
		return refuse(syscall.EPERM, "the folder of a column cannot be removed; remove the files in it instead")
	}
	if old.Kind != fileKind {
		return nil
	}
	return v.withValue(old, func(_ *shard, file *value) error {
		if p.Action == view.Remove {
			return file.checkRemove()
		}
		return file.checkRewrite()
	})
}

// withValue calls use with the stored value of a row's file.
func (v *Version) withValue(e *entry, use func(*shard, *value) error) error {
	at, err := v.locate(e.Address)
	if err != nil {
		return err
	}
	r := at.shard.takeReader()
	defer at.shard.readers.Put(r)
	file, err := r.valueAt(at.row, at.slot)
	if err != nil {
		return err
	}
	return use(at.shard, file)
}

// isColumnFolder is true only in a table that cannot be removed as a whole.
func (v *Version) isColumnFolder(at string) bool {
	t := v.tableAt["."]
	return t != nil && t.hasColumnFolders && path.Dir(at) == "." && slices.ContainsFunc(t.shards, func(s *shard) bool {
		return slices.ContainsFunc(s.columns[:s.shows], func(c *column) bool { return c.Title == at })
	})
}

func (v *value) checkRewrite() error {
	losesName, err := v.losesName()
	switch {
	case err != nil:
		return err
	case losesName && v.column.whyNoName != "":
		return refuse(syscall.EPERM, "the file is named by its uri, and would lose that name, because %s", v.column.whyNoName)
	case v.column.whyNoBytes != "":
		return refuse(syscall.EPERM, "%s", v.column.whyNoBytes)
	}
	return nil
}

func (v *value) checkRemove() error {
	if v.stored == nil || v.column.canBeNull() {
		return nil
	}
	count, err := v.countFiles(v.file.ownColumns(), v.row)
	if err == nil && count > 1 {
		return refuse(syscall.EPERM, "row %d has other files, and the column %s cannot be null", v.row, v.column.Node.Path())
	}
	return err
}

// ownColumns returns the payload columns that keep a row in the table, which are all
// but its sidecars.
func (f *shardFile) ownColumns() []*column {
	return slices.DeleteFunc(slices.Clone(f.columns), func(c *column) bool { return c.number >= f.shows && c.Title != "" })
}

func (v *Version) allowPath(old *entry, p view.Proposal) error {
	there, err := v.holder(p.Path)
	if err != nil {
		return err
	}
	isDir := p.Type == syscall.S_IFDIR
	switch {
	case there != nil && there.isHidden && (!isDir || there.Kind != folderKind):
		return refuse(syscall.EEXIST, "the name belongs to a row that %v leaves out", setting.Where)
	case isDir && old.Kind == folderKind && v.isColumnFolder(old.Path):
		return refuse(syscall.EPERM, "the folder of a column cannot be moved; to rename the column, use `parquetfs edit`")
	case isDir && naming.IsTrash(p.Path) && there == nil:
		return refuse(syscall.EPERM, "it has no place for a trash folder; delete the files instead")
	case isDir:
		return nil
	case p.Type == syscall.S_IFLNK && old.Kind != fileKind:
		return v.allowSymlink(p.Path)
	}
	if err := v.checkOverwrite(old, there, p); err != nil {
		return err
	}
	_, _, isSidecar := v.sidecarShape(p.Path)
	if old.Kind == fileKind && !old.IsNew {
		if naming.IsJunk(p.Path) || isBackupName(p.Path, p.Before) || p.Path == old.settledPath() {
			return nil
		}
		return v.withValue(old, func(in *shard, file *value) error {
			_, err := v.placeMoved(old, in, file, p.Path)
			return err
		})
	}
	if isSidecar || naming.IsJunk(p.Path) || old.Kind == sidecarKind || p.Replaces {
		return nil
	}
	refused := v.allowNewRow(p.Path)
	if refused == nil {
		return nil
	}
	if mayReplace, err := v.mayReplaceRow(p.Path); mayReplace || err != nil {
		return err
	}
	return refused
}

func (v *Version) allowSymlink(at string) error {
	p, err := v.destinationOf(at, nil)
	if err == nil && (!p.column.storesTree() || p.column.Target == nil) {
		return refuse(syscall.EPERM, "it has no place for symbolic links")
	}
	return err
}

// checkOverwrite keeps a row from replacing another only because their names were made
// up alike, as train/000001.jpg and test/000001.jpg are.
func (v *Version) checkOverwrite(old, there *entry, p view.Proposal) (err error) {
	if !p.Replaces {
		return nil
	}
	if p.Replaced != 0 {
		there, err = v.entry(p.Replaced)
		if err != nil {
			return err
		}
	}
	if p.From == 0 { // it may have been saved over a row's file
		old, err = v.holder(p.Before)
	}
	if err != nil || there == nil || old == nil {
		return err
	}
	areRows := old.Kind == fileKind && !old.IsNew && there.Kind == fileKind && old.Address != there.Address
	if areRows && there.IsMadeUp && path.Base(there.Path) == path.Base(p.Path) {
		return refuse(syscall.EEXIST, "that name was made up for another row; remove that file first, or choose another name")
	}
	return nil
}

// allowNewRow says why a file at a path could get no row, whatever else is edited.
func (v *Version) allowNewRow(at string) error {
	p, err := v.placeNew(at)
	if err != nil {
		return err
	}
	c := p.column
	if c.whyNoBytes != "" {
		return refuse(syscall.EPERM, "no file can be added, because %s", c.whyNoBytes)
	}
	if len(v.env.Selection.Sidecars) > 0 { // they may fill any column
		return nil
	}
	filled := slices.Concat(c.Column.Fields(), c.metadataColumns(), c.nameColumns)
	for _, field := range c.Fields {
		filled = append(filled, field)
	}
	if leaf := p.shard.firstRequired(filled); leaf != nil {
		return refuse(syscall.EPERM, "no file can be added, because a new row would have no value for the required column %s", leaf.Path())
	}
	return nil
}

// mayReplaceRow reports whether a new file has a name that programs use on their way to
// replacing a row's file: its name, with something before or after, or its row number.
func (v *Version) mayReplaceRow(at string) (bool, error) {
	dir, name := path.Split(at)
	for _, candidate := range append(backedUpPaths(dir+strings.TrimPrefix(name, ".")), at) {
		there, err := v.holder(candidate)
		if err != nil || there != nil && there.Kind == fileKind {
			return err == nil, err
		}
	}
	t := v.tableAround(path.Dir(at))
	number, err := strconv.ParseInt(naming.Stem(name), 10, 64)
	if t == nil || err != nil {
		return false, nil
	}
	if s, _ := t.spans.find(number); s == nil {
		return false, nil
	}
	entries, err := v.entriesOf(t, number)
	return slices.ContainsFunc(entries, func(e *entry) bool { return naming.Stem(e.Path) == naming.Stem(at) }), err
}

// isBackupName reports whether a path is another with a suffix.
func isBackupName(at, of string) bool {
	suffix, isLonger := strings.CutPrefix(at, of)
	return isLonger && of != "" && suffix != "" && !strings.Contains(suffix, "/")
}

// backedUpPaths returns the paths that one would be if it lost a suffix such as .bak or _original.
func backedUpPaths(at string) (paths []string) {
	start := strings.LastIndexByte(at, '/') + 1
	for i, char := range at[start:] {
		if i > 0 && !unicode.IsLetter(char) && !unicode.IsDigit(char) {
			paths = append(paths, at[:start+i])
		}
	}
	return paths
}

func (v *Version) allowXattr(old *entry, p view.Proposal) error {
	var s *shard
	var c *column
	if old.HasRow {
		at, err := v.locate(old.Address)
		if err != nil {
			return err
		}
		s, c = at.shard, at.column
	} else if to, err := v.destinationOf(p.Path, nil); err == nil {
		s, c = to.shard, to.column
	}
	name, isColumn := strings.CutPrefix(p.Xattr, view.ColumnXattr)
	if !isColumn {
		if c == nil || c.XattrName == nil || p.Type == syscall.S_IFDIR && !c.storesTree() {
			return refuse(syscall.ENOTSUP, "it has no place for extended attributes, apart from %sNAME, which sets a column", view.ColumnXattr)
		}
		return nil
	}
	_, _, isSidecar := v.sidecarShape(p.Path)
	if s == nil || p.Type != syscall.S_IFREG || old.Kind == sidecarKind || isSidecar && old.Kind != fileKind {
		return refuse(syscall.ENOTSUP, "a column can be set only on a row's own file, and not on a sidecar or a folder")
	}
	if _, _, err := s.parseAttribute(s.rules, name, []byte(p.Value)); err != nil && !p.Removes {
		return refuse(syscall.EINVAL, "%v", err)
	}
	return nil
}

package packed

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// extras returns the top-level fields after our own.
func (t *Table) extras() []*parquet.Node {
	return t.shards[0].Schema().Root().Children[len(schema.TreeFieldNames(t.hasSharing)):]
}

// parseColumn reads an attribute that stands for a column. It gives nil for any other.
func (t *Table) parseColumn(x view.Xattr) (celltext.Cell, error) {
	file := t.shards[0].File
	name, isColumn := strings.CutPrefix(x.Name, view.ColumnXattr)
	field := file.Schema().Find(name)
	switch {
	case !isColumn || field == nil:
		return nil, nil
	case !slices.Contains(t.extras(), field):
		return nil, fmt.Errorf("the column %s is worked out from the files, or is inside another column", name)
	}
	return file.Rules().ParseAttribute(field, x.Value)
}

func (t *Table) allowColumns(p view.Proposal) error {
	file := t.shards[0].File
	if p.Action == view.Move && len(t.extras()) > 0 {
		for field, classes := range file.Classes() {
			if slices.Contains(classes, path.Base(path.Dir(p.Path))) {
				t.env.NotifyOnce("no relabelling", fmt.Sprintf("%s: a packed table's folders are only names, so a move leaves %s as it is; "+
					"set it with `setfattr -n %s%[2]s`", file.Name(), field.Path(), view.ColumnXattr))
			}
		}
	}
	if p.Removes || !strings.HasPrefix(p.Xattr, view.ColumnXattr) {
		return nil
	}
	cell, err := t.parseColumn(view.Xattr{Name: p.Xattr, Value: []byte(p.Value)})
	if cell == nil && err == nil && len(t.extras()) > 0 {
		err = fmt.Errorf("the table has no column %q", strings.TrimPrefix(p.Xattr, view.ColumnXattr))
	}
	if err != nil {
		return view.Refuse(syscall.EINVAL, err)
	}
	return nil
}

// setColumns moves the attributes that stand for columns out of an entry, and into
// its extra fields.
func (t *Table) setColumns(e *Entry, was *oldRow) {
	cells := celltext.Cell{}
	e.Xattrs = slices.DeleteFunc(slices.Clone(e.Xattrs), func(x view.Xattr) bool {
		cell, err := t.parseColumn(x)
		if err != nil { // an earlier release journalled it unchecked
			t.env.Notify(fmt.Sprintf("%s: an attribute did not change its column, because %v", t.shards[0].Name(), err))
			return false
		}
		maps.Copy(cells, cell)
		return cell != nil
	})
	if len(cells) == 0 {
		return
	}
	e.Extras = func(columns []*parquet.Node, to *parquet.Writer) error {
		old := t.shards[0].Schema().Columns()
		for i, column := range columns {
			entries := cells[old[len(old)-len(columns)+i]]
			if entries == nil && was == nil {
				entries = []parquet.Entry{schema.Absent(column, 0)}
			} else if entries == nil {
				if err := to.Column(column).CopyRows(was.from.columns[column.Index()], was.row, 1); err != nil {
					return err
				}
			}
			for _, entry := range entries {
				if err := to.Column(column).Append(entry); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// canShare says why the table cannot gain the columns for hard links and duplicates.
func (t *Table) canShare() error {
	for _, field := range t.extras() {
		if slices.ContainsFunc(schema.SharingFields(), func(n *parquet.Node) bool { return strings.EqualFold(n.Name, field.Name) }) {
			return fmt.Errorf("%s: its column %s has a name that hard links and duplicates need; %v renames it",
				t.shards[0].Name(), field.Name, setting.Dedupe.In("convert"))
		}
	}
	return nil
}

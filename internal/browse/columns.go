package browse

import (
	"errors"
	"slices"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
)

// columns sorts a shard's columns into those that hold files and those that describe them.
type columns struct {
	file    *datafile.File
	classes celltext.Labels
	// payloads are shown as files. hidden has those, and any others that hold files.
	payloads []*filevalue.Column
	hidden   []*parquet.Node
	// treeFields make up a packed tree, and say nothing of what its files are about.
	treeFields []string
}

func (b *Browser) columnsOf(f *datafile.File) *columns {
	c := &columns{file: f, classes: f.Classes(), payloads: b.payloadsOf(f), treeFields: schema.OwnFields(f.Schema())}
	byShape, _ := filevalue.FindExcept(f.Schema(), b.tree.Env().Options.NameColumn)
	byShape = slices.DeleteFunc(byShape, func(p *filevalue.Column) bool { return celltext.IsText(p.Node) || p.IsByteList() })
	for _, p := range slices.Concat(c.payloads, byShape) {
		c.hidden = append(c.hidden, p.Node)
	}
	return c
}

func (b *Browser) payloadsOf(f *datafile.File) []*filevalue.Column {
	options := b.tree.Env().Options
	payloads, _ := filevalue.FindExcept(f.Schema(), options.NameColumn, options.Columns...) // the tree has found them before
	return slices.DeleteFunc(payloads, func(p *filevalue.Column) bool { return slices.Contains(f.Added, p.Node.Path()) })
}

func (c *columns) isLocked(leaf *parquet.Node) bool {
	if !c.file.Encrypted() {
		return false
	}
	_, err := c.file.Chunk(0, leaf)
	return errors.Is(err, keys.ErrMissing)
}

// describes reports whether a leaf says something about a row's files.
func (c *columns) describes(leaf *parquet.Node) bool {
	if slices.ContainsFunc(c.payloads, func(p *filevalue.Column) bool { return p.ContentType == leaf }) {
		return true
	}
	return !c.isHidden(leaf) && !c.isTreeField(schema.TopField(leaf))
}

func (c *columns) isHidden(n *parquet.Node) bool {
	return n != nil && (slices.Contains(c.hidden, n) || c.isHidden(n.Parent()))
}

// isTreeField is true of the fields of a packed tree, apart from a file's length and time.
func (c *columns) isTreeField(field *parquet.Node) bool {
	return slices.Contains(c.treeFields, field.Name) && field.Name != "length" && field.Name != "mtime"
}

// scalars lists the columns that can be counted and sorted.
func (c *columns) scalars() (leaves []*parquet.Node) {
	for _, leaf := range c.file.Schema().Columns() {
		if leaf.MaxRep() == 0 && c.describes(leaf) && c.kindOf(leaf) != opaque && !c.isLocked(leaf) {
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}

// texts lists the columns that a search looks in.
func (c *columns) texts() (leaves []*parquet.Node) {
	for _, leaf := range c.file.Schema().Columns() {
		isDocument := slices.ContainsFunc(c.payloads, func(p *filevalue.Column) bool { return p.Node == leaf })
		isText := celltext.IsText(leaf) || c.classes[leaf] != nil
		if isText && (isDocument || c.describes(leaf)) && !c.isLocked(leaf) {
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}

// kind is how a column's values are counted and compared.
type kind int

const (
	opaque kind = iota
	class
	boolean
	integer
	fraction
	timestamp
	text // dates and times of day too, whose text is in their order
)

func (c *columns) kindOf(leaf *parquet.Node) kind {
	switch a := leaf.Annotation; {
	case c.classes[leaf] != nil:
		return class
	case leaf.Type == parquet.Boolean:
		return boolean
	case celltext.IsInteger(leaf):
		return integer
	case leaf.Type == parquet.Float, leaf.Type == parquet.Double, a == parquet.AsFloat16, a == parquet.AsDecimal:
		return fraction
	case celltext.HoldsTime(leaf):
		return timestamp
	case celltext.IsText(leaf), a == parquet.AsDate, a == parquet.AsTime, a == parquet.AsUUID:
		return text
	}
	return opaque
}

// eachValue calls visit with the value of each of some rows that is not null, for as
// long as it returns true.
func (c *columns) eachValue(x *index, leaf *parquet.Node, rows []int32, visit func(row int32, value []byte) bool) error {
	cursor := c.file.Cursor(leaf)
	for _, row := range rows {
		entries, err := cursor.Row(x.first(row).row)
		if err != nil {
			return err
		}
		for _, e := range entries {
			if e.Def == leaf.MaxDef() && !visit(row, e.Value) {
				return nil
			}
		}
	}
	return nil
}

// between returns those of some sorted rows that are from first to end.
func between(rows []int32, first, end int32) []int32 {
	from, _ := slices.BinarySearch(rows, first)
	to, _ := slices.BinarySearch(rows, end)
	return rows[from:to]
}

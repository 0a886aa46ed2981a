package edit

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/packed"
)

// column is a payload column of one shard, and what its schema lets edits do to it.
type column struct {
	*layout.Payload
	number int // among the shard's
	// nameColumns holds the columns that a file's name can be written to, best first.
	nameColumns []*parquet.Node
	// whyNoBytes and whyNoName say why it takes no new bytes, or no new names. Each is "" if it does.
	whyNoBytes, whyNoName string
}

// findLimits works out whether a column takes new bytes and new names, and how many bytes.
// maxStored is the length of the longest value that the shard itself can hold.
func (f *shardFile) findLimits(c *column, maxStored int64) {
	refers := f.options.WritesExternal() && c.canRefer()
	maxSize := int64(math.MaxInt64)
	switch {
	case f.holdsNoBytes(c) && !refers:
		c.whyNoBytes = fmt.Sprintf("the column %s holds only references to other files", c.Node.Path())
		if c.canRefer() {
			c.whyNoBytes += fmt.Sprintf(" (pass %v to write those)", setting.ExternalThreshold.To("0"))
		}
	case c.Node.Type == parquet.FixedLenByteArray:
		c.whyNoBytes = fmt.Sprintf("the column %s holds only values of %d bytes", c.Node.Path(), c.Node.Width)
	case !refers:
		maxSize = maxStored
	case !f.holdsNoBytes(c):
		maxSize = packed.MaxSize(f.options, maxStored)
	}
	if c.Length != nil && c.Length.Type == parquet.Int32 {
		maxSize = min(maxSize, math.MaxInt32)
	}
	if c.Title != "" { // it is shown
		f.maxSize = min(f.maxSize, maxSize)
	}

	for _, n := range c.Names {
		if n.Type == parquet.ByteArray && n.MaxRep() == len(c.Lists) && (n == c.Path || !f.holdsFiles(n)) {
			c.nameColumns = append(c.nameColumns, n)
		}
	}
	switch {
	case c.NameColumn != nil && !slices.Contains(c.nameColumns, c.NameColumn):
		c.whyNoName = fmt.Sprintf("the column %s cannot hold any name for a value of %s", c.NameColumn.Path(), c.Node.Path())
	case c.nameColumns == nil:
		c.whyNoName = fmt.Sprintf("the values of %s have no name column", c.Node.Path())
	}
}

// holdsNoBytes is true of a column that may take nothing but external references.
func (f *shardFile) holdsNoBytes(c *column) bool {
	return c.Inline == nil && (c.Offset == nil || c.Size == nil || f.staysStandard())
}

func (c *column) canRefer() bool { return c.TakesReferences() && (len(c.Names) > 0 || c.IsMapValue()) }

func (c *column) holdsText() bool { return c.Node == c.Inline && celltext.IsText(c.Node) }

// canBeNull is also true of a required group whose fields can all be unset.
func (c *column) canBeNull() bool {
	isRequired := func(n *parquet.Node) bool { return n != nil && n.Repetition != parquet.Optional }
	return !isRequired(c.Node) || c.Node.Type == parquet.Group && !slices.ContainsFunc(append(c.Column.Fields(), c.Path), isRequired)
}

// nullLevel is the definition level of a value that is removed from its row.
func (c *column) nullLevel() int {
	if c.Node.Repetition == parquet.Optional {
		return c.Node.MaxDef() - 1
	}
	return c.Node.MaxDef()
}

func (c *column) canSpell(nameLeaf *parquet.Node, name string) bool {
	return utf8.ValidString(name) || !celltext.IsText(nameLeaf) || nameLeaf == c.TreePath && c.RawPath != nil
}

// storesTree reports whether new rows can stand for directories and symbolic links.
func (c *column) storesTree() bool {
	return c.HoldsTree && c.Node.Repetition == parquet.Optional && c.whyNoName == "" && c.whyNoBytes == ""
}

// metadataColumns returns the columns that follow from a file: its name, length and attributes.
func (c *column) metadataColumns() []*parquet.Node {
	nodes := []*parquet.Node{c.Mtime, c.Length, c.TreePath, c.RawPath, c.Nanos, c.Target, c.Mode, c.UID, c.GID, c.XattrName}
	if len(c.Names) > 0 {
		nodes = append(nodes, c.Names[0])
	}
	return slices.DeleteFunc(nodes, func(n *parquet.Node) bool { return n == nil })
}

// absentLevel is the definition level of a leaf in a new row that has values for other
// nodes only. It is the leaf's highest if the leaf cannot be absent.
func absentLevel(leaf *parquet.Node, present []*parquet.Node) int {
	shared := leaf
	isBelowShared := func(n *parquet.Node) bool { return layout.IsWithin(n, shared) }
	for shared.Parent() != nil && !slices.ContainsFunc(present, isBelowShared) {
		shared = shared.Parent()
	}
	return shared.MaxDef()
}

// firstRequired returns a leaf that a new row would lack if it had only these nodes, or nil.
func (f *shardFile) firstRequired(present []*parquet.Node) *parquet.Node {
	for _, leaf := range f.Schema().Columns() {
		if !slices.Contains(present, leaf) && absentLevel(leaf, present) == leaf.MaxDef() {
			return leaf
		}
	}
	return nil
}

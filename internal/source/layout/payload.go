package layout

import (
	"errors"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/schema"
)

// Payload is a column that holds files, with the columns that describe them. Each of
// those is nil if the shard lacks it.
type Payload struct {
	*filevalue.Column
	// Title is the name of its directory, in a table that has several.
	Title string
	// Lists holds the repeated nodes above the values, outermost first.
	Lists []*parquet.Node
	// Names holds the columns that may name a value, best first. One that repeats less
	// deeply than the values names their directory.
	Names      []*parquet.Node
	NameColumn *parquet.Node            // the user's choice, if it is one of them
	Fields     map[string]*parquet.Node // of the template

	Mtime, Length *parquet.Node
	// The rest are looked for only in a shard that has our own schema.
	TreePath, RawPath, Nanos, Target *parquet.Node
	Mode, UID, GID                   *parquet.Node
	XattrName, XattrValue            *parquet.Node
	// HoldsTree is set if rows also stand for directories and symbolic links.
	HoldsTree bool
}

func newPayload(column *filevalue.Column) *Payload {
	p := &Payload{Column: column}
	var title []string
	for n := p.Node; n.Parent() != nil; n = n.Parent() {
		if n.Repetition == parquet.Repeated {
			p.Lists = append(p.Lists, n)
		}
		if !celltext.IsWrapped(n) {
			title = append(title, n.Name)
		}
	}
	slices.Reverse(p.Lists)
	slices.Reverse(title)
	p.Title = naming.SafeComponent(strings.Join(title, "."))
	return p
}

func (l *Layout) describe(column *filevalue.Column) *Payload {
	p := newPayload(column)
	l.findAttributes(p)
	l.findNames(p)
	isNamedByPath := l.selected.Name == nil && len(p.Names) > 0 && p.Names[0] == p.TreePath
	p.HoldsTree = p.Mode != nil && len(l.columns) == 1 && len(p.Lists) == 0 && isNamedByPath
	return p
}

// describeSidecar leaves out the columns beside it, which are about the row's own file.
func (l *Layout) describeSidecar(column *filevalue.Column) *Payload {
	p := newPayload(column)
	if p.Path != nil {
		p.Names = []*parquet.Node{p.Path}
	}
	return p
}

func (l *Layout) findNames(p *Payload) {
	schema := l.file.Schema()
	if n := schema.Find(l.selected.NameColumn); p.DescribedBy(n) {
		p.NameColumn, p.Names = n, []*parquet.Node{n}
	}
	if p.Path != nil {
		p.Names = append(p.Names, p.Path)
	}
	p.Names = append(p.Names, l.beside(p, func(n *parquet.Node) int {
		if n.Type != parquet.ByteArray {
			return -1
		}
		return naming.ColumnRank(n.Name)
	})...)
	template := l.selected.Name
	if template == nil {
		return
	}
	p.Fields = map[string]*parquet.Node{}
	for _, field := range template.Fields() {
		if n := schema.Find(field); !l.IsBuiltIn(field) && p.DescribedBy(n) {
			p.Fields[field] = n
		}
	}
}

func (l *Layout) findAttributes(p *Payload) {
	first := func(fits func(*parquet.Node) bool, names ...string) *parquet.Node {
		found := l.beside(p, func(n *parquet.Node) int {
			if !fits(n) {
				return -1
			}
			return slices.Index(names, strings.ToLower(n.Name))
		})
		return append(found, nil)[0]
	}
	p.Mtime = first(celltext.HoldsTime, "mtime", "modificationtime")
	p.Length = first(func(n *parquet.Node) bool { return l.couldBeLength(p, n) }, "length")
	if !schema.HasTreeColumns(l.file.Schema()) {
		return
	}
	isBytes := func(n *parquet.Node) bool { return n.Type == parquet.ByteArray }
	p.TreePath = first(isBytes, "path")
	p.RawPath = first(isBytes, "raw_path")
	p.Target = first(isBytes, "link_target")
	p.Mode = first(celltext.IsInteger, "mode")
	p.UID = first(celltext.IsInteger, "uid")
	p.GID = first(celltext.IsInteger, "gid")
	if p.Mtime != nil && p.Mtime.Unit > 1 {
		p.Nanos = first(celltext.IsInteger, "mtime_nanos")
	}
	// Some engines turn the map into a list of pairs, which has the same leaves.
	if xattrs := l.file.Schema().Root().Child("xattrs"); xattrs != nil {
		leaves := xattrs.Columns()
		fits := func(n *parquet.Node) bool {
			return isBytes(n) && n.MaxRep() == 1 && n.Repetition != parquet.Repeated && n.Parent() == leaves[0].Parent() &&
				!l.HoldsPayload(n) && l.hasKeyFor(n)
		}
		if len(leaves) == 2 && fits(leaves[0]) && fits(leaves[1]) {
			p.XattrName, p.XattrValue = leaves[0], leaves[1]
		}
	}
}

// couldBeLength passes over a column that may be about another of a row's files.
func (l *Layout) couldBeLength(p *Payload, n *parquet.Node) bool {
	isOther := func(c *filevalue.Column) bool { return c != p.Column && IsWithin(c.Node, n.Parent()) }
	return celltext.IsInteger(n) && n.MaxRep() == len(p.Lists) && !slices.ContainsFunc(l.columns, isOther)
}

// beside returns the scalar columns that have a rank: the payload's siblings, best
// first, then those of each group further out.
func (l *Layout) beside(p *Payload, rank func(*parquet.Node) int) (found []*parquet.Node) {
	for scope := p.Node.Parent(); scope != nil; scope = scope.Parent() {
		start := len(found)
		for _, n := range scope.Children {
			if p.DescribedBy(n) && rank(n) >= 0 && !l.HoldsPayload(n) && !IsAdded(l.file, n) && l.hasKeyFor(n) {
				found = append(found, n)
			}
		}
		slices.SortStableFunc(found[start:], func(a, b *parquet.Node) int { return rank(a) - rank(b) })
	}
	return found
}

// hasKeyFor lets a user who was given only some keys do without the other columns.
func (l *Layout) hasKeyFor(n *parquet.Node) bool {
	err := CheckKey(l.file, n)
	if !errors.Is(err, keys.ErrMissing) {
		return true
	}
	l.MissingKeys[n.Path()] = err
	return false
}

// DescribedBy reports whether a column has one entry for each value, or for each list
// of them.
func (p *Payload) DescribedBy(n *parquet.Node) bool {
	if n == nil || n.Type == parquet.Group {
		return false
	}
	for ; n != nil; n = n.Parent() {
		if n.Repetition == parquet.Repeated {
			return slices.Contains(p.Lists, n)
		}
	}
	return true
}

// IsMapValue reports whether the files are the values of a map, and so named by its keys.
func (p *Payload) IsMapValue() bool {
	return len(p.Lists) > 0 && celltext.HasScalarKey(p.Lists[len(p.Lists)-1])
}

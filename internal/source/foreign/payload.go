package foreign

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/parquet"
)

// payload is a payload column of one file, with the columns that describe it.
type payload struct {
	*filevalue.Column
	file   *shard
	number int    // among the file's payloads
	title  string // of its directory, if there are several
	folder uint32
	groups []*group

	// lists holds the repeated nodes above the values, outermost first.
	lists []*parquet.Node
	// names holds the columns that may name a value, best first. One that
	// repeats less deeply than the values names their directory.
	names      []*parquet.Node
	nameColumn *parquet.Node            // the user's choice, if it is one of them
	fields     map[string]*parquet.Node // of the template
	attributeColumns
	// holdsTree is set if rows also stand for directories and symbolic links.
	holdsTree bool
	// These are nil unless rows may be duplicates, whose checksums are in sameAs.
	sameAs  *parquet.Node
	holders *holders

	readers sync.Pool
}

// attributeColumns has nil for each column that a table lacks. All but mtime and
// length are looked for only in a table that has our own schema.
type attributeColumns struct {
	mtime, length                *parquet.Node
	path, rawPath, nanos, target *parquet.Node
	mode, uid, gid               *parquet.Node
	xattrName, xattrValue        *parquet.Node
}

func (t *table) addPayload(s *shard, number int) {
	p := &payload{Column: s.columns[number], file: s, number: number}
	var title []string
	for n := p.Node; n.Parent() != nil; n = n.Parent() {
		if n.Repetition == parquet.Repeated {
			p.lists = append(p.lists, n)
		}
		if !celltext.IsWrapped(n) {
			title = append(title, n.Name)
		}
	}
	slices.Reverse(p.lists)
	slices.Reverse(title)
	p.title = naming.SafeComponent(strings.Join(title, "."))
	p.findAttributes()
	p.findNames(t.template)
	t.joinHolders(p)
	t.hasTreeColumns = t.hasTreeColumns || p.mode != nil
	p.holdsTree = p.mode != nil && len(s.columns) == 1 && len(p.lists) == 0 && t.template == nil && len(p.names) > 0 && p.names[0] == p.path
	groups := make([]group, len(s.RowGroups()))
	p.groups, t.groups = make([]*group, 0, len(groups)), slices.Grow(t.groups, len(groups))
	for i, rows := range s.RowGroups() {
		g := &groups[i]
		g.payload, g.RowGroup, g.ordinal = p, rows, i
		p.groups, t.groups = append(p.groups, g), append(t.groups, g)
		g.id = uint32(len(t.groups))
	}
	t.payloads = append(t.payloads, p)
}

func (p *payload) findNames(template *naming.Template) {
	schema := p.file.Schema()
	if n := schema.Find(p.file.env.Options.NameColumn); p.describedBy(n) {
		p.nameColumn, p.names = n, []*parquet.Node{n}
	}
	if p.Path != nil {
		p.names = append(p.names, p.Path)
	}
	p.names = append(p.names, p.beside(func(n *parquet.Node) int {
		if n.Type != parquet.ByteArray {
			return -1
		}
		return naming.ColumnRank(n.Name)
	})...)
	if template == nil {
		return
	}
	p.fields = map[string]*parquet.Node{}
	for _, field := range template.Fields() {
		if n := schema.Find(field); !p.file.isBuiltIn(field) && p.describedBy(n) {
			p.fields[field] = n
		}
	}
}

func (p *payload) findAttributes() {
	first := func(fits func(*parquet.Node) bool, names ...string) *parquet.Node {
		found := p.beside(func(n *parquet.Node) int {
			if !fits(n) {
				return -1
			}
			return slices.Index(names, strings.ToLower(n.Name))
		})
		return append(found, nil)[0]
	}
	p.mtime = first(celltext.HoldsTime, "mtime", "modificationtime")
	p.length = first(p.couldBeLength, "length")
	if !schema.HasTreeColumns(p.file.Schema()) {
		return
	}
	isBytes := func(n *parquet.Node) bool { return n.Type == parquet.ByteArray }
	p.path, p.rawPath, p.target = first(isBytes, "path"), first(isBytes, "raw_path"), first(isBytes, "link_target")
	p.mode, p.uid, p.gid = first(celltext.IsInteger, "mode"), first(celltext.IsInteger, "uid"), first(celltext.IsInteger, "gid")
	if p.mtime != nil && p.mtime.Unit > 1 {
		p.nanos = first(celltext.IsInteger, "mtime_nanos")
	}
	// Some engines turn the map into a list of pairs, which has the same leaves.
	if xattrs := p.file.Schema().Root().Child("xattrs"); xattrs != nil {
		leaves := xattrs.Columns()
		fits := func(n *parquet.Node) bool {
			return isBytes(n) && n.MaxRep() == 1 && n.Repetition != parquet.Repeated && n.Parent() == leaves[0].Parent() &&
				!p.file.holdsPayload(n) && p.file.hasKeyFor(n)
		}
		if len(leaves) == 2 && fits(leaves[0]) && fits(leaves[1]) {
			p.xattrName, p.xattrValue = leaves[0], leaves[1]
		}
	}
}

// couldBeLength passes over a column that may be about another of a row's files.
func (p *payload) couldBeLength(n *parquet.Node) bool {
	return celltext.IsInteger(n) && n.MaxRep() == len(p.lists) &&
		!slices.ContainsFunc(p.file.columns, func(c *filevalue.Column) bool { return c != p.Column && isWithin(c.Node, n.Parent()) })
}

// beside returns the scalar columns that have a rank: the payload's siblings,
// best first, then those of each group further out.
func (p *payload) beside(rank func(*parquet.Node) int) (found []*parquet.Node) {
	for scope := p.Node.Parent(); scope != nil; scope = scope.Parent() {
		start := len(found)
		for _, n := range scope.Children {
			if p.describedBy(n) && rank(n) >= 0 && !p.file.holdsPayload(n) && !isAdded(p.file.File, n) && p.file.hasKeyFor(n) {
				found = append(found, n)
			}
		}
		slices.SortStableFunc(found[start:], func(a, b *parquet.Node) int { return rank(a) - rank(b) })
	}
	return found
}

// describedBy reports whether a column has one entry for each value, or for each
// list of them.
func (p *payload) describedBy(n *parquet.Node) bool {
	if n == nil || n.Type == parquet.Group {
		return false
	}
	for ; n != nil; n = n.Parent() {
		if n.Repetition == parquet.Repeated {
			return slices.Contains(p.lists, n)
		}
	}
	return true
}

func (p *payload) isMapValue() bool {
	return len(p.lists) > 0 && celltext.HasScalarKey(p.lists[len(p.lists)-1])
}

// checkNameColumns refuses a column that the user named and no shard can give.
func (t *table) checkNameColumns() error {
	check := func(flag, path string, of func(*payload) *parquet.Node) error {
		found := false
		for _, p := range t.payloads {
			n := of(p)
			if n == nil {
				continue
			}
			found = true
			if err := p.file.checkKey(n); err != nil {
				return err
			}
		}
		if found {
			return nil
		}
		return fmt.Errorf("%s: there is no column %q with one value for each file; %s can take %s", t.name, path, flag, t.payloads[0].scalars())
	}
	if path := t.env.Options.NameColumn; path != "" {
		if err := check("--name-column", path, func(p *payload) *parquet.Node { return p.nameColumn }); err != nil {
			return err
		}
	}
	if t.template == nil {
		return nil
	}
	for _, field := range slices.DeleteFunc(t.template.Fields(), t.shards[0].isBuiltIn) {
		if err := check("besides {row}, {name}, {stem} and {ext}, --name", field, func(p *payload) *parquet.Node { return p.fields[field] }); err != nil {
			return err
		}
	}
	return nil
}

func (p *payload) scalars() string {
	const most = 40
	var paths []string
	for _, n := range p.file.Schema().Columns() {
		if p.describedBy(n) && n != p.Inline && len(paths) < most {
			paths = append(paths, n.Path())
		}
	}
	return cmp.Or(strings.Join(paths, ", "), "no column of this table")
}

package celltext

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/codec/arrow"
	"github.com/parquetfs/parquetfs/internal/parquet"
)

// Rules says what the cells of a file may hold, beyond what its schema does. The zero
// value adds nothing. A copy may be given other Labels.
type Rules struct {
	Labels Labels
	lists  map[*parquet.Node]listRule // by the repeated node
	// enums has the values of each Enum of Polars, which reads any other as a null.
	enums map[*parquet.Node][]string
	// Categoricals has the leaves that Arrow reads as a dictionary, and how many values each can have.
	Categoricals map[*parquet.Node]int
}

type listRule struct {
	length int // 0 for any
	// isFixed is set for Arrow's fixed-size list, which pyarrow cannot read a null into.
	isFixed bool
	// isDense is set for a dimension of an Array2D or the like, whose items cannot be null.
	isDense bool
}

// NewRules goes by some features, and by the Arrow schema in a file's footer.
func NewRules(file *parquet.File, features card.Features) Rules {
	r := Rules{Labels: LabelsOf(file.Schema(), features), lists: map[*parquet.Node]listRule{}, enums: map[*parquet.Node][]string{}}
	r.Categoricals = map[*parquet.Node]int{}
	stored, _ := arrow.Decode(file.Value(card.ArrowKey)) // most writers leave it out
	for _, column := range file.Schema().Columns() {
		var path []string
		depth := 0 // among the lists of the field at path
		for _, n := range lineage(column) {
			if !IsWrapped(n) {
				path, depth = append(path, n.Name), 0
			}
			if n.Repetition != parquet.Repeated {
				continue
			}
			var rule listRule
			if lengths := features.Lengths(path...); depth < len(lengths) {
				rule.length, rule.isDense = lengths[depth], len(lengths)-depth <= features.Dimensions(path...)
			}
			if lengths := stored.Lengths(path...); depth < len(lengths) && lengths[depth] > 0 {
				rule.length, rule.isFixed = lengths[depth], true
			}
			r.lists[n] = rule
			depth++
		}
		r.enums[column] = stored.Enum(path...)
		if limit := stored.MaxCategories(path...); limit > 0 && column.Type == parquet.ByteArray {
			r.Categoricals[column] = limit
		}
	}
	return r
}

// lineage lists the nodes from a top-level field down to n.
func lineage(n *parquet.Node) (nodes []*parquet.Node) {
	for ; n.Parent() != nil; n = n.Parent() {
		nodes = append(nodes, n)
	}
	slices.Reverse(nodes)
	return nodes
}

// place spells where a value is in its row, as in objects.bbox[2]. indexes has its
// position in each list around it, and may have more.
func place(n *parquet.Node, indexes []int) string {
	var out strings.Builder
	for _, step := range lineage(n) {
		if !IsWrapped(step) {
			out.WriteString("." + step.Name)
		}
		if step.Repetition == parquet.Repeated && step.MaxRep() <= len(indexes) {
			fmt.Fprintf(&out, "[%d]", indexes[step.MaxRep()-1])
		}
	}
	return strings.TrimPrefix(out.String(), ".")
}

// Check says why pyarrow, Polars or `datasets` could not load a cell, which may be a Null.
func (r Rules) Check(cell Cell) error {
	columns := make([]*parquet.Node, 0, len(cell))
	for column := range cell {
		columns = append(columns, column)
	}
	slices.SortFunc(columns, func(a, b *parquet.Node) int { return a.Index() - b.Index() })
	for _, column := range columns {
		c := checker{Rules: r, column: column, entries: cell[column]}
		if column.MaxRep() > 0 {
			c.repeated = slices.DeleteFunc(lineage(column), func(n *parquet.Node) bool { return n.Repetition != parquet.Repeated })
		}
		if err := c.item(); err != nil {
			return err
		}
	}
	return nil
}

// checker walks the entries that one column has in a row.
type checker struct {
	Rules
	column   *parquet.Node
	repeated []*parquet.Node // its lists, from the outermost
	entries  []parquet.Entry // that are left
	indexes  []int           // in each list that has been entered
}

// item checks the next value, or the next list if there is one more level of them.
func (c *checker) item() error {
	if len(c.entries) == 0 {
		return nil
	}
	if len(c.indexes) < len(c.repeated) {
		return c.list(c.repeated[len(c.indexes)])
	}
	e := c.entries[0]
	c.entries = c.entries[1:]
	classes, enum := c.Labels[c.column], c.enums[c.column]
	switch {
	case e.Def < c.column.MaxDef() && c.isInDenseList():
		return fmt.Errorf("%s cannot be null", place(c.column, c.indexes))
	case e.Def < c.column.MaxDef():
	case IsText(c.column) && !utf8.Valid(e.Value):
		return fmt.Errorf("%s takes UTF-8 text", place(c.column, c.indexes))
	case enum != nil && !slices.Contains(enum, string(e.Value)):
		return fmt.Errorf("%s is a Polars Enum, and takes only its %d values; to add one, cast the column in Polars", place(c.column, c.indexes), len(enum))
	case classes != nil && (e.Int() < unlabelled || e.Int() >= int64(len(classes))):
		return fmt.Errorf("%s has only %d classes, numbered from 0", place(c.column, c.indexes), len(classes))
	}
	return nil
}

func (c *checker) isInDenseList() bool {
	return len(c.indexes) > 0 && c.lists[c.repeated[len(c.indexes)-1]].isDense
}

func (c *checker) list(n *parquet.Node) error {
	rule, first := c.lists[n], c.entries[0]
	isNull := first.Def < n.MaxDef()-1
	count := 0
	if first.Def < n.MaxDef() {
		c.entries = c.entries[1:]
	}
	for first.Def >= n.MaxDef() && (count == 0 || len(c.entries) > 0 && c.entries[0].Rep == n.MaxRep()) {
		c.indexes = append(c.indexes, count)
		if err := c.item(); err != nil {
			return err
		}
		c.indexes = c.indexes[:len(c.indexes)-1]
		count++
	}
	switch {
	case isNull && rule.isFixed:
		return fmt.Errorf("%s needs %s, and cannot be null", place(n, c.indexes), c.items(n, rule.length))
	case isNull && c.isInDenseList():
		return fmt.Errorf("%s cannot be null", place(n, c.indexes))
	case !isNull && rule.length > 0 && count != rule.length:
		return fmt.Errorf("%s has %s, and needs %d", place(n, c.indexes), c.items(n, count), rule.length)
	}
	return nil
}

// items spells a count of a list's items.
func (c *checker) items(list *parquet.Node, count int) string {
	noun := "item"
	isNumber := IsInteger(c.column) || c.column.Type == parquet.Float || c.column.Type == parquet.Double
	if isNumber && list.MaxRep() == c.column.MaxRep() && len(list.Columns()) == 1 {
		noun = "number"
	}
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}

// Follow gives a field the rules that from has for its twin in another schema.
func (r *Rules) Follow(field *parquet.Node, from Rules, twin *parquet.Node) {
	if r.lists == nil {
		r.Labels, r.lists, r.enums = Labels{}, map[*parquet.Node]listRule{}, map[*parquet.Node][]string{}
		r.Categoricals = map[*parquet.Node]int{}
	}
	if limit := from.Categoricals[twin]; limit > 0 {
		r.Categoricals[field] = limit
	}
	r.lists[field], r.enums[field] = from.lists[twin], from.enums[twin]
	if names := from.Labels[twin]; names != nil {
		r.Labels[field] = names
	}
	for i, child := range field.Children {
		r.Follow(child, from, twin.Children[i])
	}
}

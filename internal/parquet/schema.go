package parquet

import (
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Type is how a column's values are stored.
type Type int32

// The physical types, and Group for a node that has children instead.
const (
	Group Type = iota
	Boolean
	Int32
	Int64
	Int96
	Float
	Double
	ByteArray
	FixedLenByteArray
)

// String returns the type's name in a printed schema, such as "binary".
func (t Type) String() string {
	return format.NameOf(t, "group", "boolean", "int32", "int64", "int96", "float", "double", "binary", "fixed_len_byte_array")
}

// stored is the type's number in the footer, which has none for a group.
func (t Type) stored() int32 { return int32(t - Boolean) }

// Repetition is how often a node occurs in its parent.
type Repetition int32

// The repetitions.
const (
	Required Repetition = iota
	Optional
	Repeated
)

// String returns "required", "optional" or "repeated".
func (r Repetition) String() string { return format.NameOf(r, "required", "optional", "repeated") }

// Node is a field of a schema: a column, or a group of fields. Describe fields
// with Nodes and pass them to [NewSchema], which copies them. Only the copies know
// their path, levels and index, and they must not be changed.
type Node struct {
	Name       string        // within its parent; it may hold dots
	Type       Type          // Group, unless the node is a column
	Repetition Repetition    // whether it can be null, or occur many times
	Annotation Annotation    // what the stored values mean
	Children   []*Node       // the fields of a Group
	Width      int           // the length of a FixedLenByteArray
	Scale      int           // the number of decimal places under AsDecimal
	Unit       time.Duration // what one counts for under AsTime and AsTimestamp

	parent         *Node
	maxDef, maxRep int
	index          int
	// stored is the element that the node was read from, with all that this
	// package does not interpret.
	stored *format.SchemaElement
}

// Parent returns the group that holds n, or nil for the root.
func (n *Node) Parent() *Node { return n.parent }

// Child returns the field of n with this exact name, or nil.
func (n *Node) Child(name string) *Node {
	for _, child := range n.Children {
		if child.Name == name {
			return child
		}
	}
	return nil
}

// Path returns the names from the top of the schema to n, joined by dots.
func (n *Node) Path() string { return strings.Join(n.pathParts(), ".") }

func (n *Node) pathParts() []string {
	var parts []string
	for ; n.parent != nil; n = n.parent {
		parts = append(parts, n.Name)
	}
	slices.Reverse(parts)
	return parts
}

// MaxDef is the definition level at which n is not null.
func (n *Node) MaxDef() int { return n.maxDef }

// MaxRep is the number of repeated nodes from the top down to n.
func (n *Node) MaxRep() int { return n.maxRep }

// Index is a column's position in Schema.Columns.
func (n *Node) Index() int { return n.index }

// Columns returns the columns at or below n, in order.
func (n *Node) Columns() []*Node {
	if n.Type != Group {
		return []*Node{n}
	}
	var columns []*Node
	for _, child := range n.Children {
		columns = append(columns, child.Columns()...)
	}
	return columns
}

// valueWidth is the length of each value, or 0 if that varies.
func (n *Node) valueWidth() int {
	return [...]int{Boolean: 1, Int32: 4, Int64: 8, Int96: 12, Float: 4, Double: 8, ByteArray: 0, FixedLenByteArray: n.Width}[n.Type]
}

// Schema is the tree of fields that all rows of a file have.
type Schema struct {
	root    *Node
	columns []*Node
}

// NewSchema makes a schema from copies of its top-level fields. A field may
// come from another schema, and then keeps whatever its file said about it.
func NewSchema(fields ...*Node) (*Schema, error) {
	return newSchema(&Node{Name: "schema", Children: fields})
}

func newSchema(root *Node) (*Schema, error) {
	s := &Schema{}
	var err error
	s.root, err = s.addCopy(root, nil, 0)
	return s, err
}

func (s *Schema) addCopy(from, parent *Node, depth int) (*Node, error) {
	n := *from
	n.parent, n.maxDef, n.maxRep, n.index = parent, 0, 0, len(s.columns)
	if parent != nil {
		n.maxDef, n.maxRep = parent.maxDef, parent.maxRep
		if n.Repetition != Required {
			n.maxDef++
		}
		if n.Repetition == Repeated {
			n.maxRep++
		}
	}
	switch {
	case depth > maxSchemaDepth:
		return nil, errSchemaDepth
	case n.Type < Group || n.Type > FixedLenByteArray, n.Repetition < Required || n.Repetition > Repeated,
		n.Type == FixedLenByteArray && n.Width < 1, n.Type != Group && len(n.Children) > 0:
		return nil, corrupt.Errorf("the schema's field %q has no valid type", n.Name)
	case n.Type != Group:
		s.columns = append(s.columns, &n)
	}
	n.Children = slices.Clone(n.Children)
	for i, child := range n.Children {
		var err error
		n.Children[i], err = s.addCopy(child, &n, depth+1)
		if err != nil {
			return nil, err
		}
	}
	return &n, nil
}

var errSchemaDepth = corrupt.Errorf("the schema is nested deeper than the limit of %d", maxSchemaDepth)

// Root returns the group that holds the top-level fields.
func (s *Schema) Root() *Node { return s.root }

// Columns returns the leaves, in the order of a row group's chunks.
func (s *Schema) Columns() []*Node { return s.columns }

// Find returns the node with this dotted path, or nil.
func (s *Schema) Find(path string) *Node { return findBelow(s.root, path) }

// findBelow does not split the path, because a name may hold dots.
func findBelow(n *Node, path string) *Node {
	if child := n.Child(path); child != nil {
		return child
	}
	for _, child := range n.Children {
		if rest, below := strings.CutPrefix(path, child.Name+"."); below {
			if found := findBelow(child, rest); found != nil {
				return found
			}
		}
	}
	return nil
}

func parseSchema(elements []format.SchemaElement) (*Schema, error) {
	if len(elements) > maxSchemaNodes {
		return nil, corrupt.Errorf("the schema has %d fields, over the limit of %d", len(elements), maxSchemaNodes)
	}
	var parse func(depth int) (*Node, error)
	parse = func(depth int) (*Node, error) {
		if depth > maxSchemaDepth {
			return nil, errSchemaDepth
		}
		if len(elements) == 0 {
			return nil, corrupt.Errorf("the schema ends inside a group")
		}
		e := &elements[0]
		elements = elements[1:]
		n := &Node{Name: e.Name, Repetition: Repetition(deref(e.Repetition)), Width: int(deref(e.TypeLength)), stored: e}
		n.Annotation, n.Scale, n.Unit = annotationOf(e)
		if e.Type != nil && deref(e.NumChildren) == 0 && depth > 0 {
			n.Type = Type(*e.Type) + Boolean
		}
		for range deref(e.NumChildren) {
			child, err := parse(depth + 1)
			if err != nil {
				return nil, err
			}
			n.Children = append(n.Children, child)
		}
		return n, nil
	}
	root, err := parse(0)
	if err != nil {
		return nil, err
	}
	if len(elements) > 0 {
		return nil, corrupt.Errorf("the schema has %d fields outside its root", len(elements))
	}
	return newSchema(root)
}

// appendElements flattens n for the footer.
func (n *Node) appendElements(out []format.SchemaElement) []format.SchemaElement {
	out = append(out, n.element())
	for _, child := range n.Children {
		out = child.appendElements(out)
	}
	return out
}

func (n *Node) element() (e format.SchemaElement) {
	if n.stored != nil {
		e = *n.stored
	}
	if was, _, _ := annotationOf(&e); was != n.Annotation {
		e.ConvertedType, e.LogicalType = n.storedAnnotation()
		if e.LogicalType != nil && e.LogicalType.Decimal != nil {
			e.Scale, e.Precision = &e.LogicalType.Decimal.Scale, e.LogicalType.Decimal.Precision
		}
	}
	e.Name = n.Name
	if n.parent != nil {
		e.Repetition = new(int32(n.Repetition))
	}
	if n.Type == Group {
		e.NumChildren = new(int32(len(n.Children)))
	} else {
		e.Type = new(n.Type.stored())
	}
	if n.Type == FixedLenByteArray {
		e.TypeLength = new(int32(n.Width))
	}
	return e
}

// deref returns an optional field, or zero if it is absent.
func deref[T bool | int16 | int32 | int64 | string](field *T) T {
	if field == nil {
		var zero T
		return zero
	}
	return *field
}

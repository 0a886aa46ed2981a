package delta

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

const lastIDProperty = "delta.columnMapping.maxColumnId"

// AddColumns adds nullable columns at the end of the schema.
func (t *Transaction) AddColumns(columns []*parquet.Node) (err error) {
	for _, column := range columns {
		t.next, err = t.next.with(t.protocol, column)
		if err != nil {
			return err
		}
	}
	return nil
}

// CheckNewColumns says why AddColumns would fail.
func (s *Snapshot) CheckNewColumns(columns []*parquet.Node) error {
	trial := Transaction{Snapshot: s, next: *s.metadata}
	return trial.AddColumns(columns)
}

func (m metadata) with(p *protocol, column *parquet.Node) (metadata, error) {
	fields, _, err := m.columns(p)
	if err != nil {
		return m, err
	}
	taken := []string{"_change_type", "_commit_version", "_commit_timestamp"}
	for _, f := range fields {
		taken = append(taken, f.Name)
	}
	if i := slices.IndexFunc(taken, func(name string) bool { return strings.EqualFold(name, column.Name) }); i >= 0 {
		return m, fmt.Errorf("the new column %s would be taken for %s, since Delta ignores letter case; give it another name", column.Name, taken[i])
	}
	mode, _ := m.mapping(p) // columns has checked it
	b := &schemaBuilder{isMapped: mode != "none", hasLocalTimes: slices.Contains(p.WriterFeatures, "timestampNtz")}
	b.lastID, err = strconv.Atoi(m.property(lastIDProperty))
	if b.isMapped && err != nil {
		return m, lake.Damaged("its log", fmt.Errorf("it maps columns, and has no %s", lastIDProperty))
	}
	field, err := b.field(column)
	if err != nil {
		return m, err
	}
	var schema struct {
		Type   string            `json:"type"`
		Fields []json.RawMessage `json:"fields"`
	}
	if err := json.Unmarshal([]byte(m.SchemaString), &schema); err != nil {
		return m, err
	}
	schema.Fields = append(schema.Fields, field)
	text, err := json.Marshal(schema)
	m.SchemaString = string(text)
	if b.isMapped {
		m.Configuration = maps.Clone(m.Configuration)
		m.Configuration[lastIDProperty] = strconv.Itoa(b.lastID)
	}
	return m, err
}

// schemaBuilder describes new fields as a table's schema does.
type schemaBuilder struct {
	isMapped, hasLocalTimes bool
	lastID                  int
}

func (b *schemaBuilder) field(n *parquet.Node) (_ json.RawMessage, err error) {
	field := structField{Name: n.Name, Nullable: new(true)}
	if b.isMapped {
		b.lastID++
		field.Metadata.ID, field.Metadata.PhysicalName = new(int32(b.lastID)), "col-"+newUUID()
	} else if strings.ContainsAny(n.Name, " ,;{}()\n\t=") {
		return nil, fmt.Errorf("a Delta table without column mapping cannot have a column called %q; leave out spaces and ,;{}()=", n.Name)
	}
	field.Type, err = b.typeOf(n)
	if err != nil {
		return nil, err
	}
	return json.Marshal(field)
}

func (b *schemaBuilder) typeOf(n *parquet.Node) (json.RawMessage, error) {
	switch {
	case n.Annotation == parquet.AsList && len(n.Children) == 1 && len(n.Children[0].Children) == 1:
		element, err := b.typeOf(n.Children[0].Children[0])
		return fmt.Appendf(nil, `{"type":"array","elementType":%s,"containsNull":true}`, element), err
	case n.Type == parquet.Group && n.Annotation == parquet.Unannotated && len(n.Children) > 0:
		var fields []string
		for _, child := range n.Children {
			field, err := b.field(child)
			if err != nil {
				return nil, err
			}
			fields = append(fields, string(field))
		}
		return fmt.Appendf(nil, `{"type":"struct","fields":[%s]}`, strings.Join(fields, ",")), nil
	}
	name := primitiveOf(n)
	switch {
	case name == "":
		return nil, fmt.Errorf("Delta has no type for the values of the new column %s; give them as text", n.Name) //nolint:staticcheck // a name
	case name == "timestamp_ntz" && !b.hasLocalTimes:
		return nil, fmt.Errorf("the new column %s would hold times without a zone, which needs the feature timestampNtz; "+
			"add the column with the table's engine first, or give the times in a CSV file, which keeps them as text", n.Name)
	}
	return json.Marshal(name)
}

// primitiveOf returns "" unless Delta has a type for a column.
func primitiveOf(n *parquet.Node) string {
	switch {
	case celltext.IsText(n):
		return "string"
	case n.Annotation == parquet.AsDate:
		return "date"
	case n.Annotation == parquet.AsTimestamp && parquet.SameType(n, n.With(parquet.Details{NoZone: true})):
		return "timestamp_ntz"
	case n.Annotation == parquet.AsTimestamp:
		return "timestamp"
	case n.Annotation != parquet.Unannotated:
		return ""
	}
	return map[parquet.Type]string{
		parquet.Boolean: "boolean", parquet.Int32: "integer", parquet.Int64: "long",
		parquet.Float: "float", parquet.Double: "double", parquet.ByteArray: "binary",
	}[n.Type]
}

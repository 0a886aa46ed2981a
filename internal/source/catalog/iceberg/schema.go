package iceberg

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// dataType is a schema, or a type that is not a primitive.
type dataType struct {
	SchemaID            int `json:"schema-id"`
	Type                string
	Fields              []structField
	Element, Key, Value json.RawMessage
	ElementID           int32 `json:"element-id"`
	KeyID               int32 `json:"key-id"`
	ValueID             int32 `json:"value-id"`
}

type structField struct {
	ID      int32
	Name    string
	Type    json.RawMessage
	Default json.RawMessage `json:"initial-default"`
}

// mappedField gives a field's names in data files that have no field ids.
type mappedField struct {
	ID     *int32 `json:"field-id"`
	Names  []string
	Fields []mappedField
}

// nameMapping is those names by field id.
type nameMapping map[int32][]string

func (m nameMapping) add(fields []mappedField) {
	for _, f := range fields {
		m.add(f.Fields)
		if f.ID != nil {
			m[*f.ID] = f.Names
		}
	}
}

func (r *reader) readSchemas(shown int) error {
	names := nameMapping{}
	if text := r.Properties["schema.name-mapping.default"]; text != "" {
		var fields []mappedField
		if err := json.Unmarshal([]byte(text), &fields); err != nil {
			return fmt.Errorf("its name mapping: %w", err)
		}
		names.add(fields)
	}
	first := slices.IndexFunc(r.Schemas, func(t dataType) bool { return t.SchemaID == shown })
	if first < 0 {
		return fmt.Errorf("it lacks schema %d", shown)
	}
	newestFirst := slices.SortedStableFunc(slices.Values(r.Schemas), func(a, b dataType) int { return cmp.Compare(b.SchemaID, a.SchemaID) })
	for _, schema := range slices.Concat(r.Schemas[first:first+1], newestFirst) {
		fields, err := names.fields(schema.Fields, 0)
		if err != nil {
			return err
		}
		r.schemas = append(r.schemas, fields)
	}
	return nil
}

func (m nameMapping) fields(parts []structField, depth int) (fields []lake.Field, err error) {
	if depth > lake.MaxDepth {
		return nil, lake.ErrTooDeep
	}
	for _, part := range parts {
		f := lake.Field{Name: part.Name, ID: part.ID, ByID: true, StoredNames: m[part.ID]}
		if json.Unmarshal(part.Type, &f.Type) != nil {
			f.Type, f.Fields, err = m.nested(part.Type, depth)
		} else if f.Type == lake.List || f.Type == lake.Map {
			err = fmt.Errorf("the %s %q does not say what it holds", f.Type, f.Name)
		}
		if err != nil {
			return nil, err
		}
		f.Default, err = parseValue(f, part.Default)
		if err != nil {
			return nil, fmt.Errorf("the default of %q: %w", f.Name, err)
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func (m nameMapping) nested(text []byte, depth int) (kind string, fields []lake.Field, err error) {
	var t dataType
	if err := json.Unmarshal(text, &t); err != nil {
		return "", nil, err
	}
	switch t.Type {
	case lake.List:
		t.Fields = []structField{{ID: t.ElementID, Type: t.Element}}
	case lake.Map:
		t.Fields = []structField{{ID: t.KeyID, Type: t.Key}, {ID: t.ValueID, Type: t.Value}}
	}
	fields, err = m.fields(t.Fields, depth+1)
	return t.Type, fields, err
}

// fieldPath is a field and the structs around it, outermost first.
type fieldPath []lake.Field

func (p fieldPath) String() string {
	var names []string
	for _, f := range p {
		names = append(names, f.Name)
	}
	return strings.Join(names, ".")
}

func (p fieldPath) leaf() lake.Field { return p[len(p)-1] }

// isScalar reports whether the field has one plain value in each row.
func (p fieldPath) isScalar() bool {
	isInCollection := slices.ContainsFunc(p[:len(p)-1], func(f lake.Field) bool { return f.Type != lake.Struct })
	return !isInCollection && p.leaf().Node().Type != parquet.Group
}

// find returns nil for an id that no schema has.
func (r *reader) find(id int32) (path fieldPath, isShown bool) {
	for i, fields := range r.schemas {
		if path := findIn(fields, id); path != nil {
			return path, i == 0
		}
	}
	return nil, false
}

func findIn(fields []lake.Field, id int32) fieldPath {
	for _, f := range fields {
		if f.ID == id {
			return fieldPath{f}
		}
		if below := findIn(f.Fields, id); below != nil {
			return append(fieldPath{f}, below...)
		}
	}
	return nil
}

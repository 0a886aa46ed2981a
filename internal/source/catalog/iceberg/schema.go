package iceberg

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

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
		if m.add(f.Fields); f.ID != nil {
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
	for _, schema := range slices.Concat(r.Schemas[first:first+1], r.Schemas) {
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
		if json.Unmarshal(part.Type, &f.Type) == nil {
			f.Default, err = parseDefault(f.Type, part.Default)
		} else {
			f.Type, f.Fields, err = m.nested(part.Type, depth)
		}
		if err != nil {
			return nil, err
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

func parseDefault(kind string, raw json.RawMessage) (lake.Value, error) {
	text := string(raw)
	if text == "" || text == "null" {
		return lake.Value{}, nil
	}
	_ = json.Unmarshal(raw, &text) // a number or a boolean is its own text
	if kind == "binary" || strings.HasPrefix(kind, "fixed") {
		data, err := hex.DecodeString(text)
		return lake.Value{Text: string(data), Valid: true}, err
	}
	return lake.Value{Text: text, Valid: true}, nil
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

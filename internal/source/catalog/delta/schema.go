package delta

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

type protocol struct {
	MinReaderVersion int
	ReaderFeatures   []string
}

// knownFeatures are those that we read, or that ask nothing of a reader who
// shows values as they are stored.
var knownFeatures = []string{
	"columnMapping", "deletionVectors", "v2Checkpoint", "timestampNtz", "vacuumProtocolCheck",
	"typeWidening", "typeWidening-preview", "variantType", "variantType-preview",
}

func (p *protocol) check() error {
	if p.MinReaderVersion > 3 {
		return lake.Unsupported("it needs version %d of Delta's reader protocol", p.MinReaderVersion)
	}
	for _, feature := range p.ReaderFeatures {
		if !slices.Contains(knownFeatures, feature) {
			return lake.Unsupported("it needs the reader feature %q", feature)
		}
	}
	return nil
}

type metadata struct {
	Format           struct{ Provider string }
	SchemaString     string
	PartitionColumns []string
	Configuration    map[string]string
}

// partitionColumn has the key under which an add gives the column's value.
type partitionColumn struct{ name, key string }

func (m *metadata) columns(p *protocol) ([]lake.Field, []partitionColumn, error) {
	if provider := m.Format.Provider; provider != "" && !strings.EqualFold(provider, "parquet") {
		return nil, nil, lake.Unsupported("its data files are %q", provider)
	}
	mode := mapping(strings.ToLower(cmp.Or(m.Configuration["delta.columnMapping.mode"], "none")))
	switch {
	case p.MinReaderVersion < 2: // the property means nothing yet
		mode = "none"
	case mode != "none" && mode != "name" && mode != "id":
		return nil, nil, lake.Unsupported("it maps columns by %q", mode)
	}
	top, err := mode.parse([]byte(m.SchemaString), 0)
	if err != nil {
		return nil, nil, lake.Damaged("the schema in its log", err)
	}
	var schema dataType
	_ = json.Unmarshal([]byte(m.SchemaString), &schema) // it has just parsed
	var partitions []partitionColumn
	for _, name := range m.PartitionColumns {
		i := slices.IndexFunc(schema.Fields, func(f structField) bool { return strings.EqualFold(f.Name, name) })
		if i < 0 {
			return nil, nil, lake.Damaged("the schema in its log", fmt.Errorf("it lacks the partition column %q", name))
		}
		partitions = append(partitions, partitionColumn{schema.Fields[i].Name, mode.storedName(schema.Fields[i])})
	}
	return top.Fields, partitions, nil
}

// dataType is a type that is not a primitive.
type dataType struct {
	Type                            string
	Fields                          []structField
	ElementType, KeyType, ValueType json.RawMessage
}

type structField struct {
	Name     string
	Type     json.RawMessage
	Metadata struct {
		ID           *int32 `json:"delta.columnMapping.id"`
		PhysicalName string `json:"delta.columnMapping.physicalName"`
	}
}

// mapping is how columns are found in data files: "none", "name" or "id".
type mapping string

func (m mapping) storedName(f structField) string {
	if m == "none" {
		return f.Name
	}
	return cmp.Or(f.Metadata.PhysicalName, f.Name)
}

var primitives = map[string]string{"byte": "int", "short": "int", "integer": "int", "timestamp": "timestamptz", "timestamp_ntz": "timestamp"}

// parse returns a field that has only its type.
func (m mapping) parse(text []byte, depth int) (field lake.Field, err error) {
	if depth > 0 && json.Unmarshal(text, &field.Type) == nil {
		return lake.Field{Type: cmp.Or(primitives[field.Type], field.Type)}, nil
	}
	if depth > lake.MaxDepth {
		return field, lake.ErrTooDeep
	}
	var t dataType
	if err := json.Unmarshal(text, &t); err != nil {
		return field, err
	}
	var parts []structField
	switch t.Type {
	case "struct":
		field.Type, parts = lake.Struct, t.Fields
	case "array":
		field.Type, parts = lake.List, []structField{{Type: t.ElementType}}
	case "map":
		field.Type, parts = lake.Map, []structField{{Type: t.KeyType}, {Type: t.ValueType}}
	}
	for _, part := range parts {
		child, err := m.parse(part.Type, depth+1)
		if err != nil {
			return field, err
		}
		switch child.Name = part.Name; {
		case field.Type != lake.Struct:
		case m != "id":
			child.StoredNames = []string{m.storedName(part)}
		case part.Metadata.ID == nil:
			return field, fmt.Errorf("the column %q has no id", part.Name)
		default:
			child.ID, child.ByID = *part.Metadata.ID, true
		}
		field.Fields = append(field.Fields, child)
	}
	return field, nil
}

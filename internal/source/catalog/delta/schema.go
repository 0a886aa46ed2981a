package delta

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

type protocol struct {
	MinReaderVersion, MinWriterVersion int
	ReaderFeatures, WriterFeatures     []string
}

// supportedReaderFeatures are those that we read, or that ask nothing of a reader who
// shows values as they are stored.
var supportedReaderFeatures = []string{
	"columnMapping", "deletionVectors", "v2Checkpoint", "timestampNtz", "vacuumProtocolCheck",
	"typeWidening", "typeWidening-preview", "variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
}

func (p *protocol) check() error {
	if p.MinReaderVersion > 3 {
		return lake.Unsupported("it needs version %d of Delta's reader protocol", p.MinReaderVersion)
	}
	for _, feature := range p.ReaderFeatures {
		if !slices.Contains(supportedReaderFeatures, feature) {
			return lake.Unsupported("it needs the reader feature %q", feature)
		}
	}
	return nil
}

// mapsColumns reports whether delta.columnMapping.mode means anything.
func (p *protocol) mapsColumns() bool {
	return p.MinReaderVersion == 2 || p.MinReaderVersion > 2 && slices.Contains(p.ReaderFeatures, "columnMapping")
}

// metadata has every field, since a commit that adds a column must repeat them all.
type metadata struct {
	ID          string  `json:"id"`
	Name        *string `json:"name,omitempty"`
	Description *string `json:"description,omitempty"`
	CreatedTime *int64  `json:"createdTime,omitempty"`
	Format      struct {
		Provider string            `json:"provider"`
		Options  map[string]string `json:"options"`
	} `json:"format"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
}

const uniFormProperty = "delta.universalFormat.enabledFormats"

func (m *metadata) property(name string) string { return m.Configuration[name] }

func (m *metadata) isOn(property string) bool { return strings.EqualFold(m.property(property), "true") }

func (m *metadata) mapping(p *protocol) (mapping, error) {
	mode := mapping(strings.ToLower(cmp.Or(m.property("delta.columnMapping.mode"), "none")))
	switch {
	case !p.mapsColumns():
		return "none", nil
	case mode != "none" && mode != "name" && mode != "id":
		return "", lake.Unsupported("it maps columns by %q", mode)
	}
	return mode, nil
}

// PartitionColumn is a column whose value is in the log.
type PartitionColumn struct {
	lake.Field
	// StoredName is its key there.
	StoredName string
}

func (c PartitionColumn) valueIn(add *addFile) lake.Value {
	text := add.PartitionValues[c.StoredName]
	if text == "" { // which is a null too
		return lake.Value{}
	}
	return lake.Value{Text: c.Respell(text), Valid: true}
}

func (m *metadata) columns(p *protocol) ([]lake.Field, []PartitionColumn, error) {
	if provider := m.Format.Provider; provider != "" && !strings.EqualFold(provider, "parquet") {
		return nil, nil, lake.Unsupported("its data files are %q", provider)
	}
	mode, err := m.mapping(p)
	if err != nil {
		return nil, nil, err
	}
	top, err := mode.parse([]byte(m.SchemaString), 0)
	if err != nil {
		return nil, nil, lake.Damaged("the schema in its log", err)
	}
	if top.Type != lake.Struct {
		return nil, nil, lake.Damaged("the schema in its log", errors.New("it is not a struct"))
	}
	var schema dataType
	_ = json.Unmarshal([]byte(m.SchemaString), &schema) // it has just parsed
	var partitions []PartitionColumn
	for _, name := range m.PartitionColumns {
		i := slices.IndexFunc(schema.Fields, func(f structField) bool { return strings.EqualFold(f.Name, name) })
		if i < 0 {
			return nil, nil, lake.Damaged("the schema in its log", fmt.Errorf("it lacks the partition column %q", name))
		}
		partitions = append(partitions, PartitionColumn{top.Fields[i], mode.storedName(schema.Fields[i])})
	}
	return top.Fields, partitions, nil
}

// dataType is a type that is not a primitive.
type dataType struct {
	Type                            string
	Fields                          []structField
	ElementType, KeyType, ValueType json.RawMessage
	ContainsNull, ValueContainsNull *bool
	SQLType                         json.RawMessage // how a user-defined type is stored
}

type structField struct {
	Name     string          `json:"name"`
	Type     json.RawMessage `json:"type"`
	Nullable *bool           `json:"nullable"`
	Metadata struct {
		ID           *int32 `json:"delta.columnMapping.id,omitempty"`
		PhysicalName string `json:"delta.columnMapping.physicalName,omitempty"`
	} `json:"metadata"`
}

// mapping is how columns are found in data files: "none", "name" or "id".
type mapping string

func (m mapping) storedName(f structField) string {
	if m == "none" {
		return f.Name
	}
	return cmp.Or(f.Metadata.PhysicalName, f.Name)
}

// primitives has the types that package lake calls otherwise, without their lengths.
var primitives = map[string]string{
	"integer": "int", "timestamp": "timestamptz", "timestamp_ntz": "timestamp", "char": "string", "varchar": "string",
}

// parse returns a field that has only its type.
func (m mapping) parse(text []byte, depth int) (field lake.Field, err error) {
	if depth > 0 && json.Unmarshal(text, &field.Type) == nil {
		name, _, _ := strings.Cut(field.Type, "(")
		if name == lake.List || name == lake.Map {
			return field, fmt.Errorf("a %s does not say what it holds", name)
		}
		return lake.Field{Type: cmp.Or(primitives[name], field.Type)}, nil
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
	case "udt":
		if depth > 0 {
			return m.parse(t.SQLType, depth+1)
		}
	case "struct":
		field.Type, parts = lake.Struct, t.Fields
	case "array":
		field.Type, parts = lake.List, []structField{{Type: t.ElementType, Nullable: t.ContainsNull}}
	case "map":
		field.Type, parts = lake.Map, []structField{{Type: t.KeyType}, {Type: t.ValueType, Nullable: t.ValueContainsNull}}
	}
	for _, part := range parts {
		child, err := m.parse(part.Type, depth+1)
		if err != nil {
			return field, err
		}
		child.Name, child.IsRequired = part.Name, part.Nullable != nil && !*part.Nullable
		if m != "none" && part.Metadata.ID != nil {
			child.ID = *part.Metadata.ID
		}
		switch {
		case field.Type != lake.Struct:
		case m != "id":
			child.StoredNames = []string{m.storedName(part)}
		case part.Metadata.ID == nil:
			return field, fmt.Errorf("the column %q has no id", part.Name)
		default:
			child.ByID = true
		}
		field.Fields = append(field.Fields, child)
	}
	return field, nil
}

package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// supportedWriterFeatures are the writer features that we honour, or that ask nothing of a
// writer until the table's metadata uses them.
var supportedWriterFeatures = []string{
	"appendOnly", "changeDataFeed", "columnMapping", "deletionVectors", "inCommitTimestamp", "timestampNtz",
	"typeWidening", "typeWidening-preview",
	// These are about checkpoints, vacuuming and actions that we leave alone.
	"v2Checkpoint", "vacuumProtocolCheck", "checkpointProtection", "domainMetadata",
	// These are refused where they are used.
	"invariants", "checkConstraints", "generatedColumns", "identityColumns", "allowColumnDefaults",
	"icebergCompatV1", "icebergCompatV2", "icebergCompatV3",
	"variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
}

// columnFeatures has, by a key of a column's metadata, the feature that it puts to use.
var columnFeatures = map[string]string{
	"delta.invariants":           "an invariant (invariants)",
	"delta.generationExpression": "generated values (generatedColumns)",
	"delta.identity.start":       "identity values (identityColumns)",
	"delta.identity.step":        "identity values (identityColumns)",
	"CURRENT_DEFAULT":            "a default value (allowColumnDefaults)",
	"__CHAR_VARCHAR_TYPE_STRING": "a limit on its length (char or varchar)",
}

// CheckWritable names the first thing in use that a commit of ours would not respect.
func (s *Snapshot) CheckWritable() error {
	use := s.unsupportedFeature()
	if use == "" {
		return nil
	}
	return unwritable(use)
}

type unwritable string

func (u unwritable) Error() string {
	return string(u) + ", and parquetfs cannot write such a table; change the table with its own engine, " +
		"or make a copy elsewhere with `parquetfs convert` and change that"
}

func (unwritable) Unwrap() error { return errors.ErrUnsupported }

func (s *Snapshot) unsupportedFeature() string {
	if version := s.protocol.MinWriterVersion; version > 7 {
		return fmt.Sprintf("it needs version %d of Delta's writer protocol", version)
	}
	for _, feature := range s.protocol.WriterFeatures {
		if !slices.Contains(supportedWriterFeatures, feature) {
			return fmt.Sprintf("it has the writer feature %q", feature)
		}
	}
	for _, property := range slices.Sorted(maps.Keys(s.metadata.Configuration)) {
		folded := strings.ToLower(property)
		switch {
		case strings.HasPrefix(folded, "delta.constraints."):
			return fmt.Sprintf("it has the constraint %q (checkConstraints)", property[len("delta.constraints."):])
		case strings.HasPrefix(folded, "delta.enableicebergcompat") && s.metadata.isOn(property):
			return fmt.Sprintf("it has %s set (icebergCompat%s)", property, property[len("delta.enableIcebergCompat"):])
		}
	}
	if formats := s.metadata.property(uniFormProperty); formats != "" {
		return fmt.Sprintf("it keeps metadata for %s too (UniForm)", formats)
	}
	if use := unsupportedColumn([]byte(s.metadata.SchemaString), ""); use != "" {
		return use
	}
	for _, column := range s.Partitions {
		if column.Type == "binary" { // engines differ on how the log spells those
			return fmt.Sprintf("it is partitioned by the binary column %s", column.Name)
		}
	}
	return unsupportedType(s.Fields, "")
}

// unsupportedColumn looks through a type, which has parsed before.
func unsupportedColumn(text []byte, prefix string) string {
	var t struct {
		Fields []struct {
			Name     string
			Type     json.RawMessage
			Metadata map[string]json.RawMessage
		}
		ElementType, KeyType, ValueType json.RawMessage
	}
	if json.Unmarshal(text, &t) != nil {
		return "" // a primitive
	}
	for _, field := range t.Fields {
		for _, key := range slices.Sorted(maps.Keys(field.Metadata)) {
			if use := columnFeatures[key]; use != "" {
				return fmt.Sprintf("its column %s%s has %s", prefix, field.Name, use)
			}
		}
		if use := unsupportedColumn(field.Type, prefix+field.Name+"."); use != "" {
			return use
		}
	}
	for _, part := range [][]byte{t.ElementType, t.KeyType, t.ValueType} {
		if use := unsupportedColumn(part, prefix); use != "" {
			return use
		}
	}
	return ""
}

func unsupportedType(fields []lake.Field, parent string) string {
	for _, f := range fields {
		path := strings.Trim(parent+"."+f.Name, ".")
		switch {
		case f.Type == lake.Variant:
			return fmt.Sprintf("its column %s holds variants (variantType)", path)
		case len(f.Fields) == 0 && f.Node().Annotation == parquet.AsOther:
			return fmt.Sprintf("its column %s is of the type %q", path, f.Type)
		}
		if use := unsupportedType(f.Fields, path); use != "" {
			return use
		}
	}
	return ""
}

// IsAppendOnly reports whether rows may only be added.
func (s *Snapshot) IsAppendOnly() bool { return s.metadata.isOn("delta.appendOnly") }

// HasChangeFeed reports whether a commit that changes rows must say how.
func (s *Snapshot) HasChangeFeed() bool { return s.metadata.isOn("delta.enableChangeDataFeed") }

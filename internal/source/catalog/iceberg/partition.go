package iceberg

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hamba/avro/v2"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/avrofile"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

type partitionSpec struct {
	ID     int64 `json:"spec-id"`
	Fields []partitionField
}

type partitionField struct {
	SourceID  int32 `json:"source-id"`
	Transform string
}

// partitioner reads the partitions of one manifest.
type partitioner struct {
	partitionSpec
	// columns has the column of each field that is a shown column's own value, and nil for the others.
	columns []fieldPath
}

func (r *reader) partitioner(specID int64) (*partitioner, error) {
	i := slices.IndexFunc(r.PartitionSpecs, func(s partitionSpec) bool { return s.ID == specID })
	if i < 0 {
		return nil, fmt.Errorf("the table has no partition spec %d", specID)
	}
	p := &partitioner{partitionSpec: r.PartitionSpecs[i]}
	for _, field := range p.Fields {
		column, isShown := r.find(field.SourceID)
		if !isShown || field.Transform != "identity" {
			column = nil
		}
		p.columns = append(p.columns, column)
	}
	return p, nil
}

// isWhole reports whether the spec leaves the table in one piece.
func (s partitionSpec) isWhole() bool {
	return !slices.ContainsFunc(s.Fields, func(f partitionField) bool { return f.Transform != "void" })
}

// read returns a key that the files of one partition share, and the columns' values.
func (p *partitioner) read(tuple avrofile.Value) (key string, values []lake.Partition, err error) {
	if len(tuple.Items) != len(p.Fields) {
		return "", nil, fmt.Errorf("a partition has %d values, but its spec has %d", len(tuple.Items), len(p.Fields))
	}
	text := strconv.AppendInt(nil, p.ID, 10)
	for i, v := range tuple.Items {
		column := p.columns[i]
		switch {
		case column != nil:
			value := lake.Value{Text: spell(column.leaf(), v), Valid: !v.IsNull()}
			values = append(values, lake.Partition{Column: column.String(), Value: value})
			text = fmt.Appendf(text, " %t %q", value.Valid, value.Text)
		case v.Type == avro.Fixed: // a decimal is wider once it is promoted
			text = fmt.Appendf(text, " %v", celltext.TwosComplement([]byte(v.Text)))
		default:
			text = fmt.Appendf(text, " %t %d %v %q", v.IsNull(), v.Int, v.Float, v.Text)
		}
	}
	return string(text), values, nil
}

// spell gives a partition's value the type that its column has now.
func spell(column lake.Field, v avrofile.Value) string {
	switch n := column.Node(); {
	case v.IsNull():
		return ""
	case n.Annotation == parquet.AsDecimal:
		return column.Respell(fmt.Sprintf("%ve-%d", celltext.TwosComplement([]byte(v.Text)), n.Scale))
	case n.Annotation == parquet.AsTimestamp && v.Type == avro.Int: // it was a date then
		return column.Respell(time.Unix(0, 0).UTC().AddDate(0, 0, int(v.Int)).Format(time.DateOnly))
	case n.Type == parquet.Boolean:
		return strconv.FormatBool(v.Int != 0)
	case n.Type == parquet.Int32, n.Type == parquet.Int64:
		return column.Spell(celltext.IntValue(n, v.Int))
	case n.Type == parquet.Float, n.Type == parquet.Double:
		return column.Respell(strconv.FormatFloat(v.Float, 'g', -1, 64))
	}
	return column.Spell([]byte(v.Text))
}

package iceberg

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hamba/avro/v2"

	"github.com/parquetfs/parquetfs/internal/source/catalog/avrofile"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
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
		if v.Type == avro.Fixed { // a decimal is wider once it is promoted
			text = fmt.Appendf(text, " %v", signed(v.Text))
		} else {
			text = fmt.Appendf(text, " %t %d %v %q", v.IsNull(), v.Int, v.Float, v.Text)
		}
		if column := p.columns[i]; column != nil {
			values = append(values, lake.Partition{Column: column.String(), Value: lake.Value{Text: spell(column.leaf(), v), Valid: !v.IsNull()}})
		}
	}
	return string(text), values, nil
}

func signed(twosComplement string) *big.Int {
	number := new(big.Int).SetBytes([]byte(twosComplement))
	if twosComplement != "" && twosComplement[0] >= 0x80 {
		number.Sub(number, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(twosComplement))))
	}
	return number
}

func spell(column lake.Field, v avrofile.Value) string {
	const timestamp = "2006-01-02 15:04:05.999999999"
	if scale, isDecimal := column.Scale(); isDecimal {
		return new(big.Rat).SetFrac(signed(v.Text), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale)
	}
	switch column.Type {
	case "boolean":
		return strconv.FormatBool(v.Int != 0)
	case "int", "long":
		return strconv.FormatInt(v.Int, 10)
	case "float":
		return withPoint(strconv.FormatFloat(v.Float, 'g', -1, 32))
	case "double":
		return withPoint(strconv.FormatFloat(v.Float, 'g', -1, 64))
	case "date":
		return time.Unix(v.Int*24*60*60, 0).UTC().Format(time.DateOnly)
	case "time":
		return time.UnixMicro(v.Int).UTC().Format("15:04:05.999999")
	case "timestamp", "timestamptz":
		return time.UnixMicro(v.Int).UTC().Format(timestamp)
	case "timestamp_ns", "timestamptz_ns":
		return time.Unix(0, v.Int).UTC().Format(timestamp)
	case "uuid":
		if id := v.Text; len(id) == 16 {
			return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		}
	}
	return v.Text
}

func withPoint(number string) string {
	if strings.Trim(number, "-0123456789") == "" {
		return number + ".0"
	}
	return number
}

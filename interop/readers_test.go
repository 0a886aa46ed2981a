package interop

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// source is a table, and what a reader needs to decrypt it.
type source struct {
	Path       string
	FooterKey  []byte
	ColumnKeys map[string][]byte
	AADPrefix  string
	// Only asks a Python reader for the rows with these paths, which it finds by the statistics.
	Only []string
}

// contents is what a reader found in a source.
type contents struct {
	// Entries is nil unless the table has the tree's columns.
	Entries []entry
	// Columns has each value of the other top-level columns, in the reader's own
	// notation.
	Columns map[string][]string
	Error   string
}

// treeColumns is how many top-level columns the portable format has.
const treeColumns = 11

// A reader takes many sources at once, because Python is slow to start.
type reader func(t *testing.T, sources ...source) []contents

var readers = map[string]reader{
	"arrow-go": inGo(withArrowGo), "parquet-go": inGo(withParquetGo),
	"pyarrow": inPython("pyarrow", testutil.Python), "duckdb": inPython("duckdb", testutil.Python), "polars": inPython("polars", testutil.Python),
}

func forEachReader(t *testing.T, test func(t *testing.T, name string, read reader)) {
	for name, read := range readers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, read)
		})
	}
}

func inPython(name string, python func(testing.TB) string) reader {
	return func(t *testing.T, sources ...source) []contents {
		t.Helper()
		found := parse[[]contents](t, runScript(t, clitest.New(t), python(t), testutil.Must(json.Marshal(sources)), "read.py", name))
		if len(found) != len(sources) {
			t.Fatalf("%d answers for %d sources", len(found), len(sources))
		}
		return found
	}
}

// inGo takes a panic for the reader's refusal.
func inGo(read func(source) contents) reader {
	attempt := func(s source) (found contents) {
		defer func() {
			if failure := recover(); failure != nil {
				found.Error = fmt.Sprint(failure)
			}
		}()
		return read(s)
	}
	return func(_ *testing.T, sources ...source) (found []contents) {
		for _, s := range sources {
			found = append(found, attempt(s))
		}
		return found
	}
}

func openWithArrowGo(s source) *file.Reader {
	properties := arrowparquet.NewReaderProperties(memory.DefaultAllocator)
	if s.FooterKey != nil {
		columns := arrowparquet.ColumnPathToDecryptionPropsMap{}
		for path, key := range s.ColumnKeys {
			columns[path] = arrowparquet.NewColumnDecryptionProperties(path, arrowparquet.WithDecryptKey(string(key)))
		}
		properties.FileDecryptProps = arrowparquet.NewFileDecryptionProperties(arrowparquet.WithFooterKey(string(s.FooterKey)),
			arrowparquet.WithColumnKeys(columns), arrowparquet.WithDecryptAadPrefix(s.AADPrefix))
	}
	return testutil.Must(file.NewParquetReader(bytes.NewReader(testutil.Must(os.ReadFile(s.Path))), file.WithReadProps(properties)))
}

func withArrowGo(s source) contents {
	arrowReader := testutil.Must(pqarrow.NewFileReader(openWithArrowGo(s), pqarrow.ArrowReadProperties{BatchSize: 1024}, memory.DefaultAllocator))
	table := testutil.Must(arrowReader.ReadTable(context.Background()))
	defer table.Release()
	found, first := contents{Columns: map[string][]string{}}, 0
	if table.Schema().HasField("mtime_nanos") {
		first = treeColumns
	}
	for batches := array.NewTableReader(table, 0); batches.Next(); {
		batch := batches.RecordBatch()
		for row := range int(batch.NumRows()) {
			if first > 0 {
				found.Entries = append(found.Entries, arrowEntry(batch.Columns(), row))
			}
			for i, column := range batch.Columns()[first:] {
				name := batch.ColumnName(first + i)
				kind := strings.ReplaceAll(column.DataType().String(), "large_", "") // not part of the Parquet schema
				found.Columns[name] = append(found.Columns[name], kind+" "+column.ValueStr(row))
			}
		}
	}
	return found
}

func arrowEntry(columns []arrow.Array, row int) entry {
	number := func(i int) uint32 { return uint32(columns[i].(*array.Int32).Value(row)) }
	binary := func(column arrow.Array, i int) []byte {
		if column.IsNull(i) {
			return nil
		}
		return append([]byte{}, column.(*array.Binary).Value(i)...)
	}
	e := entry{
		Path: columns[0].(*array.String).Value(row), RawPath: binary(columns[1], row),
		Mode: number(2), UID: number(3), GID: number(4), Length: columns[5].(*array.Int64).Value(row),
		Mtime: int64(columns[6].(*array.Timestamp).Value(row))*1000 + int64(number(7)), Target: binary(columns[8], row),
	}
	if xattrs := columns[9].(*array.Map); xattrs.IsValid(row) {
		e.Xattrs = map[string][]byte{}
		for i, end := xattrs.ValueOffsets(row); i < end; i++ {
			e.Xattrs[xattrs.Keys().ValueStr(int(i))] = binary(xattrs.Items(), int(i))
		}
	}
	if payload := columns[10].(*array.Struct); payload.IsValid(row) {
		e.Checksum = payload.Field(4).ValueStr(row)
		if inline := binary(payload.Field(5), row); inline != nil {
			e.Inline = digest(inline)
		}
	}
	return e
}

func withParquetGo(s source) contents {
	data := testutil.Must(os.ReadFile(s.Path))
	f := testutil.Must(parquetgo.OpenFile(bytes.NewReader(data), int64(len(data))))
	_, isTree := f.Schema().Lookup("mtime_nanos")
	found, paths := contents{Columns: map[string][]string{}}, f.Schema().Columns()
	others := f.Schema().Fields()
	if isTree {
		others = others[treeColumns:]
	}
	rows := parquetgo.NewReader(f)
	defer rows.Close()
	for buffer := make([]parquetgo.Row, 1); ; {
		n, err := rows.ReadRows(buffer)
		if n == 0 && errors.Is(err, io.EOF) {
			return found
		} else if n == 0 {
			return contents{Error: fmt.Sprint(err)}
		}
		var leaves [][]parquetgo.Value
		for _, values := range buffer[0].Range {
			leaves = append(leaves, values)
		}
		if isTree {
			found.Entries = append(found.Entries, parquetGoEntry(leaves))
		}
		for _, field := range others {
			var text string
			for _, value := range buffer[0] {
				if path := paths[value.Column()]; path[0] == field.Name() {
					// Counted from the leaf, a level is the same once the field is optional.
					leaf, _ := f.Schema().Lookup(path...)
					text += fmt.Sprintf("%d/%d/%x ", leaf.MaxDefinitionLevel-value.DefinitionLevel(), value.RepetitionLevel(), value.Bytes())
				}
			}
			found.Columns[field.Name()] = append(found.Columns[field.Name()], text)
		}
	}
}

func parquetGoEntry(leaves [][]parquetgo.Value) entry {
	binary := func(value parquetgo.Value) []byte {
		if value.IsNull() {
			return nil
		}
		return append([]byte{}, value.ByteArray()...)
	}
	e := entry{
		Path: string(leaves[0][0].ByteArray()), RawPath: binary(leaves[1][0]),
		Mode: leaves[2][0].Uint32(), UID: leaves[3][0].Uint32(), GID: leaves[4][0].Uint32(), Length: leaves[5][0].Int64(),
		Mtime: leaves[6][0].Int64()*1000 + int64(leaves[7][0].Int32()), Target: binary(leaves[8][0]),
		Checksum: string(binary(leaves[15][0])),
	}
	if !leaves[9][0].IsNull() {
		e.Xattrs = map[string][]byte{}
		for i, name := range leaves[9] {
			e.Xattrs[string(name.ByteArray())] = binary(leaves[10][i])
		}
	}
	if inline := binary(leaves[16][0]); inline != nil {
		e.Inline = digest(inline)
	}
	return e
}

package parquet_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// countedReads counts the calls that reach a file.
type countedReads struct {
	io.ReaderAt
	calls, bytes int
}

func (c *countedReads) ReadAt(p []byte, offset int64) (int, error) {
	c.calls, c.bytes = c.calls+1, c.bytes+len(p)
	return c.ReaderAt.ReadAt(p, offset)
}

func TestProjectionReadsLikeAStoredFile(t *testing.T) {
	const rows = 40_000
	binary := func(name string) *parquet.Node {
		return &parquet.Node{Name: name, Type: parquet.ByteArray, Repetition: parquet.Optional}
	}
	key := parquet.Key{Bytes: bytes.Repeat([]byte{7}, 16)}
	for _, encryption := range []*parquet.Encryption{nil, {FooterKey: key}, {FooterKey: key, ColumnKeys: map[string]parquet.Key{"g.c": key}}} {
		schema := testutil.Must(parquet.NewSchema(binary("a"), &parquet.Node{Name: "g", Children: []*parquet.Node{binary("b"), binary("c")}}, binary("d")))
		var out bytes.Buffer
		w := testutil.Must(parquet.NewWriter(&out, schema, parquet.WriterOptions{Encryption: encryption}))
		offset, size, err := w.Column(schema.Find("g.c")).WriteSelfReference(bytes.NewReader([]byte("long")), 4, nil)
		for row := 0; row < rows && err == nil; row++ {
			for _, column := range schema.Columns() {
				err = w.Append(column, parquet.Entry{Def: 1, Value: fmt.Append(nil, column.Name, row%100)})
			}
			if row == 35_000 {
				err = w.EndRowGroup()
			}
		}
		if err != nil || w.Close() != nil {
			t.Fatal(err, w.Err())
		}
		source := &countedReads{ReaderAt: bytes.NewReader(out.Bytes())}
		f := testutil.Must(parquet.Open(source, int64(out.Len()), parquet.ReaderOptions{
			Keys: func([]byte) ([][]byte, error) { return [][]byte{key.Bytes}, nil },
		}))
		stored, find := testutil.Must(decodeAll(f)), f.Schema().Find
		source.calls = 0
		p := testutil.Must(f.Project(
			parquet.Projection{Name: "year", Constant: &parquet.Node{Type: parquet.Int32}, Value: []byte{1, 2, 3, 4}},
			parquet.Projection{Name: "h", From: find("g"), Fields: []parquet.Projection{{Name: "b", From: find("g.c")}}},
			parquet.Projection{Constant: binary("empty"), Value: []byte{}},
			parquet.Projection{Constant: binary("null")},
			parquet.Projection{Name: "flag", Constant: &parquet.Node{Type: parquet.Boolean}, Value: []byte{1}},
			parquet.Projection{From: find("a")},
		))
		var reversed []parquet.Projection
		for _, field := range slices.Backward(p.Schema().Root().Children) {
			reversed = append(reversed, parquet.Projection{From: field})
		}
		again := testutil.Must(p.Project(reversed...))
		if source.calls > 0 {
			t.Errorf("projecting took %d reads", source.calls)
		}
		all := func(def int, value ...byte) []parquet.Entry {
			return slices.Repeat([]parquet.Entry{{Def: def, Value: value}}, rows)
		}
		want := map[string][]parquet.Entry{"year": all(1, 1, 2, 3, 4), "h.b": stored[2], "empty": all(1), "null": all(0), "flag": all(1, 1), "a": stored[0]}
		for _, p := range []*parquet.File{p, again} {
			got := testutil.Must(decodeAll(p))
			for path, entries := range want {
				column := p.Schema().Find(path)
				cursor := p.Cursor(column)
				if !sameEntries(got[column.Index()], entries) || len(got) != len(want) {
					t.Errorf("column %s decodes wrongly", path)
				}
				for row := rows - 1; row >= 0; row -= 997 {
					if !sameEntries(testutil.Must(cursor.Row(int64(row))), entries[row:row+1]) {
						t.Fatalf("column %s, row %d is wrong", path, row)
					}
				}
				testutil.Must(p.Chunk(0, column)).Verify(t.Context(), func(err error) { t.Error(err) })
			}
			blob := testutil.Must(testutil.Must(p.Chunk(0, p.Schema().Find("h.b"))).SelfReference(offset, size, parquet.UnknownSize))
			if got := testutil.Must(io.ReadAll(io.NewSectionReader(blob, 0, blob.Size()))); string(got) != "long" {
				t.Errorf("the self-reference holds %q", got)
			}
		}
		for name, bad := range map[string][]parquet.Projection{
			"no fields":      nil,
			"a nested field": {{From: find("g.b")}},
			"one name twice": {{From: find("a")}, {Name: "a", From: find("d")}},
			"a wrong width":  {{Name: "n", Constant: &parquet.Node{Type: parquet.Int64}, Value: []byte{1}}},
			"no conversion":  {{From: find("a"), As: &parquet.Node{Type: parquet.Int64}}},
			"wrong levels":   {{Constant: binary("x"), Entries: [][]parquet.Entry{{{Def: 2}}}}},
		} {
			if _, err := f.Project(bad...); err == nil {
				t.Errorf("%s: accepted", name)
			}
		}
	}
}

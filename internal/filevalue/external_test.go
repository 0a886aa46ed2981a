package filevalue_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func referenceWriter(out io.Writer, group *parquet.Node) (*parquet.Writer, *filevalue.Writer) {
	schema := testutil.Must(parquet.NewSchema(group))
	table := testutil.Must(parquet.NewWriter(out, schema, parquet.WriterOptions{}))
	return table, filevalue.NewWriter(table, testutil.Must(filevalue.Find(schema))[0], filevalue.WriterOptions{})
}

func TestAWrittenReferenceResolves(t *testing.T) {
	const target = "a whole file"
	var stored bytes.Buffer
	table, values := referenceWriter(&stored, filevalue.Group("file", true))
	for _, bad := range []filevalue.Reference{{}, {URI: "a", Offset: 1}, {URI: "a", Offset: -1, Size: 1}, {URI: "a", Size: -1}} {
		if err := values.WriteReference(bad); err == nil || table.Err() != nil {
			t.Errorf("%+v gave %v, and left the table with %v", bad, err, table.Err())
		}
	}
	references := []filevalue.Reference{
		{URI: "a%20b", Checksum: fmt.Sprintf("SHA-256:%x", sha256.Sum256([]byte(target))), ContentType: "text/plain"},
		{URI: "a%20b", Offset: 2, Size: 5}, {URI: "a%20b", Size: 1},
	}
	for _, r := range references {
		testutil.Check(t, values.WriteReference(r))
	}
	testutil.Check(t, table.Close())

	file := testutil.Must(parquet.Open(bytes.NewReader(stored.Bytes()), int64(stored.Len()), parquet.ReaderOptions{}))
	cursor := filevalue.NewResolver(file, filevalue.Options{External: func(uri string, _ bool) (filevalue.Target, error) {
		if uri != "a%20b" {
			t.Errorf("the uri is %q", uri)
		}
		return filevalue.Target{Data: strings.NewReader(target), Size: int64(len(target))}, nil
	}}).Cursor(testutil.Must(filevalue.Find(file.Schema()))[0])
	for row, want := range []string{target, "whole", "a"} {
		value := testutil.Must(cursor.Row(int64(row)))[0]
		content := testutil.Must(cursor.Open(value))
		got := testutil.Must(io.ReadAll(io.NewSectionReader(content, 0, content.Size())))
		if value.Placement != filevalue.External || string(got) != want || file.Rows() != 3 {
			t.Errorf("row %d of %d is %v, and has %q", row, file.Rows(), value.Placement, got)
		}
	}
}

func TestAReferenceNeedsItsFields(t *testing.T) {
	for lacking, want := range map[string]string{"uri": "needs a uri", "offset": "refer to a whole file"} {
		group := filevalue.Group("file", true)
		group.Children = slices.DeleteFunc(group.Children, func(n *parquet.Node) bool { return n.Name == lacking })
		table, values := referenceWriter(io.Discard, group)
		if err := values.WriteReference(filevalue.Reference{URI: "a", Offset: 1, Size: 1}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("without %s: %v", lacking, err)
		}
		table.Abort()
	}
}

// A group with a uri may lack inline, but then parquet-java takes no self-reference in it.
func TestAFileGroupWithoutInlineTakesOnlyReferences(t *testing.T) {
	group := filevalue.Group("file", true)
	group.Children = slices.DeleteFunc(group.Children, func(n *parquet.Node) bool { return n.Name == "inline" })
	table, values := referenceWriter(io.Discard, group)
	if placed, err := values.Write(filevalue.Payload{Bytes: []byte("bytes")}); err == nil || values.MaxSize() != -1 {
		t.Errorf("bytes became %v, and the longest may have %d", placed.Placement, values.MaxSize())
	}
	testutil.Check(t, values.WriteReference(filevalue.Reference{URI: "a"}))
	testutil.Check(t, table.Close())
}

package parquet_test

import (
	"io"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

func TestAppendRefusesANodeThatIsNotOneOfItsColumns(t *testing.T) {
	field := &parquet.Node{Name: "n", Type: parquet.ByteArray}
	schema, err := parquet.NewSchema(&parquet.Node{Name: "group", Children: []*parquet.Node{field}})
	if err != nil {
		t.Fatal(err)
	}
	writer, err := parquet.NewWriter(io.Discard, schema, parquet.WriterOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Abort()
	for name, node := range map[string]*parquet.Node{"missing": schema.Find("typo"), "a group": schema.Find("group"), "never adopted": field} {
		if writer.Append(node, parquet.Entry{}) == nil {
			t.Errorf("a node that is %s was accepted", name)
		}
	}
	if err := writer.Append(schema.Find("group.n"), parquet.Entry{}); err != nil {
		t.Error(err)
	}
}

package filevalue_test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/parquet"
)

// This writes a reference to a part of another file, and follows it.
func ExampleWriter_WriteReference() {
	schema, err := parquet.NewSchema(filevalue.Group("file", false))
	if err != nil {
		log.Fatal(err)
	}
	columns, err := filevalue.Find(schema)
	if err != nil {
		log.Fatal(err)
	}
	var stored bytes.Buffer
	table, err := parquet.NewWriter(&stored, schema, parquet.WriterOptions{})
	if err != nil {
		log.Fatal(err)
	}
	values := filevalue.NewWriter(table, columns[0], filevalue.WriterOptions{})
	if err := values.WriteReference(filevalue.Reference{URI: "poem.txt", Offset: 4, Size: 3}); err != nil {
		log.Fatal(err)
	}
	if err := table.Close(); err != nil {
		log.Fatal(err)
	}

	file, err := parquet.Open(bytes.NewReader(stored.Bytes()), int64(stored.Len()), parquet.ReaderOptions{})
	if err != nil {
		log.Fatal(err)
	}
	columns, err = filevalue.Find(file.Schema())
	if err != nil {
		log.Fatal(err)
	}
	// A table may name any file, so open only those that you expect.
	openPoem := func(uri string, _ bool) (filevalue.Target, error) {
		if uri != "poem.txt" {
			return filevalue.Target{}, fmt.Errorf("%s may not be read", uri)
		}
		poem := strings.NewReader("The owl and the pussycat")
		return filevalue.Target{Data: poem, Size: poem.Size()}, nil
	}
	cursor := filevalue.NewResolver(file, filevalue.Options{External: openPoem}).Cursor(columns[0])
	found, err := cursor.Row(0)
	if err != nil {
		log.Fatal(err)
	}
	content, err := cursor.Open(found[0])
	if err != nil {
		log.Fatal(err)
	}
	text, err := io.ReadAll(io.NewSectionReader(content, 0, content.Size()))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v, in %s: %s\n", found[0].Placement, found[0].URI, text)
	// Output: external, in poem.txt: owl
}

package filevalue_test

import (
	"bytes"
	"fmt"
	"io"
	"log"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/parquet"
)

// This writes two FILE values, one on each side of the threshold, and a null, and
// reads them back.
func Example() {
	schema, err := parquet.NewSchema(filevalue.Group("file", true))
	if err != nil {
		log.Fatal(err)
	}
	columns, err := filevalue.Find(schema)
	if err != nil {
		log.Fatal(err)
	}
	var stored bytes.Buffer
	table, err := parquet.NewWriter(&stored, schema, parquet.WriterOptions{
		Columns: map[string]parquet.ColumnOptions{"file.inline": {Payload: true, Anchors: true}},
	})
	if err != nil {
		log.Fatal(err)
	}
	values := filevalue.NewWriter(table, columns[0], filevalue.WriterOptions{Threshold: new(int64(8))})
	for _, text := range []string{"short", "rather longer"} {
		if _, err := values.Write(filevalue.Payload{Bytes: []byte(text), ContentType: "text/plain"}); err != nil {
			log.Fatal(err)
		}
	}
	if err := values.WriteNull(0, 0); err != nil {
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
	cursor := filevalue.NewResolver(file, filevalue.Options{}).Cursor(columns[0])
	for row := range file.Rows() {
		found, err := cursor.Row(row)
		if err != nil {
			log.Fatal(err)
		}
		for _, value := range found {
			content, err := cursor.Open(value)
			if err != nil {
				log.Fatal(err)
			}
			text, err := io.ReadAll(io.NewSectionReader(content, 0, content.Size()))
			if err != nil {
				log.Fatal(err)
			}
			fmt.Printf("%v: %s\n", value.Placement, text)
		}
	}
	// Output:
	// inline: short
	// self-reference: rather longer
}

package parquet_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/parquetfs/parquetfs/parquet"
)

// writeWords returns a table with one column, "word".
func writeWords(options parquet.WriterOptions, fill func(*parquet.Writer, *parquet.Node) error) *parquet.File {
	schema, err := parquet.NewSchema(&parquet.Node{Name: "word", Type: parquet.ByteArray, Annotation: parquet.AsString})
	if err != nil {
		log.Fatal(err)
	}
	var stored bytes.Buffer
	writer, err := parquet.NewWriter(&stored, schema, options)
	if err != nil {
		log.Fatal(err)
	}
	defer writer.Abort()
	if err := fill(writer, schema.Find("word")); err != nil {
		log.Fatal(err)
	}
	if err := writer.Close(); err != nil {
		log.Fatal(err)
	}
	file, err := parquet.Open(bytes.NewReader(stored.Bytes()), int64(stored.Len()), parquet.ReaderOptions{})
	if err != nil {
		log.Fatal(err)
	}
	return file
}

func numbered(count int) func(*parquet.Writer, *parquet.Node) error {
	return func(writer *parquet.Writer, word *parquet.Node) error {
		for i := range count {
			if err := writer.Append(word, parquet.Entry{Value: fmt.Appendf(nil, "word %d", i)}); err != nil {
				return err
			}
		}
		return nil
	}
}

// A low page row limit makes one row cheap to read, since less is decoded with it.
func ExampleWriterOptions_pageRowLimit() {
	options := parquet.WriterOptions{PageRowLimit: 100, Columns: map[string]parquet.ColumnOptions{"word": {NoDictionary: true}}}
	file := writeWords(options, numbered(250))

	pages, err := file.Pages(0, file.Schema().Find("word"))
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		header, err := pages.NextHeader()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(header.Type, header.Entries)
	}
	// Output:
	// DATA_PAGE 100
	// DATA_PAGE 100
	// DATA_PAGE 50
}

// This copies a table without its first 100 rows.
func ExampleColumnWriter_CopyRows() {
	old := writeWords(parquet.WriterOptions{PageRowLimit: 100}, numbered(250))

	file := writeWords(parquet.WriterOptions{}, func(writer *parquet.Writer, word *parquet.Node) error {
		return writer.Column(word).CopyRows(old.Cursor(old.Schema().Find("word")), 100, 150)
	})

	first, err := file.Cursor(file.Schema().Find("word")).Row(0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d rows, from %q\n", file.Rows(), first[0].Value)
	// Output: 150 rows, from "word 100"
}

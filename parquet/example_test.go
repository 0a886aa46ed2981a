package parquet_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"

	"github.com/parquetfs/parquetfs/parquet"
)

func ExampleFile_Pages() {
	source, err := os.Open("../testdata/sample.parquet")
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		log.Fatal(err)
	}
	file, err := parquet.Open(source, info.Size(), parquet.ReaderOptions{Name: source.Name()})
	if err != nil {
		log.Fatal(err)
	}
	pages, err := file.Pages(0, file.Schema().Find("mode"))
	if err != nil {
		log.Fatal(err)
	}
	for {
		page, err := pages.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(page.Header.Type, page.Header.Encoding, page.Header.Entries, page.CheckCRC())
	}
	// Output:
	// DICTIONARY_PAGE PLAIN 2 <nil>
	// DATA_PAGE RLE_DICTIONARY 9 <nil>
}

func ExampleFile_Decoder() {
	source, err := os.Open("../testdata/tables/polars_large_binary_zstd.parquet")
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		log.Fatal(err)
	}
	file, err := parquet.Open(source, info.Size(), parquet.ReaderOptions{Name: source.Name()})
	if err != nil {
		log.Fatal(err)
	}
	for decoder := file.Decoder(file.Schema().Find("file_name")); ; {
		batch, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			log.Fatal(err)
		}
		for entry := range batch.Columns[0].Entries() {
			fmt.Println(string(entry.Value))
		}
	}
	// Output:
	// photos/2024/p0.jpg
	// photos/2025/p1.jpg
	// photos/2024/p2.jpg
	// photos/2025/p3.jpg
	// photos/2024/p4.jpg
	// photos/2025/p5.jpg
}

// This writes an encrypted table of two row groups, and opens it again.
func ExampleWriter() {
	schema, err := parquet.NewSchema(&parquet.Node{Name: "word", Type: parquet.ByteArray, Annotation: parquet.AsString})
	if err != nil {
		log.Fatal(err)
	}
	key := []byte("sixteen byte key")
	var stored bytes.Buffer
	writer, err := parquet.NewWriter(&stored, schema, parquet.WriterOptions{
		Encryption: &parquet.Encryption{FooterKey: parquet.Key{Bytes: key}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer writer.Abort()
	writer.SetValue("language", "en")
	for _, group := range [][]string{{"one", "two"}, {"three"}} {
		for _, word := range group {
			if err := writer.Append(schema.Find("word"), parquet.Entry{Value: []byte(word)}); err != nil {
				log.Fatal(err)
			}
		}
		if err := writer.EndRowGroup(); err != nil {
			log.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		log.Fatal(err)
	}

	file, err := parquet.Open(bytes.NewReader(stored.Bytes()), int64(stored.Len()), parquet.ReaderOptions{
		Keys: func([]byte) ([][]byte, error) { return [][]byte{key}, nil },
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v %v %s\n", file.RowGroups(), slices.Contains(file.Keys(), "language"), file.Value("language"))
	// Output: [{FirstRow:0 Rows:2} {FirstRow:2 Rows:1}] true en
}

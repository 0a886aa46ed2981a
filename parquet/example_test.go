package parquet_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/parquetfs/parquetfs/parquet"
)

func ExampleChunk_Pages() {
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
	chunk, err := file.Chunk(0, file.Schema().Find("mode"))
	if err != nil {
		log.Fatal(err)
	}
	for pages := chunk.Pages(); ; {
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

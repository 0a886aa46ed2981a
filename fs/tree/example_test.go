package tree_test

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/parquetfs/parquetfs/fs/tree"
	"github.com/parquetfs/parquetfs/option"
)

func ExampleOpen() {
	files, err := tree.Open(option.Read{}, "../../testdata/sample.parquet")
	if err != nil {
		log.Fatal(err)
	}
	defer files.Close()

	text, err := fs.ReadFile(files, "notes/planets.csv")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(text))
	// Output:
	// planet,days_per_orbit
	// Mercury,88
	// Venus,225
	// Earth,365
	// Mars,687
}

// A template sorts the images of a Hugging Face table into a folder per class.
func ExampleOpen_template() {
	files, err := tree.Open(option.Read{Name: "{label}/{name}"}, "../../testdata/tables/hf_imagefolder_duplicate_names.parquet")
	if err != nil {
		log.Fatal(err)
	}
	defer files.Close()

	first, err := fs.Glob(files, "*/0.png")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(first)
	// Output: [bird/0.png cat/0.png dog/0.png]
}

func ExamplePack() {
	scratch, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	dir, table := filepath.Join(scratch, "notes"), filepath.Join(scratch, "notes.parquet")
	if err := os.Mkdir(dir, 0o755); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "todo.txt"), []byte("water the plants\n"), 0o644); err != nil {
		log.Fatal(err)
	}

	if err := tree.Pack(context.Background(), dir, table, tree.PackOptions{Write: option.Write{Codec: "snappy"}}); err != nil {
		log.Fatal(err)
	}

	files, err := tree.Open(option.Read{}, table)
	if err != nil {
		log.Fatal(err)
	}
	defer files.Close()
	mediaType, err := files.Xattr("todo.txt", "user.mime_type")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(mediaType))
	// Output: text/plain
}

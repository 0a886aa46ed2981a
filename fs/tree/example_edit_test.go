package tree_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/parquetfs/parquetfs/fs/tree"
	"github.com/parquetfs/parquetfs/option"
)

// With a folder for each class, moving an image relabels it.
func ExampleEdit() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	repo, err := os.MkdirTemp("", "fruit")
	check(err)
	defer os.RemoveAll(repo)
	check(os.CopyFS(repo, os.DirFS("../../testdata/edits/fruit")))

	editor, err := tree.Edit(ctx, repo, tree.EditOptions{Read: option.Read{Name: "{label}/{name}"}})
	check(err)
	defer editor.Close()
	check(editor.Rename(ctx, "data/train/apple/tr0.png", "data/train/pear/tr0.png"))
	check(editor.SetColumn(ctx, "data/train/plum/tr2.png", "caption", "a ripe plum"))
	check(editor.Remove(ctx, "data/train/apple/tr3.png"))

	waiting, err := editor.Changes(ctx)
	check(err)
	for _, c := range waiting.Changes {
		fmt.Println(c.Kind, c.Path)
		for _, cell := range c.Cells {
			fmt.Printf("  %s: %s -> %s\n", cell.Column, cell.Old, cell.New)
		}
	}
	counts, err := editor.Commit(ctx, "") // a message needs a history
	check(err)
	fmt.Println(counts)
	// Output:
	// removed data/train/apple/tr3.png
	// renamed data/train/pear/tr0.png
	//   label: "apple" -> "pear"
	// columns data/train/plum/tr2.png
	//   caption: "fruit 2" -> "a ripe plum"
	// 1 removed, 1 renamed, 1 with changed columns
}

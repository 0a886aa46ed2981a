package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/view"
)

func (a *app) catCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "cat SOURCE PATH...", SuggestFor: []string{"get", "read", "print"},
		Short: "print files, without mounting",
		Long:  "Writes each PATH in SOURCE to standard output. Symbolic links are followed while they stay inside the table.",
		Example: `parquetfs cat photos.parquet 2024/cat.jpg > cat.jpg
			parquetfs cat https://example.org/project.parquet README.md`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			return a.withSource(operands[0], func(tree *source.Source) error {
				buffer := make([]byte, 1<<20)
				for _, name := range operands[1:] {
					readErr := a.cat(cmd.Context(), tree, name, buffer)
					if err := a.flush(); err != nil {
						return err
					}
					if readErr != nil {
						a.problem(a.pathError(name, readErr))
					}
				}
				return nil
			})
		},
	}, nil, a.readGroups()...)
}

func (a *app) cat(ctx context.Context, tree *source.Source, name string, buffer []byte) error {
	id, n, err := readStart(ctx, tree, name, buffer)
	if err == nil && n == 0 {
		_, err = tree.Stat(ctx, id) // the only check that an empty file gets
	}
	for off := int64(n); err == nil; off += int64(n) {
		_, err = a.stdout.Write(buffer[:n])
		if err != nil || n < len(buffer) {
			break
		}
		n, err = tree.ReadAt(ctx, id, buffer, off)
	}
	return err
}

// readStart finds a file and fills buffer from it. It asks about links only
// when the direct way fails, since each question may cost a remote request.
func readStart(ctx context.Context, tree *source.Source, name string, buffer []byte) (id view.ID, n int, err error) {
	if !strings.Contains("/"+name+"/", "/../") {
		id, err = tree.Resolve(ctx, name)
		if err == nil {
			n, err = tree.ReadAt(ctx, id, buffer, 0)
		}
		if !view.IsAnswer(err) {
			return id, n, err
		}
	}
	id, _, err = view.Follow(ctx, tree, name, true)
	if err == nil {
		n, err = tree.ReadAt(ctx, id, buffer, 0)
	}
	return id, n, err
}

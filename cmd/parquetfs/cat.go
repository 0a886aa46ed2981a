package main

import (
	"context"
	"strings"

	"github.com/parquetfs/parquetfs/internal/cli"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/view"
)

func (a *app) catCommand() cli.Command {
	return cli.Command{
		Name: "cat", Operands: "SOURCE PATH...", Guesses: []string{"get", "read", "print"},
		Summary:  "print files, without mounting",
		About:    "Writes each PATH in SOURCE to standard output. Symbolic links are followed while they stay inside the table.",
		Examples: []string{"parquetfs cat photos.parquet 2024/cat.jpg > cat.jpg", "parquetfs cat https://example.org/src.parquet README.md"},
		Groups:   a.readGroups(),
		Run: func(operands []string) error {
			return a.withSource(operands[0], func(src *source.Source) error {
				buffer := make([]byte, 1<<20)
				for _, name := range operands[1:] {
					readErr := a.cat(src, name, buffer)
					if err := a.flush(); err != nil {
						return err
					}
					if readErr != nil {
						a.problem(pathError(name, readErr))
					}
				}
				return nil
			})
		},
	}
}

func (a *app) cat(src *source.Source, name string, buffer []byte) error {
	id, n, err := readStart(src, name, buffer)
	if err == nil && n == 0 {
		_, err = src.Stat(context.TODO(), id) // the only check that an empty file gets
	}
	for off := int64(n); err == nil; off += int64(n) {
		if _, err = a.stdout.Write(buffer[:n]); err != nil || n < len(buffer) {
			break
		}
		n, err = src.ReadAt(context.TODO(), id, buffer, off)
	}
	return err
}

// readStart finds a file and fills buffer from it. It asks about links only
// when the direct way fails, since each question may cost a remote request.
func readStart(src *source.Source, name string, buffer []byte) (id view.ID, n int, err error) {
	if !strings.Contains("/"+name+"/", "/../") {
		if id, err = src.Resolve(context.TODO(), name); err == nil {
			n, err = src.ReadAt(context.TODO(), id, buffer, 0)
		}
		if !view.IsAnswer(err) {
			return id, n, err
		}
	}
	if id, _, err = view.Follow(context.TODO(), src, name, true); err == nil {
		n, err = src.ReadAt(context.TODO(), id, buffer, 0)
	}
	return id, n, err
}

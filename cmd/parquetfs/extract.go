package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/job/extract"
	"github.com/parquetfs/parquetfs/internal/source"
)

func (a *app) extractCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "extract SOURCE DIR [PATH...]", SuggestFor: []string{"unpack", "export", "restore", "cp"},
		Short: "copy files out, without mounting",
		Long: `Copies all of SOURCE, or each PATH, to the same path below DIR, with times, symbolic
			links, and any stored modes and user.* attributes. Owners and setuid bits are left out.` + "\n\n" +
			`Nothing is written outside DIR, and no partial file is left. A file that cannot be
			read is named, and the rest are still copied.`,
		Example: `parquetfs extract photos.parquet photos
			parquetfs extract --name '{label}/{name}' train.parquet images`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			return a.withSource(operands[0], func(tree *source.Source) error {
				return a.extract(cmd.Context(), tree, operands[1], operands[2:])
			})
		},
	}, []flag{a.forceFlag()}, a.readGroups()...)
}

func (a *app) extract(ctx context.Context, tree *source.Source, dir string, paths []string) error {
	measure := sizeOf(tree)
	if len(paths) > 0 {
		measure = unknownSize
	}
	advance, stop := a.progress(ctx, "extracting", measure)
	defer stop()
	err := interruptibly(ctx, func(ctx context.Context) error {
		return extract.Into(ctx, dir, tree, extract.Options{
			Paths: paths, Force: a.force, Problem: a.problem, Notify: a.notice, Progress: advance,
		})
	})
	if failed := a.problems.Load(); err == nil && failed > 0 {
		return fmt.Errorf("%s could not be extracted", counted(failed, "entry", "entries"))
	}
	return err
}

package main

import (
	"context"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/cli"
	"github.com/parquetfs/parquetfs/internal/job/extract"
	"github.com/parquetfs/parquetfs/internal/source"
)

func (a *app) extractCommand() cli.Command {
	return cli.Command{
		Name: "extract", Operands: "SOURCE DIR [PATH...]", Guesses: []string{"unpack", "export", "restore", "cp"},
		Summary: "copy files out, without mounting",
		About: `Copies all of SOURCE, or each PATH, to the same path below DIR, with times, symbolic
			links, and any stored modes and user.* attributes. Owners and setuid bits are left out.` + "\n\n" +
			`Nothing is written outside DIR, and no partial file is left. A file that cannot be
			read is named, and the rest are still copied.`,
		Examples: []string{"parquetfs extract photos.parquet photos", "parquetfs extract --name '{label}/{name}' train.parquet images"},
		Flags:    []cli.Flag{a.forceFlag()},
		Groups:   a.readGroups(),
		Run: func(operands []string) error {
			return a.withSource(operands[0], func(src *source.Source) error {
				return a.extract(src, operands[1], operands[2:])
			})
		},
	}
}

func (a *app) extract(src *source.Source, dir string, paths []string) error {
	measure := sizeOf(src)
	if len(paths) > 0 {
		measure = unknownSize
	}
	advance, stop := a.progress("extracting", measure)
	defer stop()
	err := interruptibly(func(ctx context.Context) error {
		return extract.Into(ctx, dir, src, extract.Options{
			Paths: paths, Force: a.force, Problem: a.problem, Notify: a.notice, Progress: advance,
		})
	})
	if failed := a.problems.Load(); err == nil && failed > 0 {
		return fmt.Errorf("%s could not be extracted", counted(failed, "entry", "entries"))
	}
	return err
}

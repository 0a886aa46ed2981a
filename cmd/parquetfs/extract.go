package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/job/extract"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

func (a *app) extractCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "extract SOURCE DIR [PATH...]", SuggestFor: []string{"unpack", "export", "restore", "cp"},
		Short: "copy files out, without mounting",
		Long: `Copies all of SOURCE, or each PATH, to the same path below DIR, with times, symbolic
			links, and any stored modes and user.* attributes. Owners and setuid bits are left out.` + "\n\n" +
			`Nothing is written outside DIR, and no partial file is left. A file that cannot be
			read is named, and the rest are still copied. With --salvage, files whose names
			are lost go in lost+found, and those whose attributes are lost get defaults.`,
		Example: `parquetfs extract photos.parquet photos
			parquetfs extract --name '{label}/{name}' dataset images`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			if dir := operands[1]; store.IsRemote(dir) || strings.HasPrefix(dir, "file://") {
				return usagef("%s is a URL, and extract writes only to a directory on this machine; give its path", store.Display(dir))
			}
			return a.withSource(operands[0], func(tree *source.Source) error {
				return a.extract(cmd.Context(), tree, operands[1], operands[2:])
			})
		},
	}, []flag{a.forceFlag(), a.salvageFlag()}, a.readGroups()...)
}

func (a *app) extract(ctx context.Context, tree *source.Source, dir string, paths []string) error {
	measure := sizeOf(tree)
	if len(paths) > 0 {
		measure = unknownSize
	}
	advance, stop := a.progress(ctx, "extracting", measure)
	defer stop()
	var tally view.Tally
	var maySalvage atomic.Bool
	problem := func(err error) {
		tally.Add(err)
		if a.maySalvage(err) {
			maySalvage.Store(true)
		}
		a.problem(err)
	}
	err := interruptibly(ctx, func(ctx context.Context) error {
		return extract.Into(ctx, dir, tree, extract.Options{
			Paths: paths, Force: a.force, Problem: problem, Notify: a.notice, Progress: advance,
		})
	})
	if err != nil {
		return err
	}
	if err := tree.Incomplete(); err != nil {
		a.problem(err)
	}
	err = a.losses(&tally, len(paths) > 0)
	if err != nil && maySalvage.Load() {
		return fmt.Errorf("%w; --salvage may save more", err)
	}
	return err
}

// losses sums up an extraction. Lost names need not be among the paths that were chosen.
func (a *app) losses(tally *view.Tally, chosen bool) error {
	var parts []string
	say := func(n int64, what string) {
		if n > 0 {
			parts = append(parts, counted(n, "entry", "entries")+" "+what)
		}
	}
	missing, salvaged, bare := tally.Count()
	say(missing, "could not be extracted")
	if missing > 0 && chosen && tally.HasNameless() {
		parts[0] = "up to " + parts[0]
	}
	say(salvaged, "had no name, so see lost+found")
	say(bare, "got default attributes")
	if len(parts) == 0 {
		return nil
	}
	return errors.New(strings.Join(parts, "; "))
}

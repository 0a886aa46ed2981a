package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/change"
	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/job/treediff"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// changed is an element of diff --json. Its fields are promised for good.
func (a *app) diffCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "diff OLD NEW", SuggestFor: []string{"compare", "cmp"},
		Short: "list changed files, and the share of stored bytes in common",
		Long: `Lists what was added, removed or modified, and what differs only in mode, owner or
			extended attributes, or in its row's other columns. Times are not compared. The last line says how much of NEW a
			deduplicating store that holds OLD already has. Differences are no failure: the exit status is 0.`,
		Example: "parquetfs diff monday.parquet tuesday.parquet",
		RunE: func(cmd *cobra.Command, operands []string) error {
			if err := a.holdPipedKeys(); err != nil {
				return err
			}
			return a.withSource(operands[0], func(before *source.Source) error {
				return a.withSource(operands[1], func(after *source.Source) error { return a.diff(cmd.Context(), before, after) })
			})
		},
	}, []flag{a.jsonFlag()}, a.readGroups()...)
}

// holdPipedKeys lets both sources read keys that come from a pipe, by moving
// them to a file in memory.
func (a *app) holdPipedKeys() error {
	if info, _ := os.Stat(a.Read.KeyFile); info == nil || info.Mode()&os.ModeNamedPipe == 0 {
		return nil
	}
	keys, err := os.ReadFile(a.Read.KeyFile)
	if err != nil {
		return err
	}
	a.Read.KeyFile, err = sys.MemoryFile(keys)
	return err
}

func (a *app) diff(ctx context.Context, before, after *source.Source) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	array := jsonArray[jsonChange]{console: a.console}
	counts := map[treediff.Kind]int{}
	report := func(c treediff.Change) error {
		counts[c.Kind]++
		entry := change.Change{Kind: change.Kind(c.Kind), Path: c.Path, Type: c.Type}
		if a.json {
			return array.add(newJSONChange(entry))
		}
		return a.printf("%-10s %s\n", c.Kind, a.describeChange(entry))
	}
	if a.json {
		_ = a.printf(`{"changes":`)
	}
	err := treediff.Compare(ctx, before, after, treediff.Report{Problem: a.problem, Change: func(c treediff.Change) {
		if err := report(c); err != nil {
			fail(err)
		}
	}})
	if err != nil {
		return context.Cause(ctx)
	}

	shared, total, err := job.SharedBytes(ctx, before, after)
	switch {
	case err != nil:
		return err
	case a.json:
		return array.end(fmt.Sprintf(`,"shared_bytes":%d,"total_bytes":%d}`, shared, total))
	}
	var tally []string
	for _, kind := range []treediff.Kind{treediff.Added, treediff.Removed, treediff.Modified, treediff.Attributes, treediff.Columns} {
		if counts[kind] > 0 {
			tally = append(tally, fmt.Sprint(counts[kind], " ", kind))
		}
	}
	if len(tally) == 0 {
		tally = []string{"no changes found"}
	}
	percent := math.Floor(1000*float64(shared)/float64(max(total, 1))) / 10 // 100.0 only if it is all
	return a.printf("%s; %.1f%% of stored bytes in common (%s of %s)\n",
		strings.Join(tally, ", "), percent, formatSize(shared), formatSize(total))
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/history"
	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/job/treediff"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

func (a *app) diffCommand() *cobra.Command {
	var snapshots []string
	return withFlags(&cobra.Command{
		Use: "diff OLD [NEW]", SuggestFor: []string{"compare", "cmp"},
		Annotations: map[string]string{surplusHint: "a version goes after --snapshot"},
		Short:       "compare two tables, two versions, or a table and a directory",
		Long: `Lists the files that were added, removed, renamed or modified, those that differ in mode, owner
			or extended attributes, and each changed column with its old and new value. Times are not compared.
			Either side may be an ordinary directory. With --snapshot and no NEW, it compares versions of OLD.

			The last line says how much of NEW a deduplicating store that holds OLD already has.
			Differences are no failure: the exit status is 0.`,
		Example: `parquetfs diff monday.parquet tuesday.parquet
			parquetfs diff project.parquet project
			parquetfs diff --snapshot 2 --snapshot 3 project.parquet`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			switch {
			case len(snapshots) > 2:
				return usagef("diff takes --snapshot at most twice: for OLD, and then for NEW")
			case len(snapshots) == 0 && len(operands) == 1:
				return usagef("NEW is missing; write: parquetfs diff OLD NEW, or to compare versions of one table, give --snapshot")
			}
			snapshots = append(snapshots, "", "")
			before := &diffSide{location: operands[0], snapshot: snapshots[0]}
			after := &diffSide{location: operands[len(operands)-1], snapshot: snapshots[1]}
			return a.diff(cmd.Context(), before, after)
		},
	}, []flag{
		a.jsonFlag(),
		{name: "snapshot", value: "ID", help: "take this version or date for OLD, and a second one for NEW; repeatable", set: onto(&snapshots, parseText)},
	}, without("snapshot", a.readGroups())...)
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

// diffSide is OLD or NEW. A folder with Parquet files may be meant as either a table or
// a directory, so it is opened as both.
type diffSide struct {
	location, snapshot string
	table              *source.Source
	tableErr           error
	directory          *treediff.Directory
}

func (a *app) openSide(s, other *diffSide) (err error) {
	a.awaitCommit(s.location)
	read := a.readOnce()
	read.Snapshot = s.snapshot
	s.table, s.tableErr = source.Open([]string{s.location}, read)
	if store.IsRemote(s.location) || !isFolder(s.location) || s.snapshot != "" {
		return s.tableErr
	}
	s.directory, err = treediff.OpenDirectory(s.location, other.location, history.Folder(other.location))
	return err
}

func (s *diffSide) close() {
	if s.table != nil {
		_ = s.table.Close()
	}
	if s.directory != nil {
		_ = s.directory.Close()
	}
}

// sureTree gives nil for a folder that may be meant as tables.
func (s *diffSide) sureTree() treediff.Source {
	switch {
	case s.directory == nil, s.table != nil && s.table.Catalog().IsOneTable():
		return s.table
	case errors.Is(s.tableErr, catalog.ErrNoTables):
		return s.directory
	}
	return nil
}

// treeOf takes a folder with Parquet files for an ordinary directory if the other side
// has some of its files.
func (a *app) treeOf(ctx context.Context, s, other *diffSide) (treediff.Source, error) {
	if tree := s.sureTree(); tree != nil {
		return tree, nil
	}
	if tree := other.sureTree(); tree != nil && s.directory.SharesFile(ctx, tree) {
		a.noticef("%s is compared as an ordinary directory, so every file in it counts, Parquet or not", s.location)
		return s.directory, nil
	}
	return s.table, s.tableErr
}

func (a *app) diff(ctx context.Context, before, after *diffSide) error {
	if err := a.holdPipedKeys(); err != nil {
		return err
	}
	defer before.close()
	defer after.close()
	if err := a.openSide(before, after); err != nil {
		return err
	}
	if err := a.openSide(after, before); err != nil {
		return err
	}
	old, errBefore := a.treeOf(ctx, before, after)
	now, errAfter := a.treeOf(ctx, after, before)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return err
	}
	set, err := treediff.Compare(ctx, old, now, a.problem)
	if err != nil {
		return err
	}
	for _, s := range []*diffSide{before, after} {
		if s.table != nil && a.problems.Load() == 0 {
			a.warnOfUnusedKeys(s.location, s.table.Encrypted())
		}
	}
	var common *commonBytes
	if old == before.table && now == after.table {
		common = new(commonBytes)
		common.shared, common.total, err = job.SharedBytes(ctx, before.table, after.table)
		if err != nil {
			a.problem(err) // the changes are still worth printing
			common = nil
		}
	}
	if a.json {
		return a.printDiffJSON(set, common)
	}
	return a.printDiff(set, common)
}

// commonBytes is how many of NEW's stored bytes OLD has too.
type commonBytes struct{ shared, total int64 }

func (a *app) printDiffJSON(set change.Set, common *commonBytes) error {
	var rest string
	if len(set.Table) > 0 {
		rest = tableField(set.Table)
	}
	if common != nil {
		rest += fmt.Sprintf(`,"shared_bytes":%d,"total_bytes":%d`, common.shared, common.total)
	}
	return a.printChangesField(set.Changes, rest+"}")
}

func (a *app) printDiff(set change.Set, common *commonBytes) error {
	a.printChangeLines(set, len(change.Attributes))
	counts := cmp.Or(set.Counts().String(), "no changes found")
	if a.problems.Load() > 0 {
		counts += " in what could be read"
	}
	if common == nil {
		return a.printf("%s\n", counts)
	}
	percent := math.Floor(1000*float64(common.shared)/float64(max(common.total, 1))) / 10 // 100.0 only if it is all
	return a.printf("%s; %.1f%% of stored bytes in common (%s of %s)\n", counts, percent, formatSize(common.shared), formatSize(common.total))
}

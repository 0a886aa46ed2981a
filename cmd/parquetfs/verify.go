package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/store"
)

// verdict is the output of verify --json. Its fields are promised for good.
type verdict struct {
	OK       bool     `json:"ok"`
	Files    int64    `json:"files"`
	Bytes    int64    `json:"bytes"`
	Problems []string `json:"problems"`
	// Notes names wrong hints and unsupported features, which are not damage.
	Notes                []string `json:"notes"`
	ChecksummedFiles     int64    `json:"checksummed_files"`
	PageBytes            int64    `json:"page_bytes"`
	ChecksummedPageBytes int64    `json:"checksummed_page_bytes"`
}

func (a *app) verifyCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "verify SOURCE", SuggestFor: []string{"check", "fsck", "test", "validate"},
		Short: "read every value, and check all that can be checked",
		Long: `Checks digests, page CRCs, authentication tags and the checksums of values. It goes on
			past a bad value, names each one, and then exits with status 1. It says how much
			had no checksum. Another writer's wrong page index is mentioned, and is no failure.
			A table's history is checked too.`,
		Example: "parquetfs verify photos.parquet",
		RunE: func(cmd *cobra.Command, operands []string) error {
			return a.withOpened(source.OpenToVerify, operands[0], func(tree *source.Source) error {
				return a.verify(cmd.Context(), tree, operands[0])
			})
		},
	}, []flag{a.jsonFlag()}, a.readGroups()...)
}

func (a *app) verify(ctx context.Context, tree *source.Source, location string) error {
	name := store.Display(location)
	problems := []string{}
	advance, stop := a.progress(ctx, "verifying", sizeOf(tree))
	var lacksKey atomic.Bool
	var inCard atomic.Int64
	report := func(err error) {
		a.problem(err)
		if errors.Is(err, crypt.ErrWrongKey) || errors.Is(err, keys.ErrMissing) {
			lacksKey.Store(true)
		}
		if _, ok := errors.AsType[*card.InvalidError](err); ok {
			inCard.Add(1)
		}
		if a.json {
			a.mu.Lock()
			defer a.mu.Unlock()
			problems = append(problems, err.Error())
		}
	}
	read, err := job.Verify(ctx, tree, report, advance)
	stop()
	if err != nil {
		return err
	}
	inTable, versions := a.problems.Load(), 0
	if a.Read.Snapshot == "" {
		versions, err = job.VerifyHistory(ctx, location, report)
	}
	if err != nil {
		return err
	}
	found := a.problems.Load()
	amount := fmt.Sprintf("%s, %s", counted(read.Files, "file", "files"), formatSize(read.Bytes))
	notes := append([]string{}, read.Pages.Notes...)
	if read.MoreNotes > 0 {
		notes = append(notes, fmt.Sprintf("%s: and %d more like these", name, read.MoreNotes))
	}
	for _, note := range notes {
		a.noticef("%s", note)
	}
	switch {
	case a.json:
		return printJSON(a.console, verdict{
			OK: found == 0, Files: read.Files, Bytes: read.Bytes, Problems: problems, Notes: notes,
			ChecksummedFiles: read.Checksummed, PageBytes: read.Pages.Stored, ChecksummedPageBytes: read.Pages.Checksummed,
		})
	case found > 0 && inTable == 0:
		return fmt.Errorf("%s: %s in its history; the table itself is intact: %s", name, counted(found, "problem", "problems"), amount)
	case found > 0 && inCard.Load() == found:
		return fmt.Errorf("%s: %s in its card; correct that, and verify it again", name, counted(found, "problem", "problems"))
	case lacksKey.Load():
		return fmt.Errorf("%s: %s; a key is wrong or missing, so check --keys and verify it again", name, counted(found, "problem", "problems"))
	case found > 0:
		return fmt.Errorf("%s: %s; 'parquetfs extract --salvage' saves what is intact: %s", name, counted(found, "problem", "problems"), amount)
	}
	if pages := read.Pages; pages.Checksummed < pages.Stored {
		a.noticef("%s: %d of %s and %d%% of the pages' bytes had a checksum; the rest was only decoded, which can miss damage",
			name, read.Checksummed, counted(read.Files, "file", "files"), 100*pages.Checksummed/pages.Stored)
	}
	if versions > 0 {
		amount += "; " + counted(int64(versions), "version", "versions") + " in its history"
	}
	return a.printf("%s: ok: %s\n", a.shown(name), amount)
}

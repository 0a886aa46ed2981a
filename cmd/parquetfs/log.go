package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
)

// jsonVersion is an element of log --json. Its fields are promised for good.
type jsonVersion struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time,omitzero"`
	Message string    `json:"message"`
	Refs    []string  `json:"refs,omitempty"`
	lake.Counts
}

func (a *app) logCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "log SOURCE", SuggestFor: []string{"history", "versions", "snapshots"},
		Short: "list a table's versions, newest first",
		Long: `Lists the versions of a Delta or Iceberg table, of a Hub repository, or of a table on disk
			that was written with --history. Any command that reads takes one of these ids as --snapshot.`,
		Example: "parquetfs log project.parquet",
		RunE:    func(cmd *cobra.Command, operands []string) error { return a.log(cmd.Context(), operands[0]) },
	}, []flag{a.jsonFlag()}, a.referenceGroup(), a.keyGroup(), a.generalGroup())
}

func (a *app) log(ctx context.Context, location string) error {
	a.awaitCommit(location)
	env, err := datafile.NewEnv(a.readOnce())
	if err != nil {
		return err
	}
	defer env.Close()
	log, err := catalog.OpenLog(ctx, env, location)
	if err != nil {
		return err
	}
	var missing error
	if log.History != nil {
		missing = log.History.CheckPresent()
	}
	array := jsonArray[jsonVersion]{console: a.console}
	width := 0 // of the longest id, which a newer one mostly is
	for v, err := range log.Versions(ctx) {
		if err != nil {
			return err
		}
		if missing != nil && width == 0 && *v.Bytes == 0 { // the table's absence is no version yet
			continue
		}
		v.Message = cmp.Or(v.Message, v.Operation)
		width = max(width, len(v.ID))
		if a.json {
			err = array.add(jsonVersion{v.ID, v.Time.UTC(), v.Message, v.Refs, v.Counts})
		} else {
			err = a.printf("%-*s  %s\n", width, a.shown(v.ID), a.shown(describeVersion(v)))
		}
		if err != nil {
			return err
		}
	}
	if a.json {
		return cmp.Or(array.end(""), missing)
	}
	return missing
}

func describeVersion(v catalog.Version) string {
	when := fmt.Sprintf("%-*s", len(time.DateTime), "at an unknown time")
	if !v.Time.IsZero() {
		when = v.Time.Local().Format(time.DateTime)
	}
	parts := []string{when}
	if v.Bytes != nil {
		parts = append(parts, fmt.Sprintf("%10s", formatSize(*v.Bytes)))
	}
	if title, _, _ := strings.Cut(v.Message, "\n"); title != "" {
		parts = append(parts, title)
	}
	if v.Rows != nil {
		parts = append(parts, "("+counted(*v.Rows, "row", "rows")+")")
	}
	if len(v.Refs) > 0 {
		parts = append(parts, "["+strings.Join(v.Refs, ", ")+"]")
	}
	return strings.Join(parts, "  ")
}

package main

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/job"
)

func (a *app) pruneCommand() *cobra.Command {
	var o job.PruneOptions
	return withFlags(&cobra.Command{
		Use: "prune SOURCE", SuggestFor: []string{"gc", "vacuum", "clean", "forget"},
		Short: "remove old versions, and external files that are no longer used",
		Long: `With --keep, drops the older versions from the history of SOURCE. The newest always stays.

			A commit never deletes the files that --external-threshold has put beside a table. prune deletes those that
			are no longer used by SOURCE, by a version that it keeps, or by another Parquet file in the same folder.
			It cannot know about a copy of the table that is kept elsewhere, or a mount of an older version.

			It removes nothing while SOURCE is being written or has edits waiting, nor if a shard is
			missing or a uri cannot be read.`,
		Example: `parquetfs prune videos.parquet
			parquetfs prune --keep 30d project.parquet`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			var pruned job.Pruned
			o.Read = a.readOnce()
			err := interruptibly(cmd.Context(), func(ctx context.Context) (err error) {
				pruned, err = job.Prune(ctx, operands[0], o)
				return err
			})
			if err != nil {
				return err
			}
			if o.Keep == (job.Keep{}) && pruned.Versions.Kept > 1 {
				a.notice("every version stays; to drop the older ones, add --keep, as in --keep 10 or --keep 30d")
			}
			return a.printPruned(pruned, o)
		},
	}, []flag{
		{name: "keep", value: "N|AGE", help: "keep this many versions, or those of the last 30d, 12h or 8w", set: into(&o.Keep, parseKeep)},
		{name: "dry-run", help: "say what would be removed, and remove nothing", set: into(&o.DryRun, parseSwitch)},
	}, a.keyGroup(), a.generalGroup())
}

func (a *app) printPruned(p job.Pruned, o job.PruneOptions) error {
	removed, kept := "removed", "kept"
	if o.DryRun {
		removed, kept = "would remove", "would keep"
	}
	if p.Versions.Kept > 0 {
		err := a.printf("%s %s, %s; %s %d\n", removed, counted(p.Versions.Removed, "version", "versions"), formatSize(p.Versions.Bytes), kept, p.Versions.Kept)
		if err != nil || p.Removed+p.Kept == 0 {
			return err
		}
	}
	return a.printf("%s %s, %s; %s %d\n", removed, counted(p.Removed, "external file", "external files"), formatSize(p.Bytes), kept, p.Kept)
}

// parseKeep has no unit m, which could be a minute or a month.
func parseKeep(text string) (job.Keep, error) {
	const day = 24 * time.Hour
	if count, err := strconv.Atoi(text); err == nil && count > 0 {
		return job.Keep{Count: count}, nil
	}
	for suffix, unit := range map[string]time.Duration{"s": time.Second, "min": time.Minute, "h": time.Hour, "d": day, "w": 7 * day, "y": 365 * day} {
		number, hasUnit := strings.CutSuffix(strings.ToLower(text), suffix)
		if count, err := strconv.ParseUint(number, 10, 63); hasUnit && err == nil && count > 0 {
			return job.Keep{Span: time.Duration(min(int64(count), math.MaxInt64/int64(unit))) * unit}, nil
		}
	}
	return job.Keep{}, errors.New("write a count of at least 1, such as 10, or an age in s, min, h, d, w or y, such as 30d")
}

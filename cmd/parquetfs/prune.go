package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/publish"
)

func (a *app) pruneCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "prune SOURCE", SuggestFor: []string{"gc", "vacuum", "clean"},
		Short: "remove the external files that a table no longer names",
		Long: `A commit deletes none of the files that --external-threshold has put beside a table. This
			removes those that neither SOURCE nor a Parquet file in the same folder names. A copy of the
			table that is kept elsewhere, and a read-only mount of an older version, may lose them.

			It removes nothing while SOURCE is being written or has edits waiting, nor if a shard is
			missing or a uri cannot be read.`,
		Example: "parquetfs prune videos.parquet",
		RunE: func(cmd *cobra.Command, operands []string) error {
			var count publish.Pruned
			err := interruptibly(cmd.Context(), func(ctx context.Context) (err error) {
				count, err = job.Prune(ctx, operands[0], a.readOnce())
				return err
			})
			if err != nil {
				return err
			}
			return a.printf("removed %s, %s; kept %d\n", counted(count.Removed, "file", "files"), formatSize(count.Bytes), count.Kept)
		},
	}, nil, a.keyGroup(), a.generalGroup())
}

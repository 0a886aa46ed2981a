package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/store"
)

func (a *app) revertCommand() *cobra.Command {
	var snapshot string
	return withFlags(&cobra.Command{
		Use: "revert SOURCE", SuggestFor: []string{"undo", "restore", "rollback", "checkout"},
		Annotations: map[string]string{surplusHint: "a version goes after --snapshot"},
		Short:       "make a new version with the files of an older one",
		Long: `Undoes the last commit, or with --snapshot all those after a version. No version is lost:
			the result is a new one, which can be reverted in turn. SOURCE is a table on disk that has a
			history, a Delta table or a Hub repository.

			An encrypted table needs its keys, and cannot go back to a version that is less encrypted or
			has other keys.`,
		Example: `parquetfs revert project.parquet
			parquetfs revert --snapshot 2 -m "Back to the second draft" project.parquet`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			var done job.Reverted
			err := interruptibly(cmd.Context(), func(ctx context.Context) (err error) {
				done, err = job.Revert(ctx, operands[0], snapshot, job.Options{Read: a.readOnce(), Write: a.Write})
				return err
			})
			switch name := a.shown(store.Display(operands[0])); {
			case err != nil:
				return err
			case done.Made == "":
				return a.printf("%s already has the files of version %s\n", name, done.To)
			default:
				return a.printf("%s: version %s has the files of version %s\n", name, done.Made, done.To)
			}
		},
	}, []flag{
		{name: "snapshot", value: "ID", help: "the version or date to go back to (default the one before the last)", set: into(&snapshot, parseText)},
		a.messageFlag(),
		a.pullRequestFlag(),
	}, a.referenceGroup(), a.keyGroup(), a.generalGroup())
}

package main

import (
	"os"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestAJournalInsideALakeCanBeSaved(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	testutil.Check(t, os.CopyFS(cli.Path("lake"), os.DirFS(testutil.Testdata("format1", "journal"))))
	write(t, cli.Path("lake", "_delta_log", "00000000000000000000.json"), "{}\n")
	fails(t, cli.Run("commit", "lake/foreign.parquet"), "Delta", ".foreign.parquet.parquetfs", "commit the copy")
	cli.Shell("mkdir copy && cp -r lake/foreign.parquet lake/.foreign.parquet.parquetfs copy")
	contains(t, cli.Must("commit", "copy/foreign.parquet").Stdout, "committed")
}

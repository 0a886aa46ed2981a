package main

import (
	"os"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// format2Tree makes, in "want", what the fixtures hold.
const format2Tree = `mkdir -p want/docs; cd want; echo linked >a.txt; ln a.txt docs/b.txt; ln -s a.txt to-a; ln -P to-a docs/to-a
	seq 1000 >one.txt; cp one.txt docs/two.json; cp one.txt $'caf\xe9'; seq 3000 >long.txt; truncate -s 3M sparse; echo end >>sparse`

func copyFormat2(t *testing.T) *clitest.CLI {
	t.Parallel()
	cli := clitest.New(t)
	testutil.Check(t, os.CopyFS(cli.Path(), os.DirFS(testutil.Testdata("format2"))))
	write(t, cli.Path("keys"), read(t, testutil.Testdata("format1", "keys.txt")))
	cli.Shell(format2Tree)
	return cli
}

func expectWanted(t *testing.T, cli *clitest.CLI, table string) {
	t.Helper()
	cli.Shell("rm -rf got; parquetfs verify --keys=keys " + table + "; parquetfs extract --keys=keys " + table + " got; diff -r --no-dereference want got")
	expectLinks(t, cli.Path("got"), linksIn(t, cli.Path("want")))
}

func TestFormat2OpensWholeAndTakesEdits(t *testing.T) {
	t.Parallel()
	for _, table := range []string{"links.parquet", "dedupe.parquet", "encrypted.parquet", "sharded", "external.parquet"} {
		t.Run(table, func(t *testing.T) {
			cli := copyFormat2(t)
			if table == "external.parquet" {
				cli.Shell("rm want/sparse")
			}
			expectWanted(t, cli, table)
			mount := cli.MountAt("mnt", "--rw", "--keys=keys", table)
			cli.Shell("for dir in mnt want; do rm $dir/caf*; echo more >>$dir/a.txt; mv $dir/long.txt $dir/docs; done")
			mount.Unmount()
			expectWanted(t, cli, table)
		})
	}
}

func TestJournalFormat2IsCommitted(t *testing.T) {
	cli := copyFormat2(t)
	cli.Shell("parquetfs commit journal/plain.parquet; cd want; ln one.txt uno.txt; rm a.txt; fallocate -p -o 4 -l 6 long.txt")
	expectWanted(t, cli, "journal/plain.parquet")
}

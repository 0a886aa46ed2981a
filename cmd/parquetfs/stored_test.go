package main

import (
	"os"
	"strconv"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func copyStored(t *testing.T, folder ...string) *clitest.CLI {
	cli := clitest.New(t)
	testutil.Check(t, os.CopyFS(cli.Path(), os.DirFS(testutil.Testdata(folder...))))
	return cli
}

// Both journals have every kind of record. The plain one starts with a checkpoint, and the
// encrypted one has two segments.
func TestEveryRecordOfJournalFormat3IsCommitted(t *testing.T) {
	t.Parallel()
	cli := copyStored(t, "journals", "format3", "packed")
	write(t, cli.Path("keys"), read(t, testutil.Testdata("format1", "keys.txt")))
	cli.Shell(`mkdir -p want/docs want/new; cd want; printf 'one\ntwo\n' >a.txt; ln -s a.txt to-a; echo gone >gone.txt
		echo kept >kept.txt; ln kept.txt new/kept.txt; seq 8000 >docs/big.txt
		seq 3000 >new/long.txt; head -c 6 /dev/zero | dd of=new/long.txt bs=1 seek=4 conv=notrunc`)
	for _, table := range []string{"plain.parquet", "encrypted.parquet"} {
		cli.Must("commit", "--keys=keys", table)
		expectWanted(t, cli, table)
		contains(t, cli.Must("ls", "-l", "--keys=keys", table, "a.txt").Stdout, "-rw-r-----    12    34")
		contains(t, cli.Shell("date -r got/a.txt +%s.%N; getfattr -d got/a.txt").Stdout, "1000000000.500000000", `user.note="hello"`)
	}
}

// The writer was killed after it had put one of four files in place.
func TestAnInterruptedCommitOfJournalFormat3IsFinished(t *testing.T) {
	t.Parallel()
	for name, finish := range map[string]string{
		"by a writer":        "parquetfs commit repo",
		"by a reader":        "rm -r .repo.parquetfs",
		"without its marker": "rm repo/.parquetfs-commit; parquetfs commit repo",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli := copyStored(t, "journals", "format3", "interrupted")
			cli.Shell(finish)
			contains(t, cli.Must("verify", "repo").Stdout, "ok: 8 files")
			contains(t, cli.Must("ls", "-R", "--name", "{label}/{name}", "repo").Stdout, "train/prune/tr2.png", "validation/apple/te0.png")
			contains(t, cli.Must("cat", "--sidecar", "txt=caption", "repo", "data/train/tr1.txt").Stdout, "later")
			cli.Shell(`grep validation repo/README.md; test -z "$(find . -name '.parquetfs-*' -o -name '*.parquetfs')"`)
		})
	}
}

func TestEveryKindOfHistoryOfFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	for table, scripts := range map[string]map[int]string{
		// Version 0 has been pruned.
		"file.parquet": {1: "seq 12000 >long.txt; echo 1 >n.txt", 2: "echo 2 >n.txt", 3: "echo 3 >n.txt"},
		"sharded":      {0: "for i in 1 2 3 4; do seq ${i}000 ${i}999 >$i.txt; done", 1: "rm 2.txt; echo new >5.txt"},
		// Only version 0 uses one of the external files.
		"external.parquet": {0: "seq 500 >old.txt", 1: "rm old.txt; seq 600 >new.txt"},
		// The writer was killed with the table in place, and the index still pending.
		"pending.parquet": {0: "echo 0 >n.txt", 1: "echo 1 >n.txt"},
		// Another program wrote version 1, so the bytes of version 0 are lost.
		"replaced.parquet": {1: "echo 1 >n.txt", 2: "echo 2 >n.txt"},
	} {
		t.Run(table, func(t *testing.T) {
			t.Parallel()
			cli := copyStored(t, "history1")
			for number := range 4 {
				id := strconv.Itoa(number)
				if script, isKept := scripts[number]; isKept {
					cli.Shell("mkdir -p want; (cd want; " + script + "); rm -rf got; parquetfs extract --snapshot " + id + " " + table + " got; diff -r want got")
				} else if cli.Run("ls", "--snapshot", id, table).Status == 0 {
					t.Errorf("it has a version %s", id)
				}
			}
			switch table {
			case "replaced.parquet":
				fails(t, cli.Run("verify", table), "version 0", "lost", "the table itself is intact")
			case "pending.parquet":
				contains(t, cli.Must("log", table).Stdout, "Stopped")
				fallthrough
			default:
				contains(t, cli.Must("verify", table).Stdout, strconv.Itoa(len(scripts))+" versions")
			}
		})
	}
}

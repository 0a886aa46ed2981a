package main

import (
	"bytes"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// withUnnamedFile makes t.parquet, which names only kept, and old/t.parquet, which
// names both.
func withUnnamedFile(t *testing.T) (cli *clitest.CLI, kept, unnamed []byte) {
	cli, kept, unnamed = clitest.New(t), noise(1, 5000), noise(2, 5000)
	write(t, cli.Path("src", "kept"), kept)
	write(t, cli.Path("src", "unnamed"), unnamed)
	cli.Shell(`parquetfs pack --codec none --external-threshold 1K src t.parquet; mkdir old; cp t.parquet old/
		rm src/unnamed; parquetfs pack --force --codec none --external-threshold 1K src t.parquet`)
	expectExternal(t, cli.Path("t.parquet.external"), kept, unnamed)
	return cli, kept, unnamed
}

func TestPruneKeepsWhatACopyNamesAndWhatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	cli, kept, _ := withUnnamedFile(t)
	cli.Shell("cp old/t.parquet t.bak; echo mine > t.parquet.external/notes")
	contains(t, cli.Must("prune", "t.parquet").Stdout, "removed 0 external files", "kept 2")
	contains(t, cli.Must("prune", "t.bak").Stdout, "removed 0 external files")
	cli.Shell("parquetfs verify t.bak; rm t.bak; mv t.parquet renamed.parquet")
	contains(t, cli.Must("prune", "renamed.parquet").Stdout, "removed 1 external file,", "kept 1")
	cli.Shell("parquetfs verify renamed.parquet; rm t.parquet.external/notes")
	expectExternal(t, cli.Path("t.parquet.external"), kept)
}

func TestPruneRemovesNothingInDoubt(t *testing.T) {
	t.Parallel()
	cli, kept, unnamed := withUnnamedFile(t)
	refused := func(wanted ...string) {
		t.Helper()
		fails(t, cli.Run("prune", "t.parquet"), append(wanted, "nothing was removed")...)
		testutil.Check(t, unix.Access(cli.Path("t.parquet.external", sumOf(unnamed)), unix.F_OK))
	}
	m := cli.MountAt("mnt", "--rw", "--commit-after=never", cli.Path("t.parquet"))
	refused("mnt")
	write(t, m.Path("new"), "waiting")
	m.Signal(unix.SIGKILL)
	m.Unmount()
	refused("parquetfs commit")
	cli.Must("commit", "t.parquet")

	held := testutil.Must(publish.Hold(t.Context(), cli.Path("t.parquet"), ""))
	refused("being written")
	held.Release()

	cli.Shell("head -c -20 old/t.parquet > cut.parquet")
	refused("cut.parquet", "move it elsewhere")
	cli.Shell("rm cut.parquet; cp t.parquet old/sound")

	stored := read(t, cli.Path("t.parquet"))
	at := bytes.Index(stored, []byte("t.parquet.external/"))
	stored[at] ^= 1
	write(t, cli.Path("t.parquet"), stored)
	refused("convert --salvage")
	cli.Shell("parquetfs cat t.parquet kept | cmp - src/kept; mv old/sound t.parquet; parquetfs prune t.parquet")
	expectExternal(t, cli.Path("t.parquet.external"), kept)
}

func TestPruneRefusesAFolderThatLacksAShard(t *testing.T) {
	t.Parallel()
	cli := packSample(t)
	cli.Shell(`parquetfs pack --shard-size 1K --external-threshold 1K src t; ls t/_external > before; set -- t/part-*; test $# -gt 2; rm $2`)
	fails(t, cli.Run("prune", "t"), "nothing was removed", "missing")
	cli.Shell("ls t/_external | cmp - before")
}

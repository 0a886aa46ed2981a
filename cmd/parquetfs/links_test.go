package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// linksIn lists the names of each file that has several, or a count that says so.
func linksIn(t testing.TB, dir string) string {
	t.Helper()
	names := map[uint64][]string{}
	testutil.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			st := testutil.Must(entry.Info()).Sys().(*syscall.Stat_t)
			names[st.Ino] = append(names[st.Ino], fmt.Sprint(path[len(dir)+1:], ":", st.Nlink))
		}
		return err
	}))
	var groups []string
	for _, group := range names {
		if len(group) > 1 || !strings.HasSuffix(group[0], ":1") {
			groups = append(groups, strings.Join(group, " "))
		}
	}
	slices.Sort(groups)
	return strings.Join(groups, "; ")
}

func expectLinks(t testing.TB, dir, want string) {
	t.Helper()
	if got := linksIn(t, dir); got != want {
		t.Errorf("the hard links in %s are\n%s, want\n%s", dir, got, want)
	}
}

func expectVersion(t testing.TB, table, want string) {
	t.Helper()
	data := read(t, table)
	f := testutil.Must(parquet.Open(bytes.NewReader(data), int64(len(data)), parquet.ReaderOptions{}))
	if got := f.Value(schema.VersionKey); got != want {
		t.Errorf("%s is version %s, want %s", table, got, want)
	}
}

const sampleLinks = "a.bin:3 locked/a:3 media/a.bin:3; bin/link:2 bin/same-link:2; empty:2 hollow/empty:2"

// packLinks is packSample with sampleLinks, and one more link that is outside the tree.
func packLinks(t testing.TB, flags ...string) *clitest.CLI {
	cli := packSample(t)
	cli.Shell(`cd src; mkdir locked; ln media/a.bin a.bin; ln a.bin locked/a; ln empty hollow/empty; ln -P bin/link bin/same-link
		ln notes.txt ../outside; chmod 500 locked`)
	t.Cleanup(func() { cli.Shell("chmod u+w src/locked */locked") })
	cli.Must(append([]string{"pack", "--force", "src", "t.parquet"}, flags...)...)
	return cli
}

func TestHardLinksSurviveEveryCommand(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--dedupe", "--format=file", "--self-ref-threshold=4K"}} {
		cli := packLinks(t, flags...)
		expectVersion(t, cli.Path("t.parquet"), "2")
		cli.Shell(`parquetfs verify t.parquet; parquetfs convert --shard-size=1M t.parquet shards; parquetfs diff t.parquet shards
			parquetfs extract shards out; parquetfs extract t.parquet part media bin`)
		mount := cli.Mount("t.parquet")
		for _, dir := range []string{mount.Dir, cli.Path("out")} {
			expectLinks(t, dir, sampleLinks)
			expectSame(t, describe(t, dir), describe(t, cli.Path("src")))
		}
		expectLinks(t, cli.Path("part"), "bin/link:2 bin/same-link:2")

		// The names are one inode to the kernel, too.
		for i, name := range []string{"a.bin", "media/a.bin"} {
			f := testutil.Must(os.Open(mount.Path(name)))
			defer f.Close()
			if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); (err != nil) != (i > 0) {
				t.Errorf("locking %s: %v", name, err)
			}
		}
	}
}

func TestEqualTablesInOneSourceShareNoLinks(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	cli.Shell(`mkdir -p src both/x both/y; echo 1 >src/a; ln src/a src/b; parquetfs pack src both/x/t.parquet; cp both/x/t.parquet both/y
		parquetfs extract both out; parquetfs convert both one.parquet`)
	for _, dir := range []string{cli.Path("out"), cli.Mount("both").Dir, cli.MountAt("one", "one.parquet").Dir} {
		expectLinks(t, dir, "x/t/a:2 x/t/b:2; y/t/a:2 y/t/b:2")
	}
}

func TestOnlyATableThatNeedsItIsVersion2(t *testing.T) {
	t.Parallel()
	cli := packSample(t)
	cli.Shell(`ln src/notes.txt outside; parquetfs pack src outside.parquet; cmp t.parquet outside.parquet
		parquetfs pack --dedupe --external-threshold=1G src idle.parquet; parquetfs pack --external-threshold=1M src external.parquet`)
	expectVersion(t, cli.Path("t.parquet"), "1")
	expectVersion(t, cli.Path("idle.parquet"), "1")
	expectVersion(t, cli.Path("external.parquet"), "2")
	for _, step := range []struct{ script, version string }{{"cp notes.txt copy", "1"}, {"ln notes.txt link", "2"}, {"rm link", "2"}} {
		mount := cli.Mount("--rw", "t.parquet")
		cli.Shell("cd " + mount.Dir + "; " + step.script)
		mount.Unmount()
		expectVersion(t, cli.Path("t.parquet"), step.version)
	}
	cli.Must("convert", "t.parquet", "back.parquet")
	expectVersion(t, cli.Path("back.parquet"), "1")
}

func TestToolsMakeHardLinksInAMount(t *testing.T) {
	t.Parallel()
	testutil.Need(t, "rsync")
	cli := packLinks(t)
	mount := cli.MountAt("mnt", "--rw", "--commit-after=5ms", "--shard-size=2M", "new")
	cli.Shell(`rsync -aH src/ mnt/rsync; mkdir mnt/tar; tar c -C src . | tar x -C mnt/tar; cp -a src mnt/cp
		mkdir mnt/pair; cp -a src/deep mnt/pair/one; parquetfs commit mnt; cp -al mnt/pair/one mnt/pair/two; echo more >>mnt/pair/two/er/with*`)
	for range 2 {
		for _, tool := range []string{"rsync", "tar", "cp"} {
			expectLinks(t, mount.Path(tool), sampleLinks)
		}
		expectLinks(t, mount.Path("pair"), "one/er/with space é:2 two/er/with space é:2")
		cli.Shell(`tail -c 5 mnt/pair/one/er/with* | grep -q more`)
		mount.Unmount()
		mount = cli.MountAt("mnt", "new")
	}
	if got := cli.Must("cat", "new", "pair/one/er/with space é").Stdout; !strings.HasSuffix(got, "more\n") {
		t.Error("the row of a name that was not written through lacks the edit")
	}
}

func TestBackupsKeepHardLinks(t *testing.T) {
	eachRecipe(t, func(t *testing.T) *clitest.CLI { return packLinks(t, "--dedupe") }, func(t *testing.T, r recipe) {
		r.backUpMount("t.parquet")
		r.Shell(r.restore)
		defer r.Shell("chmod -R u+w . 2>/dev/null || true")
		// restic keeps the hard links only of regular files.
		got := strings.Replace(linksIn(t, r.Path("restored", "mnt")), " bin/link:2 bin/same-link:2;", "", 1)
		if want := strings.Replace(sampleLinks, " bin/link:2 bin/same-link:2;", "", 1); got != want {
			t.Errorf("the restored links are %s, want %s", got, want)
		}
	})
}

func TestAnotherWritersTableRefusesHardLinks(t *testing.T) {
	t.Parallel()
	cli := packSample(t, "--format=huggingface")
	mount := cli.MountAt("mnt", "--rw", "t.parquet")
	contains(t, cli.Shell("ln mnt/notes.txt mnt/link 2>&1 || true").Stdout, "not permitted")
	mount.Unmount()
	contains(t, mount.Log(), "no place for hard links", "parquetfs convert")
	cli.Must("convert", "--format=portable", "t.parquet", "ours.parquet")
	cli.MountAt("mnt", "--rw", "ours.parquet")
	cli.Shell("ln mnt/notes.txt mnt/link")
}

func TestTheFirstHardLinkKeepsOtherColumns(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	const tables = `import duckdb
for column in ("note", "Same_As"):
    duckdb.sql(f"copy (select 'f' || i as name, i::text::blob as data, 'n' || i as {column} from range(3) t(i)) to '{column}.parquet'")`
	if r := cli.Finish(cli.Program(testutil.Python(t), "-c", tables)); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
	cli.Shell("parquetfs convert note.parquet t.parquet; parquetfs convert Same_As.parquet taken.parquet")
	mount := cli.MountAt("mnt", "--rw", "t.parquet")
	cli.Shell("cd mnt; ln f0 link; ln f1 other; setfattr -n user.parquetfs.column.note -v set other")
	mount.Unmount()
	mount = cli.MountAt("mnt", "t.parquet")
	if got := cli.Shell("cd mnt; getfattr --only-values -n user.parquetfs.column.note f0 f1 f2 link other").Stdout; got != "n0setn2n0set" {
		t.Errorf("the notes are %s", got)
	}
	mount.Unmount()

	fails(t, cli.Run("mount", "--rw", "--dedupe", "taken.parquet", "mnt"), "Same_As", "parquetfs convert --dedupe")
	cli.Must("convert", "--dedupe", "taken.parquet", "renamed.parquet")
	cli.MountAt("mnt", "--rw", "renamed.parquet")
	contains(t, cli.Shell("ln mnt/f2 mnt/link; getfattr -n user.parquetfs.column.source_Same_As mnt/link").Stdout, "n2")
}

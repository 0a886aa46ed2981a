package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func sumOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// expectExternal requires a folder to hold these contents, and nothing else.
func expectExternal(t *testing.T, folder string, contents ...[]byte) {
	t.Helper()
	var got, want []string
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		got = append(got, entry.Name())
		if !entry.Type().IsRegular() || sumOf(read(t, filepath.Join(folder, entry.Name()))) != entry.Name() {
			t.Errorf("%s is not named by its SHA-256", entry.Name())
		}
	}
	for _, content := range contents {
		want = append(want, sumOf(content))
	}
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("%s holds\n%q, want\n%q", folder, got, want)
	}
}

// expectTree reads a table in every way there is.
func expectTree(t *testing.T, cli *clitest.CLI, want map[string]string, source ...string) {
	t.Helper()
	cli.Must(append([]string{"verify"}, source...)...)
	out := filepath.Join(t.TempDir(), "out")
	cli.Must(slices.Concat([]string{"extract"}, source, []string{out})...)
	m := cli.Mount(source...)
	expectSame(t, describe(t, m.Dir), want)
	cli.Shell(fmt.Sprintf("diff -r --no-dereference %q %q", m.Dir, out))
	m.Unmount()
}

// standardValues has DuckDB read each file of a table as the standard says, and gives
// "inline" or "external" and its SHA-256, by path.
func standardValues(t *testing.T, cli *clitest.CLI, glob string) string {
	t.Helper()
	const script = `
import duckdb, hashlib, os, sys, urllib.parse
for path, f in duckdb.execute("select path, file from read_parquet(?) where file is not null order by path", [sys.argv[1]]).fetchall():
    assert f["offset"] is None and f["size"] is None and (f["inline"] is None) != (f["uri"] is None), (path, f)
    data, url = f["inline"], urllib.parse.urlsplit(f["uri"] or "")
    if data is None:
        assert not (url.scheme or url.netloc or url.query or url.fragment or url.path.startswith("/")), url
        target = os.path.join(os.path.dirname(sys.argv[1]), urllib.parse.unquote(url.path))
        data = duckdb.execute("select content from read_blob(?)", [target]).fetchone()[0]
    assert f["checksum"] == "SHA-256:" + hashlib.sha256(data).hexdigest(), path
    print(path, "external" if f["uri"] else "inline", f["checksum"][8:])`
	r := cli.Finish(cli.Program(testutil.Python(t), "-c", script, glob))
	if r.Status != 0 {
		t.Errorf("DuckDB says:\n%s", r.Stderr)
	}
	return r.Stdout
}

func TestLongFilesGoBesideTheTableAndMoveWithIt(t *testing.T) {
	t.Parallel()
	for _, layout := range []struct{ table, folder, shards, flag string }{
		{"a:b #1+é%41.parquet", "a:b #1+é%41.parquet.external", "", "--format=file"},
		{"t.parquet", "t.parquet.external", "", "--codec=snappy"},
		{"t", "t/_external", "/*.parquet", "--shard-size=1M"},
	} {
		t.Run(layout.flag, func(t *testing.T) {
			cli := clitest.New(t)
			writeSample(t, cli.Path("src"))
			over, long := noise(5, 1<<20+1), noise(6, 3<<20)
			for name, content := range map[string][]byte{"deep/over": over, "deep/long": long, "media/twin": long} {
				write(t, cli.Path("src", name), content)
			}
			cli.Shell("mkdir here")
			contains(t, cli.Must("pack", layout.flag, "--external-threshold=1M", "src", "here/"+layout.table).Stderr, layout.folder)
			cli.Shell("mv here there")
			expectExternal(t, cli.Path("there", layout.folder), over, long, noise(3, 1500<<10))
			expectTree(t, cli, describe(t, cli.Path("src")), "there/"+layout.table)
			contains(t, standardValues(t, cli, "there/"+layout.table+layout.shards),
				"deep/over external "+sumOf(over), "media/twin external "+sumOf(long), "zeros inline "+sumOf(make([]byte, 1<<20)))
		})
	}
}

func TestConvertMovesFilesOutAndBackIn(t *testing.T) {
	t.Parallel()
	cli := packSample(t, "--format=file")
	want := describe(t, cli.Path("src"))
	cli.Shell(`parquetfs convert --external-threshold 1M t.parquet out.parquet; parquetfs convert out.parquet copy.parquet
		rm -r out.parquet*; parquetfs convert --external-threshold never copy.parquet in.parquet; cmp t.parquet in.parquet
		parquetfs convert --force --codec gzip copy.parquet copy.parquet; parquetfs convert --format huggingface copy.parquet hf.parquet
		mkdir links; ln -s ../copy.parquet links/link.parquet; parquetfs verify links/link.parquet`)
	expectExternal(t, cli.Path("copy.parquet.external"), noise(3, 1500<<10))
	expectTree(t, cli, want, "copy.parquet")
	if folders := cli.Shell("ls -d *.external").Stdout; folders != "copy.parquet.external\n" {
		t.Errorf("the folders are %q", folders)
	}
	contains(t, cli.Must("inspect", "--json", "copy.parquet").Stdout, `"external": 1`)
	for _, format := range []string{"huggingface", "hub"} {
		if r := cli.Run("convert", "--format", format, "--external-threshold=1M", "t.parquet", "refused"); r.Status == 0 || !strings.Contains(r.Stderr, "leave out --external-threshold") {
			t.Errorf("%s: %+v", format, r)
		}
	}
}

func TestACommitAddsExternalFilesAndDeletesNone(t *testing.T) {
	t.Parallel()
	for table, flags := range map[string][]string{"t.parquet": nil, "t": {"--shard-size=1M"}} {
		cli := clitest.New(t)
		folder := cli.Path(map[string]string{"t.parquet": "t.parquet.external", "t": "t/_external"}[table])
		a, b, c := noise(1, 3<<20), noise(2, 2000), noise(3, 5000)
		m := cli.MountAt("mnt", append(flags, "--rw", "--external-threshold=1K", cli.Path(table))...)
		for name, content := range map[string][]byte{"a": a, "b": b, "b2": []byte("between"), "c": c, "d": []byte("after")} {
			write(t, m.Path(name), content)
		}
		m.Unmount()
		expectExternal(t, folder, a, b, c)

		m = cli.MountAt("mnt", "--rw", cli.Path(table))
		open := testutil.Must(os.Open(m.Path("c")))
		cli.Shell("cp mnt/b mnt/twin; printf x >> mnt/a; truncate -s 10 mnt/b; rm mnt/c; parquetfs commit mnt; mv mnt/a mnt/moved")
		if got := make([]byte, len(c)); testutil.Must(open.Read(got)) != len(c) || !bytes.Equal(got, c) {
			t.Error("a removed file that is open has other bytes")
		}
		testutil.Check(t, open.Close())
		want := describe(t, m.Dir)
		m.Unmount()
		longer := append(slices.Clone(a), 'x')
		expectExternal(t, folder, a, b, c, longer)
		expectTree(t, cli, want, table)

		// Without a threshold, the table still names what it had.
		m = cli.MountAt("mnt", "--rw", "--external-threshold=never", cli.Path(table))
		write(t, m.Path("inside"), noise(4, 5000))
		want = describe(t, m.Dir)
		m.Unmount()
		contains(t, cli.Must("prune", table).Stdout, "removed 2 external files", "kept 2")
		expectExternal(t, folder, b, longer)
		expectTree(t, cli, want, table)
	}
}

func TestACommitReadsNoExternalFile(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int64{"short": 64 << 20, "long": 5 << 30} {
		t.Run(name, func(t *testing.T) {
			if name == "long" {
				testutil.Long(t)
			}
			cli := clitest.New(t)
			cli.Shell(fmt.Sprintf(`mkdir src; echo old > src/small; echo start > src/huge; truncate -s %d src/huge
				parquetfs pack --format file --external-threshold 1M src t.parquet; test $(du -sk t.parquet.external | cut -f1) -lt 1024`, size))
			const identity = "stat -c '%i %z %n' t.parquet.external/*"
			before := cli.Shell(identity).Stdout
			m := cli.MountAt("mnt", "--rw", cli.Path("t.parquet"))
			cli.Shell("echo new > mnt/small; parquetfs commit mnt; mv mnt/huge mnt/renamed; chmod 600 mnt/renamed; ls -l mnt; parquetfs commit mnt")
			var bytesRead int64
			testutil.Must(fmt.Sscanf(string(read(t, fmt.Sprintf("/proc/%d/io", m.PID))), "rchar: %d", &bytesRead))
			m.Unmount()
			t.Logf("the daemon read %d bytes", bytesRead)
			if bytesRead > 1<<20 || cli.Shell(identity).Stdout != before {
				t.Error("the huge file was read or replaced")
			}
			cli.Shell("parquetfs cat t.parquet renamed | cmp - src/huge; parquetfs cat t.parquet small | grep new")
		})
	}
}

func TestADamagedExternalFileIsAnErrorAndCanBeMended(t *testing.T) {
	t.Parallel()
	long := noise(3, 1500<<10)
	file := "t.parquet.external/" + sumOf(long)
	for harm, message := range map[string]string{
		"rm " + file: "is missing", "truncate -s 5 " + file: "has 5 bytes",
		"printf wrong | dd bs=1 seek=1M conv=notrunc of=" + file: "does not match its checksum",
	} {
		cli := packSample(t, "--external-threshold=1M")
		cli.Shell(harm)
		fails(t, cli.Run("verify", "t.parquet"), "media/c.bin", file, message)
		fails(t, cli.Run("convert", "t.parquet", "copy.parquet"), message)
		fails(t, cli.Run("extract", "t.parquet", "out"), message)
		if r := cli.Run("cat", "t.parquet", "media/c.bin"); r.Status == 0 || r.Stdout != "" {
			t.Errorf("%s: cat gave %d bytes and status %d", harm, len(r.Stdout), r.Status)
		}
		m := cli.MountAt("mnt", "--rw", cli.Path("t.parquet"))
		cli.Shell(`cmp {src,out}/media/b.bin; test ! -e out/media/c.bin; test ! -e copy.parquet.external
			if cat mnt/media/c.bin > /dev/null; then false; fi; touch mnt/new; parquetfs commit mnt
			cp {src,mnt}/media/c.bin; parquetfs commit mnt; dd if=mnt/media/c.bin iflag=nocache count=0; cmp {src,mnt}/media/c.bin`)
		m.Unmount()
		cli.Must("verify", "t.parquet")
	}
}

func TestAnEncryptedTableHasExternalFilesOnlyByConsent(t *testing.T) {
	t.Parallel()
	cli := packSample(t, "--keys=keys", "--footer-key=k1")
	for _, args := range []string{"pack --footer-key=k1 src e.parquet", "convert t.parquet e.parquet", "mount --rw t.parquet mnt", "mount --rw --footer-key=k1 e.parquet mnt"} {
		fails(t, cli.Run(append(strings.Fields(args), "--keys=keys", "--external-threshold=1M")...), "plaintext", "--external-plaintext")
	}
	cli.Shell(`test -z "$(ls | grep -e external -e e.parquet)"
		parquetfs convert --keys keys --external-threshold 1M --external-plaintext t.parquet e.parquet`)
	expectTree(t, cli, describe(t, cli.Path("src")), "--keys="+cli.Path("keys"), "e.parquet")

	fails(t, cli.Run("mount", "--rw", "--keys=keys", "e.parquet", "mnt"), "--external-plaintext", "--external-threshold never")
	for i, flag := range []string{"--external-plaintext", "--external-threshold=never"} {
		m := cli.MountAt("mnt", "--rw", "--keys", cli.Path("keys"), flag, cli.Path("e.parquet"))
		write(t, m.Path(flag), noise(10+i, 2<<20))
		m.Unmount()
	}
	fails(t, cli.Run("prune", "e.parquet"), "nothing was removed", "--keys")
	contains(t, cli.Must("prune", "--keys=keys", "e.parquet").Stdout, "removed 0 external files")
	expectExternal(t, cli.Path("e.parquet.external"), noise(3, 1500<<10), noise(10, 2<<20))
	cli.Must("verify", "--keys=keys", "e.parquet")
}

func TestTheAdviceForAnEncryptedFileOf2GiBWorks(t *testing.T) {
	t.Parallel()
	testutil.Long(t)
	cli := clitest.New(t)
	write(t, cli.Path("keys"), "k1=000102030405060708090a0b0c0d0e0f\n")
	follow := func(args ...string) {
		t.Helper()
		r := cli.Run(args...)
		fails(t, r, "too large")
		args = slices.DeleteFunc(args, func(arg string) bool { return arg == "--external-threshold=never" }) // a flag takes one value
		cli.Must(append(args, strings.Fields(regexp.MustCompile(`pass (--\S+ \S+( --[a-z-]+)*)`).FindStringSubmatch(r.Stderr)[1])...)...)
	}
	cli.Shell("mkdir src; echo start > src/huge; truncate -s 2G src/huge")
	follow("pack", "--keys=keys", "--footer-key=k1", "src", "t.parquet")

	m := cli.MountAt("mnt", "--rw", "--commit-after=never", "--keys", cli.Path("keys"), "--external-plaintext", cli.Path("t.parquet"))
	cli.Shell("test $(stat -c %s mnt/huge) = $((2 << 30)); rm mnt/huge; truncate -s 2G mnt/edited")
	m.Signal(unix.SIGKILL)
	m.Unmount()
	follow("commit", "--keys=keys", "--external-threshold=never", "t.parquet")
	contains(t, cli.Must("verify", "--json", "--keys=keys", "t.parquet").Stdout, fmt.Sprint(2<<30))
}

func TestATableNamesNoFileThatCouldNotBePutInPlace(t *testing.T) {
	t.Parallel()
	cli, content := packSample(t), noise(9, 2<<20)
	m := cli.MountAt("mnt", "--rw", "--commit-after=never", "--external-threshold=1M", cli.Path("t.parquet"))
	write(t, m.Path("new"), content)
	cli.Shell("cp t.parquet before; mkdir -p t.parquet.external/" + sumOf(content) + "/obstacle")
	fails(t, cli.Run("commit", "mnt"), sumOf(content))
	m.Signal(unix.SIGKILL)
	m.Unmount()
	cli.Shell("cmp t.parquet before; rm -r t.parquet.external; touch t.parquet.external")
	fails(t, cli.Run("commit", "t.parquet"), "t.parquet.external", "move it away")
	cli.Shell("cmp t.parquet before; rm t.parquet.external; parquetfs commit t.parquet; parquetfs verify t.parquet")
	expectExternal(t, cli.Path("t.parquet.external"), content)
}

func TestExternalFilesAreReadFromAServer(t *testing.T) {
	t.Parallel()
	cli := packSample(t, "--external-threshold=1K")
	server := httptest.NewServer(http.FileServer(http.Dir(cli.Dir)))
	defer server.Close()
	expectTree(t, cli, describe(t, cli.Path("src")), server.URL+"/t.parquet")
	fails(t, cli.Run("prune", server.URL+"/t.parquet"), "only a table on disk")
	fails(t, cli.Run("pack", "--external-threshold=1K", "src", server.URL+"/new.parquet"), "only beside a table on disk")
}

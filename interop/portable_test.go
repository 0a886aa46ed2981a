package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

var codecs = []string{"zstd", "snappy", "gzip", "lz4_raw", "brotli", "none"}

// manyPages gives the tree of makeTree several row groups, of several pages each.
const manyPages = "--row-group-size=1M --page-row-limit=40 "

// pack writes the directory "tree" under a name made of the flags.
func pack(cli *clitest.CLI, flags string) source {
	out := cli.Path(regexp.MustCompile(`\W+`).ReplaceAllString("t "+flags, "_") + ".parquet")
	cli.Must(slices.Concat([]string{"pack"}, strings.Fields(flags), []string{"tree", out})...)
	return source{Path: out}
}

func expectRows(t *testing.T, read reader, sources []source, want []entry) {
	t.Helper()
	for i, got := range read(t, sources...) {
		compareRows(t, filepath.Base(sources[i].Path), got, want)
	}
}

func TestEveryReaderGetsEveryByte(t *testing.T) {
	cli := clitest.New(t)
	want := makeTree(t, cli.Path("tree"))
	sources := []source{pack(cli, ""), pack(cli, "--chunking=off"), pack(cli, "--chunking=arrow --chunk-min=64 --chunk-max=512")}
	for _, codec := range codecs {
		for _, version := range []string{"1", "2"} {
			s := pack(cli, manyPages+"--codec="+codec+" --page-version="+version)
			if groups := openWithArrowGo(s).NumRowGroups(); groups < 4 {
				t.Fatalf("%s has only %d row groups", s.Path, groups)
			}
			sources = append(sources, s)
		}
	}
	forEachReader(t, func(t *testing.T, _ string, read reader) { expectRows(t, read, sources, want) })
}

func TestEveryReaderOpensAnEmptyTree(t *testing.T) {
	cli := clitest.New(t)
	testutil.Check(t, os.Mkdir(cli.Path("tree"), 0o755))
	var sources []source
	for _, codec := range codecs {
		sources = append(sources, pack(cli, "--codec="+codec), pack(cli, "--page-version=2 --codec="+codec))
	}
	forEachReader(t, func(t *testing.T, _ string, read reader) { expectRows(t, read, sources, rowsOf(t, cli.Path("tree"))) })
}

// edit changes a table of makeTree through a mount, in two commits that both
// splice old pages, and returns what the mount showed before the last.
func edit(t *testing.T, cli *clitest.CLI, s source, flags ...string) (rows []entry) {
	t.Helper()
	mount := cli.Mount(append(flags, "--rw", s.Path)...)
	for _, script := range []string{
		`echo new > small/1/new.txt; rm small/0/150.txt; echo more >> small/2/200.txt; ln -s empty big/link; chmod 600 small/1/100.txt`,
		`mv big/noise.bin small/noise.bin; mv small/2 moved; rmdir void/4?; : > small/0/030.txt; echo x > $'\xfd'`,
	} {
		cli.Shell("cd " + mount.Dir + "; " + script)
		rows = rowsOf(t, mount.Dir)
		result := cli.Must("commit", mount.Dir)
		var compressed, copied int
		testutil.Must(fmt.Sscanf(result.Stdout+result.Stderr, "committed: %d bytes compressed, %d bytes copied", &compressed, &copied))
		if copied == 0 || compressed > 2<<20 {
			t.Fatalf("%s: %d bytes compressed and %d copied, so pages were not spliced", s.Path, compressed, copied)
		}
	}
	mount.Unmount()
	return rows
}

// somePaths narrows an edited table to rows in new pages and in copied ones.
func somePaths(s source, rows []entry) (source, []entry) {
	s.Only = []string{"-first", "%FD", "moved/200.txt", "small/0/150.txt", "small/1/new.txt", "small/1/298.txt", "zero/50", "猫 and\nnewline"}
	return s, slices.DeleteFunc(slices.Clone(rows), func(e entry) bool { return !slices.Contains(s.Only, e.Path) })
}

func TestEveryReaderGetsACommit(t *testing.T) {
	cli := clitest.New(t)
	makeTree(t, cli.Path("tree"))
	var sources []source
	var want [][]entry
	for i, codec := range codecs {
		s := pack(cli, fmt.Sprintf("%s--codec=%s --page-version=%d", manyPages, codec, 1+i%2))
		// Half of the tables end up with both versions of page in one chunk.
		sources, want = append(sources, s), append(want, edit(t, cli, s, fmt.Sprint("--page-version=", 1+i/3)))
	}
	forEachReader(t, func(t *testing.T, name string, read reader) {
		sources, want := slices.Clone(sources), slices.Clone(want)
		if !strings.HasSuffix(name, "-go") {
			narrowed, rows := somePaths(sources[0], want[0])
			sources, want = append(sources, narrowed), append(want, rows)
		}
		for i, got := range read(t, sources...) {
			if sources[i].Only != nil {
				sorted(got.Entries)
			}
			compareRows(t, filepath.Base(sources[i].Path), got, want[i])
		}
	})
}

func TestSelfReferencesHideOnlyTheirBytes(t *testing.T) {
	cli := clitest.New(t)
	want := makeTree(t, cli.Path("tree"))
	for i := range want {
		if want[i].Length > 2<<10 {
			want[i].Inline = ""
		}
	}
	sources := []source{pack(cli, manyPages+"--self-ref-threshold=2K")}
	forEachReader(t, func(t *testing.T, _ string, read reader) { expectRows(t, read, sources, want) })
}

// The README says which readers know the FILE annotation.
func TestWhoOpensTheFileFormat(t *testing.T) {
	cli := clitest.New(t)
	want := makeTree(t, cli.Path("tree"))
	s := pack(cli, "--format=file --self-ref-threshold=never")
	forEachReader(t, func(t *testing.T, name string, read reader) {
		got := read(t, s)[0]
		if name == "duckdb" || name == "parquet-go" || got.Error == "" {
			compareRows(t, name, got, want)
		}
		t.Logf("%s: %d rows; %.300s", name, len(got.Entries), got.Error)
	})
}

func packShards(t *testing.T, cli *clitest.CLI) source {
	t.Helper()
	shards := pack(cli, "--shard-size=1M")
	if count := len(testutil.Must(os.ReadDir(shards.Path))); count < 3 {
		t.Fatalf("only %d shards", count)
	}
	return shards
}

// expectShards lets a reader take the shards in any order.
func expectShards(t *testing.T, read reader, shards source, want []entry) {
	t.Helper()
	got := read(t, shards)[0]
	sorted(got.Entries)
	compareRows(t, "shards", got, want)
}

func TestDuckDBQueriesShards(t *testing.T) {
	cli := clitest.New(t)
	want := makeTree(t, cli.Path("tree"))
	shards := packShards(t, cli)
	expectShards(t, readers["duckdb"], shards, want)
	expectShards(t, readers["duckdb"], shards, edit(t, cli, shards))
}

// entriesPerPage goes by arrow-go's reading of the first row group.
func entriesPerPage(t *testing.T, path string) map[string][]int32 {
	f := openWithArrowGo(source{Path: path})
	if f.NumRowGroups() != 1 {
		t.Fatalf("%s has %d row groups", path, f.NumRowGroups())
	}
	counts := map[string][]int32{}
	for i := range f.MetaData().Schema.NumColumns() {
		column, pages := f.MetaData().Schema.Column(i).Path(), testutil.Must(f.RowGroup(0).GetColumnPageReader(i))
		for pages.Next() {
			if page, isData := pages.Page().(file.DataPage); isData {
				counts[column] = append(counts[column], page.NumValues())
			}
		}
		testutil.Check(t, pages.Err())
	}
	return counts
}

func TestArrowChunkingCutsWherePyarrowDoes(t *testing.T) {
	cli := clitest.New(t)
	makeTree(t, cli.Path("tree"))
	for _, o := range [][3]string{{"262144", "1048576", "0"}, {"64", "512", "-1"}, {"0", "4096", "1"}} {
		ours := pack(cli, fmt.Sprintf("--chunking=arrow --page-size=1G --chunk-min=%s --chunk-max=%s --chunk-norm-level=%s", o[0], o[1], o[2]))
		runScript(t, cli, testutil.Python(t), nil, "rechunk.py", ours.Path, "theirs.parquet", o[0], o[1], o[2])
		got, want := entriesPerPage(t, ours.Path), entriesPerPage(t, cli.Path("theirs.parquet"))
		if len(got) != len(want) || len(want["file.inline"]) < 3 {
			t.Fatalf("%v: pyarrow's pages are %v", o, want)
		}
		for column, pages := range want {
			if !slices.Equal(got[column], pages) {
				t.Errorf("%v, %s:\n got %v\nwant %v", o, column, got[column], pages)
			}
		}
	}
}

package interop

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
)

// deltaHistory is what deltalake reads. A row is path|label|content|score|tags.
type deltaHistory struct {
	Versions [][]string
	Feed     []string
}

func (h deltaHistory) newest() []string { return h.Versions[len(h.Versions)-1] }

var firstDeltaRows = []string{"a|cat|aaa|97|a", "b|cat|bbb|98|b", "c|cat|ccc|99|c", "d|dog|ddd|100|d", "e|x/y %|eee|101|e"}

func deltalake(t *testing.T, cli *clitest.CLI, args ...string) []byte {
	t.Helper()
	return runScript(t, cli, testutil.DeltaPython(t), nil, "delta_oracle.py", args...)
}

// withDeltaTables returns a CLI with a table of each kind in its directory, under that name.
func withDeltaTables(t *testing.T, kinds ...string) *clitest.CLI {
	cli := clitest.New(t)
	deltalake(t, cli, append([]string{"create", cli.Dir}, kinds...)...)
	return cli
}

func readDelta(t *testing.T, cli *clitest.CLI, tables ...string) []deltaHistory {
	t.Helper()
	return parse[[]deltaHistory](t, deltalake(t, cli, append([]string{"read"}, tables...)...))
}

func expectDeltaRows(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

// editPartitions makes two commits, with every kind of change.
func editPartitions(cli *clitest.CLI, source string) {
	mount := cli.MountAt("mnt", "--rw", source)
	cli.Shell(`(cd mnt; mv label=cat/a label=dog/a2; rm label=cat/b; printf new > label=dog/d; mkdir label=bird; printf f > label=bird/f
		setfattr -n user.parquetfs.column.label -v fish label=x*/e)
		parquetfs commit -m first mnt
		(cd mnt/label=x*; mv e e2; rm ../label=bird/f; setfattr -n user.parquetfs.column.score -v 7 ../label=cat/c)`)
	mount.Unmount()
}

func (h deltaHistory) expectEditedPartitions(t *testing.T, table string) {
	t.Helper()
	if len(h.Versions) != 3 {
		t.Fatalf("%s: got %q", table, h.Versions)
	}
	expectDeltaRows(t, table, h.Versions[0], firstDeltaRows...)
	expectDeltaRows(t, table, h.Versions[1], "a2|dog|aaa|97|a", "c|cat|ccc|99|c", "d|dog|new|100|d", "e|fish|eee|101|e", "f|bird|f|None|None")
	expectDeltaRows(t, table, h.Versions[2], "a2|dog|aaa|97|a", "c|cat|ccc|7|c", "d|dog|new|100|d", "e2|fish|eee|101|e")
	if strings.HasSuffix(table, "feed") {
		expectDeltaRows(t, table, h.Feed, "1|delete|b|cat|bbb|98|b", "1|insert|f|bird|f|None|None",
			"1|update_postimage|a2|dog|aaa|97|a", "1|update_postimage|d|dog|new|100|d", "1|update_postimage|e|fish|eee|101|e",
			"1|update_preimage|a|cat|aaa|97|a", "1|update_preimage|d|dog|ddd|100|d", "1|update_preimage|e|x/y %|eee|101|e",
			"2|delete|f|bird|f|None|None", "2|update_postimage|c|cat|ccc|7|c", "2|update_postimage|e2|fish|eee|101|e",
			"2|update_preimage|c|cat|ccc|99|c", "2|update_preimage|e|fish|eee|101|e")
	}
}

func TestDeltalakeReadsOurCommitsAndTheirFeed(t *testing.T) {
	kinds := []string{"partitioned+feed", "vectors+feed", "vectors+mapped"}
	cli := withDeltaTables(t, append(kinds, "vectors+id")...)
	for _, kind := range append(kinds, "vectors+id") {
		before := filesBelow(t, cli.Path(kind))
		editPartitions(cli, kind)
		after := filesBelow(t, cli.Path(kind))
		maps.DeleteFunc(after, func(name, _ string) bool { return before[name] == "" })
		if !maps.Equal(before, after) {
			t.Errorf("%s: a file was changed or deleted", kind)
		}
	}
	for i, history := range readDelta(t, cli, kinds...) {
		history.expectEditedPartitions(t, kinds[i])
	}

	// deltalake cannot read a table that is mapped by id.
	if got, want := cli.Must("ls", "-R", "vectors+id").Stdout, cli.Must("ls", "-R", "vectors+mapped").Stdout; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	stored := testutil.Must(os.Open(testutil.Must(filepath.Glob(cli.Path("vectors+id", "label=fish", "*")))[0]))
	defer stored.Close()
	schema := testutil.Must(parquet.Open(stored, testutil.Must(stored.Stat()).Size(), parquet.ReaderOptions{})).Schema()
	if id, _ := schema.Find("col-5.col-6").FieldID(); id != 6 || len(schema.Root().Children) != 4 {
		t.Errorf("got the id %d, and %d columns", id, len(schema.Root().Children))
	}
}

func TestDeltalakeReadsOurCommitsOnSeaweedFS(t *testing.T) {
	testutil.OnlyLoopback(t, func() {
		const kind = "partitioned+feed"
		server, cli := s3test.Start(t), withDeltaTables(t, kind)
		cli.Env = append(append(cli.Env, s3test.Env(server.Endpoint)...), "AWS_ALLOW_HTTP=true")
		for name, data := range filesBelow(t, cli.Path(kind)) {
			server.Put(t, "t/"+name, []byte(data))
		}
		table := "s3://" + s3test.Bucket + "/t"
		editPartitions(cli, table)
		readDelta(t, cli, table)[0].expectEditedPartitions(t, kind)
	})
}

func TestEditCommitsToDelta(t *testing.T) {
	kinds := []string{"partitioned+feed", "vectors+mapped", "plain"}
	cli := withDeltaTables(t, kinds...)
	cli.Shell(`printf '{"file_name":"a","note":"hi","Score":1}\n' > notes.jsonl
		mkdir new; printf png > new/f.png; printf png > new/g.png; printf 'file_name,label\nf.png,bird\ng.png,\n' > new/metadata.csv`)
	for _, kind := range kinds {
		cli.Must("edit", kind, "--where", "score < 99 AND path <> 'a'", "--set", "label=dog")
		cli.Must("edit", kind, "--where", "label = 'x/y %'", "--delete")
		cli.Must("edit", kind, "--from", "notes.jsonl")
		cli.Must("edit", kind, "--add", "new")
		cli.Must("edit", kind, "--where", "path = 'c'", "--set", "label=cat") // which it is
		if r := cli.Run("edit", kind, "--drop-column", "note"); r.Status != 1 || !strings.Contains(r.Stderr, "own engine") {
			t.Errorf("%s: got %+v", kind, r)
		}
	}
	for i, history := range readDelta(t, cli, kinds...) {
		if len(history.Versions) != 5 {
			t.Fatalf("%s: got %q", kinds[i], history.Versions)
		}
		expectDeltaRows(t, kinds[i], history.Versions[2], "a|cat|aaa|97|a", "b|dog|bbb|98|b", "c|cat|ccc|99|c", "d|dog|ddd|100|d")
		expectDeltaRows(t, kinds[i], history.newest(), "a|cat|aaa|1|a|hi", "b|dog|bbb|98|b|None", "c|cat|ccc|99|c|None", "d|dog|ddd|100|d|None",
			"f.png|bird|png|None|None|None", "g.png|None|png|None|None|None")
		if i == 0 && len(history.Feed) != 7 {
			t.Errorf("the feed has %q", history.Feed)
		}
	}
}

func TestADeltaTableCanBeEmptiedAndFilled(t *testing.T) {
	kinds := []string{"plain", "partitioned", "empty", "partitioned+empty"}
	cli := withDeltaTables(t, kinds...)
	for _, kind := range kinds {
		dir := "mnt"
		if strings.HasPrefix(kind, "partitioned") {
			dir = "mnt/label=new"
		}
		mount := cli.MountAt("mnt", "--rw", kind)
		cli.Shell(fmt.Sprintf(`rm -rf mnt/*; parquetfs commit mnt
			mkdir -p %s; printf x > %[1]s/x; parquetfs commit mnt; printf y > %[1]s/y; rm %[1]s/x`, dir))
		mount.Unmount()
	}
	for i, history := range readDelta(t, cli, kinds...) {
		label := map[bool]string{true: "new", false: "None"}[strings.HasPrefix(kinds[i], "partitioned")]
		expectDeltaRows(t, kinds[i], history.Versions[len(history.Versions)-3])
		expectDeltaRows(t, kinds[i], history.newest(), "y|"+label+"|y|None|None")
	}
}

func TestADeltaTablesRulesAreKept(t *testing.T) {
	kinds := []string{"partitioned+append-only", "partitioned+not-null", "vectors+not-null"}
	cli := withDeltaTables(t, kinds...)
	for i, kind := range kinds {
		mount := cli.MountAt("mnt", "--rw", "--sidecar", "n=score", kind)
		cli.Shell("printf f > mnt/label=dog/f")
		if i == 0 {
			cli.Shell("printf 5 > mnt/label=dog/f.n; printf changed > mnt/label=dog/d")
		}
		if r := cli.Run("commit", "mnt"); r.Status != 1 || !strings.Contains(r.Stderr, []string{"appendOnly", "score", "NOT NULL"}[i]) {
			t.Errorf("%s: got %+v", kind, r)
		}
		if i == 0 {
			cli.Must("discard", "mnt", "label=dog/d")
		} else {
			cli.Shell("printf 5 > mnt/label=dog/f.n")
		}
		if r := cli.Finish(cli.Program("sh", "-c", "mkdir mnt/bird && printf x > mnt/bird/x")); r.Status == 0 {
			t.Errorf("%s: a file was taken outside any partition", kind)
		}
		mount.Unmount()
	}
	for i, history := range readDelta(t, cli, kinds...) {
		expectDeltaRows(t, kinds[i], history.newest(), append(slices.Clone(firstDeltaRows), "f|dog|f|5|None")...)
	}
}

func TestACommitToDeltaGoesOnTopOfDeltalakes(t *testing.T) {
	const kind = "partitioned"
	cli := withDeltaTables(t, kind)
	mount := cli.MountAt("mnt", "--rw", kind)
	cli.Shell("printf one > mnt/label=cat/a")
	deltalake(t, cli, "append", kind, "f")
	deltalake(t, cli, "delete", kind, "d")
	cli.Must("commit", "mnt")

	// Now they rewrite a file that an edit needs.
	cli.Shell("printf two > mnt/label=cat/b")
	deltalake(t, cli, "delete", kind, "c")
	if r := cli.Run("commit", "mnt"); r.Status != 1 || !strings.Contains(r.Stderr, "commit --reapply") {
		t.Errorf("got %+v", r)
	}
	mount.Signal(syscall.SIGKILL)
	mount.Unmount()
	cli.Must("commit", "--reapply", kind)
	cli.Must("revert", kind)
	history := readDelta(t, cli, kind)[0]
	expectDeltaRows(t, "reapplied", history.Versions[5], "a|cat|one|97|a", "b|cat|two|98|b", "e|x/y %|eee|101|e", "f|dog|fff|102|f")
	expectDeltaRows(t, "reverted", history.newest(), history.Versions[4]...)
}

func TestOnlyTheEditThatClashesWithDeltalakesIsGivenUp(t *testing.T) {
	const kind = "plain"
	cli := withDeltaTables(t, kind)
	wantRefusal := func(why string, args ...string) {
		t.Helper()
		if r := cli.Run(args...); r.Status != 1 || !strings.Contains(r.Stderr+r.Stdout, why) {
			t.Fatalf("%q gave %+v, want %q", args, r, why)
		}
	}
	cli.MountAt("mnt", "--rw", kind)
	cli.Shell("cd mnt; printf mine > a; printf mine > q; printf fits > r; printf fits > b")
	deltalake(t, cli, "append", kind, "q")
	wantRefusal("q is taken", "unmount", "mnt")
	deltalake(t, cli, "delete", kind, "a")
	wantRefusal("a is gone", "commit", "--reapply", "mnt")
	wantRefusal("q is taken", "status", kind)
	cli.Must("discard", kind, "a")
	wantRefusal("q is taken", "commit", "--reapply", kind)
	cli.Must("discard", kind, "q")
	cli.Must("commit", "--reapply", kind)
	expectDeltaRows(t, "reapplied", readDelta(t, cli, kind)[0].newest(),
		"b|cat|fits|98|b", "c|cat|ccc|99|c", "d|dog|ddd|100|d", "e|x/y %|eee|101|e", "q|dog|qqq|113|q", "r|None|fits|None|None")
}

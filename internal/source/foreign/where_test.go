package foreign_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// The filtered tree is the whole one less the rejected rows, however names collide.
func TestWhereKeepsEveryName(t *testing.T) {
	dir := t.TempDir()
	tabletest.Python(t, dir, `
import os, random
r = random.Random(1)
names = [None, None, None, "a", "a.txt", "a.pdf", "a~3.txt", "a.m.txt", "a.m", "a/b", "d/a.txt", "d", "d/000001.txt", "000002", "000002/x", "000004.txt", "000004.jpg",
    "sub/x", "sub", "metadata.jsonl", "x" * 252 + ".a", "x" * 252 + ".b"]
def blob(): return r.choice([None, b"text", b"%PDF-1.4\n"])
def some(one): return [one() for _ in range(r.randrange(3))]
shapes = [(blob, pa.binary()), (lambda: some(blob), pa.list_(pa.binary())), (lambda: some(lambda: some(blob)), pa.list_(pa.list_(pa.binary()))),
    (lambda: some(lambda: {"bytes": blob(), "path": r.choice(names)}), pa.list_(pa.struct([("bytes", pa.binary()), ("path", pa.string())]))),
    (lambda: [(key, blob()) for key in r.sample(["a", "b", "x"], 2)], pa.map_(pa.string(), pa.binary()))]
for table in range(20):
    os.makedirs(f"{table}/sub")
    for shard in "0", "1", "sub/0":
        one, kind = shapes[table % 5 if shard == "1" or table % 2 else 0]
        column = lambda one: [one() for _ in range(14)]
        pq.write_table(pa.table({"name": pa.array(column(lambda: r.choice(names)), pa.string()), "n": column(lambda: r.randrange(4)),
            "note": column(lambda: r.choice(["p", "q", None])), "data": pa.array(column(one), kind)}), f"{table}/{shard}.parquet", row_group_size=5)`)
	compared := 0
	for table := range 20 {
		for _, o := range []option.Read{
			{Metadata: true}, {Name: "{note}.{ext}"}, {Name: "{ext}/{name}"}, {Name: "{note}/{stem}/x"},
			{Sidecars: []string{"txt=note"}}, {Sidecars: []string{"m.txt=n", "txt=note", "json"}},
		} {
			o.CacheDir = dir
			source := filepath.Join(dir, strconv.Itoa(table))
			whole := open(t, source, o)
			all := snapshot(t, whole)
			for _, kept := range []string{"0", "1,2"} {
				want := map[string]bool{".": true, "sub": true}
				for name, i := range all {
					n, err := whole.Xattr(t.Context(), i.id, "user.parquetfs.column.n")
					if i.fileType() == syscall.S_IFREG && (err != nil || strings.Contains(kept, string(n))) {
						for ; name != "."; name = path.Dir(name) {
							want[name] = true
						}
					}
				}
				o.Where = "n in (" + kept + ")"
				filtered := open(t, source, o)
				got := snapshot(t, filtered)
				if got, want := slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)); !slices.Equal(got, want) {
					t.Fatalf("table %d, %+v:\ngot  %.40q\nwant %.40q", table, o, got, want)
				}
				for name, i := range all {
					if _, err := view.Resolve(t.Context(), filtered, name); (err == nil) != want[name] ||
						want[name] && !strings.Contains(name, "metadata") && (got[name].data != i.data || got[name].attr.Ino != i.attr.Ino) {
						t.Fatalf("table %d, %+v: %s differs", table, o, name)
					}
				}
				compared += len(got)
			}
		}
	}
	if compared < 3000 {
		t.Errorf("only %d entries were compared", compared)
	}
}

// Once the names are known, which may take every row's first bytes.
func TestWhereReadsNoRejectedPayload(t *testing.T) {
	dir := t.TempDir()
	tabletest.Python(t, dir, `
import random
r = random.Random(1)
blobs = [r.randbytes(100_000) if i % 9 else None for i in range(40)]
for table, columns in dict(nameless={"data": blobs}, named={"name": [f"d/img.{i}.png" for i in range(40)], "data": blobs}, lists={"data": [[b] for b in blobs]}).items():
    pq.write_table(pa.table(columns | {"n": range(40)}), table + ".parquet", compression="zstd", row_group_size=1)`)
	for _, table := range []string{"nameless", "named", "lists"} {
		path, o := filepath.Join(dir, table+".parquet"), option.Read{CacheDir: t.TempDir()}
		if table != "named" {
			open(t, path, o)
		}
		before := bytesRead(t, os.Getpid())
		o.Where, o.Sidecars = "n = 7", []string{"json"}
		got := files(t, open(t, path, o))
		if cost := bytesRead(t, os.Getpid()) - before; len(got) != 2 || cost > 600_000 {
			t.Errorf("%s: read %d bytes for %d files", table, cost, len(got))
		}
	}
}

func TestWhereAndSidecarsOnAPackedTable(t *testing.T) {
	cli := clitest.New(t)
	cli.Shell("mkdir -p tree/private tree/logs; echo a > tree/private/a.md; echo b > tree/logs/b.log; chmod 710 tree/private; chmod 755 tree/private/a.md")
	cli.Must("pack", "tree", "t.parquet")
	mount := cli.Mount("--where", "path like '%.md'", "--sidecar", "size=length", "t.parquet")
	got := cli.Shell("cd " + mount.Dir + "; find * -printf '%p %m\\n'; cat private/*").Stdout
	if want := "private 710\nprivate/a.md 755\nprivate/a.size 644\na\n2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, flag := range [][]string{{"--where", "path ="}, {"--sidecar", "txt"}, {"--decode", "hex"}} {
		if got := cli.Run("ls", flag[0], flag[1], "missing.parquet"); got.Status == 0 || !strings.Contains(got.Stderr, flag[0]) {
			t.Errorf("%q: got %+v", flag, got)
		}
	}
}

func TestLabelledRepository(t *testing.T) {
	cli, repo := clitest.New(t), testutil.Testdata("troubles", "hub-repo", "data")
	mount := cli.Mount("--where", "label = 'cat' and score > 0.5", "--name", "{label}/{stem}.{ext}", "--sidecar", "txt=caption", "--sidecar", "json", repo)
	tabletest.Python(t, mount.Dir, fmt.Sprintf(`
import glob, json, os
want = {}
for shard in glob.glob(%q + "/*.parquet"):
    for row in pq.read_table(shard).to_pylist():
        if row["label"] == 0 and row["score"] > 0.5:
            name = os.path.basename(shard).split("-")[0] + "/cat/" + row["image"]["path"]
            stem = os.path.splitext(name)[0]
            want |= {name: row["image"]["bytes"], stem + ".json": open(stem + ".json", "rb").read()}
            if row["caption"] is not None: want[stem + ".txt"] = row["caption"].encode()
            line = json.loads(want[stem + ".json"])
            assert (line["file_name"], line["label"], line["caption"]) == ("cat/" + row["image"]["path"], "cat", row["caption"]), line
assert len(want) > 6 and want == {name: open(name, "rb").read() for name in glob.glob("*/*/*")}
assert not glob.glob("*/dog")`, repo))
}

func TestSidecars(t *testing.T) {
	dir := t.TempDir()
	fields := []*parquet.Node{textField("name"), tabletest.Binary("data"), tabletest.Binary("mask"), textField("caption")}
	tabletest.Write(t, filepath.Join(dir, "0.parquet"), parquet.WriterOptions{}, fields,
		cells("d/a.jpg", "0", "m0", "c0"), cells("d/a.png", "1", "m1", ""), cells("b.txt", "2", "m2", "c2"),
		[][]byte{[]byte("c"), []byte("3"), nil, nil}, [][]byte{[]byte("null"), nil, []byte("m4"), []byte("c4")})
	tabletest.WriteNamed(t, filepath.Join(dir, "1.parquet"), parquet.WriterOptions{}, "e.gif", "5")
	tree := open(t, dir, option.Read{Sidecars: []string{"txt=caption", "mask.png=mask"}})
	wantFiles(t, tree, map[string]string{
		"d/a.jpg": "0", "d/a.txt": "c0", "d/a.mask.png": "m0", "d/a.png": "1", "d/a~1.txt": "", "d/a.mask~1.png": "m1",
		"b.txt": "2", "b~2.txt": "c2", "b.mask.png": "m2", "c": "3", "e.gif": "5",
	})
	if _, err := tree.Resolve(t.Context(), "c.txt"); !view.IsAnswer(err) {
		t.Errorf("a null gives %v", err)
	}
	var resumed []string
	for from, more := uint64(0), true; more; {
		more = false
		testutil.Check(t, tree.List(t.Context(), view.Root, from, func(e view.Entry) bool {
			resumed, from, more = append(resumed, e.Name), e.Next, true
			return false
		}))
	}
	if got := strings.Join(resumed, " "); got != "d b.txt b~2.txt b.mask.png c e.gif" {
		t.Errorf("one entry at a time gives %s", got)
	}

	both := files(t, open(t, dir, option.Read{Sidecars: []string{"json", "png=mask"}, Metadata: true, Where: "caption = 'c2'"}))
	if want := `{"file_name":"b.txt","name":"b.txt","caption":"c2"}` + "\n"; both["b.json"] != want || both["metadata.jsonl"] != want {
		t.Errorf("got %q", both)
	}
	for flags, problem := range map[string]string{
		"txt=captoin": `no column "captoin"`, "a=data b=mask": "leaves no column of files", "txt": "EXTENSION=COLUMN", "a/b=caption": "extension", "a=name a=caption": "twice",
	} {
		_, err := tryOpen(t, filepath.Join(dir, "0.parquet"), option.Read{Sidecars: strings.Fields(flags)})
		testutil.WantError(t, err, problem)
	}
}

func TestStemGivesWayToAColumn(t *testing.T) {
	o := option.Read{Name: "{stem}-x.{ext}"}
	wantFiles(t, open(t, tabletest.WriteNamed(t, temporary(t), parquet.WriterOptions{}, "d.e/a.b.png", "1"), o), map[string]string{"d.e/a.b-x.png": "1"})
	fields := []*parquet.Node{textField("name"), textField("stem"), tabletest.Binary("data")}
	wantFiles(t, open(t, tabletest.Write(t, temporary(t), parquet.WriterOptions{}, fields, cells("a.wav", "drums", "1")), o), map[string]string{"drums-x.wav": "1"})
}

// Whichever page is damaged, the files of the other pages' rows are whole, and each
// of its own rows has a file that fails.
func TestOneDamagedPageOfEachColumn(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	tabletest.Python(t, dir, `
rows = range(12)
pq.write_table(pa.table({"path": [f"d{i % 2}/f{i}.bin" for i in rows], "mtime": [10**9 + i for i in rows], "score": list(rows), "caption": [f"c{i}" for i in rows],
    "mask": [b"m%d" % i for i in rows], "file": [{"content_type": "text/plain", "inline": b"v%d" % i} for i in rows]}), "t.parquet",
    use_dictionary=False, write_page_checksum=True, data_page_size=1, write_batch_size=4)`)
	o := option.Read{Where: "score >= 0", Sidecars: []string{"txt=caption", "png=mask"}}
	whole := testutil.Must(os.ReadFile(filepath.Join(dir, "t.parquet")))
	want, file := files(t, open(t, filepath.Join(dir, "t.parquet"), o)), testutil.Must(parquet.Open(bytes.NewReader(whole), int64(len(whole)), parquet.ReaderOptions{}))
	for _, column := range file.Schema().Columns() {
		pages := testutil.Must(file.Pages(0, column))
		testutil.Must(pages.NextHeader())
		page, damaged, path := testutil.Must(pages.NextHeader()), bytes.Clone(whole), temporary(t) // rows 4 to 7
		damaged[page.Offset+page.HeaderSize+random.Int64N(page.BodySize)] ^= 1 << random.IntN(8)
		testutil.Check(t, os.WriteFile(path, damaged, 0o644))
		items, failed := snapshot(t, open(t, path, o)), 0
		for name, i := range items {
			if i.err != nil {
				failed++
			} else if i.data != want[name] {
				t.Errorf("%s: %s holds %q", column.Path(), name, i.data)
			}
		}
		for name, data := range want {
			if row := testutil.Must(strconv.Atoi(data[1:])); (row < 4 || row > 7) && (items[name] == nil || items[name].err != nil) {
				t.Errorf("%s: %s is lost", column.Path(), name)
			}
		}
		if onlyOneKind := slices.Contains([]string{"caption", "mask", "file.inline"}, column.Path()); len(items) != len(want)+3 || failed < 4 || onlyOneKind && failed != 4 {
			t.Errorf("%s: %d of %d entries fail", column.Path(), failed, len(items))
		}
	}
}

func TestDamagedDirectoryRowSparesItsFiles(t *testing.T) {
	fields := []*parquet.Node{tabletest.Binary("path"), {Name: "mode", Type: parquet.Int32}, tabletest.Binary("link_target"), tabletest.Binary("data"), {Name: "mtime", Type: parquet.Int64}}
	options := parquet.WriterOptions{Codec: "none", PageRowLimit: 1, Columns: map[string]parquet.ColumnOptions{"mtime": {NoDictionary: true}}}
	path := tabletest.Write(t, temporary(t), options, fields,
		append(treeRow("d", syscall.S_IFDIR|0o755, nil, nil), []byte("marker\x00\x00")), append(treeRow("d/f", syscall.S_IFREG|0o644, nil, []byte("1")), make([]byte, 8)))
	rewriteFile(t, path, func(data []byte) []byte { return bytes.Replace(data, []byte("marker"), []byte("MARKER"), 1) })
	var said testutil.Notices
	tree := open(t, path, option.Read{Columns: []string{"data"}, Notify: said.Add})
	wantFiles(t, tree, map[string]string{"d/f": "1"})
	said.WantOnce(t, "mode 0700")
	testutil.WantError(t, tree.Verify(t.Context(), testutil.Must(tree.Resolve(t.Context(), "d"))), "CRC")
}

func TestARowInDoubtFailsWhateverNamesIt(t *testing.T) {
	for _, column := range []string{"name", "path"} {
		fields := []*parquet.Node{textField(column), tabletest.Binary("data"), textField("label")}
		options := parquet.WriterOptions{Codec: "none", PageRowLimit: 1, Columns: map[string]parquet.ColumnOptions{"label": {NoDictionary: true}}}
		path := tabletest.Write(t, temporary(t), options, fields, cells("a.png", "0", "cat"), cells("b.png", "1", "dog"), cells("c.png", "2", "emu"))
		rewriteFile(t, path, func(data []byte) []byte {
			return bytes.Replace(data, []byte("\x03\x00\x00\x00dog"), []byte("\x03\x00\x00\x00DOG"), 1)
		})
		var said testutil.Notices
		items := snapshot(t, open(t, path, option.Read{Where: "label like '%a%'", Notify: said.Add}))
		if len(items) != 3 || items["a.png"].data != "0" || items["b.png"].err == nil {
			t.Errorf("%s: got %d entries, and %+v for the row in doubt", column, len(items), items["b.png"])
		}
		said.WantOnce(t, "leaves in doubt (1)")
	}
}

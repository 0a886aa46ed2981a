package foreign_test

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/option"
)

// mounted returns the content of each file of a mount, and checks its size.
func mounted(t *testing.T, mount *clitest.Mount) map[string]string {
	t.Helper()
	contents, tree := map[string]string{}, os.DirFS(mount.Dir)
	testutil.Check(t, fs.WalkDir(tree, ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		contents[name] = string(data)
		if err == nil && testutil.Must(e.Info()).Size() != int64(len(data)) {
			t.Errorf("%s has the wrong size", name)
		}
		return err
	}))
	return contents
}

func TestReleasedPathsStay(t *testing.T) {
	// For each table, what `ls -R` of the first release printed.
	listings := strings.Split(string(testutil.Must(os.ReadFile("testdata/released-paths.txt"))), "== ")[1:]
	cli := clitest.New(t)
	for _, listing := range listings {
		table, want, _ := strings.Cut(listing, "\n")
		if got := cli.Must("ls", "-R", testutil.Testdata("tables", table)).Stdout; got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", table, got, want)
		}
	}
	if len(listings) < 15 {
		t.Errorf("only %d tables were listed", len(listings))
	}
}

func TestTroublesomeValues(t *testing.T) {
	const png, jpeg, warc = "\x89PNG", "\xff\xd8\xff", "commoncrawl/crawl-data/CC-MAIN-2024-10/segments/17/warc/CC-MAIN-0001.warc"
	type starts = map[string]string
	pages := starts{warc + ".gz": "Hello"}
	for row := 1; row < 8; row++ {
		pages[warc+"~"+strconv.Itoa(row)+".gz"] = ""
	}
	for _, c := range []struct {
		table, flags string
		want         starts
		advice       string // the flags that a notice gives
		advised      []string
	}{
		{table: "null-count-zero", want: starts{"000000.txt": "a", "000002.txt": "c"}},
		{table: "list-of-uint8", want: starts{"a.png": png}},
		{table: "list-of-uint8", flags: "--column jpeg", want: starts{"a.png": png}},
		{table: "contents-column", want: starts{"a.py": "print(1)"}},
		{table: "base64", flags: "--column image --decode base64", want: starts{"000000.jpg": jpeg, "000001.png": png}},
		{"base64", "--column image", starts{"000000.txt": "/9j/", "000001.txt": "data:"}, "--decode base64", []string{"000000.jpg", "000001.png"}},
		{"second-payload", "", starts{"a.png": png}, "--column image --column mask", []string{"image/a.png", "mask/000000.png"}},
		{"unannotated-strings", "", starts{"label/a.png": "cat", "content/a.png": png}, "--column content", []string{"a.png"}},
		{"repeated-name-column", "", pages, "--name '{row}.txt'", strings.Fields("000000.txt 000001.txt 000002.txt 000003.txt 000004.txt 000005.txt 000006.txt 000007.txt")},
		{table: "text-like-media", want: starts{
			"000000.txt": "Hello", "000001.html": "<html>", "000002.txt": "BM", "000003.json": "{", "000004.txt": "ID3",
			"000005.txt": "%PDF", "000006.bin": "", "000007.txt": "GIF89a",
		}},
	} {
		t.Run(c.table+c.flags, func(t *testing.T) {
			cli, args := clitest.New(t), append(strings.Fields(c.flags), testutil.Testdata("troubles", c.table+".parquet"))
			if got := mounted(t, cli.Mount(args...)); !maps.EqualFunc(got, c.want, strings.HasPrefix) {
				t.Errorf("got %.20q, want %q", got, c.want)
			}
			if said := cli.Must(append([]string{"ls"}, args...)...).Stderr; !strings.Contains(said, c.advice) || strings.Count(said, "\n") != min(len(c.advice), 1) {
				t.Errorf("got the notices %q, want %q", said, c.advice)
			}
			if c.advice == "" {
				return
			}
			args = append(strings.Fields(strings.ReplaceAll(c.advice, "'", "")), args...)
			if got := slices.Sorted(maps.Keys(mounted(t, cli.Mount(args...)))); !slices.Equal(got, c.advised) {
				t.Errorf("the advice gives %q, want %q", got, c.advised)
			}
		})
	}
}

func TestByteLists(t *testing.T) {
	dir := t.TempDir()
	tabletest.Python(t, dir, `
big = list(range(256)) * 2000
pq.write_table(pa.table({"name": list("abcde"), "data": pa.array([[104, 105], None, [], big, [1, None]], pa.list_(pa.uint8()))}), "flat.parquet", data_page_size=1000)
pq.write_table(pa.table({"data": pa.array([[[104, 105], None, [], [-1]], None, [[33]]], pa.list_(pa.list_(pa.int8())))}), "nested.parquet")
pq.write_table(pa.table({"name": ["a"], "data": pa.array([[104, 105]], pa.list_(pa.uint8())), "n": [7]}), "one.parquet")
pq.write_table(pa.table({"data": pa.array([[1]], pa.list_(pa.uint8())), "text": ["words"]}), "text.parquet")
pq.write_table(pa.table({"data": pa.array([[1]], pa.list_(pa.int16()))}), "wide.parquet")`)
	o := option.Read{CacheDir: t.TempDir()}
	for range 2 { // the second time from the index
		items := snapshot(t, open(t, filepath.Join(dir, "flat.parquet"), o))
		if d := items["d"].data; len(items) != 5 || items["a"].data != "hi" || items["c"].err != nil || len(d) != 512000 || d[511999] != 255 || d[256] != 0 {
			t.Errorf("got %.40v", items)
		}
		testutil.WantError(t, items["e"].err, "row 4", "null")
		wantFiles(t, open(t, filepath.Join(dir, "nested.parquet"), o),
			map[string]string{"000000/000000.txt": "hi", "000000/000002.bin": "", "000000/000003.bin": "\xff", "000002/000000.txt": "!"})
	}
	wantFiles(t, open(t, filepath.Join(dir, "text.parquet"), o), map[string]string{"000000.txt": "words"})
	_, err := tryOpen(t, filepath.Join(dir, "wide.parquet"), o)
	testutil.WantError(t, err, "no column holds files")

	cli, one := clitest.New(t), filepath.Join(dir, "one.parquet")
	if refused := cli.Run("mount", "--rw", one, t.TempDir()); refused.Status == 0 || !strings.Contains(refused.Stderr, "convert") {
		t.Errorf("got %+v", refused)
	}
	cli.Must("convert", one, "converted.parquet")
	if got := mounted(t, cli.Mount("--rw", "converted.parquet")); !maps.Equal(got, map[string]string{"a": "hi"}) {
		t.Errorf("got %q", got)
	}
}

func TestDecode(t *testing.T) {
	const data = "\xfb\xff\xfe any bytes"
	padded := base64.StdEncoding.EncodeToString([]byte(data))
	want, rows := map[string]string{"empty": "", "escaped": "a b,c"}, [][][]byte{cells("empty", ""), cells("escaped", "data:,a%20b,c"), cells("bad", "no Base64!")}
	for name, text := range map[string]string{
		"padded": padded, "url": base64.RawURLEncoding.EncodeToString([]byte(data)), "lines": padded[:5] + "\r\n" + padded[5:] + "\n",
		"uri": "DATA:a/b;x=y;BASE64," + strings.ReplaceAll(padded, "=", "%3D"),
	} {
		want[name], rows = data, append(rows, cells(name, text))
	}
	path := tabletest.Write(t, temporary(t), parquet.WriterOptions{}, []*parquet.Node{textField("name"), textField("text")}, rows...)
	o := option.Read{CacheDir: t.TempDir()}
	files(t, open(t, path, o)) // leaves an index of other sizes
	o.Decode = "base64"
	for range 2 {
		items := snapshot(t, open(t, path, o))
		testutil.WantError(t, items["bad"].err, "row 2", "leave out option Decode")
		for name, data := range want {
			if got := items[name]; got.err != nil || got.data != data || got.attr.Size != int64(len(data)) {
				t.Errorf("%s: got %+v", name, got)
			}
		}
	}
	_, err := tryOpen(t, testutil.Testdata("tables", "hf_image_named.parquet"), o)
	testutil.WantError(t, err, "leave out option Decode")
}

func TestOptionsThatCannotBeEdited(t *testing.T) {
	cli, table := clitest.New(t), tabletest.Copy(t, "troubles", "contents-column.parquet")
	for _, flag := range [][]string{{"--decode", "base64"}, {"--where", "true"}, {"--sidecar", "json"}} {
		sources := []string{"new.parquet"}
		if flag[0] == "--decode" {
			sources = append(sources, table)
		}
		for _, source := range sources {
			if got := cli.Run("mount", "--rw", flag[0], flag[1], source, t.TempDir()); got.Status == 0 || !strings.Contains(got.Stderr, flag[0]) {
				t.Errorf("%s on %s: got %+v", flag, source, got)
			}
		}
	}
}

func TestReferencesIntoTheOwnFolder(t *testing.T) {
	dir := t.TempDir()
	want := map[string]string{"literal": "a%20b", "decoded": "c d", "absolute": "e", "uri": "e"}
	for _, name := range []string{"a%20b", "c d", "c%20d", "e"} {
		testutil.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644))
	}
	tabletest.Python(t, dir, `
import os
uris = {"literal": "a%20b", "decoded": "c%20d", "absolute": os.path.abspath("e"), "uri": "file://" + os.path.abspath("e")}
pq.write_table(pa.table({"name": list(uris), "file": [{"uri": uri, "content_type": "text/plain"} for uri in uris.values()]}), "t.parquet")`)
	if got := mounted(t, clitest.New(t).Mount(filepath.Join(dir, "t.parquet"))); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func getXattr(path, name string) (string, error) {
	value := make([]byte, 1024)
	n, err := unix.Getxattr(path, name, value)
	return string(value[:max(n, 0)]), err
}

func TestXattrsLocateAValue(t *testing.T) {
	cli := clitest.New(t)
	tabletest.Python(t, cli.Dir, `
import os
os.makedirs("t"); os.makedirs("tree")
open("tree/f", "w").write("packed value")
pq.write_table(pa.table({"name": ["z"], "data": [[b"squeezed"]]}), "t/part-0.parquet", compression="zstd")
pq.write_table(pa.table({"name": ["a", "b"], "data": [[b"first"], [b"second", None, b"third"]]}), "t/part-1.parquet", compression="none")`)
	cli.Must("pack", "--codec", "none", "tree", "packed.parquet")
	shards := cli.Mount("t")
	for path, row := range map[string]string{shards.Path("b", "000002.txt"): "1", shards.Path("a", "000000.txt"): "0", cli.Mount("packed.parquet").Path("f"): "1"} {
		offset := testutil.Must(strconv.Atoi(testutil.Must(getXattr(path, "user.parquetfs.offset"))))
		source := testutil.Must(getXattr(path, "user.parquetfs.source"))
		if !filepath.IsAbs(source) {
			source = cli.Path(source)
		}
		data, stored := testutil.Must(os.ReadFile(path)), testutil.Must(os.ReadFile(source))
		if got := testutil.Must(getXattr(path, "user.parquetfs.source_row")); got != row || string(stored[offset:][:len(data)]) != string(data) {
			t.Errorf("%s: got the row %s and the offset %d", path, got, offset)
		}
	}
	if got, err := getXattr(shards.Path("z", "000000.txt"), "user.parquetfs.offset"); err == nil {
		t.Errorf("a compressed value has the offset %s", got)
	}
	if mode := testutil.Must(os.Stat(shards.Path("b"))).Mode().Perm(); mode != 0o755 {
		t.Errorf("a directory has the mode %v", mode)
	}
	text := cli.Mount(testutil.Testdata("troubles", "text-like-media.parquet"))
	if got := testutil.Must(getXattr(text.Path("000007.txt"), "user.mime_type")); got != "text/plain" {
		t.Errorf("text has the type %s", got)
	}
}

// Python's wave module is the judge of the integers, and NumPy of the floats.
func TestDecodedAudioShowsAsWAV(t *testing.T) {
	cli, table := clitest.New(t), testutil.Testdata("troubles", "audio-samples.parquet")
	if got := cli.Must("ls", table); !strings.Contains(got.Stderr, "pass --column audio") {
		t.Errorf("got %+v", got)
	}
	tabletest.Python(t, cli.Dir, `
audio = pa.struct([("path", pa.string()), ("array", pa.list_(pa.float32())), ("sampling_rate", pa.int32())])
clip = lambda path, *samples, rate=8000: dict(path=path, array=samples, sampling_rate=rate)
pq.write_table(pa.table({"clips": pa.array([[clip("a.mp3", -1, 0.5), None, clip(None, 1.5), clip("empty")]], pa.list_(audio))}), "list.parquet")
pq.write_table(pa.table({"clip": pa.array([clip("hole", 0.5, None), clip("no rate", 0.5, rate=None)], audio)}), "bad.parquet")`)
	cli.Must("extract", "--column", "audio", table, "out")
	cli.Must("extract", "--column", "clips", "list.parquet", "out")
	tabletest.Python(t, cli.Dir, fmt.Sprintf(`
import numpy as np, wave
def read(name):
    with wave.open("out/" + name) as w:
        width = w.getsampwidth()
        return w.getframerate(), width, list(np.frombuffer(w.readframes(999), f"<i{width}") / 2.0 ** (8 * width - 1))
for row in pq.read_table(%q).column("audio").to_pylist():
    rate, _, samples = read(row["path"])
    assert rate == 16000 and len(samples) == 60 and np.allclose(samples, row["array"], rtol=0, atol=1e-9)
assert read("a.wav") == (8000, 2, [-1, 0.5]) and read("empty.wav") == (8000, 2, [])
loud = open("out/000000/000002.wav", "rb").read()
assert loud[20] == 3 and list(np.frombuffer(loud[44:], "<f4")) == [1.5]`, table))
	bad := snapshot(t, open(t, cli.Path("bad.parquet"), option.Read{Columns: []string{"clip"}}))
	testutil.WantError(t, bad["hole.wav"].err, "row 0", "samples is null")
	testutil.WantError(t, bad["no rate.wav"].err, "row 1", "sampling_rate")
}

func TestALongByteListIsOverALimitAndNotDamaged(t *testing.T) {
	dir := t.TempDir()
	tabletest.Python(t, dir, `
for size in 6_710_887, 17_000_000:
    zeros = pa.Array.from_buffers(pa.uint8(), size, [None, pa.py_buffer(bytes(size))])
    pq.write_table(pa.table({"name": ["a"], "data": pa.ListArray.from_arrays([0, size], zeros)}), f"{size}.parquet")`)
	for name, limit := range map[string]string{"6710887.parquet": "over the limit of 6710886 list elements", "17000000.parquet": "over the limit"} {
		err := snapshot(t, open(t, filepath.Join(dir, name), option.Read{}))["a"].err
		testutil.WantError(t, err, name, limit, "rewrite it as binary")
		if text := err.Error(); strings.Contains(text, "damage") || strings.Contains(text, "backup") {
			t.Errorf("it is reported as damage: %v", err)
		}
	}
}

package foreign_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// awkwardName draws from few pieces, so that names often collide, also with the
// ones that are made up.
func awkwardName(random *rand.Rand) string {
	pieces := []string{
		"a", "a", "a.txt", "/", "/", "/", ".", "..", "\\", "\x00", "%00", "%2E%2E", "\xff", "é", "e\u0301", "file:/", "s3://", "?", "~1", "~2", "a~3.txt",
		"000001.txt", "000002", ".txt", "metadata.jsonl", strings.Repeat("n", 254), strings.Repeat("d/", 130),
	}
	var name string
	for range random.IntN(5) {
		name += pieces[random.IntN(len(pieces))]
	}
	return name
}

func TestArbitraryNames(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		var pairs []string
		for row := range 1 + random.IntN(24) {
			pairs = append(pairs, awkwardName(random), strconv.Itoa(row))
		}
		file := tabletest.WriteNamed(t, temporary(t), parquet.WriterOptions{Codec: "snappy", PageRowLimit: 4}, pairs...)
		o := option.Read{Metadata: seed%2 == 0}
		items := snapshot(t, open(t, file, o))
		shownAs := map[string]string{}
		for name, i := range items {
			testutil.Check(t, i.err)
			if base := path.Base(name); name != "." && (!filepath.IsLocal(name) || len(base) > 255 || strings.Contains(name, "\x00")) {
				t.Fatalf("seed %d: %q is not safe", seed, name)
			}
			if _, err := strconv.Atoi(i.data); err == nil {
				if shownAs[i.data] != "" {
					t.Fatalf("seed %d: row %s is shown twice", seed, i.data)
				}
				shownAs[i.data] = name
			}
		}
		asked := map[string]bool{}
		for pair := range slices.Chunk(pairs, 2) {
			safe, shown := naming.Safe(pair[0]), shownAs[pair[1]]
			mustKeep := safe != "" && !asked[safe] && (items[safe] == nil || items[safe].fileType() != syscall.S_IFDIR)
			asked[safe] = true
			if shown == "" || mustKeep != (shown == safe) {
				t.Fatalf("seed %d: row %s, stored as %q, is shown as %q", seed, pair[1], pair[0], shown)
			}
		}

		// Another process, which lists nothing and goes in any order, sees the same.
		again := open(t, file, o)
		for name, want := range items {
			id, err := view.Resolve(t.Context(), again, name)
			testutil.Check(t, err)
			if got := read(again, id, want.fileType()); got.id != want.id || got.data != want.data || got.attr != want.attr {
				t.Fatalf("seed %d: %q was %+v, then %+v", seed, name, want, got)
			}
		}
	}
}

func TestContestedNames(t *testing.T) {
	var said testutil.Notices
	file := tabletest.WriteNamed(t, temporary(t), parquet.WriterOptions{},
		"a.png", "0", "a.png", "1", "a~1.png", "2", "", "3", "000003.txt", "4", "d", "5", "d/e", "6", "/a.png", "7")
	wantFiles(t, open(t, file, option.Read{Notify: said.Add}), map[string]string{
		"a.png": "0", "a~1~1.png": "1", "a~1.png": "2", "000003~3.txt": "3", "000003.txt": "4", "d~5": "5", "d/e": "6", "a~7.png": "7",
	})
	said.WantOnce(t, `3 names were changed to be safe and unique, as in "a~7.png"; values of name repeat, so try option Name '{row}.{ext}'`)
}

func TestShards(t *testing.T) {
	dir, plain := t.TempDir(), parquet.WriterOptions{}
	tabletest.WriteNamed(t, filepath.Join(dir, "part-0.parquet"), plain, "a", "0", "sub/x", "1", "other", "2")
	tabletest.Write(t, filepath.Join(dir, "part-1.parquet"), plain, []*parquet.Node{tabletest.Binary("data")}, [][]byte{nil}, [][]byte{[]byte("4")})
	tabletest.Write(t, filepath.Join(dir, "part-2.parquet"), plain, []*parquet.Node{{Name: "n", Type: parquet.Int32}})
	tabletest.WriteNamed(t, filepath.Join(dir, "part-3.parquet"), plain, "a", "5", "sub/y", "6")
	tabletest.WriteNamed(t, filepath.Join(dir, "sub", "part-0.parquet"), plain, "x", "sub")
	tabletest.WriteNamed(t, filepath.Join(dir, "other.parquet"), plain, "x", "other")
	wantFiles(t, open(t, dir, option.Read{}), map[string]string{
		"a": "0", "sub~1/x": "1", "other~2": "2", "000004.txt": "4", "a~5": "5", "sub~1/y": "6", "sub/x": "sub", "other/x": "other",
	})

	dir = t.TempDir()
	tabletest.WriteNamed(t, filepath.Join(dir, "0.parquet"), plain, "a", "0")
	tabletest.Write(t, filepath.Join(dir, "1.parquet"), plain, []*parquet.Node{tabletest.Binary("blob")}, [][]byte{[]byte("1")})
	wantFiles(t, open(t, dir, option.Read{}), map[string]string{"data/a": "0", "blob/000001.txt": "1"})
	wantFiles(t, open(t, dir, option.Read{Columns: []string{"data", "blob"}, NameColumn: "name"}), map[string]string{"data/a": "0", "blob/000001.txt": "1"})
}

func TestShapes(t *testing.T) {
	const pdf = "%PDF-1.4\n"
	dir := tabletest.Shapes(t)
	type tree = map[string]string
	for _, c := range []struct {
		table string
		flags option.Read
		want  tree
	}{
		{"required_group", option.Read{}, tree{"file/a": "A", "file/c": "", "thumb/a": "a", "thumb/b": "b"}},
		{"required_group", option.Read{Columns: []string{"thumb"}}, tree{"a": "a", "b": "b"}},
		{"reordered", option.Read{}, tree{"000000.png": "A", "side car.txt": "out", "000003.pdf": pdf}},
		{"map", option.Read{}, tree{"doc/a%2Fb": "1", "doc/c.txt": "2", "000001/k": "3"}},
		{"deep", option.Read{}, tree{
			"intro/000000.txt": "p0", "intro/000002.txt": "p2", "b0/000001/000000.txt": "q0", "000002/000002/000000.txt": "r0", "000002/000002/000001.txt": "r1",
		}},
		{"attachments", option.Read{}, tree{"x.txt": "x", "000000~0/000001.txt": "y", "000000": "z"}},
		{"attachments", option.Read{NameColumn: "id"}, tree{"7/x.txt": "x", "7/000001.txt": "y", "8/000000": "z"}},
		{"attachments", option.Read{Name: "{id}-{items.list.element.note}"}, tree{"7-first": "x", "7-_": "y", "8-_": "z"}},
		{"labelled", option.Read{Name: "{label}/{name}"}, tree{"a%2Fb/metadata.jsonl": "1", "cat/000001.pdf": pdf, "_/x/y.png": "3"}},
		{"labelled", option.Read{Name: "{ext}/{row}.{ext}"}, tree{"jsonl/000000.jsonl": "1", "pdf/000001.pdf": pdf, "png/000002.png": "3"}},
		{"labelled", option.Read{Name: "{row}{ext}"}, tree{"000000.jsonl": "1", "000001.pdf": pdf, "000002.png": "3"}},
		{"labelled", option.Read{NameColumn: "file_name"}, tree{"metadata.jsonl": "1", "000001.pdf": pdf, "other": "3"}},
		{"labelled", option.Read{Metadata: true}, tree{"metadata.jsonl": "1", "000001.pdf": pdf, "x/y.png": "3", "metadata~0.jsonl": `` +
			`{"file_name":"metadata.jsonl","label":"a/b","file_name_":null}` + "\n" +
			`{"file_name":"000001.pdf","label":"cat","file_name_":null}` + "\n" +
			`{"file_name":"x/y.png","label":null,"file_name_":"other"}` + "\n"}},
		{"map", option.Read{Metadata: true, Name: "{row}"}, tree{"000000": "1", "000000~0": "2", "000001": "3", "metadata.jsonl": `` +
			`{"file_name":"000000","name":"doc"}` + "\n" + `{"file_name":"000000~0","name":"doc"}` + "\n" + `{"file_name":"000001","name":null}` + "\n"}},
	} {
		t.Run(c.table, func(t *testing.T) { wantFiles(t, open(t, filepath.Join(dir, c.table+".parquet"), c.flags), c.want) })
	}

	_, err := tryOpen(t, filepath.Join(dir, "numbers.parquet"), option.Read{})
	testutil.WantError(t, err, "numbers.parquet: ", "nothing to show")
	_, err = tryOpen(t, filepath.Join(dir, "mixed.parquet"), option.Read{Name: "{boxes}"})
	testutil.WantError(t, err, "mixed.parquet: ", `"boxes"`, "score, path, ok, length, mtime")
	_, err = tryOpen(t, filepath.Join(dir, "mixed.parquet"), option.Read{NameColumn: "title"})
	testutil.WantError(t, err, `"title"`, "option NameColumn can take")

	var said testutil.Notices
	absolute := open(t, filepath.Join(dir, "absolute.parquet"), option.Read{Notify: said.Add})
	said.WantOnce(t, "option AllowExternal /nonexistent/pics")
	testutil.WantError(t, snapshot(t, absolute)["nonexistent/pics/b.png"].err, "row 1", "option AllowExternal")
	said.WantOnce(t, "option AllowExternal /nonexistent/pics")
}

func TestDefaultAttributes(t *testing.T) {
	items := snapshot(t, open(t, tabletest.WriteNamed(t, temporary(t), parquet.WriterOptions{}, "a/b/c", "x", "a/d/e", "yz"), option.Read{}))
	for name, want := range map[string]view.Attr{
		".":     {Mode: syscall.S_IFDIR | 0o755, Links: 3},
		"a":     {Mode: syscall.S_IFDIR | 0o755, Links: 4},
		"a/d":   {Mode: syscall.S_IFDIR | 0o755, Links: 2},
		"a/d/e": {Mode: syscall.S_IFREG | 0o444, Links: 1, Size: 2},
	} {
		want.Ino, want.UID, want.GID, want.Mtime = naming.Ino(name, nil), uint32(syscall.Getuid()), uint32(syscall.Getgid()), items["."].attr.Mtime
		if got := items[name].attr; got != want && name != "." || got.Links != want.Links {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestMetadataAtAnyOffset(t *testing.T) {
	var pairs []string
	var want strings.Builder
	for row := range 9000 {
		name := fmt.Sprintf("%s/%d", strings.Repeat("d", row%90+1), row)
		pairs = append(pairs, name, "")
		fmt.Fprintf(&want, "{\"file_name\":%q,\"name\":%q}\n", name, base64.StdEncoding.EncodeToString([]byte(name)))
	}
	source := open(t, tabletest.WriteNamed(t, temporary(t), parquet.WriterOptions{}, pairs...), option.Read{Metadata: true, CacheSize: 600 << 10})
	id, err := source.Resolve(t.Context(), "metadata.jsonl")
	testutil.Check(t, err)
	if attr, err := source.Stat(t.Context(), id); err != nil || attr.Size != int64(want.Len()) {
		t.Fatalf("got %d bytes (%v), want %d", attr.Size, err, want.Len())
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 40 {
		offset, p := random.IntN(want.Len()+1), make([]byte, random.IntN(600<<10))
		n, err := source.ReadAt(t.Context(), id, p, int64(offset))
		if err != nil || string(p[:n]) != want.String()[offset:min(want.Len(), offset+len(p))] {
			t.Fatalf("%d bytes at %d: got %d, %v", len(p), offset, n, err)
		}
	}
	if got := len(files(t, source)); got != 9001 {
		t.Errorf("got %d files", got)
	}
}

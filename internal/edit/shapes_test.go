package edit_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// randomEdit tries one change, which the table may refuse with an errno.
func (e *editor) randomEdit(random *rand.Rand) (allowed bool) {
	pick := func(fileType uint32) string {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(e.items)), func(name string) bool { return e.items[name].fileType() != fileType })
		return append(names, "")[random.IntN(max(1, len(names)))]
	}
	bases := []string{"a", "b.png", "a~1", "000000", "000001.txt", "000002.txt", "000003", `back\slash`, "caf\xe9", "p1.png"}
	file, dir := pick(syscall.S_IFREG), pick(syscall.S_IFDIR)
	fresh := path.Join(pick(syscall.S_IFDIR), bases[random.IntN(len(bases))])
	data := strings.Repeat(fmt.Sprintln(random.Int()), random.IntN(3)*random.IntN(400))
	either := []string{file, dir}[random.IntN(2)]
	var err error
	switch op := random.IntN(13); {
	case e.items[fresh] != nil || file == "" && op > 1:
		return false
	case op <= 1:
		err = e.add(fresh, data)
	case op == 2:
		err = e.create(fresh, syscall.S_IFDIR|0o750, "")
	case op == 3:
		err = e.create(fresh, syscall.S_IFLNK|0o777, "target")
	case op == 4:
		err = e.overwrite(file, data)
	case op == 5:
		err = e.replace(file, data)
	case op == 6:
		err = e.rename(file, fresh)
	case op == 7 && dir != "." && !strings.HasPrefix(fresh, dir+"/"):
		err = e.rename(dir, fresh)
	case op == 8 && dir != "." && len(e.below(dir)) == 1:
		err = e.remove(dir)
	case op == 9:
		err = e.change(view.SetAttr, either, func(i *item) { i.Attr.Mode, i.Attr.UID, i.Attr.Mtime = i.Attr.Mode^0o011, 4e9, e.now() })
	case op == 10:
		err = e.change(view.SetXattr, either, func(i *item) {
			i.Xattrs = []view.Xattr{{Name: "user.a"}, {Name: "user.\xff", Value: []byte(data)}}[:random.IntN(3)]
		})
	case op == 11:
		if other := pick(syscall.S_IFREG); other != file {
			err = e.rename(file, other)
		}
	default:
		err = e.remove(file)
	}
	if _, isRefusal := errors.AsType[syscall.Errno](err); !isRefusal {
		testutil.Check(e.t, err)
	}
	return err == nil
}

// editAtRandom also checks that the next mount loses no file.
func editAtRandom(t *testing.T, path string, o option.Read, w option.Write, seed uint64) {
	e, err := tryEdit(t, path, o, w)
	testutil.Check(t, err)
	random, allowed := rand.New(rand.NewPCG(seed, 2)), 0
	for range 4 {
		for range 8 {
			if e.randomEdit(random) {
				allowed++
			}
		}
		e.mendProblems()
		e.commit()
		got, want := slices.Sorted(maps.Values(files(shown(t, path, o)))), slices.Sorted(maps.Values(files(e.shown())))
		if !slices.Equal(got, want) {
			t.Fatalf("the next mount has %d files, not the same %d", len(got), len(want))
		}
	}
	if allowed == 0 {
		t.Error("every edit was refused")
	}
}

func TestRandomEditsOfTheCorpus(t *testing.T) {
	for _, folder := range []string{"tables", "keytools", "file-values"} {
		copied := tabletest.Copy(t, folder, "")
		for seed, f := range tabletest.Fixtures(t, folder) {
			if strings.HasSuffix(f.Source, ".parquet") {
				t.Run(f.Source, func(t *testing.T) {
					editAtRandom(t, filepath.Join(copied, f.Source), f.Options(t), option.Write{}, uint64(seed))
				})
			}
		}
	}
	t.Run("a column that is not shown", func(t *testing.T) {
		path, thumbs := tabletest.Copy(t, "file-values", "two-columns.parquet"), option.Read{Columns: []string{"thumb"}}
		want := slices.Sorted(maps.Values(files(shown(t, path, thumbs))))
		editAtRandom(t, path, option.Read{Columns: []string{"file"}}, option.Write{SelfRefThreshold: new(int64(100))}, 1)
		if got := slices.Sorted(maps.Values(files(shown(t, path, thumbs)))); !slices.Equal(got, want) {
			t.Error("its values have changed")
		}
	})
}

func TestRandomEditsOfEachShape(t *testing.T) {
	dir := tabletest.Shapes(t)
	rewriteByDuckDB(t, dir)
	for _, name := range []string{"mixed", "required_group", "reordered", "map", "deep", "attachments", "labelled", "required_pair", "text", "duckdb"} {
		original, err := os.ReadFile(filepath.Join(dir, name+".parquet"))
		testutil.Check(t, err)
		for seed := range testutil.Repeats[uint64](3, 6) {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				path, o := filepath.Join(dir, fmt.Sprintf("edited-%s%d.parquet", name, seed)), option.Read{}
				testutil.Check(t, os.WriteFile(path, original, 0o644))
				if seed == 0 {
					o.Name = "{row}/{name}"
				}
				editAtRandom(t, path, o, option.Write{PageVersion: int(seed%2) + 1}, seed)
			})
		}
	}
	tabletest.Python(t, dir, `
import duckdb, glob
for path in glob.glob("edited-*"):
    table = pq.read_table(path)
    table.validate(full=True)
    assert duckdb.read_parquet(path).to_arrow_table().num_rows == table.num_rows, path`)
}

func TestEditsKeepTheOtherColumns(t *testing.T) {
	dir := tabletest.Shapes(t)
	path := filepath.Join(dir, "mixed.parquet")
	original, err := os.ReadFile(path)
	testutil.Check(t, err)
	testutil.Check(t, os.WriteFile(filepath.Join(dir, "before.parquet"), original, 0o644))
	e := edit(t, path, option.Read{})
	testutil.Check(t, errors.Join(e.overwrite("d1/f1.txt", "one"), e.replace("d0/f2.txt", "two"), e.rename("d1/f7.txt", "seven"), e.remove("d0/f4.txt")))
	testutil.Check(t, errors.Join(e.add("new", "added"), e.add("d0/draft", "eight")))
	e.commit()
	testutil.Check(t, e.rename("d0/draft", "d0/f8.txt"))
	e.commit()
	e.wantSaid("until unmount", 0)
	tabletest.Python(t, dir, `
import datetime
before, after = pq.ParquetFile("before.parquet"), pq.ParquetFile("mixed.parquet")
assert after.schema.equals(before.schema) and after.metadata.metadata == before.metadata.metadata
assert after.metadata.created_by == before.metadata.created_by
assert [after.metadata.row_group(i).num_rows for i in range(after.num_row_groups)] == [4, 5, 2, 1]
want = before.read().to_pylist()
def changed(data, tick): return dict(data=data, length=len(data), mtime=datetime.datetime(2027, 1, 15, 8, 0, tick, 123000))
want[1].update(changed(b"one", 1))
want[2].update(changed(b"two", 2))
want[7].update(path="seven")
want[8].update(changed(b"eight", 4))
del want[4]
want.append(dict.fromkeys(want[0]) | changed(b"added", 3) | dict(path="new"))
got = after.read().to_pylist()
assert got == want, [(g, w) for g, w in zip(got, want) if g != w]`)
}

func TestRenamingCopiesThePayloads(t *testing.T) {
	e := edit(t, tabletest.Copy(t, "file-values", "zstd.parquet"), option.Read{})
	testutil.Check(t, e.rename("edge", "moved"))
	if written := e.commit(); written.Compressed != 0 || written.Copied < 20_000 {
		t.Errorf("compressed %d bytes and copied %d", written.Compressed, written.Copied)
	}
}

func TestLastRawSelfReference(t *testing.T) {
	path := tabletest.Copy(t, "file-values", "raw-zstd-nosum.parquet")
	e, kept := edit(t, path, option.Read{}), ""
	for name, i := range e.items {
		if kept == "" && len(i.Content) > 8000 {
			kept = name
		} else if i.fileType() == syscall.S_IFREG {
			testutil.Check(t, e.remove(name))
		}
	}
	e.commit()
	e.wantSaid("pass option SelfRefs=raw", 1)
	wantFiles(t, shown(t, path, option.Read{SelfRefs: "raw"}), map[string]string{kept: e.items[kept].Content})
}

func TestRefusals(t *testing.T) {
	dir := tabletest.Shapes(t)
	for _, c := range []struct {
		table  string
		try    func(e *editor) error
		errno  syscall.Errno
		reason string
	}{
		{"required_label", func(e *editor) error { return e.replace("a", "") }, syscall.EPERM, "required column label"},
		{"reordered", func(e *editor) error { return e.add("a", "") }, syscall.EPERM, "no name column"},
		{"reordered", func(e *editor) error { return e.rename("000000.png", "a") }, syscall.EPERM, "no name column"},
		{"reordered", func(e *editor) error { return e.overwrite("side car.txt", "") }, syscall.EPERM, "would lose that name"},
		{"required_group", func(e *editor) error { return e.rename("file/a", "file/z") }, syscall.EPERM, "renamed too"},
		{"required_group", func(e *editor) error { return e.rename("file/c", "thumb/z") }, syscall.EXDEV, "another column"},
		{"required_group", func(e *editor) error { return e.add("z", "") }, syscall.EPERM, "a folder for each column"},
		{"required_pair", func(e *editor) error { return e.remove("left/a") }, syscall.EPERM, "cannot be null"},
		{"mixed", func(e *editor) error { return e.add("caf\xe9", "") }, syscall.EILSEQ, "UTF-8"},
		{"mixed", func(e *editor) error { return e.create("l", syscall.S_IFLNK, "x") }, syscall.EPERM, "symbolic links"},
		{"mixed", func(e *editor) error { return e.change(view.SetXattr, "d0", nil) }, syscall.ENOTSUP, "extended attributes"},
	} {
		err := c.try(edit(t, filepath.Join(dir, c.table+".parquet"), option.Read{}))
		testutil.WantError(t, err, c.table, c.reason)
		if !errors.Is(err, c.errno) {
			t.Errorf("%v is not %v", err, c.errno)
		}
	}
	testutil.WantError(t, edit(t, filepath.Join(dir, "fixed.parquet"), option.Read{Columns: []string{"data"}}).overwrite("a", ""), "only values of 4 bytes")
	_, err := tryEdit(t, filepath.Join(dir, "mixed.parquet"), option.Read{Metadata: true}, option.Write{})
	testutil.WantError(t, err, "option Metadata")
	_, err = tryEdit(t, filepath.Join(dir, "labelled.parquet"), option.Read{Columns: []string{"image.bytes"}}, option.Write{})
	testutil.WantError(t, err, "pass option Columns image")
}

func TestATextColumnKeepsItsType(t *testing.T) {
	dir := t.TempDir()
	tabletest.Python(t, dir, `
import polars
columns = {"path": ["a"], "content": ["é"]}
for name, kind in dict(string=pa.string(), large=pa.large_string(), view=pa.string_view(), coded=pa.dictionary(pa.int32(), pa.string())).items():
    pq.write_table(pa.table(columns, pa.schema({"path": pa.string(), "content": kind})), name + ".parquet")
polars.DataFrame(columns).write_parquet("polars.parquet")`)
	for _, name := range []string{"string", "large", "view", "coded", "polars"} {
		e := edit(t, filepath.Join(dir, name+".parquet"), option.Read{})
		testutil.Check(t, e.add("new", "\xff\x00"))
		_, err := e.write()
		testutil.WantError(t, err, "new", "content", "UTF-8")
		testutil.Check(t, e.overwrite("new", "ü"))
		e.commit()
	}
	tabletest.Python(t, dir, `
import duckdb, glob, polars
want = ["é", "ü"]
for path in glob.glob("*.parquet"):
    assert pq.read_table(path)["content"].to_pylist() == want, path
    assert [row[1] for row in duckdb.read_parquet(path).fetchall()] == want, path
    assert polars.read_parquet(path)["content"].to_list() == want, path`)
}

func TestRenamedReferenceComesIntoTheTable(t *testing.T) {
	path := tabletest.Copy(t, "tables", "hf_sidecar/train.parquet")
	e := edit(t, path, option.Read{})
	testutil.Check(t, e.rename("images", "moved"))
	e.commit()
	testutil.Check(t, os.RemoveAll(filepath.Join(filepath.Dir(path), "images")))
	wantFiles(t, shown(t, path, option.Read{}), files(e.shown()))
}

func TestWhatLastsUntilUnmount(t *testing.T) {
	path := tabletest.WriteNamed(t, temporary(t), parquet.WriterOptions{}, "", "0", "", "1", "d/a", "2")
	e := edit(t, path, option.Read{})
	testutil.Check(t, errors.Join(e.remove("000000.txt"), e.remove("d/a"), e.create("empty", syscall.S_IFDIR|0o755, ""), e.add(`a\b`, "3")))
	e.commit()
	testutil.Check(t, e.change(view.SetAttr, "000001.txt", func(i *item) { i.Attr.Mode |= 0o111 }))
	e.commit()
	e.wantSaid("number them differently", 1)
	e.wantSaid("last only until unmount", 1)
	e.wantSaid("will show it changed", 1)
	wantFiles(t, shown(t, path, option.Read{}), map[string]string{"000000.txt": "1", "a/b": "3"})
}

func TestOurHuggingFaceFormat(t *testing.T) {
	path := temporary(t)
	_, err := job.Pack(t.Context(), t.TempDir(), path, job.Options{Write: option.Write{Format: "huggingface"}})
	testutil.Check(t, err)
	editAtRandom(t, path, option.Read{}, option.Write{}, 1)
	e := edit(t, path, option.Read{})
	testutil.Check(t, e.add("last.png", "bytes"))
	e.commit()
	tabletest.Python(t, filepath.Dir(path), `
table = pq.ParquetFile("t.parquet")
assert list(table.read().to_pylist()[-1].values()) == [{"bytes": b"bytes", "path": "last.png"}]
assert b"huggingface" in table.metadata.metadata and table.metadata.created_by.startswith("parquetfs")`)
}

// rewriteByDuckDB packs a tree as ours.parquet, and has other engines copy it.
func rewriteByDuckDB(t *testing.T, dir string) {
	tree := filepath.Join(dir, "tree")
	in := func(name string) string { return filepath.Join(tree, name) }
	testutil.Check(t, errors.Join(
		os.MkdirAll(in("a/empty"), 0o750), os.WriteFile(in("a/x.txt"), []byte("x"), 0o600), os.WriteFile(in("caf\xe9"), nil, 0o755),
		os.WriteFile(in(`-c:\d`), []byte("first"), 0o644), os.Symlink("a/\xff", in("link")), os.Chtimes(in("a"), time.Time{}, time.Unix(-5, 7))))
	if err := syscall.Setxattr(in("a/x.txt"), "user.k", []byte("v"), 0); err != nil {
		t.Log("no xattrs here:", err)
	}
	_, err := job.Pack(t.Context(), tree, filepath.Join(dir, "ours.parquet"), job.Options{})
	testutil.Check(t, err)
	tabletest.Python(t, dir, `
import duckdb, polars
duckdb.sql("copy (select * replace (0::bigint as length) from 'ours.parquet' order by path desc) to 'duckdb.parquet'")
pq.write_table(pq.read_table("ours.parquet"), "pyarrow.parquet")
polars.read_parquet("ours.parquet").write_parquet("polars.parquet")`)
}

func TestOurTablesAfterAnotherEngine(t *testing.T) {
	testutil.Python(t)
	dir := t.TempDir()
	rewriteByDuckDB(t, dir)
	want := shown(t, filepath.Join(dir, "ours.parquet"), option.Read{})
	for _, name := range []string{"ours", "duckdb", "pyarrow", "polars"} {
		got := shown(t, filepath.Join(dir, name+".parquet"), option.Read{NameColumn: "path"})
		sourcetest.RequireSameTree(t, got, want)
		for path, w := range want {
			if g := got[path].Attr; g.Ino != w.Attr.Ino || g.Links != w.Attr.Links {
				t.Errorf("%s: %q has %+v, want %+v", name, path, g, w.Attr)
			}
		}
	}

	// Such a table stores every edit, so the next mount needs no overrides.
	for seed, name := range []string{"duckdb", "pyarrow", "polars"} {
		path := filepath.Join(dir, name+".parquet")
		e, random := edit(t, path, option.Read{}), rand.New(rand.NewPCG(uint64(seed), 3))
		for range 6 {
			for range 12 {
				e.randomEdit(random)
			}
			e.mendProblems()
			e.commit()
			sourcetest.RequireSameTree(t, shown(t, path, option.Read{}), e.shown())
		}
		e.wantSaid("until unmount", 0)
	}
}

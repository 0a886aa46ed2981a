package foreign_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// writeShards writes enough of them to get an index, with a file in each.
func writeShards(t *testing.T, count int) (dir string, contents map[string]string) {
	dir, contents = t.TempDir(), map[string]string{}
	for i := range count {
		name := fmt.Sprint(i, ".txt")
		contents[name] = fmt.Sprint("text ", i)
		tabletest.WriteNamed(t, filepath.Join(dir, fmt.Sprintf("part-%04d.parquet", i)), parquet.WriterOptions{}, name, contents[name])
	}
	return dir, contents
}

func TestNameIndexFollowsItsTable(t *testing.T) {
	dir, want := writeShards(t, 40)
	o := option.Read{CacheDir: t.TempDir()}
	var builders sync.WaitGroup
	for range 3 {
		builders.Go(func() { wantFiles(t, open(t, dir, o), want) })
	}
	builders.Wait()
	savedIndexes(t, o.CacheDir, 1)

	// Neither the size nor the time tells of this change.
	shard := filepath.Join(dir, "part-0007.parquet")
	before, err := os.Stat(shard)
	testutil.Check(t, err)
	tabletest.WriteNamed(t, shard, parquet.WriterOptions{}, "x.txt", "text x")
	testutil.Check(t, os.Chtimes(shard, before.ModTime(), before.ModTime()))
	delete(want, "7.txt")
	want["x.txt"] = "text x"
	wantFiles(t, open(t, dir, o), want)
	savedIndexes(t, o.CacheDir, 1)

	below := map[string]string{}
	for name, text := range want {
		below["in/"+name] = text
	}
	o.Name = "in/{name}"
	wantFiles(t, open(t, dir, o), below)
	savedIndexes(t, o.CacheDir, 2)

	o.CacheDir = shard // no directory can be made there
	wantFiles(t, open(t, dir, o), below)
}

func TestNameIndexFollowsALake(t *testing.T) {
	dir, o := filepath.Join(t.TempDir(), "table"), option.Read{CacheDir: t.TempDir()}
	tabletest.WriteNamed(t, filepath.Join(dir, "a.parquet"), parquet.WriterOptions{}, "a.txt", "text")
	info, err := os.Stat(filepath.Join(dir, "a.parquet"))
	testutil.Check(t, err)
	testutil.Check(t, os.Mkdir(filepath.Join(dir, "_delta_log"), 0o755))
	// The log is made anew, with the same version and data file but without names.
	for _, step := range []struct{ column, want string }{{"name", "a.txt"}, {"absent", "000000.txt"}} {
		field := `{"name":%q,"type":"binary","nullable":true,"metadata":{}}`
		schema := fmt.Sprintf(`{"type":"struct","fields":[`+field+","+field+"]}", step.column, "data")
		log := fmt.Sprintf(`{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
{"metaData":{"id":"x","format":{"provider":"parquet"},"schemaString":%q,"partitionColumns":[],"configuration":{}}}
{"add":{"path":"a.parquet","partitionValues":{},"size":%d,"modificationTime":0,"dataChange":true}}
`, schema, info.Size())
		testutil.Check(t, os.WriteFile(filepath.Join(dir, "_delta_log", "00000000000000000000.json"), []byte(log), 0o644))
		o.Columns = []string{"data"}
		wantFiles(t, openTables(t, dir, o, true).trees[0], map[string]string{step.want: "text"})
	}
}

func TestIndexedTableConverts(t *testing.T) {
	dir, o, want := t.TempDir(), option.Read{CacheDir: t.TempDir()}, map[string]string{}
	for i := range 32 {
		name := fmt.Sprint(i, ".txt")
		want[name] = fmt.Sprint("outside ", i)
		testutil.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(want[name]), 0o644))
		image := &parquet.Node{Name: "image", Type: parquet.Group, Repetition: parquet.Optional, Children: []*parquet.Node{tabletest.Binary("bytes"), tabletest.Binary("path")}}
		// Shards with these names are opened with their source.
		tabletest.Write(t, filepath.Join(dir, fmt.Sprintf("part-%016x.parquet", i)), parquet.WriterOptions{}, []*parquet.Node{image}, [][]byte{nil, []byte(name)})
	}
	for range 2 {
		out := temporary(t)
		_, err := job.Convert(t.Context(), []string{dir}, out, job.Options{Read: o})
		testutil.Check(t, err)
		wantFiles(t, open(t, out, o), want)
		savedIndexes(t, o.CacheDir, 1)
	}
}

func TestEncryptedTableHasNoNameIndex(t *testing.T) {
	for _, f := range tabletest.Fixtures(t, "keytools") {
		o := f.Options(t)
		o.CacheDir = t.TempDir()
		if all := openTables(t, testutil.Testdata("keytools", f.Source), o, true); len(all.trees) != 1 || all.trees[0] == nil {
			t.Errorf("%s has the trees %v", f.Source, all.trees)
		}
		savedIndexes(t, o.CacheDir, 0)
	}
}

func TestIndexedRemoteFileTakesFewRequests(t *testing.T) {
	dir, want := writeShards(t, 1000)
	hub, o := hubtest.Start(t), option.Read{CacheDir: t.TempDir()}
	hub.PushFolder("main", dir)
	cat := func(name string) {
		s := open(t, hubtest.URI, o)
		id, err := s.Resolve(t.Context(), name)
		testutil.Check(t, err)
		text := make([]byte, 100)
		if n, err := s.ReadAt(t.Context(), id, text, 0); err != nil || string(text[:n]) != want[name] {
			t.Fatalf("%s has %q, %v", name, text[:n], err)
		}
		testutil.Check(t, s.Close())
	}
	cat("1.txt")
	hub.Traffic()
	// Only the index is kept, so that no cached footer can help.
	others, _ := filepath.Glob(filepath.Join(o.CacheDir, "*"))
	for _, other := range others {
		if filepath.Base(other) != "names" {
			testutil.Check(t, os.RemoveAll(other))
		}
	}
	cat("777.txt")
	if traffic := hub.Traffic(); traffic.Requests() > 6 {
		t.Errorf("one file took %+v", traffic)
	}
}

func TestSizesOfOurHubFormatTakeNoPayloads(t *testing.T) {
	cli, random := clitest.New(t), rand.NewChaCha8([32]byte{})
	want, total := map[string]int64{}, int64(0)
	testutil.Check(t, os.Mkdir(cli.Path("images"), 0o755))
	for i := range 400 {
		name, data := fmt.Sprint(i, ".png"), make([]byte, 40_000+i)
		_, _ = random.Read(data)
		testutil.Check(t, os.WriteFile(cli.Path("images", name), data, 0o644))
		want[name] = int64(len(data))
		total += want[name]
	}
	cli.Must("pack", "--format", "hub", "images", "repo")
	hub := hubtest.Start(t)
	hub.PushFolder("main", cli.Path("repo"))
	wantSizes := func(location string) {
		tree, got := open(t, location, option.Read{}), map[string]int64{}
		testutil.Check(t, view.Walk(t.Context(), tree, view.Root, ".", func(_ string, e view.Entry) error {
			attr, err := tree.Stat(t.Context(), e.ID)
			if e.Type == syscall.S_IFREG {
				got[e.Name] = attr.Size
			}
			return err
		}))
		if !maps.Equal(got, want) {
			t.Errorf("%s has other sizes", location)
		}
	}
	wantSizes(hubtest.URI)
	fetched := hub.Traffic().Bytes
	t.Logf("fetched %d of %d bytes", fetched, total)
	if fetched > total/20 {
		t.Error("that is over 5%")
	}

	// Other readers pass over the sizes, and what they write is not believed to have them.
	tabletest.Python(t, cli.Dir, `
import duckdb, glob
[shard] = glob.glob("repo/data/*.parquet")
assert duckdb.sql(f"select count(image.bytes) from '{shard}'").fetchall() == [(400,)]
pq.write_table(pq.read_table(shard).take(list(range(399, -1, -1))), "reversed.parquet")`)
	wantSizes(cli.Path("reversed.parquet"))
}

package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestExtractRestoresAPackedTree(t *testing.T) {
	t.Parallel()
	cli := packSample(t)
	cli.Must("extract", "t.parquet", "out")
	expectSame(t, describe(t, cli.Path("out")), describe(t, cli.Path("src")))
}

func TestCommandsGoOnPastADamagedValue(t *testing.T) {
	t.Parallel()
	cli := packSample(t)
	const damaged = "media/b.bin"
	content := read(t, cli.Path("src", damaged))
	damage(t, cli.Path("t.parquet"), content)

	fails(t, cli.Run("extract", "t.parquet", "out"), damaged, "1 entry could not be extracted")
	want := describe(t, cli.Path("src"))
	delete(want, damaged)
	expectSame(t, describe(t, cli.Path("out")), want)

	r := cli.Run("cat", "t.parquet", damaged, "notes.txt")
	fails(t, r, damaged)
	if before, ok := strings.CutSuffix(r.Stdout, "hello\n"); !ok || !strings.HasPrefix(string(content), before) {
		t.Errorf("cat printed %d wrong bytes", len(r.Stdout))
	}

	r = cli.Run("verify", "--json", "t.parquet")
	fails(t, r, damaged)
	var v verdict
	testutil.Check(t, json.Unmarshal([]byte(r.Stdout), &v))
	if v.OK || len(v.Problems) == 0 {
		t.Errorf("got %+v", v)
	}
}

// pyarrow stores arbitrary names. The target already holds links to the outside
// under the names that they use.
func TestExtractKeepsAnyStoredNameInsideItsTarget(t *testing.T) {
	t.Parallel()
	python, cli := testutil.Python(t), clitest.New(t)
	const tables, rows = 12, 60
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{
		"/", "/", "/", "..", "../", ".", "a", "a", "link", "outside", `\`, "C:", "file:", "s3://", "%2e%2e", "%2F", "~1", "\x00", "\xff", "é", "e\u0301",
		" ", "\n", "?x=1", ".png", "000001", strings.Repeat("x", 300), cli.Path("outside") + "/",
	}
	var names [tables][rows]string
	for i := range tables {
		for j := range rows {
			for range random.IntN(6) {
				names[i][j] += hex.EncodeToString([]byte(pieces[random.IntN(len(pieces))]))
			}
		}
	}
	listed, err := json.Marshal(names)
	testutil.Check(t, err)
	write(t, cli.Path("names.json"), listed)
	write(t, cli.Path("write.py"), testutil.WithoutPandas+`
import json, pyarrow as pa, pyarrow.parquet as pq
for i, names in enumerate(json.load(open("names.json"))):
    paths = pa.array([bytes.fromhex(n) for n in names], pa.binary()).view(pa.string())
    pq.write_table(pa.table({"path": paths, "data": [b"%03d" % row for row in range(len(names))]}), f"{i}.parquet")
`)
	cli.Shell(naming.ShellWord(python) + " write.py; mkdir outside; touch outside/a")
	before := describe(t, cli.Path("outside"))

	for i := range tables {
		box := t.TempDir()
		out := filepath.Join(box, "1", "2", "out")
		testutil.Check(t, os.MkdirAll(out, 0o755))
		testutil.Check(t, os.Symlink(cli.Path("outside"), out+"/link"))
		testutil.Check(t, os.Symlink(cli.Path("outside", "a"), out+"/a"))
		cli.Run("extract", fmt.Sprint(i, ".parquet"), out)
		cli.Must("extract", "--force", fmt.Sprint(i, ".parquet"), out)

		var found []string
		testutil.Check(t, filepath.WalkDir(box, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				found = append(found, string(read(t, path)))
				contains(t, path, out+"/")
			}
			return err
		}))
		slices.Sort(found)
		if len(found) != rows || len(slices.Compact(found)) != rows {
			t.Errorf("table %d gave rows %q", i, found)
		}
		expectSame(t, describe(t, cli.Path("outside")), before)
	}
}

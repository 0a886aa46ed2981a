package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// fixture is a table that another program wrote, as its manifest gives it.
type fixture struct {
	File, Source string
	Refuse       bool
	Keys         map[string]string
	AADPrefix    string `json:"aad_prefix"`
	Values       []struct {
		Path   string
		Length *int
		SHA256 string
	}

	folder string
}

func loadFixtures(t *testing.T) (all []fixture) {
	t.Helper()
	for _, folder := range []string{"file-values", "tables", "keytools"} {
		var manifest struct{ Files, Cases []fixture }
		testutil.Check(t, json.Unmarshal(read(t, testutil.Testdata(folder, "manifest.json")), &manifest))
		for _, f := range append(manifest.Files, manifest.Cases...) {
			f.folder, f.Source = folder, cmp.Or(f.Source, f.File)
			all = append(all, f)
		}
	}
	return all
}

// args returns the source, and no flags but those for keys.
func (f fixture) args(t *testing.T) []string {
	t.Helper()
	args := []string{testutil.Testdata(f.folder, f.Source)}
	var keys strings.Builder
	for id, key := range f.Keys {
		fmt.Fprintf(&keys, "%s=%s\n", id, key)
	}
	if keys.Len() > 0 {
		args = append(args, "--keys", filepath.Join(t.TempDir(), "keys"))
		write(t, args[2], keys.String())
	}
	if f.AADPrefix != "" {
		args = append(args, "--aad-prefix", f.AADPrefix)
	}
	return args
}

// check expects dir to hold each value exactly once.
func (f fixture) check(t *testing.T, dir string, readFile func(*testing.T, string) []byte) {
	t.Helper()
	var got, want []string
	byName := map[string]string{}
	testutil.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data := readFile(t, path)
			got = append(got, fmt.Sprintf("%d %x", len(data), sha256.Sum256(data)))
			byName[path[len(dir)+1:]] = got[len(got)-1]
		}
		return err
	}))
	oneToARow := f.Source != "list.parquet" && f.Source != "two-columns.parquet"
	for _, value := range f.Values {
		if value.Length == nil {
			continue
		}
		want = append(want, fmt.Sprint(*value.Length, " ", value.SHA256))
		if value.Path != "" && oneToARow && byName[value.Path] != want[len(want)-1] {
			t.Errorf("%s is %q, want %s", value.Path, byName[value.Path], want[len(want)-1])
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got  %.20q\nwant %.20q", got, want)
	}
}

// readEveryWay reads a file at offsets, through a mapping and straight through,
// each time from the daemon, and expects all of them and the first stat to agree.
func readEveryWay(t *testing.T, path string) []byte {
	t.Helper()
	info, err := os.Stat(path)
	testutil.Check(t, err)
	size := int(info.Size())
	if blocks := info.Sys().(*syscall.Stat_t).Blocks; blocks != int64(size+511)/512 {
		t.Errorf("%s has %d blocks for %d bytes", path, blocks, size)
	}
	if size == 0 {
		return read(t, path)
	}
	file, err := os.Open(path)
	testutil.Check(t, err)
	defer file.Close()
	fd := int(file.Fd())

	const piece = 3001
	pieces := make([]byte, size)
	testutil.Check(t, unix.Fadvise(fd, 0, 0, unix.FADV_RANDOM))
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm((size + piece - 1) / piece) {
		_, err := file.ReadAt(pieces[i*piece:min(i*piece+piece, size)], int64(i*piece))
		testutil.Check(t, err)
	}
	testutil.Check(t, unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED))
	mapped, err := unix.Mmap(fd, 0, size, unix.PROT_READ, unix.MAP_SHARED)
	testutil.Check(t, err)
	agree := bytes.Equal(mapped, pieces)
	testutil.Check(t, unix.Munmap(mapped))
	testutil.Check(t, unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED))
	whole := read(t, path)
	if !agree || !bytes.Equal(whole, pieces) {
		t.Errorf("%s reads differently at offsets, mapped and whole", path)
	}
	return whole
}

func TestFixturesMatchTheirManifests(t *testing.T) {
	t.Parallel()
	for _, f := range loadFixtures(t) {
		if f.Refuse {
			continue
		}
		t.Run(f.folder+"/"+f.Source, func(t *testing.T) {
			t.Parallel()
			cli, args := clitest.New(t), f.args(t)
			cli.Must(append([]string{"verify"}, args...)...)
			cli.Must(slices.Concat([]string{"extract"}, args, []string{"out"})...)
			f.check(t, cli.Path("out"), func(t *testing.T, path string) []byte { return read(t, path) })
			if said := cli.Must(append([]string{"inspect", "--pages", "--json"}, args...)...).Stdout; !json.Valid([]byte(said)) {
				t.Errorf("inspect printed %s", said)
			}
			mount := cli.Mount(args...)
			f.check(t, mount.Dir, readEveryWay)
			mount.Unmount()
		})
	}
}

func TestDatasetsLoadsAMountWithItsLabels(t *testing.T) {
	python, cli := testutil.Python(t), clitest.New(t)
	t.Parallel()
	table := testutil.Testdata("tables", "hf_imagefolder_duplicate_names.parquet")
	mount := cli.Mount("--metadata", table)
	cli.Env = append(cli.Env, "HF_HUB_OFFLINE=1", "HF_DATASETS_OFFLINE=1", "HF_HUB_DISABLE_TELEMETRY=1", "HF_HOME="+cli.Path("hf"))
	write(t, cli.Path("load.py"), `
import sys, datasets, pyarrow.parquet
table, mount = sys.argv[1:]
rows = pyarrow.parquet.read_table(table).to_pylist()
names = datasets.Features.from_arrow_schema(pyarrow.parquet.read_schema(table))["label"].names
loaded = datasets.load_dataset("imagefolder", data_dir=mount, split="train").cast_column("image", datasets.Image(decode=False))
got = sorted((r["label"], open(r["image"]["path"], "rb").read()) for r in loaded)
spell = (lambda n: names[n]) if isinstance(got[0][0], str) else (lambda n: n)
assert got == sorted((spell(r["label"]), r["image"]["bytes"]) for r in rows)
print(len(got))
`)
	contains(t, cli.Shell(strings.Join([]string{naming.ShellWord(python), "load.py", naming.ShellWord(table), naming.ShellWord(mount.Dir)}, " ")).Stdout, "9\n")
}

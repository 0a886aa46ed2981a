package interop

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestLakeHistoriesShowWhatTheirWritersRead(t *testing.T) {
	type version struct {
		ID, Column string
		Files      map[string]string
	}
	for format, python := range map[string]func(testing.TB) string{"delta": testutil.DeltaPython, "iceberg": testutil.IcebergPython} {
		for seed := range 2 {
			t.Run(fmt.Sprint(format, seed), func(t *testing.T) {
				t.Parallel()
				cli := clitest.New(t)
				versions := parse[[]version](t, runScript(t, cli, python(t), nil, "lake_history.py", format, cli.Path("t"), fmt.Sprint(seed)))
				if len(versions) < 8 {
					t.Fatalf("only %d versions", len(versions))
				}
				testutil.Check(t, os.Rename(cli.Path("t"), cli.Path("moved")))
				source := "moved"
				if format == "iceberg" {
					source = slices.Max(testutil.Must(filepath.Glob(cli.Path("moved", "metadata", "*.metadata.json"))))
				}
				for _, v := range versions {
					args := []string{source, "--column", v.Column}
					if v.ID != "" {
						args = append(args, "--snapshot", v.ID)
					}
					mount, got := cli.Mount(args...), map[string]string{}
					testutil.Check(t, fs.WalkDir(os.DirFS(mount.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
						if err == nil && !entry.IsDir() {
							got[name] = string(testutil.Must(os.ReadFile(mount.Path(name))))
						}
						return err
					}))
					if mount.Unmount(); !maps.Equal(got, v.Files) {
						t.Errorf("version %s: got %q, want %q", v.ID, got, v.Files)
					}
				}
			})
		}
	}
}

func TestAWideDeltaTableMountsWithoutItsDataFiles(t *testing.T) {
	testutil.Long(t)
	var peaks []int64
	for _, files := range []int{10_000, 100_000} {
		cli := clitest.New(t)
		runScript(t, cli, testutil.DeltaPython(t), nil, "lake_history.py", "wide", cli.Path("t"), fmt.Sprint(files))
		start := time.Now()
		mount := cli.Mount("t", "--column", "content")
		peaks = append(peaks, mount.PeakRSS())
		t.Logf("%d files: mounted in %v, with %d MiB and %d descriptors", files, time.Since(start), mount.PeakRSS()>>20, mount.Descriptors())
		if got := len(testutil.Must(os.ReadDir(mount.Dir))); got != files/100+1 {
			t.Errorf("%d partitions", got)
		}
		if got := testutil.Must(os.ReadFile(mount.Path("label=cat", "a"))); string(got) != "a" {
			t.Errorf("got %q", got)
		}
	}
	if peaks[1] > 10*peaks[0] {
		t.Errorf("memory grew from %d to %d", peaks[0], peaks[1])
	}
}

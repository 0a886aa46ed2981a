package interop

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
)

func filesBelow(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	testutil.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = string(testutil.Must(os.ReadFile(filepath.Join(dir, name))))
		}
		return err
	}))
	return files
}

// Each table's files have different schemas. The script also writes its rows as one plain
// file, under the table's schema, as pyarrow casts them or as pyiceberg reads them.
func TestALakeShowsItsFilesUnderItsOwnSchema(t *testing.T) {
	testutil.OnlyLoopback(t, func() {
		for format, python := range map[string]func(testing.TB) string{"delta": testutil.DeltaPython, "iceberg": testutil.IcebergPython} {
			cli := clitest.New(t)
			source := strings.TrimSpace(string(runScript(t, cli, python(t), nil, "lake_schema.py", format, cli.Path("t"), cli.Path("plain.parquet"))))
			for i, flags := range [][]string{
				{}, {"--column", "content", "--sidecar", "json"}, {"--column", "content", "--name", "{count}/{price}/{name}", "--where", "price > 1"},
			} {
				got, want := cli.Path(fmt.Sprint("got", i)), cli.Path(fmt.Sprint("want", i))
				cli.Must(append([]string{"extract", source, got}, flags...)...)
				cli.Must(append([]string{"extract", "plain.parquet", want}, flags...)...)
				if got, want := filesBelow(t, got), filesBelow(t, want); len(want) < 2 || !maps.Equal(got, want) {
					t.Errorf("%s, %q:\n got %q\nwant %q", format, flags, got, want)
				}
			}
			cli.Must("verify", source)
			cli.Must("convert", "--format", "hub", source, "hub")
		}
	})
}

func TestEveryCommandReadsFromSeaweedFSsCatalog(t *testing.T) {
	testutil.OnlyLoopback(t, func() {
		python, server, cli := testutil.IcebergPython(t), s3test.StartWithCatalog(t), clitest.New(t)
		settings := fmt.Sprintf(`catalog:
  prod:
    uri: %s
    prefix: %s
    rest.sigv4-enabled: true
    rest.signing-name: s3
    rest.signing-region: us-east-1
    client.access-key-id: test-access
    client.secret-access-key: test-secret
    s3.endpoint: %s
    s3.region: us-east-1
`, server.Catalog, s3test.CatalogPrefix, server.Endpoint)
		testutil.Check(t, os.WriteFile(cli.Path(".pyiceberg.yaml"), []byte(settings), 0o600))
		first := strings.TrimSpace(string(runScript(t, cli, python, nil, "lake_catalog.py")))

		const source = "iceberg://prod/media/photos"
		want := map[string]string{"label=cat/a.txt": "a two", "label=dog/c.txt": "c one"}
		cli.Must("extract", source, "out")
		cli.Must("convert", source, "copy.parquet")
		cli.Must("extract", "copy.parquet", "copy")
		for _, dir := range []string{cli.Mount(source).Dir, cli.Path("out"), cli.Path("copy")} {
			if got := filesBelow(t, dir); !maps.Equal(got, want) {
				t.Errorf("%s: got %q", dir, got)
			}
		}
		for _, c := range []struct {
			args   []string
			status int
			want   string
		}{
			{[]string{"ls", "-R", source}, 0, "label=dog/c.txt"},
			{[]string{"cat", "--snapshot", first, source, "label=cat/a.txt"}, 0, "a one"},
			{[]string{"inspect", source}, 0, first},
			{[]string{"log", source}, 0, first},
			{[]string{"ls", "--snapshot", "2999-01-01", source}, 0, "label=dog"},
			{[]string{"verify", source}, 0, ""},
			{[]string{"convert", "--format", "hub", source, "hub"}, 0, ""},
			{[]string{"revert", source}, 1, "Iceberg"},
			{[]string{"diff", "--snapshot", first, source}, 0, "label=cat/b.txt"},
			{[]string{"mount", "--rw", source, "rw"}, 1, "Iceberg tables are read-only"},
			{[]string{"ls", "iceberg://prod/media/dropped"}, 1, `no table "dropped" in the namespace "media"; it has photos`},
			{[]string{"ls", "iceberg://prod/other/photos"}, 1, `"other"`},
		} {
			if r := cli.Run(c.args...); r.Status != c.status || !strings.Contains(r.Stdout+r.Stderr, c.want) {
				t.Errorf("%q: got %+v", c.args, r)
			}
		}
		// SeaweedFS's catalog lets a wrong signature pass, and its S3 does not.
		cli.Env = append(cli.Env, "PYICEBERG_CATALOG__PROD__CLIENT__SECRET_ACCESS_KEY=wrong")
		if r := cli.Run("ls", source); r.Status != 1 || !strings.Contains(r.Stderr, "check the S3 keys") {
			t.Errorf("with a wrong key: got %+v", r)
		}
	})
}

func TestLakeHistoriesShowWhatTheirWritersRead(t *testing.T) {
	testutil.OnlyLoopback(t, func() { checkHistories(t) })
}

func checkHistories(t *testing.T) {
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
					mount := cli.Mount(args...)
					got := filesBelow(t, mount.Dir)
					mount.Unmount()
					if !maps.Equal(got, v.Files) {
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

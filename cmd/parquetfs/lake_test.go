package main

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
)

// lakeCase gives either a whole tree, or the sorted contents of its files.
type lakeCase struct {
	Source string
	Flags  []string
	Files  map[string]string
	Values []string
	Refuse string // a part of the message, instead
}

func lakeCases(t *testing.T, dir string) (cases []lakeCase) {
	for _, name := range []string{"manifest.json", "troubles.json"} {
		var some []lakeCase
		testutil.Check(t, json.Unmarshal(read(t, filepath.Join(dir, name)), &some))
		cases = append(cases, some...)
	}
	return cases
}

func (c lakeCase) check(t *testing.T, dir string) {
	t.Helper()
	got := contentsBelow(t, dir)
	if c.Files != nil {
		expectSame(t, got, c.Files)
	} else if values := slices.Sorted(maps.Values(got)); !slices.Equal(values, c.Values) {
		t.Errorf("got %q, want %q", values, c.Values)
	}
}

func contentsBelow(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	testutil.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[name] = string(read(t, filepath.Join(dir, name)))
		}
		return err
	}))
	return found
}

var (
	newestInLake = map[string]string{"a.txt": "a v2", "d.txt": "d v2", "e.txt": "e v2"}
	// madeLakes are the sources of the tables in testdata/lake/made.
	madeLakes = []string{"delta-history", madeIceberg}
)

const madeIceberg = "iceberg-history/metadata/00005-546421cd-5885-4980-b6dd-d4591befac51.metadata.json"

// withMadeLakes returns a CLI with a copy of each table in its folder "lakes".
func withMadeLakes(t *testing.T) *clitest.CLI {
	cli := clitest.New(t)
	testutil.Check(t, os.CopyFS(cli.Path("lakes"), os.DirFS(testutil.Testdata("lake", "made"))))
	return cli
}

func TestLakesMatchTheirManifest(t *testing.T) {
	t.Parallel()
	own := func(testing.TB) string { return testutil.Testdata("lake") }
	for name, find := range map[string]func(testing.TB) string{"made": own, "troubles": own, "public": testutil.Lake} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := find(t)
			cases := slices.DeleteFunc(lakeCases(t, dir), func(c lakeCase) bool { return !strings.HasPrefix(c.Source, name) })
			if len(cases) == 0 {
				t.Fatal("the manifest has no such cases")
			}
			for _, c := range cases {
				t.Run(filepath.Base(c.Source), func(t *testing.T) {
					cli, args := clitest.New(t), append([]string{filepath.Join(dir, c.Source)}, c.Flags...)
					if c.Refuse != "" {
						fails(t, cli.Run(append([]string{"ls"}, args...)...), c.Refuse)
						return
					}
					c.check(t, cli.Mount(args...).Dir)
					cli.Must(append([]string{"verify"}, args...)...)
					cli.Must(append([]string{"inspect"}, args...)...)
					cli.Must(append([]string{"convert", args[0], "copy.parquet"}, c.Flags...)...)
					cli.Must("extract", "copy.parquet", "out")
					c.check(t, cli.Path("out"))
				})
			}
		})
	}
}

func TestTheCommandsThatAnUndecidedLakeOffersWork(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	testutil.Check(t, os.CopyFS(cli.Path("my lakes"), os.DirFS(testutil.Testdata("lake", "troubles"))))
	offered := func(args ...string) (commands []string) {
		for line := range strings.Lines(cli.Run(args...).Stderr) {
			if command, is := strings.CutPrefix(line, "parquetfs:   "); is {
				commands = append(commands, strings.TrimSpace(command))
			}
		}
		if len(commands) != 2 {
			t.Fatalf("%q offers %q", args, commands)
		}
		return commands
	}
	// The table that was dropped has the highest number.
	recreated := offered("mount", "my lakes/iceberg-recreated/", "mnt")
	contains(t, recreated[0], "parquetfs mount 'my lakes/iceberg-recreated/metadata/00001-a02a4510-")
	contains(t, recreated[1], "parquetfs mount iceberg://CATALOG/NAMESPACE/TABLE mnt")
	moved := offered("ls", "my lakes/iceberg-moved-from-delta")
	if delta, iceberg := cli.Shell(moved[0]).Stdout, cli.Shell(moved[1]).Stdout; delta == iceberg {
		t.Errorf("both logs give %q", delta)
	}
}

func TestLakesOnS3(t *testing.T) {
	server, cli := s3test.Start(t), clitest.New(t)
	t.Parallel()
	cli.Env = append(cli.Env, s3test.Env(server.Endpoint)...)
	var dataFile string
	for name, data := range contentsBelow(t, testutil.Testdata("lake", "made")) {
		if url := server.Put(t, "lake/made/"+name, []byte(data)); strings.HasPrefix(name, "delta-history/part-") {
			dataFile = url
		}
	}
	root := "s3://" + s3test.Bucket + "/lake/"
	for _, c := range lakeCases(t, testutil.Testdata("lake")) {
		if strings.HasPrefix(c.Source, "made") {
			c.check(t, cli.Mount(append([]string{root + c.Source}, c.Flags...)...).Dir)
		}
	}
	fails(t, cli.Run("ls", root+"made/iceberg-history"), "parquetfs ls "+root+"made/"+madeIceberg)
	server.Put(t, "lake/made/iceberg-history/metadata/version-hint.text", []byte("5"))
	both := cli.Mount(root + "made")
	for _, name := range []string{"delta-history", "iceberg-history"} {
		expectSame(t, contentsBelow(t, both.Path(name)), newestInLake)
	}
	expectSame(t, contentsBelow(t, cli.Mount(root+"made/delta-history/_delta_log").Dir), newestInLake)

	contains(t, cli.Must("ls", dataFile).Stderr, "inside the Delta table "+root+"made/delta-history")
	fails(t, cli.Run("mount", "--rw", dataFile, "rw"), "inside the Delta table")
	fails(t, cli.Run("convert", "--force", root+"made/iceberg-history", dataFile), "inside the Delta table")
}

func TestInspectListsTheVersionsThatSnapshotTakes(t *testing.T) {
	t.Parallel()
	cli := withMadeLakes(t)
	for _, name := range madeLakes {
		var reports []job.FileReport
		testutil.Check(t, json.Unmarshal([]byte(cli.Must("inspect", "--json", "lakes/"+name).Stdout), &reports))
		table := reports[0].Table
		if len(table.Versions) < 4 || table.Versions[len(table.Versions)-1].ID != table.Version || !strings.HasPrefix(name, table.Format) {
			t.Fatalf("got %+v", table)
		}
		for _, v := range table.Versions {
			contains(t, cli.Must("inspect", "lakes/"+name, "--snapshot", v.ID).Stdout, "Versions of the", "(shown)", v.Operation)
		}
		fails(t, cli.Run("ls", "lakes/"+name, "--snapshot", "99"), `"99"`, "parquetfs inspect")
	}
	fails(t, cli.Run("ls", "lakes", "--snapshot", "1"), "there are 2")
	fails(t, cli.Run("ls", testutil.Testdata("troubles", "hive-column"), "--snapshot", "1"), "has no history")
	fails(t, cli.Run("mount", "--rw", "new.parquet", "mnt", "--snapshot", "1"), "cannot be edited")
}

func TestLakesAreNotWritten(t *testing.T) {
	t.Parallel()
	cli := withMadeLakes(t)
	deltaFile := testutil.Must(filepath.Glob(cli.Path("lakes/delta-history/*.parquet")))[0]
	table := read(t, deltaFile)
	write(t, cli.Path("lakes/hudi/.hoodie/hoodie.properties"), "")
	write(t, cli.Path("lakes/hudi/day=1/a.parquet"), table)
	write(t, cli.Path("lakes/paimon/schema/schema-0"), "{}")
	write(t, cli.Path("lakes/paimon/bucket-0/a.parquet"), table)
	write(t, cli.Path("hub/datasets--a--b/blobs/0123"), table)
	write(t, cli.Path("src/new"), "new")
	cli.Shell(`mkdir -p hub/datasets--a--b/snapshots/abc links && ln -s ../../blobs/0123 hub/datasets--a--b/snapshots/abc/t.parquet &&
		ln -s ../hub/datasets--a--b/blobs/0123 links/t.parquet && ln -s lakes/hudi/day=1 day`)
	before := contentsBelow(t, cli.Path("lakes"))
	for file, reason := range map[string]string{
		deltaFile: "Delta", testutil.Must(filepath.Glob(cli.Path("lakes/iceberg-history/data/*")))[0]: "Iceberg",
		"lakes/hudi/day=1/a.parquet": "Hudi", "day/a.parquet": "Hudi", "lakes/paimon/bucket-0/a.parquet": "Paimon",
		"hub/datasets--a--b/blobs/0123": "Hugging Face cache", "hub/datasets--a--b/snapshots/abc/t.parquet": "Hugging Face cache",
		"links/t.parquet": "Hugging Face cache",
	} {
		for _, args := range [][]string{
			{"mount", "--rw", file, "mnt"}, {"pack", "src", file}, {"pack", "--force", "src", file}, {"convert", "--force", file, file},
		} {
			r := cli.Run(args...)
			fails(t, r, reason)
			if strings.Contains(r.Stderr, "--force") {
				t.Errorf("%q advises: %s", args, r.Stderr)
			}
		}
		if r := cli.Must("ls", file); !strings.Contains(reason, "cache") {
			contains(t, r.Stderr, "inside the "+reason+" table")
		}
	}
	for _, folder := range []string{"lakes", "lakes/delta-history/_delta_log", "lakes/" + madeIceberg, "lakes/iceberg-history/data", "lakes/hudi", "links", "hub/datasets--a--b/snapshots/abc"} {
		r := cli.Run("mount", "--rw", folder, "mnt")
		fails(t, r)
		if strings.Contains(r.Stderr, "one of its files") {
			t.Errorf("%s: advises: %s", folder, r.Stderr)
		}
	}
	expectSame(t, contentsBelow(t, cli.Path("lakes")), before)
	expectSame(t, contentsBelow(t, cli.Path("links")), map[string]string{"t.parquet": string(table)})

	// The ways out.
	cli.Must("convert", "lakes/delta-history", "copy.parquet")
	cli.Shell("cp -rL hub/datasets--a--b/snapshots/abc copy")
	for _, file := range []string{"copy.parquet", "copy/t.parquet"} {
		cli.Mount("--rw", file).Unmount()
	}

	fails(t, cli.Run("ls", "lakes/hudi"), "Hudi table", "does not support")
	fails(t, cli.Run("ls", "lakes/paimon"), "Paimon table", "does not support")
	fails(t, cli.Run("verify", "lakes"), "Hudi table", "Paimon table")
	mount := cli.Mount("lakes")
	contains(t, mount.Notices, "Hudi table", "only its catalog knows")
	expectSame(t, contentsBelow(t, mount.Path("delta-history")), newestInLake)
	if _, err := os.ReadDir(mount.Path("hudi")); err == nil {
		t.Error("a Hudi table was listed")
	}
}

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/option"
)

func logOf(t *testing.T, cli *clitest.CLI, source string) (versions []jsonVersion) {
	t.Helper()
	testutil.Check(t, json.Unmarshal([]byte(cli.Must("log", "--json", source).Stdout), &versions))
	return versions
}

// filesAt gives the content of each file of a version, by its path.
func filesAt(t *testing.T, source, snapshot, keys string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for name, shown := range sourcetest.ShowFile(source, option.Read{Snapshot: snapshot, KeyFile: keys, CacheDir: t.TempDir()}) {
		testutil.Check(t, shown.Err)
		if !shown.IsDir() {
			files[name] = shown.Content
		}
	}
	return files
}

// historyModel is a table, and what each of its versions must show and be.
type historyModel struct {
	*testing.T
	cli    *clitest.CLI
	random *rand.Rand
	keys   string
	dir    string // of the tree, in which files are edited
	first  int
	shown  []map[string]string
	stored []map[string]string
}

func (m *historyModel) run(args ...string) {
	m.Helper()
	m.cli.Must(append(args, "--keys", m.keys)...)
}

// storedFiles leaves out external files, which stay until they are pruned.
func (m *historyModel) storedFiles() map[string]string {
	if !isFolder(m.cli.Path("t")) {
		return map[string]string{"": string(read(m, m.cli.Path("t")))}
	}
	files := contentsBelow(m.T, m.cli.Path("t"))
	maps.DeleteFunc(files, func(name, _ string) bool { return filepath.Ext(name) == "" })
	return files
}

func (m *historyModel) add(shown map[string]string) {
	m.shown, m.stored = append(m.shown, shown), append(m.stored, m.storedFiles())
}

// edit changes the newest version's files below a folder, and returns the result.
func (m *historyModel) edit(top string) map[string]string {
	files := map[string]string{}
	if len(m.shown) > 0 {
		files = maps.Clone(m.shown[len(m.shown)-1])
	}
	if names := slices.Sorted(maps.Keys(files)); len(names) > 4 {
		name := names[m.random.IntN(len(names))]
		delete(files, name)
		testutil.Check(m, os.Remove(filepath.Join(top, name)))
	}
	for edits := 2; edits > 0 || len(files) < 4; edits-- {
		name := filepath.Join(m.dir, fmt.Sprint(m.random.IntN(12), ".jpg"))
		files[name] = "\xff\xd8\xff" + string(noise(m.random.IntN(1<<16), 1000+m.random.IntN(30_000)))
		testutil.Check(m, os.MkdirAll(filepath.Join(top, m.dir), 0o755))
		write(m, filepath.Join(top, name), files[name])
	}
	return files
}

func (m *historyModel) pack(flags ...string) {
	testutil.Check(m, os.RemoveAll(m.cli.Path("src")))
	if len(m.shown) > 0 {
		m.run("extract", "t", "src")
	}
	files := m.edit(m.cli.Path("src"))
	m.run(slices.Concat([]string{"pack", "--force", "src", "t"}, flags)...)
	m.add(files)
}

// commit edits through a mount, which may be killed at any point of the commit.
func (m *historyModel) commit(isKilled bool) {
	mount := m.cli.Mount("--rw", "--keys", m.keys, "t")
	files := m.edit(mount.Dir)
	if isKilled {
		dir := testutil.Must(os.Open(mount.Dir))
		testutil.Check(m, dir.Sync())
		testutil.Check(m, dir.Close())
		commit := m.cli.Command("commit", mount.Dir)
		testutil.Check(m, commit.Start())
		time.Sleep(time.Duration(m.random.IntN(40_000)) * time.Microsecond)
		mount.Signal(unix.SIGKILL)
		_ = commit.Wait()
		m.cli.Run("unmount", mount.Dir)
		m.run("commit", "t")
	} else {
		mount.Unmount()
	}
	m.add(files)
}

func (m *historyModel) step() {
	switch i := m.random.IntN(len(m.shown)); m.random.IntN(7) {
	case 0:
		m.run("prune", "--keep", strconv.Itoa(len(m.shown)-i), "t")
		m.first, m.shown, m.stored = m.first+i, m.shown[i:], m.stored[i:]
	case 1, 2:
		m.run("revert", "--snapshot", strconv.Itoa(m.first+i), "t")
		expectSame(m, m.storedFiles(), m.stored[i])
		if logOf(m.T, m.cli, "t")[0].ID != strconv.Itoa(m.first+len(m.shown)-1) {
			m.add(m.shown[i])
		}
	case 3:
		if m.dir == "." {
			m.pack()
		}
	case 4:
		m.commit(false)
	default:
		m.commit(true)
	}
}

func TestEveryVersionOfEveryKindOfTableReadsBack(t *testing.T) {
	t.Parallel()
	for kind, flags := range map[string][]string{
		"file":             nil,
		"shards":           {"--shard-size", "40K"},
		"external":         {"--external-threshold", "15K"},
		"external, shards": {"--external-threshold", "15K", "--shard-size", "20K"},
		"encrypted":        {"--footer-key", "kf"},
		"dataset":          {"--format", "hub"},
	} {
		for seed := range testutil.Scale(uint64(1), 20) {
			t.Run(fmt.Sprint(kind, seed), func(t *testing.T) {
				m := &historyModel{T: t, cli: clitest.New(t), random: rand.New(rand.NewPCG(seed, uint64(len(kind)))), keys: sourcetest.WriteKeyFile(t), dir: "."}
				m.pack(append(flags, "--history")...)
				if kind == "dataset" {
					m.dir, m.shown[0] = "data/train", filesAt(t, m.cli.Path("t"), "", m.keys)
				}
				m.commit(false)
				for range testutil.Scale(6, 20) {
					m.step()
					for i, want := range m.shown {
						if got := filesAt(t, m.cli.Path("t"), strconv.Itoa(m.first+i), m.keys); !maps.Equal(got, want) {
							t.Fatalf("version %d has %q, and not %q, or other bytes", m.first+i, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
						}
					}
				}
				m.run("verify", "t")
				if got := len(logOf(t, m.cli, "t")); got != len(m.shown) {
					t.Errorf("log lists %d versions, and not %d", got, len(m.shown))
				}
			})
		}
	}
}

func TestPruneKeepsTheExternalFilesOfKeptVersions(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	for _, content := range []string{"first", "second", "third"} {
		cli.Shell("mkdir -p src; echo " + content + " > src/a; parquetfs pack --force --history --external-threshold 0 src t.parquet")
	}
	// A copy's history may need the original's files.
	contains(t, cli.Must("prune", "t.parquet").Stdout, "removed 0 external files, 0 B; kept 3")
	cli.Shell("cp -a t.parquet copy.parquet; cp -a t.parquet.history copy.parquet.history")
	contains(t, cli.Must("prune", "--dry-run", "--keep", "1", "t.parquet").Stdout, "would remove 0 external files")
	cli.Shell("rm -r copy.parquet*")
	contains(t, cli.Must("prune", "--dry-run", "--keep", "2", "t.parquet").Stdout, "would remove 1 version", "would remove 1 external file, 6 B; would keep 2")
	contains(t, cli.Must("cat", "--snapshot", "0", "t.parquet", "a").Stdout, "first")
	contains(t, cli.Must("prune", "--keep", "2", "t.parquet").Stdout, "removed 1 external file, 6 B; kept 2")
	contains(t, cli.Must("cat", "--snapshot", "1", "t.parquet", "a").Stdout, "second")
}

// Its versions: as packed; with 1.jpg removed; with a class renamed in the card by hand; with 2.jpg relabelled.
func TestAHistoryOfFormat1StillOpens(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	cli.Shell("cp -r " + testutil.Testdata("history1") + "/* .")
	for id, want := range []string{"cat/0.jpg cat/1.jpg dog/2.jpg", "cat/0.jpg dog/2.jpg", "cat/0.jpg hound/2.jpg", "cat/0.jpg cat/2.jpg"} {
		var got []string
		for name := range strings.Lines(cli.Must("ls", "-R", "--name", "{label}/{stem}.jpg", "--snapshot", strconv.Itoa(id), "dataset/data").Stdout) {
			if strings.HasSuffix(name, ".jpg\n") {
				got = append(got, strings.TrimPrefix(strings.TrimSpace(name), "train/"))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("version %d has %q", id, got)
		}
	}
	contains(t, cli.Must("verify", "dataset").Stdout, "4 versions")
	contains(t, cli.Must("diff", "--snapshot", "2", "dataset").Stdout, "label: hound -> cat")
	contains(t, cli.Must("diff", "--snapshot", "1", "--snapshot", "2", "dataset").Stdout, "class      label: dog -> hound\n1 change to classes")
	cli.Must("revert", "--snapshot", "0", "dataset/data")
	contains(t, cli.Must("diff", "--snapshot", "0", "dataset").Stdout, "no changes found; 100.0%")
}

func TestVersionsOfLakes(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	cli.Shell("cp -r " + testutil.Testdata("lake", "made") + "/* .")
	iceberg := slices.Max(testutil.Must(filepath.Glob(cli.Path("iceberg-history", "metadata", "*.metadata.json"))))
	for _, source := range []string{cli.Path("delta-history"), iceberg} {
		versions := logOf(t, cli, source)
		if len(versions) < 3 || !slices.IsSortedFunc(versions, func(a, b jsonVersion) int { return b.Time.Compare(a.Time) }) {
			t.Fatalf("%s has the versions %+v", source, versions)
		}
		oldest := versions[len(versions)-1]
		if got, want := filesAt(t, source, oldest.Time.Format(time.RFC3339Nano), ""), filesAt(t, source, oldest.ID, ""); !maps.Equal(got, want) {
			t.Errorf("%s has %q at its first time, and not %q", source, got, want)
		}
		expectSame(t, filesAt(t, source, versions[0].Time.Local().Format(time.DateOnly), ""), newestInLake)
		fails(t, cli.Run("ls", "--snapshot", "2001-01-01", source), "no version from 2001-01-01")
		contains(t, cli.Must("diff", "--snapshot", oldest.ID, "--snapshot", versions[0].ID, source).Stdout, "modified   a.txt", "added      e.txt")
	}
	fails(t, cli.Run("revert", iceberg), "only reads")
	fails(t, cli.Run("prune", "--keep", "1", "delta-history"), "keeps its own versions")

	newest := len(logOf(t, cli, "delta-history")) - 1
	contains(t, cli.Must("revert", "--snapshot", "0", "-m", "Back", "delta-history").Stdout, fmt.Sprintf("version %d has the files of version 0", newest+1))
	expectSame(t, filesAt(t, cli.Path("delta-history"), "", ""), filesAt(t, cli.Path("delta-history"), "0", ""))
	cli.Must("revert", "delta-history")
	expectSame(t, filesAt(t, cli.Path("delta-history"), "", ""), newestInLake)
	contains(t, logOf(t, cli, "delta-history")[1].Message, "Back")
}

func TestDiffGivesWhatStatusGave(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	cli.Shell("cp " + testutil.Testdata("history1", "dataset", "data") + "/*.parquet t.parquet")
	flags := []string{"--name", "{label}/{stem}.jpg", "--sidecar", "json"}
	contains(t, cli.Mount(append(flags, "--rw", "t.parquet")...).Notices, "--history")
	cli.Shell("cp t.parquet kept.parquet")
	mount := cli.Mount(append(flags, "--rw", "--history", "kept.parquet")...)
	cli.Shell("cd " + mount.Dir + "; rm cat/0.*; mkdir -p dog; mv cat/2.* dog/")
	var status, diff struct{ Changes []jsonChange }
	testutil.Check(t, json.Unmarshal([]byte(cli.Must("status", "--json", mount.Dir).Stdout), &status))
	cli.Must("unmount", "-m", "Tidy", mount.Dir)
	testutil.Check(t, json.Unmarshal([]byte(cli.Must(append(flags, "diff", "--json", "--snapshot", "0", "kept.parquet")...).Stdout), &diff))
	diff.Changes = slices.DeleteFunc(diff.Changes, func(c jsonChange) bool { return c.Type == "directory" })
	if len(diff.Changes) != 2 || !reflect.DeepEqual(diff, status) || logOf(t, cli, "kept.parquet")[0].Message != "Tidy" {
		t.Errorf("diff gave %+v, and status %+v", diff, status)
	}
}

func TestVersionsOnTheHub(t *testing.T) {
	hub := hubtest.Start(t)
	t.Setenv("HF_TOKEN", hubtest.Token)
	cli := clitest.New(t)
	cli.Shell("cp -r " + testutil.Testdata("history1") + "/* .")
	newest := contentsBelow(t, cli.Path("dataset"))
	cli.Must("revert", "--snapshot", "0", "dataset")
	first := hub.PushFolder("main", cli.Path("dataset"))
	firstFiles := hub.Files(hubtest.Repo, first)
	cli.Must("revert", "dataset")
	expectSame(t, contentsBelow(t, cli.Path("dataset")), newest)
	second := hub.PushFolder("main", cli.Path("dataset"))

	versions := logOf(t, cli, hubtest.URI)
	if versions[0].ID != second || versions[1].ID != first {
		t.Fatalf("the versions are %+v", versions)
	}
	// The card is that of the version, too.
	for _, snapshot := range []string{first, versions[1].Time.Format(time.RFC3339Nano)} {
		contains(t, cli.Must("diff", "--snapshot", snapshot, hubtest.URI).Stdout, "label: dog -> cat", "1 removed")
	}
	contains(t, cli.Must("revert", "--create-pr", hubtest.URI).Stderr, "pull request")
	if logOf(t, cli, hubtest.URI)[0].ID != second || !maps.EqualFunc(hub.Files(hubtest.Repo, "refs/pr/1"), firstFiles, bytes.Equal) {
		t.Error("the revert did not go to a pull request alone")
	}
	cli.Must("revert", "-m", "Undo", hubtest.URI)
	if !maps.EqualFunc(hub.Files(hubtest.Repo, "main"), firstFiles, bytes.Equal) || logOf(t, cli, hubtest.URI)[0].Message != "Undo" {
		t.Errorf("after a revert the commits are %q", hub.Log(hubtest.Repo, "main"))
	}
}

func TestRevertingShardsOnTheHubTakesTheirCardBack(t *testing.T) {
	hub := hubtest.Start(t)
	t.Setenv("HF_TOKEN", hubtest.Token)
	cli := clitest.New(t)
	first := hub.PushFolder("main", testutil.Testdata("edits", "fruit"))
	cli.Must("edit", "--delete", "--where", "label = 'apple'", "--drop-class", "label:apple", hubtest.URI)
	notes := []byte("later")
	hub.Push("main", map[string][]byte{"notes.txt": notes})

	fails(t, cli.Run("revert", "--snapshot", first, hubtest.URI+"/data/test-00000-of-00001.parquet"), "train-00000-of-00001.parquet has changed too")
	cli.Must("revert", "--snapshot", first, hubtest.URI+"/data")
	want := hub.Files(hubtest.Repo, first)
	want["notes.txt"] = notes
	wantFiles := func(after string) {
		t.Helper()
		if got := hub.Files(hubtest.Repo, "main"); !maps.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("after %s the files are %q, with the card %s", after, slices.Sorted(maps.Keys(got)), got["README.md"])
		}
	}
	wantFiles("an edit")

	hub.Push("main", nil, "README.md", "data/train-00000-of-00001.parquet", "data/test-00000-of-00001.parquet")
	cli.Must("revert", hubtest.URI+"/data")
	wantFiles("a deletion")

	// A table that the card does not describe goes back alone.
	cli.Shell("mkdir src; echo a > src/a; parquetfs pack src " + hubtest.URI + "/t.parquet")
	fails(t, cli.Run("pack", "--force", "--shard-size", "1M", "src", hubtest.URI+"/t.parquet"), "shards need a folder")
	want["README.md"] = slices.Concat(want["README.md"], notes)
	hub.Push("main", map[string][]byte{"README.md": want["README.md"]})
	cli.Must("revert", "--snapshot", first, hubtest.URI+"/t.parquet")
	wantFiles("a pack")
}

func TestAHistoryWhoseTableWasRemovedSaysWhatToDo(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	cli.Shell("mkdir src; echo a > src/a; parquetfs pack --history src t.parquet; rm t.parquet; echo b > src/b; parquetfs pack src t.parquet")
	fails(t, cli.Run("revert", "t.parquet"), "did not exist in that version")
	cli.Must("pack", "--external-threshold", "0", "src", "beside.parquet")
	fails(t, cli.Run("prune", "beside.parquet"), "prune --keep 2 ")
	cli.Must("prune", "--keep", "2", "t.parquet")
	cli.Must("prune", "beside.parquet")
}

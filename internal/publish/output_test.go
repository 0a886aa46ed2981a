package publish_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

func wantEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	for _, entry := range testutil.Must(os.ReadDir(dir)) {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q, %v, want %q", path, got, err, want)
	}
}

func TestFileDraft(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	s, dir := storetest.NewStore(t, store.Config{}), t.TempDir()
	path := filepath.Join(dir, "t.parquet")
	draft := func(location, content string, force bool) *publish.Output {
		return storetest.Fill(t, testutil.Must(publish.NewOutput(s, location, false, force)), "", []byte(content))
	}
	draft(path, "aborted", false).Abort()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	storetest.WantIs(t, draft(path, "cancelled", false).Publish(cancelled), context.Canceled)
	storetest.WantError(t, testutil.Must(publish.NewOutput(s, path, false, false)).Publish(t.Context()), "not finished")
	wantEntries(t, dir)

	first, second := draft(path, "first", false), draft(path, "second", false)
	testutil.Check(t, first.Publish(t.Context()))
	first.Abort()
	storetest.WantIs(t, second.Publish(t.Context()), fs.ErrExist)
	wantContent(t, path, "first")
	if mode := testutil.Must(os.Stat(path)).Mode(); mode != 0o640 {
		t.Errorf("mode %v", mode)
	}

	link := filepath.Join(dir, "link")
	testutil.Check(t, os.Symlink("t.parquet", link))
	testutil.Check(t, draft(link, "forced", true).Publish(t.Context()))
	wantContent(t, path, "forced")
	testutil.Check(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for location, want := range map[string]string{"pipe": "regular file", ".": "directory", "new/": "directory", "no/t": "does not exist; create it first"} {
		_, err := publish.NewOutput(s, dir+"/"+location, false, true)
		storetest.WantError(t, err, want)
	}
	_, err := publish.NewOutput(s, path, false, false)
	storetest.WantError(t, err, "option Force")
	wantEntries(t, dir, "link", "pipe", "t.parquet")
}

func TestFolderDraft(t *testing.T) {
	s, dir := storetest.NewStore(t, store.Config{}), t.TempDir()
	out := filepath.Join(dir, "out")
	draft := func(name string, force bool) *publish.Output {
		return storetest.Fill(t, testutil.Must(publish.NewOutput(s, out+"/", true, force)), name, []byte(name))
	}
	aborted := draft("part-0.parquet", false)
	storetest.WantError(t, testutil.Must(aborted.Create()).Finish("part-0.parquet"), "exists")
	storetest.WantError(t, testutil.Must(aborted.Create()).Finish("../x"), "cannot name")
	wantEntries(t, dir, filepath.Base(aborted.Scratch()[0]))
	aborted.Abort()
	wantEntries(t, dir)

	testutil.Check(t, os.Mkdir(out, 0o755))
	first, second := draft("part-1.parquet", false), draft("part-2.parquet", false)
	testutil.Check(t, first.Publish(t.Context()))
	storetest.WantIs(t, second.Publish(t.Context()), fs.ErrExist)
	wantEntries(t, out, "part-1.parquet")
	testutil.Check(t, draft("part-3.parquet", true).Publish(t.Context()))
	wantEntries(t, out, "part-3.parquet")

	late := draft("part-4.parquet", true)
	storetest.WriteFile(t, filepath.Join(out, "mine.parquet"), nil)
	storetest.WantError(t, late.Publish(t.Context()), "not a shard")
	wantEntries(t, out, "mine.parquet", "part-3.parquet")
	wantEntries(t, dir, "out")
}

func TestAFolderRemovesWhatAKilledJobLeftOfIt(t *testing.T) {
	s, dir := storetest.NewStore(t, store.Config{}), t.TempDir()
	start := func(name string) *publish.Output {
		return storetest.Fill(t, testutil.Must(publish.NewOutput(s, filepath.Join(dir, name), true, false)), "part-0.parquet", nil)
	}
	abandon := func(name string) string {
		killed := start(name)
		killed.Abort()
		scratch := killed.Scratch()[0]
		testutil.Check(t, os.MkdirAll(filepath.Join(scratch, "half"), 0o755))
		return filepath.Base(scratch)
	}
	others := abandon("other")
	abandon("out")
	running := start("out")
	start("out").Abort()
	testutil.Check(t, running.Publish(t.Context()))
	wantEntries(t, dir, others, "out")
}

func TestForceKeepsTheModes(t *testing.T) {
	s, dir := storetest.NewStore(t, store.Config{}), t.TempDir()
	file, folder := filepath.Join(dir, "t.parquet"), filepath.Join(dir, "shards")
	testutil.Check(t, os.WriteFile(file, nil, 0o600))
	testutil.Check(t, os.Mkdir(folder, 0o700))
	testutil.Check(t, os.WriteFile(folder+"/part-1.parquet", nil, 0o400))
	testutil.Check(t, storetest.Fill(t, testutil.Must(publish.NewOutput(s, file, false, true)), "", nil).Publish(t.Context()))
	testutil.Check(t, storetest.Fill(t, testutil.Must(publish.NewOutput(s, folder, true, true)), "part-2.parquet", nil).Publish(t.Context()))
	for path, want := range map[string]fs.FileMode{file: 0o600, folder: 0o700, folder + "/part-2.parquet": 0o400} {
		if got := testutil.Must(os.Stat(path)).Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", path, got, want)
		}
	}
}

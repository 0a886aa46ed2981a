package publish

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// stepDisk notes each sync and rename by the last part of its path, and fails one of them.
type stepDisk struct {
	sys.OS
	steps  []string
	failAt int
}

func (d *stepDisk) step(what, path string, do func() error) error {
	name := filepath.Base(path)
	if isDraftName(name) {
		name = DraftPrefix
	}
	d.steps = append(d.steps, what+" "+name)
	if len(d.steps) == d.failAt {
		return syscall.EIO
	}
	return do()
}

func (d *stepDisk) Sync(path string) error {
	return d.step("sync", path, func() error { return d.OS.Sync(path) })
}

func (d *stepDisk) Rename(from, to string, replace bool) error {
	return d.step("rename into", filepath.Dir(to), func() error { return d.OS.Rename(from, to, replace) })
}

func (d *stepDisk) Create(path string, perm os.FileMode) (sys.File, error) {
	f, err := d.OS.Create(path, perm)
	return stepFile{f, d}, err
}

type stepFile struct {
	created
	disk *stepDisk
}

type created = sys.File

func (f stepFile) Sync() error { return f.disk.step("sync", "file", f.created.Sync) }

func TestAnExternalFileIsDurableOnceItIsPublished(t *testing.T) {
	const content = "content"
	want := []string{"sync file", "rename into " + DraftPrefix, "rename into t.external", "sync t.external", "sync home"}
	for failAt := range len(want) + 1 {
		home, disk := filepath.Join(t.TempDir(), "home"), &stepDisk{failAt: failAt}
		testutil.Check(t, os.Mkdir(home, 0o755))
		e := NewExternals(store.New(store.Config{}), filepath.Join(home, "t"), false)
		e.disk = disk
		e.Begin(t.Context())
		uri, _, _ := e.Add("", strings.NewReader(content), int64(len(content)))
		err := e.Publish()
		e.Close()
		if (err != nil) != (failAt > 0) {
			t.Errorf("with a fault at step %d of %q, Publish gave %v", failAt, disk.steps, err)
		}
		if failAt > 0 {
			continue
		}
		if !slices.Equal(disk.steps, want) || uri != fmt.Sprintf("t.external/%x", sha256.Sum256([]byte(content))) {
			t.Errorf("%s was written by %q, want %q", uri, disk.steps, want)
		}
		if got := testutil.Must(os.ReadFile(filepath.Join(home, uri))); string(got) != content {
			t.Errorf("it holds %q", got)
		}
	}
}

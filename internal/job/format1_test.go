package job_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// format1Tree is what each of the fixtures holds.
func format1Tree() map[string]shown {
	entry := func(mode uint32, content string, xattrs ...view.Xattr) shown {
		attr := view.Attr{Mode: mode, UID: 1000, GID: 4_000_000_000, Size: int64(len(content)), Mtime: time.Unix(1_790_000_000, 123_456_789)}
		return shown{attr: attr, content: content, xattrs: xattrs}
	}
	var frames strings.Builder
	for i := range 12_000 {
		fmt.Fprintf(&frames, "line %d of several frames\n", i%700)
	}
	tree := map[string]shown{
		".":               entry(syscall.S_IFDIR|0o750, ""),
		"-first":          entry(syscall.S_IFREG|0o4755, "sorts before the top directory"),
		"docs":            entry(syscall.S_IFDIR|0o755, "", view.Xattr{Name: "user.kind", Value: []byte("folder")}),
		"docs/empty":      entry(syscall.S_IFREG|0o600, ""),
		"docs/caf\xe9":    entry(syscall.S_IFREG|0o644, "Latin-1", view.Xattr{Name: "user.\xe9", Value: []byte{0, 1}}),
		"docs/frames.txt": entry(syscall.S_IFREG|0o644, frames.String()),
		"latest":          entry(syscall.S_IFLNK|0o777, "docs/frames.txt"),
	}
	for i := range 8 {
		tree[fmt.Sprintf("note-%d.txt", i)] = entry(syscall.S_IFREG|0o644, strings.Repeat(fmt.Sprint(i), 500*i))
	}
	return tree
}

var format1Fixtures = []string{"portable.parquet", "file.parquet", "encrypted.parquet", "encrypted-ctr.parquet", "sharded"}

func TestFormat1OpensWholeAndTakesEdits(t *testing.T) {
	read := option.Read{KeyFile: testutil.Testdata("format1", "keys.txt"), CacheDir: t.TempDir()}
	dir := t.TempDir()
	testutil.Check(t, os.CopyFS(dir, os.DirFS(testutil.Testdata("format1"))))
	for _, name := range format1Fixtures {
		t.Run(name, func(t *testing.T) {
			location, want := filepath.Join(dir, name), format1Tree()
			requireSameTree(t, showFile(location, read), want)

			opened := testutil.Must(source.OpenWritable(location, read, option.Write{}))
			defer opened.Close()
			version := testutil.Must(opened.Open(nil))
			commit(t, location, version, view.Edits{Removed: []view.ID{testutil.Must(view.Resolve(t.Context(), version, "-first"))}})
			delete(want, "-first")
			requireSameTree(t, showFile(location, read), want)
		})
	}
}

func TestFormat1HuggingFaceOpens(t *testing.T) {
	got := showFile(testutil.Testdata("format1", "huggingface.parquet"), option.Read{CacheDir: t.TempDir()})
	for name, s := range format1Tree() {
		name = strings.ReplaceAll(name, "\xe9", "%E9")
		if s.attr.Mode&syscall.S_IFMT == syscall.S_IFREG && (got[name].attr.Mode == 0 || got[name].content != s.content) {
			t.Errorf("%q is %.100v", name, got[name])
		}
	}
}

func TestAMissingShardIsAnErrorNotAShorterTree(t *testing.T) {
	for _, shard := range testutil.Must(os.ReadDir(testutil.Testdata("format1", "sharded"))) {
		dir := t.TempDir()
		testutil.Check(t, os.CopyFS(dir, os.DirFS(testutil.Testdata("format1", "sharded"))))
		testutil.Check(t, os.Remove(filepath.Join(dir, datafile.Name())))
		if _, err := source.Open([]string{dir}, option.Read{CacheDir: t.TempDir()}); err == nil || !strings.Contains(err.Error(), "missing") {
			t.Errorf("without %s: %v", datafile.Name(), err)
		}
	}
}

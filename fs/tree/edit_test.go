package tree_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/fs/tree"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

func fruit(t *testing.T) (repo string, options tree.EditOptions) {
	repo = filepath.Join(t.TempDir(), "repo")
	testutil.Check(t, os.CopyFS(repo, os.DirFS(testutil.Testdata("edits", "fruit"))))
	return repo, tree.EditOptions{Read: option.Read{CacheDir: t.TempDir()}}
}

func TestEditorStoresEverythingOrNothing(t *testing.T) {
	ctx := t.Context()
	repo, options := fruit(t)
	long := strings.Repeat("picture", 50_000)
	editor := testutil.Must(tree.Edit(ctx, repo, options))
	if _, err := tree.Edit(ctx, filepath.Join(repo, "data"), options); err == nil {
		t.Error("a second writer was let in")
	}
	testutil.Check(t, editor.WriteFile(ctx, "data/train/tr0.png", strings.NewReader("short")))
	testutil.Check(t, editor.WriteFile(ctx, "data/extra/new.png", strings.NewReader(long)))
	testutil.Check(t, editor.WriteFile(ctx, "data/train/notes.txt", strings.NewReader("text")))
	if err := editor.Rename(ctx, "data/train/tr1.png", "data/train/tr2.png"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("replacing a row gave %v", err)
	}
	if err := editor.SetColumn(ctx, "data/train/tr1.png", "label", "fig"); err == nil || !strings.Contains(err.Error(), "3 classes") {
		t.Errorf("an unknown class gave %v", err)
	}
	_, err := editor.Commit(ctx, "")
	if refused, ok := errors.AsType[*change.Refused](err); !ok || refused.Problems[0].Path != "data/train/notes.txt" {
		t.Fatalf("got %v", err)
	}
	testutil.Check(t, editor.Remove(ctx, "data/train/notes.txt"))
	testutil.Must(editor.Commit(ctx, ""))
	testutil.Check(t, editor.Remove(ctx, "data/train/tr1.png"))
	testutil.Check(t, editor.Close())
	if err := editor.Remove(ctx, "data/train/tr2.png"); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("an edit after Close gave %v", err)
	}
	testutil.Check(t, testutil.Must(tree.Edit(ctx, repo, options)).Close())

	files := open(t, repo)
	testutil.Must(files.Stat("data/train/tr1.png"))
	got := fmt.Sprintf("%s %s", testutil.Must(fs.ReadFile(files, "data/train/tr0.png")), testutil.Must(files.Xattr("data/train/tr0.png", "user.parquetfs.column.caption")))
	if got != "short fruit 0" || string(testutil.Must(fs.ReadFile(files, "data/extra/new.png"))) != long {
		t.Errorf("got %s", got)
	}
	if beside := testutil.Must(os.ReadDir(filepath.Dir(repo))); len(beside) != 1 {
		t.Errorf("%v is left", beside)
	}
}

func TestWaitingEditsAreTakenOverOnlyOnRequest(t *testing.T) {
	ctx := t.Context()
	repo, options := fruit(t)
	resuming := options
	resuming.Resume = true
	editor := testutil.Must(tree.Edit(ctx, repo, resuming))
	testutil.Check(t, editor.Remove(ctx, "data/train/tr1.png"))
	testutil.Check(t, editor.Close())
	if _, err := tree.Edit(ctx, repo, options); !errors.Is(err, tree.ErrWaiting) {
		t.Fatalf("got %v", err)
	}
	editor = testutil.Must(tree.Edit(ctx, repo, resuming))
	defer editor.Close()
	if counts := testutil.Must(editor.Commit(ctx, "")); counts.String() != "1 removed" {
		t.Errorf("got %s", counts)
	}
}

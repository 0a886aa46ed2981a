package publish_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// After a conflict the edits may be applied again, so a commit that has landed must never pass for one.
func TestAnotherProgramAndThenACommitReplaceAShardOfAKilledCommit(t *testing.T) {
	b := startBucket(t, nil)
	b.atEachWrite(edit{write: files{test0: "ours"}}, func(w *writer, step int) {
		w.killAfter(step)
		_ = w.publish()
		if _, isClaimed := b.files(true)[store.MarkerName]; isClaimed { // it may have died before it could note anything
			testutil.Check(t, os.RemoveAll(filepath.Join(w.dir, publish.DraftPrefix+"landed")))
		}
		hadLanded := b.files(false)[test0] == "ours"
		b.Put("repo/"+test0, []byte("another program's"), nil)
		testutil.Check(t, prepare(t, edit{write: files{test0: "later"}}).publish())
		err := w.recover()
		if hadLanded && errors.Is(err, store.ErrConflict) || !hadLanded && err == nil || b.files(false)[test0] != "later" {
			t.Errorf("after a kill at write %d: %v, and the prefix has %q", step, err, b.files(false))
		}
	})
}

func TestALostRaceIsAConflictHoweverOftenItIsRepeated(t *testing.T) {
	b := startBucket(t, nil)
	for _, isClaimed := range []bool{false, true} {
		b.reset()
		w, theirs := prepare(t, edit{write: files{test0: "ours"}}), prepare(t, edit{write: files{test0: "theirs"}})
		if !isClaimed {
			testutil.Check(t, theirs.publish())
		}
		w.hook = func(n int, send func() (*http.Response, error)) (*http.Response, error) {
			if isClaimed && n == 1 {
				testutil.Check(t, theirs.publish())
			}
			return send()
		}
		for _, err := range []error{w.publish(), w.recover()} {
			if !errors.Is(err, store.ErrConflict) {
				t.Errorf("got %v, want a conflict", err)
			}
		}
	}
}

func TestAShardUnderANewNameKeepsTheKeyOfItsOwnSplit(t *testing.T) {
	const header = "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"
	b := startBucket(t, nil)
	for name, content := range firstVersion() {
		b.Put("repo/"+name, []byte(content), http.Header{header: {"key of " + name}})
	}
	testutil.Check(t, prepare(t, grow).publish())
	objects, _, _ := b.State()
	for name, model := range (files{train0of3: train0of2, train1of3: train1of2, train2of3: train0of2}) {
		if got := objects["repo/"+name].Header.Get(header); got != "key of "+model {
			t.Errorf("%s has the %s, want that of %s", name, got, model)
		}
	}
}

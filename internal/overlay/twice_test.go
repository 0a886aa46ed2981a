package overlay

import (
	"errors"
	"os"
	"testing"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
)

// swapUnanswered exchanges the files a and b of an object, which a second time would undo.
// The upload gets no answer and its writer is killed. Then another writer adds the file c.
func swapUnanswered(t *testing.T, lands bool) (*fakeObject, Config) {
	object, dir := newFakeObject(), t.TempDir()
	s := start(t, object.config(t, dir))
	s.writeFile("a", "1")
	s.writeFile("b", "2")
	s.commit()
	for _, move := range [][2]string{{"a", "t"}, {"b", "a"}, {"t", "b"}} {
		s.do(edittest.Op{Kind: edittest.Rename, Path: move[0], Name: move[1]})
	}
	if lands {
		object.failAfter = errors.New("connection reset")
	} else {
		object.failBefore = errors.New("connection reset")
	}
	_, err := s.Commit(t.Context(), "")
	testutil.WantError(t, err, "connection reset")
	s.kill()

	other := start(t, object.config(t, t.TempDir()))
	other.writeFile("c", "3")
	other.close()
	c := object.config(t, dir)
	c.Reapply = true
	return object, c
}

func wantSwappedOnce(t *testing.T, c Config) {
	s := start(t, c)
	s.wantFile("a", "2")
	s.wantFile("b", "1")
	s.wantFile("c", "3")
}

func TestReapplyAfterAnUnansweredUpload(t *testing.T) {
	for _, lands := range []bool{false, true} {
		_, c := swapUnanswered(t, lands)
		wantSwappedOnce(t, c)
	}
}

// Another program's upload leaves no trace of those before it, so only the user can tell.
func TestAnUploadInDoubtIsLeftToTheUser(t *testing.T) {
	for _, lands := range []bool{false, true} {
		object, c := swapUnanswered(t, lands)
		object.tag = ""
		_, err := tryOpen(t, c, quickDisk{})
		testutil.WantError(t, err, "not known whether", "parquetfs discard")
		if lands {
			c.Discard = true
		} else if doubt, ok := errors.AsType[*publish.InDoubtError](err); ok {
			testutil.Check(t, os.Remove(doubt.Note))
		}
		wantSwappedOnce(t, c)
	}
}

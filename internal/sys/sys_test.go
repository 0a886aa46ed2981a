package sys

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

func holding(paths ...string) (text string) {
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		text += string(data) + ";"
	}
	return text
}

func TestFallbacksDoWhatTheCallsDo(t *testing.T) {
	for _, way := range []struct{ rename, exchange func(a, b string) error }{{RenameNoReplace, Exchange}, {renameByLink, exchangeInSteps}} {
		t.Chdir(t.TempDir())
		for _, name := range []string{"a", "b"} {
			testutil.Check(t, os.Mkdir(name, 0o700))
			testutil.Check(t, os.WriteFile(name+"/f", []byte(name), 0o600))
		}
		if err := way.rename("a/f", "b/f"); !errors.Is(err, fs.ErrExist) {
			t.Errorf("renaming over a file gave %v", err)
		}
		testutil.Check(t, way.exchange("a", "b"))
		testutil.Check(t, way.rename("a/f", "a/g"))
		if got := holding("a/f", "a/g", "b/f"); got != ";b;a;" || len(testutil.Must(os.ReadDir("."))) != 2 {
			t.Errorf("the files hold %q", got)
		}
	}
}

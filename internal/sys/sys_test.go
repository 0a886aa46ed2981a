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

func TestSafeName(t *testing.T) {
	for name, want := range map[string]string{
		"a.txt": "a.txt", "é日": "é日", "console": "console", `..\x`: "..%5Cx", "C:": "C%3A", "a:stream": "a%3Astream", "dot.": "dot%2E", "space ": "space%20",
		"NUL": "%4EUL", "com1.txt": "%63om1.txt", "aux .c": "%61ux .c", "a\n?": "a%0A%3F", "\xff": "%FF",
	} {
		if got := SafeName("windows", name); got != want || SafeName("linux", name) != name {
			t.Errorf("%q becomes %q on Windows, want %q", name, got, want)
		}
	}
	if got := SafeName("darwin", "a:\xff."); got != "a:%FF." {
		t.Errorf("got %q on macOS", got)
	}
}

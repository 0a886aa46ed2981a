package extract

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	. "github.com/parquetfs/parquetfs/internal/testutil/memtree" //nolint:staticcheck // trees read best bare
)

func TestNoFileIsLostWhereNamesAreConfused(t *testing.T) {
	defer func(real string) { system = real }(system)
	system = "windows"
	tree := New(File("a.txt", "1"), File("A.TXT", "2"), File("A~2.txt", "3"), File("é", "4"), File("e\u0301", "5"),
		Dir("d", File("x", "6")), Dir("D", File("x", "7")), File("q?", "8"), File("q%3f", "9"), File("nul", "10"))
	want := map[string]string{
		"a.txt": "1", "A~2.TXT": "2", "A~2~2.txt": "3", "é": "4", "e\u0301~2": "5", "d/x": "6", "D~2/x": "7", "q%3F": "8", "q%3f~2": "9", "%6Eul": "10",
	}
	out, notices := t.TempDir(), 0
	for range 2 {
		testutil.Check(t, Into(t.Context(), out, tree, Options{
			Force: true, Problem: func(err error) { t.Error(err) }, Notify: func(string) { notices++ }, Progress: func(int64) {},
		}))
	}
	got := map[string]string{}
	for _, path := range append(testutil.Must(filepath.Glob(out+"/*")), testutil.Must(filepath.Glob(out+"/*/*"))...) {
		if data, err := os.ReadFile(path); err == nil {
			got[path[len(out)+1:]] = string(data)
		}
	}
	if !maps.Equal(got, want) || notices != 2 {
		t.Errorf("got %q, and %d notices", got, notices)
	}
}

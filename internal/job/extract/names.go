package extract

import (
	"runtime"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// system is whose rules names follow.
var system = runtime.GOOS

// mayFoldCase reports whether two names of a tree could be one in a directory.
// Linux can mount a filesystem that ignores letter case too, so this tries it.
func (x *extraction) mayFoldCase(top sys.Dir) bool {
	if system != "linux" {
		return true
	}
	probe := ".parquetfs-" + x.tempTag
	if f, err := top.Create(probe, 0o600); err == nil {
		_ = f.Close()
		defer func() { _ = top.Unlink(probe) }()
	}
	_, err := top.Lstat(strings.ToUpper(probe))
	return err == nil
}

// nameIn returns what an entry is called on disk. Of names that the disk would take
// for one, the first keeps its own and the others get a number.
func (x *extraction) nameIn(dir *directory, name string) string {
	if !x.foldsCase {
		return name
	}
	if dir.taken == nil {
		dir.taken = map[string]int64{}
	}
	fold := func(name string) string {
		return norm.NFD.String(cases.Fold().String(strings.ToUpper(norm.NFD.String(name))))
	}
	safe := sys.SafeName(system, name)
	chosen, key := safe, fold(safe)
	for dir.taken[fold(chosen)] > 0 || len(chosen) > view.MaxName {
		dir.taken[key]++
		chosen = naming.WithRow(safe, dir.taken[key], 0)
	}
	dir.taken[fold(chosen)]++
	if chosen != name {
		x.notifyOnce("some names were changed, since this system refuses them or ignores their letter case: " +
			"a character becomes %XX, and a repeated name gets ~N")
	}
	return chosen
}

package workspace

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/parquetfs/parquetfs/internal/store"
)

// Resolved is store.Resolve, for a path that is only compared or shown.
func Resolved(path string) string {
	resolved, _ := store.Resolve(cmp.Or(path, "."))
	return cmp.Or(resolved, path)
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// CheckApart refuses a mount whose server would have to go through the mount
// to reach its own files, and so wait for itself.
func CheckApart(dir string, sources []string, writable bool, o Options) error {
	local := slices.DeleteFunc(slices.Clone(sources), store.IsRemote)
	cache, _ := store.CacheDir(o.Read.CacheDir) // if there is none, there is nothing to hide
	for _, path := range append(local, o.Staging, cache) {
		// A symbolic link can be hidden as well as what it leads to.
		link := filepath.Join(Resolved(filepath.Dir(path)), filepath.Base(path))
		if path != "" && (within(dir, Resolved(path)) || within(dir, link)) {
			return fmt.Errorf("a mount on %s would hide %s, which it needs: mount on another directory", dir, path)
		}
	}
	for _, source := range local {
		// A table that was renamed keeps the folder of its old name.
		source = Resolved(source)
		if store.IsExternalFolder(dir) && (filepath.Dir(dir) == filepath.Dir(source) || within(source, dir)) {
			return fmt.Errorf("%s is named like the folder for the external files of %s, which a mount would hide: mount on another directory", dir, source)
		}
	}
	for _, source := range local {
		if writable && within(Resolved(source), dir) {
			return fmt.Errorf("%s is inside the folder %s, which a commit rewrites: mount on a directory outside it", dir, source)
		}
	}
	return nil
}

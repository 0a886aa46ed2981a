package fs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/store"
)

// mountPoint returns the path of dir as the kernel will list it.
func mountPoint(dir string) (string, error) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, syscall.ENOTCONN):
		return "", fmt.Errorf("%s holds a dead mount: run `parquetfs unmount %s` first", dir, dir)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("mount %s: %w", dir, syscall.ENOTDIR)
	}
	return resolved(dir), nil
}

// resolved makes a path absolute, and follows the symbolic links in the part of
// it that exists.
func resolved(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// checkApart refuses a mount whose server would have to go through the mount
// to reach its own files, and so wait for itself.
func checkApart(dir string, sources []string, o Options) error {
	cache, _ := store.CacheDir(o.Read.CacheDir) // if there is none, there is nothing to hide
	for _, path := range append(localOnly(sources), o.Staging, cache) {
		// A symbolic link can be hidden as well as what it leads to.
		link := filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
		if path != "" && (within(dir, resolved(path)) || within(dir, link)) {
			return fmt.Errorf("a mount on %s would hide %s, which it needs: mount on another directory", dir, path)
		}
	}
	for _, source := range localOnly(sources) {
		if o.Writable && within(resolved(source), dir) {
			return fmt.Errorf("%s is inside the folder %s, which a commit rewrites: mount on a directory outside it", dir, source)
		}
	}
	return nil
}

package store

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/view"
)

// allowedFolder is a local prefix that references may lead into. Links in the prefix
// itself are the user's choice, and are followed.
type allowedFolder struct{ named, real address }

type allowedFolders []allowedFolder

func allowedFoldersOf(prefixes []address) allowedFolders {
	var all allowedFolders
	for _, prefix := range prefixes {
		if !prefix.isLocal() {
			continue
		}
		dir := allowedFolder{prefix, prefix}
		if real, err := filepath.EvalSymlinks(prefix.String()); err == nil {
			dir.real = parseAddress(real, false)
		}
		all = append(all, dir)
	}
	return all
}

// enter splits an absolute path into a real directory and what is left to walk.
func (all allowedFolders) enter(segments []string) (address, []string) {
	var deepest allowedFolder
	for _, dir := range all {
		if _, ok := (address{segments: segments}).below(dir.named); ok && len(dir.named.segments) > len(deepest.named.segments) {
			deepest = dir
		}
	}
	return deepest.real, segments[len(deepest.named.segments):]
}

func (all allowedFolders) holding(path address) (allowedFolder, bool) {
	for _, dir := range all {
		if _, ok := path.below(dir.real); ok {
			return dir, true
		}
	}
	return allowedFolder{}, false
}

// lieBelow reports whether any of the folders is below a path.
func (all allowedFolders) lieBelow(path address) bool {
	return slices.ContainsFunc(all, func(dir allowedFolder) bool {
		_, ok := dir.real.below(path)
		return ok
	})
}

// follow resolves the symbolic links in a path, and looks at nothing outside
// the allowed folders. os.Root alone would refuse an absolute link, or one from one of
// them into another, and would not say where a link leads.
func (all allowedFolders) follow(path address) (address, error) {
	at, rest := all.enter(path.segments)
	for links := 0; len(rest) > 0; {
		at, rest = at.join(rest[:1]), rest[1:]
		if _, ok := all.holding(at); !ok {
			if !all.lieBelow(at) {
				return at, forbidden(at.join(rest))
			}
			continue
		}
		info, err := os.Lstat(at.String())
		if err != nil {
			return at, WithoutPath(err)
		}
		if info.Mode().Type() != fs.ModeSymlink {
			continue
		}
		link, err := os.Readlink(at.String())
		if err != nil {
			return at, WithoutPath(err)
		}
		links++
		if links > view.MaxLinks {
			return at, syscall.ELOOP
		}
		at, rest = at.parent(), append(strings.Split(link, "/"), rest...)
		if filepath.IsAbs(link) {
			at, rest = all.enter(rest[1:])
		}
	}
	return at, nil
}

// OpenFile opens a local target, which must lie under one of the prefixes. os.Root
// keeps it there even if a link is swapped in meanwhile.
func (r *Referral) OpenFile() (*os.File, error) {
	all := allowedFoldersOf(r.prefixes)
	path, err := all.follow(r.to)
	if err != nil {
		return nil, err
	}
	dir, ok := all.holding(path)
	if !ok {
		return nil, forbidden(path)
	}
	top := dir.real
	if len(top.segments) == len(path.segments) {
		top = top.parent() // the prefix is the file itself
	}
	root, err := os.OpenRoot(top.String())
	if err != nil {
		return nil, WithoutPath(err)
	}
	defer root.Close()
	return filesystem{root.Stat, root.OpenFile}.openRegular("./" + strings.Join(path.segments[len(top.segments):], "/"))
}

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

// zone is an allowed local prefix. Links in the prefix itself are the user's
// choice, and are followed.
type zone struct{ named, real address }

type zones []zone

func zonesOf(prefixes []address) zones {
	var all zones
	for _, prefix := range prefixes {
		if !prefix.isLocal() {
			continue
		}
		z := zone{prefix, prefix}
		if real, err := filepath.EvalSymlinks(prefix.String()); err == nil {
			z.real = parseAddress(real, false)
		}
		all = append(all, z)
	}
	return all
}

// enter splits an absolute path into a real directory and what is left to walk.
func (all zones) enter(segments []string) (address, []string) {
	var deepest zone
	for _, z := range all {
		if _, ok := (address{segments: segments}).below(z.named); ok && len(z.named.segments) > len(deepest.named.segments) {
			deepest = z
		}
	}
	return deepest.real, segments[len(deepest.named.segments):]
}

func (all zones) holding(path address) (zone, bool) {
	for _, z := range all {
		if _, ok := path.below(z.real); ok {
			return z, true
		}
	}
	return zone{}, false
}

func (all zones) onTheWay(path address) bool {
	return slices.ContainsFunc(all, func(z zone) bool {
		_, ok := z.real.below(path)
		return ok
	})
}

// follow resolves the symbolic links in a path, and looks at nothing outside
// the zones. os.Root alone would refuse an absolute link, or one from a zone
// into another, and would not say where a link leads.
func (all zones) follow(path address) (address, error) {
	at, rest := all.enter(path.segments)
	for links := 0; len(rest) > 0; {
		at, rest = at.join(rest[:1]), rest[1:]
		if _, ok := all.holding(at); !ok {
			if !all.onTheWay(at) {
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
	all := zonesOf(r.prefixes)
	path, err := all.follow(r.to)
	if err != nil {
		return nil, err
	}
	z, ok := all.holding(path)
	if !ok {
		return nil, forbidden(path)
	}
	dir := z.real
	if len(dir.segments) == len(path.segments) {
		dir = dir.parent() // the prefix is the file itself
	}
	root, err := os.OpenRoot(dir.String())
	if err != nil {
		return nil, WithoutPath(err)
	}
	defer root.Close()
	return folder{root.Stat, root.OpenFile}.openRegular("./" + strings.Join(path.segments[len(dir.segments):], "/"))
}

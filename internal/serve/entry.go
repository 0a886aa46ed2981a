package serve

import (
	"errors"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/view"
)

// entry is a file, a directory or a symbolic link.
type entry struct {
	path string // as the client knows it
	real string // without symbolic links
	id   view.ID
	kind uint32
}

func (e entry) isDir() bool { return e.kind == syscall.S_IFDIR }

// relative returns the path of something below a directory, from there.
func (e entry) relative(below string) string { return strings.TrimPrefix(below, e.real+"/") }

func isMissing(err error) bool { return view.IsAnswer(err) || errors.Is(err, view.ErrOutside) }

// find follows symbolic links, as long as they stay in the tree.
func (x *exchange) find(name string) (entry, error) {
	id, real, err := view.Follow(x.ctx, x.tree, name, true)
	if err != nil {
		return entry{}, err
	}
	attr, err := x.tree.Stat(x.ctx, id)
	name = strings.Trim(name, "/")
	if name == "" {
		name = "."
	}
	return entry{name, real, id, attr.Mode & syscall.S_IFMT}, err
}

// entryOf describes a file or a link. Unlike Stat, it never fetches a payload.
func (x *exchange) entryOf(id view.ID) (entry, error) {
	name, err := x.tree.Path(x.ctx, id)
	if _, notLink := x.tree.Readlink(x.ctx, id); notLink == nil {
		return entry{name, name, id, syscall.S_IFLNK}, err
	}
	return entry{name, name, id, syscall.S_IFREG}, err
}

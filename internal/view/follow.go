package view

import (
	"context"
	"errors"
	"strings"
	"syscall"
)

// ErrOutside is the error for a path or a link that leaves the tree.
var ErrOutside = errors.New("it leads outside the table")

// Follow finds a path as the kernel would, through symbolic links that stay
// inside the tree. A link at the very end is followed only if last is set. It
// also returns the path without the links.
func Follow(ctx context.Context, t Tree, name string, last bool) (ID, string, error) {
	ids, names := []ID{Root}, []string(nil)
	ahead := strings.Split(name, "/")
	for links := 0; len(ahead) > 0; {
		part := ahead[0]
		ahead = ahead[1:]
		switch {
		case part == "" || part == ".":
			continue
		case part == ".." && len(names) == 0:
			return 0, "", ErrOutside
		case part == "..":
			ids, names = ids[:len(ids)-1], names[:len(names)-1]
			continue
		}
		id, err := t.Lookup(ctx, ids[len(ids)-1], part)
		if err != nil {
			return 0, "", err
		}
		target, err := t.Readlink(ctx, id)
		switch {
		case IsAnswer(err), !last && len(ahead) == 0:
			ids, names = append(ids, id), append(names, part)
		case err != nil:
			return 0, "", err
		case strings.HasPrefix(target, "/"):
			return 0, "", ErrOutside
		case links == MaxLinks:
			return 0, "", syscall.ELOOP
		default:
			links++
			ahead = append(strings.Split(target, "/"), ahead...)
		}
	}
	return ids[len(ids)-1], strings.Join(names, "/"), nil
}

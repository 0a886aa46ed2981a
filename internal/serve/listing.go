package serve

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/browse"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// follow resolves a symbolic link. It reports false for one that leads to nothing in the tree.
func (x *exchange) follow(link entry) (entry, bool) {
	target, err := x.find(link.path)
	if err == nil {
		return target, true
	}
	// One that cannot be read shows as a file that cannot.
	return link, !isMissing(err)
}

// forProgram resolves an entry for a program. It reports false for a link to nothing,
// and for one to a directory, round which the program might go for ever.
func (x *exchange) forProgram(e entry) (entry, bool) {
	if e.kind != syscall.S_IFLNK {
		return e, true
	}
	target, ok := x.follow(e)
	return target, ok && !target.isDir()
}

// each lists all of a directory for a program.
func (x *exchange) each(dir entry, visit func(entry) error) error {
	var stopped error
	err := x.tree.List(x.ctx, dir.id, 0, func(e view.Entry) bool {
		if child, ok := x.forProgram(entry{path: naming.Join(dir.path, e.Name), id: e.ID, kind: e.Type}); ok {
			stopped = cmp.Or(visit(child), x.ctx.Err())
		}
		return stopped == nil
	})
	return cmp.Or(stopped, err)
}

// selected returns the rows that the URL picks, for a program. That could not tell
// if some were missing, so any problem is an error.
func (x *exchange) selected(dir entry) (*browse.Selection, error) {
	selection, err := x.rows.Select(x.ctx, x.state.query(dir))
	if err != nil {
		return nil, err
	}
	if problems := selection.Problems(); len(problems) > 0 {
		return nil, errors.New(problems[0])
	}
	return selection, nil
}

// eachSelected lists the files of a selection for a program.
func (x *exchange) eachSelected(selection *browse.Selection, visit func(entry) error) error {
	for position := range selection.Len() {
		for _, id := range selection.Files(position) {
			listed, err := x.entryOf(id)
			if err != nil {
				return err
			}
			if e, ok := x.forProgram(listed); ok {
				if err := cmp.Or(visit(e), x.ctx.Err()); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// sendIndex gives a client that is no browser a link to every entry, and to nothing
// else: fsspec, rclone and wget would take one page of the grid for the whole. Under
// a filter it links to the files at any depth, so that no filter is lost on the way down.
func (x *exchange) sendIndex(dir entry) error {
	list := func(visit func(entry) error) error { return x.each(dir, visit) }
	if x.state.query(dir).IsFiltered() {
		selection, err := x.selected(dir)
		if err != nil {
			return err
		}
		list = func(visit func(entry) error) error { return x.eachSelected(selection, visit) }
	}
	x.Header().Set("Content-Type", htmlType)
	if x.request.Method == http.MethodHead {
		return nil
	}
	out := bufio.NewWriter(x)
	_, _ = out.WriteString("<!doctype html>\n<pre>\n")
	err := list(func(e entry) error {
		_, err := fmt.Fprintf(out, "<a href=\"%s\">%s</a>\n", x.href(e.path, e.isDir()), escapePath(path.Base(e.path)))
		return err
	})
	if err != nil {
		return err
	}
	_, _ = out.WriteString("</pre>\n")
	return out.Flush()
}

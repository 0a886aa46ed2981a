package serve

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/browse"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

// post does what a page's form asks, and sends the browser back to that page.
func (x *exchange) post(dir entry) error {
	r := x.request
	// The token may have been passed on with a link, so it alone does not let another site edit.
	origin, err := url.Parse(r.Header.Get("Origin"))
	if err != nil || origin.Host != r.Host {
		return refusal{http.StatusForbidden, "a change must come from one of this server's own pages"}
	}
	r.Body = http.MaxBytesReader(x, r.Body, maxBody)
	if err := r.ParseForm(); err != nil {
		return refusal{http.StatusBadRequest, "the form cannot be read: " + err.Error()}
	}
	// After a commit, a name that was made from a row's number may be another row's.
	if r.PostForm.Get("version") != strconv.Itoa(x.number) {
		return errStale
	}
	back := r.URL.Query()
	back.Del("committed")
	switch r.PostForm.Get("action") {
	case "set":
		err = x.editRows(dir, x.setColumn)
	case "null":
		err = x.editRows(dir, x.setNull)
	case "delete":
		err = x.editRows(dir, x.deleteRow)
	case "undo":
		err = x.editRows(dir, x.undoRow)
	case "discard":
		err = x.discard()
	case "commit":
		back.Set("committed", "")
		err = x.commit(strings.TrimSpace(r.PostForm.Get("message")))
	default:
		err = refusal{http.StatusBadRequest, "action must be set, null, delete, undo, discard or commit"}
	}
	if err != nil {
		return err
	}
	if x.editor.hasRecovered && !x.hasEdits() {
		x.isGone.Store(true) // the names that the journal kept go with its last edit
	}
	http.Redirect(x, r, x.href(dir.path, true)+encodeQuery(back), http.StatusSeeOther)
	return nil
}

// paths reads a field of the form. Paths are escaped there, since a form can send only text.
func (x *exchange) paths(field string) (paths []string, err error) {
	for _, escaped := range x.request.PostForm[field] {
		name, err := url.PathUnescape(escaped)
		if err != nil {
			return nil, refusal{http.StatusBadRequest, field + " must be a path, percent-encoded as in a URL"}
		}
		paths = append(paths, name)
	}
	return paths, nil
}

func (x *exchange) discard() error {
	paths, err := x.paths("path")
	if err != nil {
		return err
	}
	return x.editor.apply(x.ctx, func() error { return x.editor.discard(x.ctx, paths...) })
}

func (x *exchange) commit(message string) error {
	err := x.editor.commit(x.ctx, message)
	_, isRefused := errors.AsType[*change.Refused](err)
	switch {
	case err == nil:
		x.isGone.Store(true)
	case isRefused:
		return refusal{http.StatusConflict, err.Error()}
	case errors.Is(err, workspace.ErrConflict):
		return refusal{http.StatusConflict, err.Error() + ". Stop this server before you run a parquetfs command."}
	}
	return err
}

// editRows calls edit with all the files of each row that the form names.
func (x *exchange) editRows(dir entry, edit func(files []entry) error) error {
	selection, rows, err := x.chosenRows(dir)
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return refusal{http.StatusBadRequest, "no row was selected; tick one first"}
	}
	return x.editor.apply(x.ctx, func() error {
		for done, row := range rows {
			files, err := x.filesOf(selection, row)
			if err != nil {
				return err
			}
			if err := edit(files); err != nil {
				return describeFailedEdit(err, files[0], done)
			}
		}
		return nil
	})
}

func describeFailedEdit(err error, file entry, done int) error {
	described := refusal{http.StatusUnprocessableEntity, shown(file.path) + ": " + err.Error()}
	_, isRefused := errors.AsType[*overlay.Refusal](err)
	switch {
	case errors.Is(err, errOtherNames):
		described.status = errOtherNames.status
	case !isRefused && !view.IsAnswer(err):
		return err // a fault's text goes to the log, and so names no file
	}
	if done > 0 {
		described.reason += ". The change was made to the " + count(done, "row") + " before it, and can be discarded"
	}
	return described
}

// chosenRows returns a file of each row: those that were ticked, or all that the filter keeps.
func (x *exchange) chosenRows(dir entry) (selection *browse.Selection, rows []view.ID, err error) {
	if x.request.PostForm.Has("all") {
		selection, err = x.selected(dir)
		if err != nil {
			return nil, nil, err
		}
		for position := range selection.Len() {
			rows = append(rows, selection.Files(position)[0])
		}
		return selection, rows, nil
	}
	names, err := x.paths("row")
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		id, _, err := view.Follow(x.ctx, x.tree, naming.Join(dir.path, name), false)
		if err != nil {
			return nil, nil, err
		}
		rows = append(rows, id)
	}
	selection, err = x.rows.Select(x.ctx, browse.Query{Folder: dir.id})
	return selection, rows, err
}

func (x *exchange) filesOf(selection *browse.Selection, row view.ID) ([]entry, error) {
	ids, err := selection.AllFiles(x.ctx, row)
	if err != nil {
		return nil, err
	}
	files := make([]entry, len(ids))
	for i, id := range ids {
		files[i], err = x.entryOf(id)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (x *exchange) setColumn(files []entry) error {
	form := x.request.PostForm
	value := form.Get("value")
	if !form.Has("crlf") { // a form sends every line break as CRLF
		value = strings.ReplaceAll(value, "\r\n", "\n")
	}
	return x.editor.set(x.ctx, files, form.Get("column"), value)
}

func (x *exchange) setNull(files []entry) error {
	return x.editor.set(x.ctx, files, x.request.PostForm.Get("column"), celltext.NullAttribute)
}

func (x *exchange) deleteRow(files []entry) error {
	for _, file := range slices.Backward(files) {
		if err := x.editor.remove(x.ctx, file); err != nil {
			return err
		}
	}
	return nil
}

func (x *exchange) undoRow(files []entry) error {
	var paths []string
	for _, file := range files {
		if _, isEdited := x.editor.waiting.Load().byPath[file.path]; isEdited {
			paths = append(paths, file.path)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return x.editor.discard(x.ctx, paths...)
}

package serve

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/browse"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/thumbnail"
	"github.com/parquetfs/parquetfs/internal/view"
)

// maxChanges is how many changes their page lists.
const maxChanges = 500

// editing is what every page of a writable source shows.
type editing struct {
	Version int
	Changes int
	Review  string // links to the page of changes, from any other
}

func (x *exchange) editing() *editing {
	if x.version == nil || x.editor == nil {
		return nil
	}
	w := x.editor.waiting.Load()
	return &editing{x.number, w.count(), x.href(".", true) + "?changes"}
}

// changesPage shows what a commit would store.
type changesPage struct {
	frame
	Summary      string
	Changes      []changeLine
	Omitted      int
	Table        []change.TableChange
	Blockers     []blocker
	WasCommitted bool
	Back         string
	IsFinal      bool // no version is kept, and so no message
}

type changeLine struct {
	Kind       change.Kind
	Path, From string
	Href       string // of the row's page, unless the row is new or has another name there
	Escaped    string // its path in the version, or the new one
	Picture    string
	Cells      []cell
}

type blocker struct{ Path, Escaped, Message string }

func (x *exchange) sendChanges() error {
	w, top := x.editor.waiting.Load(), entry{path: ".", id: view.Root}
	listed := w.Changes[:min(len(w.Changes), maxChanges)]
	p := changesPage{
		frame: x.frameFor("Changes"), Summary: w.Counts().String(), Omitted: len(w.Changes) - len(listed), Table: w.Table,
		WasCommitted: x.request.URL.Query().Has("committed"), Back: x.href(".", true), IsFinal: !x.versions.KeepsVersions,
	}
	p.Editing.Review = ""
	if w.inJournal {
		p.Summary = cmp.Or(p.Summary, "Edits that change no file or value")
	}
	for _, c := range listed {
		stored := entry{path: cmp.Or(c.From, c.Path)}
		line := changeLine{Kind: c.Kind, Path: shown(c.Path), From: shown(c.From), Escaped: escapePath(stored.path)}
		if _, isShown := w.byPath[stored.path]; isShown && c.Kind != change.Added {
			line.Href = x.rowHref(top, stored)
			if thumbnail.Reads(naming.TypeByName(stored.path)) {
				line.Picture = x.href(stored.path, false) + "?thumbnail=" + smallSize.name
			}
		}
		for _, changed := range c.Cells {
			line.Cells = append(line.Cells, changedCell(changed))
		}
		p.Changes = append(p.Changes, line)
	}
	for _, problem := range w.Problems[:min(len(w.Problems), maxChanges)] {
		subject := shown(problem.Path)
		if subject == "." {
			subject = "The table"
		}
		p.Blockers = append(p.Blockers, blocker{subject, escapePath(problem.Path), shown(problem.Message)})
	}
	return render(x, http.StatusOK, "changes.html", p)
}

// changedCell gives a cell's new value, with its old one.
func changedCell(c change.Cell) cell {
	read := func(value json.RawMessage) cell {
		text := string(value)
		isText := json.Unmarshal(value, &text) == nil
		isNested := !isText && (value[0] == '{' || value[0] == '[')
		return newCell(browse.Cell{Column: c.Column, Text: text, IsNull: string(value) == "null", IsNested: isNested, IsClass: c.IsClass})
	}
	now, was := read(c.New), read(c.Old)
	now.Was = &was
	return now
}

// showWaiting lays the waiting changes to a row's files over its cells.
func (x *exchange) showWaiting(files []preview, cells []cell) (_ []cell, kind change.Kind) {
	if x.editor == nil {
		return cells, ""
	}
	byPath := x.editor.waiting.Load().byPath
	isLeft := func(p preview) bool {
		return byPath[p.stored].Kind != change.Removed && p.file.id != 0 && x.editor.isValue(x.ctx, p.file.id)
	}
	for _, file := range files {
		c := byPath[file.stored]
		if c.Kind == change.Removed && slices.ContainsFunc(files, isLeft) {
			c.Kind = change.Modified // the row stays, with its other files
		}
		kind = cmp.Or(kind, c.Kind)
		for _, changed := range c.Cells {
			now := changedCell(changed)
			if i := slices.IndexFunc(cells, func(c cell) bool { return c.Column == now.Column }); i >= 0 {
				now.Choices, now.IsFixed = cells[i].Choices, cells[i].IsFixed
				cells[i] = now
			} else {
				cells = append(cells, now)
			}
		}
	}
	return cells, kind
}

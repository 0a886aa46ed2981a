package serve

import (
	"context"
	"errors"
	"net/http"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/parquetfs/parquetfs/internal/browse"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/store"
)

const (
	pageSize   = 24
	maxFolders = 2000 // that a page links to
	// firstTableTimeout is how long a folder of tables waits for the first of them, which a
	// visitor may only be passing by.
	firstTableTimeout = 3 * time.Second
)

// folderPage shows the rows in and below a folder.
type folderPage struct {
	frame
	Folders      []folderLink
	OtherFolders int
	Cards        []card
	Drawing      drawingChoices
	Pager        *pager
	Sortable     []string
	Settable     []browse.Cell
	IsFiltered   bool
	// Overview is nil until the rows have been counted. Counted is the page that waits for that.
	Overview        *overview
	Counted         string
	Zip, Unfiltered string
}

type folderLink struct {
	link
	Files int // -1 until they have been counted
}

func (x *exchange) sendFolder(dir entry) error {
	here := x.href(dir.path, true)
	p := &folderPage{
		frame: x.frameFor(dir.path), IsFiltered: x.state.query(dir).IsFiltered(),
		Zip: here + x.state.with("format", "zip"), Unfiltered: here + x.state.unfiltered().String(),
	}
	status := http.StatusOK
	err := x.fillFolder(p, dir)
	switch {
	case errors.Is(err, store.ErrChanged):
		return err
	case err != nil: // shown under the form, where it can be put right
		refused := x.explain(err)
		if refused.status == 0 {
			return err
		}
		status, p.Problems, p.Counted = refused.status, []string{shown(refused.reason)}, ""
	case len(p.Problems) > 0:
		status = http.StatusInternalServerError
		for i, problem := range p.Problems {
			x.problem(errors.New(problem))
			p.Problems[i] = "This page is incomplete: " + shown(problem)
		}
	}
	return render(x, status, "folder.html", p)
}

func (x *exchange) fillFolder(p *folderPage, dir entry) error {
	query := x.request.URL.Query()
	number, err := parsePage(query.Get("page"))
	if err != nil {
		return err
	}
	waits := query.Has("wait")
	query.Set("wait", "")
	p.Counted = x.href(dir.path, true) + encodeQuery(query)
	selection, err := x.firstRows(dir, number*pageSize, waits)
	if selection == nil {
		if err == nil {
			p.Folders = x.tableFolders(dir)
		}
		return err
	}
	p.Problems, p.Sortable = selection.Problems(), selection.Sortable()
	if !slices.Contains(p.Sortable, browse.ByName) {
		p.Sortable = slices.Concat([]string{browse.ByName}, p.Sortable)
	}
	if waits || selection.IsCounted() {
		counts, err := selection.Overview(x.ctx)
		if err != nil {
			return err
		}
		p.Overview, p.Problems, p.Counted = x.newOverview(dir, counts), counts.Problems(), ""
	}
	if err := x.fillFolders(p, dir, selection); err != nil {
		return err
	}
	p.Pager = x.newPager(dir, selection, number)
	reader := x.rows.NewReader()
	for position := p.Pager.First - 1; position < p.Pager.Last; position++ {
		c, err := x.newCard(dir, selection, position, reader, &p.Drawing)
		if err != nil {
			return err
		}
		p.Cards = append(p.Cards, c)
	}
	if x.editor != nil && len(p.Cards) > 0 {
		p.Settable = reader.Settable(x.ctx, selection.Files(p.Pager.Last - 1)[0])
	}
	return nil
}

func parsePage(text string) (int, error) {
	if text == "" {
		return 1, nil
	}
	number, err := strconv.ParseUint(text, 10, 26)
	if err != nil || number == 0 {
		return 0, refusal{http.StatusBadRequest, "page must be a page's number, from 1"}
	}
	return int(number), nil
}

// firstRows returns neither a selection nor an error if a folder of tables has taken longer than firstTableTimeout.
func (x *exchange) firstRows(dir entry, rows int, waits bool) (*browse.Selection, error) {
	query := x.state.query(dir)
	if waits {
		return x.rows.Select(x.ctx, query)
	}
	if query.IsFiltered() || len(x.tableFolders(dir)) == 0 {
		return x.rows.SelectFirst(x.ctx, query, rows)
	}
	ctx, cancel := context.WithTimeout(x.ctx, firstTableTimeout)
	defer cancel()
	selection, err := x.rows.SelectFirst(ctx, query, rows)
	if err != nil && ctx.Err() != nil {
		return nil, x.ctx.Err()
	}
	return selection, err
}

// tableFolders links to the subfolders that are known without opening a table.
func (x *exchange) tableFolders(dir entry) (links []folderLink) {
	for _, d := range x.tree.Catalog().Directories {
		if d.Path == dir.path {
			for _, name := range d.Names[:min(len(d.Names), maxFolders)] {
				links = append(links, x.folderLink(dir, name, -1))
			}
		}
	}
	return links
}

func (x *exchange) folderLink(dir entry, name string, files int) folderLink {
	return folderLink{link{shown(name), x.href(naming.Join(dir.path, name), true) + x.state.String()}, files}
}

func (x *exchange) fillFolders(p *folderPage, dir entry, selection *browse.Selection) error {
	folders, all := selection.Folders(maxFolders)
	p.OtherFolders = all - len(folders)
	for _, f := range folders {
		name, err := x.tree.Path(x.ctx, f.ID)
		if err != nil {
			return err
		}
		if selection.IsPartial() {
			f.Files = -1
		}
		p.Folders = append(p.Folders, x.folderLink(dir, path.Base(name), f.Files))
	}
	return nil
}

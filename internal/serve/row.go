package serve

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/browse"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

// rowFiles is how many of a row's files its page shows. It links to the others.
const rowFiles = 48

// rowPage shows one row, within the selection of a folder.
type rowPage struct {
	frame
	Escaped    string // its path from the folder, for a form
	Waiting    change.Kind
	Figures    []figure
	OtherFiles []link
	Cells      []cell
	Drawing    drawingChoices
	Shard      string
	ShardRow   int64
	// Position counts from 1. It is 0 for a row that the filter leaves out, as Total is until it is known.
	Position, Total      int
	Back, Previous, Next string
}

type figure struct {
	preview
	Size  string
	IsCut bool // the text goes on
}

func (x *exchange) sendRow(dir entry, name string) error {
	id, _, err := view.Follow(x.ctx, x.tree, naming.Join(dir.path, name), false)
	if err != nil {
		return err
	}
	if x.tree.List(x.ctx, id, 0, func(view.Entry) bool { return false }) == nil {
		return syscall.EISDIR
	}
	file, err := x.entryOf(id)
	if err != nil {
		return err
	}
	p := &rowPage{frame: x.frameFor(file.path), Escaped: escapePath(name), Back: x.href(dir.path, true) + x.state.String()}
	selection, err := x.place(p, dir, id)
	if err != nil {
		return err
	}
	files, err := selection.AllFiles(x.ctx, id)
	if err != nil {
		return err
	}
	reader := x.rows.NewReader()
	previews := x.previews(files[:min(len(files), rowFiles)], largeSize, reader, &p.Drawing)
	if err := x.fillFiles(p, previews, files[len(previews):]); err != nil {
		return err
	}
	cells, err := reader.Cells(x.ctx, id)
	if err != nil {
		p.Problems = append(p.Problems, shown(err.Error()))
	}
	for _, c := range cells {
		if c.IsNested {
			c.Text = spread(c.Text)
		}
		p.Cells = append(p.Cells, newCell(c))
	}
	p.Cells, p.Waiting = x.showWaiting(previews, p.Cells)
	if origin, _ := x.tree.Origin(x.ctx, id); origin.File != nil {
		p.Shard, p.ShardRow = shown(store.Base(origin.File.Name())), origin.Row
	}
	return render(x, http.StatusOK, "row.html", p)
}

// place finds a row's neighbours in the selection.
func (x *exchange) place(p *rowPage, dir entry, id view.ID) (*browse.Selection, error) {
	selection, err := x.rows.Around(x.ctx, x.state.query(dir), id)
	if err != nil {
		return nil, err
	}
	position, found := selection.Position(x.ctx, id)
	if !found {
		return selection, nil
	}
	p.Position = position + 1
	if !selection.IsPartial() {
		p.Total = selection.Len()
	}
	p.Back = fmt.Sprintf("%s%s#row-%d", x.href(dir.path, true), x.state.atPage(position/pageSize+1), p.Position)
	for neighbour, href := range map[int]*string{position - 1: &p.Previous, position + 1: &p.Next} {
		if neighbour < 0 || neighbour == selection.Len() {
			continue
		}
		file, err := x.entryOf(selection.Files(neighbour)[0])
		if err != nil {
			return nil, err
		}
		*href = x.rowHref(dir, file)
	}
	return selection, nil
}

func (x *exchange) fillFiles(p *rowPage, previews []preview, others []view.ID) error {
	for _, previewed := range previews {
		f := figure{preview: previewed}
		if f.file.id != 0 {
			if attr, err := x.tree.Stat(x.ctx, f.file.id); err == nil {
				f.Size, f.IsCut = count(int(attr.Size), "byte"), f.Kind == "text" && attr.Size > int64(largeSize.text)
			}
		}
		p.Figures = append(p.Figures, f)
	}
	for _, id := range others {
		name, err := x.tree.Path(x.ctx, id)
		if err != nil {
			return err
		}
		p.OtherFiles = append(p.OtherFiles, link{shown(name), x.href(name, false)})
	}
	return nil
}

// innermostList matches an indented list of plain values.
var innermostList = regexp.MustCompile(`\[(\n *[^\s"\[\]{}]+)+\n *\]`)

// spread puts the parts of a nested value on lines of their own, but keeps a list of numbers together.
func spread(text string) string {
	var indented bytes.Buffer
	if len(text) > largeSize.text || json.Indent(&indented, []byte(text), "", "  ") != nil {
		return text
	}
	return innermostList.ReplaceAllStringFunc(indented.String(), func(list string) string {
		return "[" + strings.Join(strings.Fields(list[1:len(list)-1]), " ") + "]"
	})
}

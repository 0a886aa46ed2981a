package serve

import (
	"path"
	"slices"

	"github.com/parquetfs/parquetfs/internal/browse"
)

// What a card shows of a row. It says so where there is more.
const (
	cardFiles = 4
	cardCells = 6
	cardCell  = 160 // bytes
)

// card is one row of a folder's page.
type card struct {
	Position     int // from 1
	Folder, Name string
	Href         string
	Previews     []preview
	OtherFiles   int
	Cells        []cell
	OtherCells   int
	Problem      string
}

// cell is a column of a row, fit for a page.
type cell struct {
	browse.Cell
	Problem string
}

func newCell(c browse.Cell) cell {
	c.Column, c.Text = shown(c.Column), shown(c.Text)
	if c.Err != nil {
		return cell{Cell: c, Problem: shown(c.Err.Error())}
	}
	return cell{Cell: c}
}

func (x *exchange) rowHref(dir entry, file entry) string {
	return x.href(dir.path, true) + x.state.with("row", dir.relative(file.path))
}

func (x *exchange) newCard(dir entry, selection *browse.Selection, position int, reader *browse.Reader, choices *drawingChoices) (card, error) {
	files := selection.Files(position)
	first, err := x.entryOf(files[0])
	if err != nil {
		return card{}, err
	}
	c := card{Position: position + 1, Href: x.rowHref(dir, first)}
	c.Folder, c.Name = path.Split(shown(dir.relative(first.path)))
	if !selection.IsPartial() {
		files, err = selection.AllFiles(x.ctx, first.id)
		if err != nil {
			return card{}, err
		}
	}
	const mostLayers = 16
	c.Previews = x.previews(files[:min(len(files), cardFiles+mostLayers)], smallSize, reader, choices)
	c.OtherFiles = len(files) - len(c.Previews)
	c.Previews = slices.DeleteFunc(c.Previews, func(p preview) bool { return p.isLayer })
	if len(c.Previews) > cardFiles {
		c.OtherFiles += len(c.Previews) - cardFiles
		c.Previews = c.Previews[:cardFiles]
	}

	cells, others, err := reader.Summary(x.ctx, first.id, cardCells)
	if err != nil {
		c.Problem = shown(err.Error())
	}
	c.OtherCells = others
	for _, read := range cells {
		if read.Text != c.Name {
			read.Text = shorten(read.Text, cardCell)
			c.Cells = append(c.Cells, newCell(read))
		}
	}
	return c, nil
}

package serve

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/change"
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
	Escaped      string // its path from the folder, for a form
	Waiting      change.Kind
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
	Was     *cell // if a change to it is waiting

	isLossy bool // a form would not send the text back as it is
}

func newCell(read browse.Cell) cell {
	c := cell{Cell: read, isLossy: !survivesForm(read.Text)}
	c.Column, c.Text = shown(c.Column), shown(c.Text)
	if c.Err != nil {
		c.Problem = shown(c.Err.Error())
	}
	return c
}

// survivesForm reports whether a browser keeps a text that it is given to edit. It replaces
// NUL and invalid UTF-8, and makes all line breaks alike.
func survivesForm(text string) bool {
	crlfs := strings.Count(text, "\r\n")
	breaksAreAlike := strings.Count(text, "\r") == crlfs && (crlfs == 0 || strings.Count(text, "\n") == crlfs)
	return breaksAreAlike && utf8.ValidString(text) && !strings.Contains(text, "\x00")
}

// IsEditable reports whether the row's page offers to edit the value.
func (c cell) IsEditable() bool { return !c.IsFixed && !c.isLossy }

// HasCRLF reports whether the text's lines end as on Windows.
func (c cell) HasCRLF() bool { return strings.Contains(c.Text, "\r\n") }

func (c *cell) shorten() {
	c.Text = shorten(c.Text, cardCell)
	if c.Was != nil {
		c.Was.shorten()
	}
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
	c := card{Position: position + 1, Href: x.rowHref(dir, first), Escaped: escapePath(dir.relative(first.path))}
	c.Folder, c.Name = path.Split(shown(dir.relative(first.path)))
	if !selection.IsPartial() {
		files, err = selection.AllFiles(x.ctx, first.id)
		if err != nil {
			return card{}, err
		}
	}
	const mostLayers = 16
	previews := x.previews(files[:min(len(files), cardFiles+mostLayers)], smallSize, reader, choices)
	c.OtherFiles = len(files) - len(previews)
	c.Previews = slices.DeleteFunc(slices.Clone(previews), func(p preview) bool { return p.isLayer })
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
			c.Cells = append(c.Cells, newCell(read))
		}
	}
	c.Cells, c.Waiting = x.showWaiting(previews, c.Cells)
	for i := range c.Cells {
		c.Cells[i].shorten()
	}
	return c, nil
}

package serve

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

// What a card shows of a file.
const (
	maxText  = 600 // bytes
	maxFact  = 160 // bytes of one column
	maxFacts = 12
)

// card is one entry of a page.
type card struct {
	link
	Kind    string // folder, image, audio, video, text, or "" for a file that has no preview
	Text    string
	Facts   []fact
	Problem string
}

type fact struct{ Name, Value string }

func shown(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (x *exchange) card(e entry, found bool, where string) card {
	c := card{link: link{shown(path.Base(e.path)), x.href(e.path, e.isDir())}}
	switch {
	case e.isDir():
		c.Kind, c.Href = "folder", c.Href+pageQuery(where, nil)
	case !found:
		c.Problem = "This link leads to nothing in the tree."
	default:
		if err := x.preview(&c, e); err != nil {
			c.Kind, c.Problem = "", err.Error()
		}
	}
	return c
}

func (x *exchange) preview(c *card, e entry) (err error) {
	if c.Facts, err = x.facts(e); err != nil {
		return err
	}
	switch kind, detail, _ := strings.Cut(x.mediaType(e), "/"); {
	case kind == "image", kind == "audio", kind == "video":
		c.Kind = kind
	case kind == "text", detail == "octet-stream", strings.Contains(detail, "json"), strings.Contains(detail, "xml"), strings.Contains(detail, "yaml"):
		head := make([]byte, maxText+1)
		n, err := x.tree.ReadAt(x.ctx, e.id, head, 0)
		if text := shorten(string(head[:n]), maxText); n > 0 && utf8.ValidString(text) && !strings.Contains(text, "\x00") {
			c.Kind, c.Text = "text", text
		}
		return err
	}
	return nil
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}

// facts is a row's other columns, and the file's size.
func (x *exchange) facts(e entry) (facts []fact, err error) {
	attr, err := x.tree.Stat(x.ctx, e.id)
	if err != nil {
		return nil, err
	}
	origin, err := x.tree.Origin(x.ctx, e.id)
	if err == nil && origin.Column != nil {
		columns := origin.File.Schema()
		own := schema.OwnFields(columns)
		for _, field := range columns.Root().Children {
			if len(facts) == maxFacts || slices.Contains(own, field.Name) ||
				slices.Contains(field.Columns(), origin.Column.Inline) || slices.ContainsFunc(field.Columns(), isBinary) {
				continue
			}
			value, err := x.tree.Xattr(x.ctx, e.id, view.ColumnXattr+field.Name)
			if err != nil && !view.IsAnswer(err) {
				value = []byte(err.Error())
			}
			if text := string(value); text != "" && text != path.Base(e.path) {
				facts = append(facts, fact{shorten(shown(field.Name), maxFact), shorten(shown(text), maxFact)})
			}
		}
	}
	return append(facts, fact{"bytes", strconv.FormatInt(attr.Size, 10)}), err
}

func isBinary(n *parquet.Node) bool { return n.Type == parquet.ByteArray && !celltext.IsText(n) }

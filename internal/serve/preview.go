package serve

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/browse"
	"github.com/parquetfs/parquetfs/internal/thumbnail"
	"github.com/parquetfs/parquetfs/internal/view"
)

// preview is a file as a page shows it.
type preview struct {
	Path, Name, Href string
	Kind             string // image, audio, video, text, folder, or file for anything else
	MediaType        string
	Source           string // of an image
	Explained        string // answers with the reason if Source cannot be shown
	Text             string
	Problem          string
	IsMask           bool
	Layers           []string // masks to lay over it
	Boxes            *drawing

	stored  string // its path
	file    entry  // at the end of any link
	isLayer bool
}

// drawingChoices says which choices of drawing a page has use for.
type drawingChoices struct{ HasMasks, HasBoxes bool }

// maskName matches the columns whose pictures are taken for masks.
var maskName = regexp.MustCompile(`(?i)(^|[_. ])(\w*masks?|seg|segmaps?|segmentations?|semantic|panoptic|trimaps?|annotations?|labels?|gt)($|[_. ])`)

// previews shows a row's files, with its masks and boxes on its first picture.
func (x *exchange) previews(files []view.ID, size previewSize, reader *browse.Reader, choices *drawingChoices) []preview {
	previews := make([]preview, len(files))
	for i, id := range files {
		if err := x.fillPreview(&previews[i], id, size); err != nil {
			previews[i].Kind, previews[i].Problem = "file", shown(err.Error())
		}
	}
	photo := slices.IndexFunc(previews, func(p preview) bool { return p.Kind == "image" && !p.IsMask })
	masks := 0
	for i := range previews {
		p := &previews[i]
		choices.HasMasks = choices.HasMasks || p.IsMask
		p.IsMask = p.IsMask && x.state.Masks != "plain"
		if !p.IsMask {
			continue
		}
		masks++
		p.Source = fmt.Sprintf("%s?thumbnail=%s&mask=%d", p.Href, size.name, masks)
		if photo >= 0 && x.state.Masks != "beside" {
			p.isLayer = true
			previews[photo].Layers = append(previews[photo].Layers, p.Source)
		}
	}
	if photo >= 0 {
		x.drawBoxes(&previews[photo], reader, choices)
	}
	return previews
}

func (x *exchange) fillPreview(p *preview, id view.ID, size previewSize) error {
	e, err := x.entryOf(id)
	if err != nil {
		return err
	}
	p.stored = e.path
	p.Path, p.Name, p.Href = shown(e.path), shown(path.Base(e.path)), x.href(e.path, false)
	if e.kind == syscall.S_IFLNK {
		var found bool
		e, found = x.follow(e)
		if !found {
			return errors.New("this symbolic link's target is missing, or outside the table")
		}
	}
	if e.isDir() {
		p.Kind, p.Href = "folder", x.href(e.path, true)
		return nil
	}
	p.file, p.Kind = e, "file"
	p.MediaType, _, _ = strings.Cut(x.mediaType(e), ";")
	switch kind, detail, _ := strings.Cut(p.MediaType, "/"); {
	case kind == "image":
		x.showPicture(p, size)
	case kind == "audio", kind == "video":
		p.Kind = kind
	case kind == "text", slices.ContainsFunc(mayBeText, func(word string) bool { return strings.Contains(detail, word) }):
		return x.showText(p, size.text)
	}
	return nil
}

var (
	mayBeText = []string{"octet-stream", "json", "xml", "yaml", "toml", "sql"}
	// browserPictures are the types that every browser shows.
	browserPictures = []string{"image/jpeg", "image/png", "image/gif", "image/webp", "image/avif", "image/svg+xml", "image/vnd.microsoft.icon"}
)

func (x *exchange) showPicture(p *preview, size previewSize) {
	isDecoded, isNative := thumbnail.Reads(p.MediaType), slices.Contains(browserPictures, p.MediaType)
	if !isDecoded && !isNative {
		return
	}
	p.Kind, p.Source, p.Explained = "image", p.Href, p.Href
	if !isDecoded {
		return
	}
	p.Explained = p.Href + "?thumbnail=" + size.name
	if size == smallSize || !isNative {
		p.Source = p.Explained
	}
	origin, _ := x.tree.Origin(x.ctx, p.file.id) // the thumbnail says what is wrong
	p.IsMask = origin.Column != nil && maskName.MatchString(origin.Column.Node.Path())
}

// showText leaves a file that proves not to be text as it is.
func (x *exchange) showText(p *preview, limit int) error {
	head := make([]byte, limit+1)
	n, err := x.tree.ReadAt(x.ctx, p.file.id, head, 0)
	text := shorten(string(head[:n]), limit)
	if n > 0 && utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		p.Kind, p.Text = "text", text
	}
	return err
}

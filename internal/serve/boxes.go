package serve

import (
	"cmp"
	"image"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/browse"
	"github.com/parquetfs/parquetfs/internal/thumbnail"
	"github.com/parquetfs/parquetfs/internal/view"
)

// conventions turn a box's four numbers into its left, top, width and height.
var conventions = map[string]func(n [4]float64) [4]float64{
	"xywh":   func(n [4]float64) [4]float64 { return n },
	"xyxy":   func(n [4]float64) [4]float64 { return [4]float64{n[0], n[1], n[2] - n[0], n[3] - n[1]} },
	"yxyx":   func(n [4]float64) [4]float64 { return [4]float64{n[1], n[0], n[3] - n[1], n[2] - n[0]} },
	"cxcywh": func(n [4]float64) [4]float64 { return [4]float64{n[0] - n[2]/2, n[1] - n[3]/2, n[2], n[3]} },
}

// drawingSide is the length of a picture's longer side in a drawing. It is the same for
// all, so that a label is as easy to read on a small picture as on a large one.
const drawingSide = 1000

// drawing is the boxes of one picture.
type drawing struct {
	Width, Height float64
	Boxes         []rectangle
}

type rectangle struct {
	X, Y, Width, Height float64
	Label               string
	Colour              uint64
}

func (x *exchange) drawBoxes(p *preview, reader *browse.Reader, choices *drawingChoices) {
	boxes, err := reader.Boxes(x.ctx, p.file.id)
	if err != nil || len(boxes) == 0 {
		return // the column shows what is wrong
	}
	choices.HasBoxes = true
	convention := conventions[cmp.Or(x.state.Boxes, "xywh")]
	if convention == nil {
		return
	}
	attr, err := x.tree.Stat(x.ctx, p.file.id)
	if err != nil {
		return // and the picture does
	}
	size, err := thumbnail.Size(view.Content(x.ctx, x.tree, p.file.id, attr.Size).SectionReader)
	if err == nil {
		p.Boxes = draw(boxes, convention, size)
	}
}

func draw(boxes []browse.Box, convention func([4]float64) [4]float64, size image.Point) *drawing {
	const colours = 8 // that the style has
	perPixel := drawingSide / float64(max(size.X, size.Y))
	d := &drawing{Width: round(float64(size.X) * perPixel), Height: round(float64(size.Y) * perPixel)}
	unitX, unitY := d.Width, d.Height
	// Fractions of a picture may overshoot its edge a little.
	if slices.ContainsFunc(boxes, func(b browse.Box) bool { return slices.Max(b.Numbers[:]) > 1.5 }) {
		unitX, unitY = perPixel, perPixel
	}
	for _, box := range boxes {
		n := convention(box.Numbers)
		d.Boxes = append(d.Boxes, rectangle{
			// Under the wrong convention a width may be negative, which SVG would not draw.
			X: round(min(n[0], n[0]+n[2]) * unitX), Width: round(math.Abs(n[2]) * unitX),
			Y: round(min(n[1], n[1]+n[3]) * unitY), Height: round(math.Abs(n[3]) * unitY),
			Label: shorten(shown(box.Label), 40), Colour: xxhash.Sum64String(box.Label) % colours,
		})
	}
	return d
}

func round(length float64) float64 { return math.Round(length*10) / 10 }

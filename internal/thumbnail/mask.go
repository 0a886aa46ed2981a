package thumbnail

import (
	"image"
	"image/color"
	"math"
)

// colourMask samples a mask, since a blend of two classes would be a third.
func colourMask(mask image.Image, size image.Point, number int, isLossy bool) *image.RGBA {
	from := mask.Bounds()
	to := image.NewRGBA(image.Rectangle{Max: size})
	colours := map[int]color.RGBA{}
	for y := range size.Y {
		for x := range size.X {
			class := classAt(mask, from.Min.X+(2*x+1)*from.Dx()/(2*size.X), from.Min.Y+(2*y+1)*from.Dy()/(2*size.Y), isLossy)
			if class == 0 {
				continue
			}
			if _, known := colours[class]; !known {
				colours[class] = colourOf(class + 7*(number-1))
			}
			to.SetRGBA(x, y, colours[class])
		}
	}
	return to
}

func classAt(mask image.Image, x, y int, isLossy bool) int {
	switch mask := mask.(type) {
	case *image.Paletted:
		return int(mask.ColorIndexAt(x, y))
	case *image.Gray16:
		return int(mask.Gray16At(x, y).Y)
	}
	c := color.RGBAModel.Convert(mask.At(x, y)).(color.RGBA)
	switch {
	case isLossy: // only light and dark survive
		return int(max(c.R, c.G, c.B) / 128)
	case c.R == c.G && c.G == c.B:
		return int(c.R)
	}
	return int(c.R)<<16 | int(c.G)<<8 | int(c.B)
}

// colourOf goes round the hues by the golden angle, which keeps near numbers far apart.
func colourOf(class int) color.RGBA {
	hue := float64(class) * math.Pi * (3 - math.Sqrt(5))
	channel := func(third float64) uint8 { return uint8(140 + 115*math.Cos(hue+third*2*math.Pi/3)) }
	return color.RGBA{channel(2), channel(0), channel(1), 255}
}

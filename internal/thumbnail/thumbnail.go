// Package thumbnail makes small pictures that any browser can show, from pictures
// that may come from anyone.
package thumbnail

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // each of these registers its format
	"image/jpeg"
	"image/png"
	"io"
	"runtime"
	"slices"

	_ "golang.org/x/image/bmp"
	"golang.org/x/image/draw"
	_ "golang.org/x/image/tiff"
	_ "golang.org/x/image/webp"
	"golang.org/x/sync/semaphore"
)

// Limits on what is decoded.
const (
	maxPixels = 64_000_000
	maxBytes  = 256 << 20
)

// decoding shares out maxPixels among the pictures that are in memory at once.
var decoding = semaphore.NewWeighted(maxPixels)

// Reads reports whether a media type is one that Make decodes.
func Reads(mediaType string) bool {
	return slices.Contains([]string{"image/jpeg", "image/png", "image/gif", "image/webp", "image/tiff", "image/bmp"}, mediaType)
}

// Options say what to make.
type Options struct {
	// Side is the most that the width and the height may be. A picture is never enlarged.
	Side int
	// Mask, if above 0, takes the pixels for class numbers, and gives each class a
	// colour. Class 0 is transparent. Masks with other numbers get other colours.
	Mask int
}

// Picture is an encoded thumbnail.
type Picture struct {
	MediaType string
	Data      []byte
}

// header is what the start of a file says.
type header struct {
	image.Config
	format      string
	orientation orientation
}

func readHeader(file *io.SectionReader) (header, error) {
	config, format, err := image.DecodeConfig(fromStart(file))
	switch {
	case errors.Is(err, image.ErrFormat):
		return header{}, errors.New("its bytes are not those of a JPEG, PNG, GIF, WebP, TIFF or BMP picture")
	case err != nil:
		return header{}, undecodable(err)
	case config.Width <= 0 || config.Height <= 0:
		return header{}, errors.New("the picture has no pixels")
	}
	h := header{Config: config, format: format}
	if format == "jpeg" {
		h.orientation = readOrientation(fromStart(file))
	}
	return h, nil
}

func undecodable(err error) error { return fmt.Errorf("the picture cannot be decoded: %w", err) }

func fromStart(file *io.SectionReader) *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(file, 0, min(file.Size(), maxBytes)), 32<<10)
}

// Size returns a picture's width and height, the right way up, and decodes no pixel.
func Size(file *io.SectionReader) (image.Point, error) {
	h, err := readHeader(file)
	return h.orientation.size(image.Pt(h.Width, h.Height)), err
}

// Make returns a thumbnail, the right way up.
func Make(ctx context.Context, file *io.SectionReader, o Options) (Picture, error) {
	if file.Size() > maxBytes {
		return Picture{}, fmt.Errorf("the picture is over the limit of %d MiB for a preview; download it", maxBytes>>20)
	}
	h, err := readHeader(file)
	if err != nil {
		return Picture{}, err
	}
	if h.Width > maxPixels/h.Height {
		return Picture{}, fmt.Errorf("the picture has %d × %d pixels, over the limit of %d million for a preview; download it", h.Width, h.Height, maxPixels/1_000_000)
	}
	// More pictures than cores would only delay the first.
	share := int64(max(h.Width*h.Height, maxPixels/(2*runtime.GOMAXPROCS(0))))
	if err := decoding.Acquire(ctx, share); err != nil {
		return Picture{}, err
	}
	defer decoding.Release(share)
	whole, _, err := image.Decode(fromStart(file))
	if err != nil {
		return Picture{}, undecodable(err)
	}
	size := fit(whole.Bounds().Size(), o.Side)
	if o.Mask > 0 {
		return encode(h.orientation.apply(colourMask(whole, size, o.Mask, h.format == "jpeg")), true)
	}
	isExact := size == whole.Bounds().Size() && h.format != "jpeg"
	return encode(h.orientation.apply(shrink(whole, size)), isExact)
}

func fit(size image.Point, side int) image.Point {
	longest := max(size.X, size.Y)
	if longest <= side {
		return size
	}
	return image.Pt(max(1, size.X*side/longest), max(1, size.Y*side/longest))
}

func shrink(whole image.Image, size image.Point) *image.RGBA {
	if deep, ok := whole.(*image.Gray16); ok {
		brighten(deep)
	}
	// The good filter looks at every pixel, so a quick one goes first.
	if rough := size.Mul(2); whole.Bounds().Dx() > rough.X || whole.Bounds().Dy() > rough.Y {
		whole = scale(draw.ApproxBiLinear, whole, rough)
	}
	return scale(draw.BiLinear, whole, size)
}

func scale(by draw.Scaler, from image.Image, size image.Point) *image.RGBA {
	to := image.NewRGBA(image.Rectangle{Max: size})
	by.Scale(to, to.Rect, from, from.Bounds(), draw.Src, nil)
	return to
}

// brighten stretches a scan or a depth map to white. Most use few of their 16 bits, and would be black.
func brighten(picture *image.Gray16) {
	brightest := uint32(1)
	for pixel := range slices.Chunk(picture.Pix, 2) {
		brightest = max(brightest, uint32(binary.BigEndian.Uint16(pixel)))
	}
	for pixel := range slices.Chunk(picture.Pix, 2) {
		binary.BigEndian.PutUint16(pixel, uint16(uint32(binary.BigEndian.Uint16(pixel))*0xffff/brightest))
	}
}

func encode(picture *image.RGBA, isExact bool) (Picture, error) {
	var out bytes.Buffer
	if isExact || !picture.Opaque() {
		err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, picture)
		return Picture{"image/png", out.Bytes()}, err
	}
	err := jpeg.Encode(&out, picture, &jpeg.Options{Quality: 85})
	return Picture{"image/jpeg", out.Bytes()}, err
}

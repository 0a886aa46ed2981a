package thumbnail

import (
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

func fileOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func made(t *testing.T, data []byte, o Options) image.Image {
	t.Helper()
	picture, _, err := image.Decode(bytes.NewReader(testutil.Must(Make(t.Context(), fileOf(data), o)).Data))
	testutil.Check(t, err)
	return picture
}

// heldAs is a JPEG of 32 × 16 pixels, of which the first 8 × 8 are white.
func heldAs(orientation byte) []byte {
	picture := image.NewGray(image.Rect(0, 0, 32, 16))
	for i := range 64 {
		picture.SetGray(i%8, i/8, color.Gray{255})
	}
	var plain bytes.Buffer
	_ = jpeg.Encode(&plain, picture, nil)
	exif := "\xff\xe1\x00\x1eExif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(orientation) + "\x00\x00"
	return slices.Concat(plain.Bytes()[:2], []byte(exif), plain.Bytes()[2:])
}

func TestAPhotographIsTurnedTheRightWayUp(t *testing.T) {
	// Where the Exif standard puts the first row and column.
	for orientation, white := range map[byte]image.Point{1: {0, 0}, 2: {31, 0}, 3: {31, 15}, 4: {0, 15}, 5: {0, 0}, 6: {15, 0}, 7: {15, 31}, 8: {0, 31}} {
		picture := made(t, heldAs(orientation), Options{Side: 100})
		size := testutil.Must(Size(fileOf(heldAs(orientation))))
		if r, _, _, _ := picture.At(white.X, white.Y).RGBA(); r < 0xc000 || size != picture.Bounds().Size() || size.X == 16 != (orientation > 4) {
			t.Errorf("orientation %d: %v is %x in %v", orientation, white, r, size)
		}
	}
}

func TestAMaskKeepsItsClassesApart(t *testing.T) {
	mask := image.NewGray(image.Rect(0, 0, 90, 9))
	for i := range mask.Pix {
		mask.Pix[i] = []uint8{0, 1, 3}[i%90/30]
	}
	var file bytes.Buffer
	testutil.Check(t, png.Encode(&file, mask))
	picture := made(t, file.Bytes(), Options{Side: 20, Mask: 1})
	colours := map[color.Color]bool{}
	for x := range 20 {
		colours[picture.At(x, 0)] = true
	}
	if _, _, _, alpha := picture.At(0, 0).RGBA(); len(colours) != 3 || alpha != 0 {
		t.Errorf("got the colours %v", colours)
	}
}

func FuzzOrientation(f *testing.F) {
	f.Add(heldAs(6))
	f.Fuzz(func(t *testing.T, data []byte) {
		size := readOrientation(fromStart(fileOf(data))).apply(image.NewRGBA(image.Rect(0, 0, 3, 2))).Rect.Size()
		if size.X*size.Y != 6 {
			t.Errorf("got %v", size)
		}
	})
}

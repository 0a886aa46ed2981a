package thumbnail

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"image"
	"io"
)

// orientation is Exif's number, from 1 to 8, for how a camera was held. Any other means upright.
type orientation uint16

// readOrientation looks through the segments at the start of a JPEG file.
func readOrientation(file *bufio.Reader) orientation {
	const app0, app1, app15 = 0xffe0, 0xffe1, 0xffef
	_, _ = file.Discard(2)
	for {
		var segment struct{ Marker, Length uint16 }
		err := binary.Read(file, binary.BigEndian, &segment)
		if err != nil || segment.Marker < app0 || segment.Marker > app15 || segment.Length < 2 {
			return 0
		}
		body := make([]byte, segment.Length-2)
		if _, err := io.ReadFull(file, body); err != nil {
			return 0
		}
		if exif, ok := bytes.CutPrefix(body, []byte("Exif\x00\x00")); ok && segment.Marker == app1 {
			return orientationIn(exif)
		}
	}
}

// orientationIn looks through the first directory of an Exif segment.
func orientationIn(exif []byte) orientation {
	const headerSize, entrySize, tag = 8, 12, 0x0112
	if len(exif) < headerSize {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if exif[0] == 'I' {
		order = binary.LittleEndian
	}
	start := int64(order.Uint32(exif[4:]))
	if start+2 > int64(len(exif)) {
		return 0
	}
	entries := exif[start+2:]
	for count := order.Uint16(exif[start:]); count > 0 && len(entries) >= entrySize; count-- {
		if order.Uint16(entries) == tag {
			return orientation(order.Uint16(entries[8:]))
		}
		entries = entries[entrySize:]
	}
	return 0
}

func (o orientation) swapsAxes() bool { return o >= 5 && o <= 8 }

func (o orientation) size(stored image.Point) image.Point {
	if o.swapsAxes() {
		return image.Pt(stored.Y, stored.X)
	}
	return stored
}

// apply turns a picture the right way up.
func (o orientation) apply(stored *image.RGBA) *image.RGBA {
	if o < 2 || o > 8 {
		return stored
	}
	size := o.size(stored.Rect.Size())
	upright := image.NewRGBA(image.Rectangle{Max: size})
	for y := range stored.Rect.Dy() {
		for x := range stored.Rect.Dx() {
			to := o.size(image.Pt(x, y))
			if o == 2 || o == 3 || o == 6 || o == 7 {
				to.X = size.X - 1 - to.X
			}
			if o == 3 || o == 4 || o == 7 || o == 8 {
				to.Y = size.Y - 1 - to.Y
			}
			upright.SetRGBA(to.X, to.Y, stored.RGBAAt(x, y))
		}
	}
	return upright
}

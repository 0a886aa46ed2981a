package card

import (
	"path"
	"strings"

	"github.com/parquetfs/parquetfs/internal/naming"
)

// Kind is a type of file that `datasets` decodes.
type Kind string

// The kinds. A field or a file of any other type has the Kind "".
const (
	Image Kind = "image"
	Audio Kind = "audio"
	Video Kind = "video"
	Pdf   Kind = "pdf"
)

// kindByExtension is what `datasets` takes a file for.
var kindByExtension = func() map[string]Kind {
	all := map[string]Kind{}
	for kind, extensions := range map[Kind]string{
		Image: `apng blp bmp bufr bw cur dcx dds dib emf eps fit fits flc fli ftc ftu gbr gif grib icb icns ico iim im j2c j2k jfif jp2 jpc
			jpe jpeg jpf jpg jpx msp pbm pcd pcx pgm png pnm ppm ps psd pxr ras rgb rgba sgi tga tif tiff vda vst webp wmf xbm xpm`,
		Audio: `3g2 3gp aiff asf au avr caf f4v flac flv htk ircam m4v mat4 mat5 mp3 mpc2k mpg mxf nist nut ogg ogm opus paf pvf raw rf64
			sd2 sds svx voc w64 wav wavex webm wma wmv wve xi`,
		Video: "avi mkv mov mp4 mpeg",
		Pdf:   "pdf",
	} {
		for extension := range strings.FieldsSeq(extensions) {
			all["."+extension] = kind
		}
	}
	return all
}()

// KindOf says what `datasets` takes a file of this name for.
func KindOf(name string) Kind { return kindByExtension[strings.ToLower(path.Ext(name))] }

// Accepts reports whether a file's extension, or its first naming.SniffSize bytes, are
// of the kind. The Kind "" accepts any file.
func (k Kind) Accepts(name string, head []byte) bool {
	sniffed, _ := naming.Sniff(head)
	return k == "" || KindOf(name) == k || k.hasType(naming.TypeByName(name)) || k.hasType(sniffed)
}

func (k Kind) hasType(mediaType string) bool {
	family, format, _ := strings.Cut(mediaType, "/")
	switch k {
	case Pdf:
		return format == "pdf"
	case Image:
		return family == "image" && !strings.HasPrefix(format, "svg") // which Pillow cannot open
	case Audio: // sound alone is often in a container for video
		return family == "audio" || family == "video" || format == "ogg"
	}
	return family == string(k)
}

// String names a file of the kind, as in "an image".
func (k Kind) String() string {
	return map[Kind]string{"": "a file", Image: "an image", Audio: "a sound file", Video: "a video", Pdf: "a PDF"}[k]
}

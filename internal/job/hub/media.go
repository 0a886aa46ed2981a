package hub

import (
	"path"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/packed"
)

// mediaByExtension is what `datasets` takes a file for.
var mediaByExtension = func() map[string]packed.Feature {
	all := map[string]packed.Feature{}
	for media, extensions := range map[packed.Feature]string{
		"Image": `apng blp bmp bufr bw cur dcx dds dib emf eps fit fits flc fli ftc ftu gbr gif grib icb icns ico iim im j2c j2k jfif jp2 jpc
			jpe jpeg jpf jpg jpx msp pbm pcd pcx pgm png pnm ppm ps psd pxr ras rgb rgba sgi tga tif tiff vda vst webp wmf xbm xpm`,
		"Audio": `3g2 3gp aiff asf au avr caf f4v flac flv htk ircam m4v mat4 mat5 mp3 mpc2k mpg mxf nist nut ogg ogm opus paf pvf raw rf64
			sd2 sds svx voc w64 wav wavex webm wma wmv wve xi`,
		"Video": "avi mkv mov mp4 mpeg",
		"Pdf":   "pdf",
	} {
		for extension := range strings.FieldsSeq(extensions) {
			all[extension] = media
		}
	}
	return all
}()

// extension is a name's last, in lower case and without its dot.
func extension(name string) string { return strings.ToLower(strings.TrimPrefix(path.Ext(name), ".")) }

func mediaOf(name string) packed.Feature { return mediaByExtension[extension(name)] }

// commonMedia goes by the most common extension. It is "" if no file is media.
func commonMedia(names []string) packed.Feature {
	counts, common := map[string]int{}, ""
	for _, name := range names {
		if own := extension(name); mediaByExtension[own] != "" {
			if counts[own]++; counts[own] > counts[common] || counts[own] == counts[common] && own > common {
				common = own
			}
		}
	}
	return mediaByExtension[common]
}

package naming

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/gabriel-vasile/mimetype"
)

// SniffSize is how many leading bytes Sniff wants. It takes fewer to be a whole
// file.
const SniffSize = 4096

// mediaTypes has a line for each format: its media types, then its extensions,
// the preferred one first in each. Packed files store these types, so a change
// here changes their bytes.
const mediaTypes = `
image/png image/apng image/vnd.mozilla.apng .png
image/jpeg image/jpg image/pjpeg .jpg .jpeg
image/gif .gif
image/webp .webp
image/avif .avif
image/heic .heic
image/heif .heif
image/jxl .jxl
image/jp2 .jp2
image/bmp image/x-ms-bmp .bmp
image/tiff .tiff .tif
image/svg+xml .svg
image/vnd.microsoft.icon image/x-icon .ico
image/vnd.adobe.photoshop .psd
image/x-exr .exr
image/x-portable-pixmap .ppm
image/x-portable-graymap .pgm
audio/wav audio/x-wav audio/wave audio/vnd.wave .wav
audio/mpeg audio/mp3 .mp3
audio/flac audio/x-flac .flac
audio/ogg application/ogg .ogg .oga
audio/opus .opus
audio/aac .aac
audio/mp4 audio/x-m4a .m4a
audio/aiff audio/x-aiff .aiff .aif
audio/midi .mid .midi
audio/amr .amr
video/mp4 video/x-m4v .mp4 .m4v
video/webm audio/webm .webm
video/matroska video/x-matroska .mkv
video/quicktime .mov
video/x-msvideo .avi
video/mpeg .mpeg .mpg
video/ogg .ogv
video/x-flv .flv
video/3gpp .3gp
text/plain .txt .text .log
text/markdown .md .markdown
text/html .html .htm
text/css .css
text/csv .csv
text/tab-separated-values .tsv
text/javascript application/javascript .js .mjs
text/x-python .py
text/x-go .go
text/x-c .c .h
text/x-c++ .cpp .cc .hpp
text/x-java .java
text/x-rust .rs
text/x-shellscript application/x-sh .sh
text/vtt .vtt
text/calendar .ics
application/json .json
application/x-ndjson application/jsonl .jsonl .ndjson
application/geo+json .geojson
application/xml text/xml .xml
application/yaml application/x-yaml text/yaml .yaml .yml
application/toml .toml
application/sql .sql
application/pdf .pdf
application/postscript .ps
application/rtf text/rtf .rtf
application/epub+zip .epub
application/msword .doc
application/vnd.ms-excel .xls
application/vnd.ms-powerpoint .ppt
application/vnd.openxmlformats-officedocument.wordprocessingml.document .docx
application/vnd.openxmlformats-officedocument.spreadsheetml.sheet .xlsx
application/vnd.openxmlformats-officedocument.presentationml.presentation .pptx
application/vnd.oasis.opendocument.text .odt
application/vnd.oasis.opendocument.spreadsheet .ods
application/zip .zip
application/gzip application/x-gzip .gz .tgz
application/x-bzip2 .bz2
application/x-xz .xz
application/zstd .zst
application/x-tar .tar
application/x-7z-compressed .7z
application/vnd.rar application/x-rar-compressed .rar
application/java-archive .jar
application/wasm .wasm
application/dicom .dcm
application/fits .fits
application/warc .warc
application/x-hdf5 .h5 .hdf5
application/x-npy .npy
application/vnd.sqlite3 application/x-sqlite3 .sqlite
application/vnd.apache.parquet .parquet
application/vnd.apache.arrow.file .arrow
message/rfc822 .eml
model/gltf-binary .glb
font/ttf .ttf
font/otf .otf
font/woff .woff
font/woff2 .woff2
`

var extensionByType, typeByExtension = indexMediaTypes()

func indexMediaTypes() (extensions, types map[string]string) {
	extensions, types = map[string]string{}, map[string]string{}
	for line := range strings.Lines(strings.TrimSpace(mediaTypes)) {
		cut := strings.Index(line, " .")
		names, exts := strings.Fields(line[:cut]), strings.Fields(line[cut:])
		for _, name := range names {
			extensions[name] = exts[0]
		}
		for _, ext := range exts {
			types[ext] = names[0]
		}
	}
	return extensions, types
}

// Extension returns the extension, with its dot, for a media type that may have
// parameters. It is "" for an unknown type, application/octet-stream included.
func Extension(contentType string) string {
	name, _, _ := strings.Cut(contentType, ";")
	return extensionByType[strings.ToLower(strings.TrimSpace(name))]
}

// TypeByName returns the media type for a path's extension, or "".
func TypeByName(name string) string {
	return typeByExtension[strings.ToLower(extensionOf(name[strings.LastIndexByte(name, '/')+1:]))]
}

// Sniff returns the media type and the extension, with its dot, for a file that
// starts with head.
func Sniff(head []byte) (mediaType, ext string) {
	head = head[:min(len(head), SniffSize)]
	for kind := mimetype.Detect(head); kind != nil; kind = kind.Parent() {
		switch ext := Extension(kind.String()); ext {
		case "":
		case ".csv", ".tsv", ".eml": // prose passes for these too easily
		case ".txt":
			if isText(head) {
				return typeByExtension[ext], ext
			}
		default:
			return typeByExtension[ext], ext
		}
	}
	return "application/octet-stream", ".bin"
}

// SniffText is Sniff for a file that is known to be text, and so is no GIF or PDF
// even if it starts like one.
func SniffText(head []byte) (mediaType, ext string) {
	mediaType, ext = Sniff(head)
	if ext == ".txt" || ext == ".bin" || ext == ".ps" {
		return mediaType, ext
	}
	for kind := mimetype.Detect(head[:min(len(head), SniffSize)]); kind != nil; kind = kind.Parent() {
		if kind.Is("text/plain") {
			return mediaType, ext
		}
	}
	return "text/plain", ".txt"
}

// isText is stricter than mimetype, for which anything without control
// characters is text, as a short run of random bytes often is.
func isText(head []byte) bool {
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		return true
	}
	for rest := head; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError && size == 1 {
			return len(head) == SniffSize && !utf8.FullRune(rest)
		}
		rest = rest[size:]
	}
	return len(head) > 0
}

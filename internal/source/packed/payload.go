package packed

import (
	"cmp"
	"crypto/sha256"
	"io"
	"slices"

	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
)

// MaxLoaded is the length of the largest file that is read into memory to be
// written. A larger one is streamed.
const MaxLoaded = 2 << 20

// Load prepares a file's content for an Entry. A small file is read into buffer,
// which is grown as needed, and hashed.
func Load(path string, content io.ReaderAt, size int64, buffer *[]byte) (filevalue.Payload, error) {
	read := size
	if size > MaxLoaded {
		read = naming.SniffSize
	}
	*buffer = slices.Grow((*buffer)[:0], int(read))[:read]
	if n, err := content.ReadAt(*buffer, 0); n < len(*buffer) {
		return filevalue.Payload{}, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	payload := filevalue.Payload{ContentType: contentType(path, *buffer)}
	if size > MaxLoaded {
		payload.Reader, payload.Size = content, size
	} else {
		payload.Bytes, payload.Sum = *buffer, new(sha256.Sum256(*buffer))
	}
	return payload, nil
}

// linkedSums remembers the checksums of large files by their view.Attr.Link, so that each
// is read for that once, however many names it has.
type linkedSums map[uint64]string

// of returns the checksum that a payload from Load will be stored with. It reads the data
// of a large file, but no holes.
func (sums linkedSums) of(p filevalue.Payload, link uint64) (string, error) {
	if p.Reader == nil {
		return string(checksum.Append(nil, *p.Sum)), nil
	}
	if sum, known := sums[link]; known {
		return sum, nil
	}
	sum, err := checksum.Of(p.Reader, p.Size)
	if err == nil && link != 0 {
		sums[link] = sum
	}
	return sum, err
}

// contentType goes by the name if it can, which is far cheaper. It leaves out the
// default type.
func contentType(path string, content []byte) string {
	mediaType := naming.TypeByName(path)
	if mediaType == "" {
		mediaType, _ = naming.Sniff(content[:min(len(content), naming.SniffSize)])
	}
	if mediaType == "application/octet-stream" {
		return ""
	}
	return mediaType
}

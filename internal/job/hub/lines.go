package hub

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

var errMixedEndings = errors.New("some of its lines end with a carriage return alone, and others do not; save it again as CSV UTF-8")

// newLineReader decodes a text file. If its first line ends with a carriage return alone,
// as spreadsheets on a Mac may write it, each of those becomes a line feed.
func newLineReader(r io.Reader) io.Reader {
	const longestFirstLine = 64 << 10
	decoded := bufio.NewReaderSize(celltext.Decode(r), longestFirstLine)
	head, _ := decoded.Peek(longestFirstLine) // reading meets the error again
	end := bytes.IndexAny(head, "\r\n")
	if end < 0 || bytes.HasPrefix(bytes.TrimLeft(head[end:], "\r"), []byte("\n")) {
		return decoded
	}
	return crToLFReader{decoded}
}

type crToLFReader struct{ io.Reader }

func (r crToLFReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

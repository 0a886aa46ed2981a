package foreign

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/url"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// content is the bytes of a file.
type content interface {
	io.ReaderAt
	Size() int64
	// Verify reads all of them, and compares them with a checksum if there is one.
	Verify(sum string) error
}

// computedContent is content that was worked out from cells, which were read whole for it.
type computedContent struct{ *bytes.Reader }

func (computedContent) Verify(string) error { return nil }

// readContent is io.ReaderAt's ReadAt in the terms of a view.Tree.
func readContent(c content, p []byte, off int64) (int, error) {
	if off >= c.Size() {
		return 0, nil
	}
	n, err := c.ReadAt(p, off)
	if err == io.EOF { //nolint:errorlint // a fault that wraps it is no orderly end
		err = nil
	}
	return n, err
}

// maxEncodedSize bounds a value that is decoded, which happens in memory.
const maxEncodedSize = 256 << 20

// decodes reports whether --decode applies to a column. A group holds its bytes as they are.
func (s *shard) decodes(c *filevalue.Column) bool {
	return s.env.Options.Decode != "" && c.Node.Type == parquet.ByteArray
}

// showsText reports whether a column's files are known to be text.
func (s *shard) showsText(c *filevalue.Column) bool { return celltext.IsText(c.Node) && !s.decodes(c) }

// open returns the bytes of a value of a column.
func (s *shard) open(c *filevalue.Column, cursor *filevalue.Cursor, v filevalue.Value) (content, error) {
	if !s.decodes(c) {
		stored, err := cursor.Open(v)
		if err != nil {
			return nil, err
		}
		return stored, nil
	}
	key := cache.Key{Owner: s.owner, A: v.Row, B: int64(c.Node.Index())<<32 | int64(v.Entry)}
	data, err := cache.Load(s.env.Cache(), key, func() ([]byte, int64, error) {
		data, err := s.decode(cursor, v)
		return data, int64(cap(data)), err
	})
	if err != nil {
		return nil, err
	}
	return computedContent{bytes.NewReader(data)}, nil
}

func (s *shard) decode(cursor *filevalue.Cursor, v filevalue.Value) ([]byte, error) {
	stored, err := cursor.Open(v)
	if err != nil {
		return nil, err
	}
	if stored.Size() > maxEncodedSize {
		return nil, corrupt.Errorf("row %d of %s: the value is over the limit of %d MiB for %v; read it without, through `base64 -d`",
			v.Row, s.Name(), maxEncodedSize>>20, setting.Decode)
	}
	text, err := head(stored, maxEncodedSize)
	if err != nil {
		return nil, err
	}
	data, ok := decodeBase64(text)
	if !ok {
		return nil, corrupt.Errorf("row %d of %s: the value is neither Base64 nor a data: URI; leave out %v to see it", v.Row, s.Name(), setting.Decode)
	}
	return data, nil
}

// head returns the start of some content.
func head(c content, size int64) ([]byte, error) {
	data := make([]byte, min(c.Size(), size))
	_, err := readContent(c, data, 0)
	return data, err
}

// decodeBase64 takes either alphabet, with or without padding and line breaks, or
// a data: URI.
func decodeBase64(text []byte) ([]byte, bool) {
	const scheme = "data:"
	text = bytes.TrimSpace(text)
	if bytes.EqualFold(text[:min(len(text), len(scheme))], []byte(scheme)) {
		header, escaped, found := bytes.Cut(text, []byte(","))
		body, err := url.PathUnescape(string(escaped))
		text = []byte(body)
		if !found || err != nil || !bytes.HasSuffix(bytes.ToLower(header), []byte(";base64")) {
			return text, found && err == nil
		}
	}
	encoding := base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	data, err := encoding.AppendDecode(nil, bytes.TrimRight(text, "=\r\n"))
	return data, err == nil
}

package filevalue

import (
	"bytes"
	"io"
)

// Length is that of the value, whether it is in memory or behind Reader.
func (p *Payload) Length() int64 {
	if p.Reader != nil {
		return p.Size
	}
	return int64(len(p.Bytes))
}

// Content reads the value, whether it is in memory or behind Reader.
func (p *Payload) Content() io.ReaderAt {
	if p.Reader != nil {
		return p.Reader
	}
	return bytes.NewReader(p.Bytes)
}

package parquet

import (
	"context"
	"hash"
	"io"

	"github.com/parquetfs/parquetfs/internal/codec/block"
)

// unwrapSections returns what a reader is a section of, through any number of
// sections, and where it starts there.
func unwrapSections(r io.ReaderAt) (_ io.ReaderAt, offset int64) {
	for {
		section, ok := r.(*io.SectionReader)
		if !ok {
			return r, offset
		}
		outer, start, _ := section.Outer()
		r, offset = outer, offset+start
	}
}

// reuseFor returns the old frames of a value that is a block.Revision, or nil.
func (c *ColumnWriter) reuseFor(value io.Reader, size int64) *block.Reuse {
	section, ok := value.(*io.SectionReader)
	if !ok {
		return nil
	}
	whole, offset := unwrapSections(section)
	if revision, ok := whole.(*block.Revision); ok && offset == 0 {
		if old, ok := revision.Old.(Blob); ok {
			return c.compressor.Reuse(revision, size, old.from, old.offset, old.size)
		}
	}
	return nil
}

// copyFramesByRange has the frames that are reused given to take as ranges of their file,
// so that they need no spool and the file's store can copy them. It returns where
// the old block starts, with no source if it was decrypted or there is none.
func copyFramesByRange(reuse *block.Reuse, take func(frames []byte, at piece) error) piece {
	if reuse == nil {
		return piece{}
	}
	file, start := unwrapSections(reuse.Stored())
	source, ok := file.(*rangeSource)
	if ok {
		reuse.Refer = func(frames []byte, at int64) error {
			return take(frames, piece{source: source, offset: start + at, size: int64(len(frames))})
		}
	}
	return piece{source: source, offset: start}
}

// countStream counts a payload that was streamed.
func (w *Writer) countStream(input block.Input) {
	w.stats.Compressed += input.Size
	if input.Holes != nil {
		w.stats.Compressed -= input.Holes.Skipped
	}
	if input.Reuse != nil {
		w.stats.Compressed -= input.Reuse.CopiedPlain
		w.stats.Copied += input.Reuse.Copied
	}
}

// input prepares a long value for the codec.
func (c *ColumnWriter) input(value io.Reader, size int64, sum hash.Hash) block.Input {
	return block.Input{Body: contextReader{c.writer.ctx, value}, Size: size, Hash: sum, Reuse: c.reuseFor(value, size), Holes: holesOf(value, size)}
}

// contextReader fails once its context has ended.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (s contextReader) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.Reader.Read(p)
}

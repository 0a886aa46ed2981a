package block

import (
	"encoding/binary"
	"io"
	"math"
	"sort"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/view"
)

// Revision is a value that is an edit of a stored one. A writer that is handed
// one as a plain reader can copy the frames that the edit left alone.
type Revision struct {
	io.ReaderAt
	// Old is the stored value.
	Old io.ReaderAt
	// Unchanged lists, in order, the ranges that both have at the same offsets.
	Unchanged []Range
}

// Data implements view.Sparse, for view.DataIn to cut to the value's size.
func (r *Revision) Data(off int64) (start, end int64, err error) {
	return view.DataIn(r.ReaderAt, math.MaxInt64, off)
}

// Range is a stretch of a value.
type Range struct{ Off, Size int64 }

// Reuse offers a stream the frames of the block that holds its body's old version.
type Reuse struct {
	// Refer, unless nil, is given each reused frame and its offset in Stored. The
	// stream then leaves the frame out, for the caller to copy by that range.
	Refer func(frames []byte, at int64) error
	// Copied counts the stored bytes that were reused, and CopiedPlain their plain bytes.
	Copied, CopiedPlain int64

	frames       *frames
	offset, size int64 // of the old value in its block
	sameSize     bool
	unchanged    []Range
}

// Reuse returns nil unless the old value, a range of a block, lies in frames that
// c could have written. newSize is the revision's length.
func (c *Compressor) Reuse(r *Revision, newSize int64, old io.ReaderAt, offset, size int64) *Reuse {
	f := framesOf(old)
	if f == nil || !f.checksummed || c.codec != Zstd {
		return nil
	}
	return &Reuse{frames: f, offset: offset, size: size, sameSize: size == newSize, unchanged: r.Unchanged}
}

// Stored returns the old block as it is stored.
func (r *Reuse) Stored() io.ReaderAt { return r.frames.data }

// keeps reports whether a frame with this range of the value can stay. The last
// one of a file that grows does not, or each append would leave a tiny frame.
func (r *Reuse) keeps(start, end int64) bool {
	i := sort.Search(len(r.unchanged), func(i int) bool { return r.unchanged[i].Off+r.unchanged[i].Size >= end })
	return i < len(r.unchanged) && r.unchanged[i].Off <= start && (end < r.size || end == r.size && r.sameSize)
}

// cut is pieceFormat.next for the bytes from an offset of the value on, which is
// negative in a stream's head. It keeps in step with the old frames, and returns
// the one that has the same bytes, or the zero piece.
func (r *Reuse) cut(f *pieceFormat, src []byte, off int64) (int, piece) {
	const tinyFrame = 16 << 10
	reach := int64(min(len(src), f.longest))
	for at := max(off, 0); r != nil && at < min(off+reach+1, r.size); {
		old, err := r.frames.find(r.offset + at)
		if err != nil {
			break // what cannot be copied is compressed
		}
		start, end := old.start.plain-r.offset, old.end.plain-r.offset
		at = end
		switch {
		case start < off || !r.keeps(start, end):
		case start > off:
			if n := f.next(src); int64(n)+tinyFrame <= start-off {
				return n, piece{}
			}
			return int(start - off), piece{}
		case old.plainSize() <= reach:
			return int(old.plainSize()), old
		}
	}
	return f.next(src), piece{}
}

// appendFrame appends an old frame, if its own checksum is that of plain.
func (r *Reuse) appendFrame(dst []byte, old piece, plain []byte) ([]byte, bool) {
	if old.storedSize() == 0 {
		return dst, false
	}
	longer := append(dst, make([]byte, old.storedSize())...)
	frame := longer[len(dst):]
	if readFull(r.frames.data, frame, old.start.stored) != nil || !parseFrameHeader(frame).covers(int64(len(plain))) ||
		binary.LittleEndian.Uint32(frame[len(frame)-frameChecksumSize:]) != uint32(xxhash.Sum64(plain)) {
		return dst, false
	}
	return longer, true
}

// write passes on a frame that appendFrame gave.
func (r *Reuse) write(out *limitedWriter, frame []byte, old piece) error {
	r.Copied += old.storedSize()
	r.CopiedPlain += old.plainSize()
	if r.Refer == nil {
		_, err := out.Write(frame)
		return err
	}
	out.count += old.storedSize()
	return r.Refer(frame, old.start.stored)
}

package block

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Spliced is a new block that is mostly the stored bytes of an old one, so that
// a store which deduplicates has them already. It is Front, Kept and then Back.
type Spliced struct {
	Front, Back []byte
	// Kept is a range of the old block as it is stored. KeptPlain is its plain size.
	Kept      Range
	KeptPlain int64

	old io.ReaderAt
}

// MaySplice reports whether Splice can keep part of some blocks in this codec.
func (c Codec) MaySplice() bool { return c == Uncompressed || c == Snappy }

// Splice returns a block in old's codec that holds head, and then a part of old's
// plain bytes. No byte outside that part is carried over. It returns nil if it can
// keep nothing, which is so unless old is uncompressed, or is snappy in fragments.
func Splice(head []byte, old Block, part Range) (*Spliced, error) {
	switch old := old.(type) {
	case verbatim:
		return &Spliced{Front: head, Kept: part, KeptPlain: part.Size, old: old.data}, nil
	case *seekable:
		if old.stored.Codec == Snappy {
			return spliceSnappy(head, old, part)
		}
	}
	return nil, nil
}

// spliceSnappy keeps the whole fragments between the two in which the part starts and
// ends, and encodes what it needs of those two again.
func spliceSnappy(head []byte, old *seekable, part Range) (*Spliced, error) {
	fragments, end := old.pieces.(*fragments), part.Off+part.Size
	first, last := fragments.indexOf(part.Off), fragments.indexOf(end)
	if last-first < 2 {
		return nil, nil
	}
	from, to := fragments.startOf(first+1), fragments.startOf(last)
	front := slices.Concat(head, make([]byte, from.plain-part.Off))
	if err := readFull(old, front[len(head):], part.Off); err != nil {
		return nil, err
	}
	back := make([]byte, end-to.plain)
	if err := readFull(old, back, to.plain); err != nil {
		return nil, err
	}
	size := int64(len(head)) + part.Size
	s := &Spliced{
		Front:     appendSnappyFront(binary.AppendUvarint(nil, uint64(size)), front),
		Back:      appendFragment(nil, back),
		Kept:      Range{from.stored, to.stored - from.stored},
		KeptPlain: to.plain - from.plain,
		old:       old.stored.Data,
	}
	if err := s.checkSnappy(head, io.NewSectionReader(old, part.Off, part.Size)); err != nil {
		return nil, err
	}
	return s, nil
}

// appendSnappyFront encodes plain as whole fragments, after one literal for what is
// left over. That literal's length tells openSnappy where the fragments start.
func appendSnappyFront(dst, plain []byte) []byte {
	short := len(plain) % fragmentSize
	dst = appendLiteral(dst, plain[:short])
	for fragment := range slices.Chunk(plain[short:], fragmentSize) {
		dst = appendFragment(dst, fragment)
	}
	return dst
}

// checkSnappy decodes the new block from start to end, as another reader would.
func (s *Spliced) checkSnappy(head []byte, part *io.SectionReader) error {
	got, want := xxhash.New(), xxhash.New()
	_, _ = want.Write(head) // a hash never fails
	if _, err := io.Copy(want, part); err != nil {
		return err
	}
	stored := Stored{Data: s, Size: s.Size(), Codec: Snappy, Plain: int64(len(head)) + part.Size()}
	if err := decodeStream(got, stored, stored.Plain); err != nil {
		return err
	}
	if got.Sum64() != want.Sum64() {
		return corrupt.Errorf("a snappy block changed while it was being copied")
	}
	return nil
}

// Size returns the count of stored bytes.
func (s *Spliced) Size() int64 { return int64(len(s.Front)+len(s.Back)) + s.Kept.Size }

// ReadAt reads the stored bytes.
func (s *Spliced) ReadAt(p []byte, off int64) (int, error) {
	return readClipped(p, off, s.Size(), s.fill)
}

func (s *Spliced) fill(p []byte, off int64) error {
	keptStart := int64(len(s.Front))
	keptEnd := keptStart + s.Kept.Size
	if off < keptStart {
		n := copy(p, s.Front[off:])
		p, off = p[n:], off+int64(n)
	}
	if off < keptEnd {
		n := min(int64(len(p)), keptEnd-off)
		if err := readFull(s.old, p[:n], s.Kept.Off+off-keptStart); err != nil {
			return err
		}
		p, off = p[n:], off+n
	}
	if len(p) > 0 {
		copy(p, s.Back[off-keptEnd:])
	}
	return nil
}

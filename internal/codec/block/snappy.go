package block

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/golang/snappy"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// A snappy block is its plain size as a varint, then elements: literals, and
// copies of earlier output. The common encoders start afresh every fragmentSize
// plain bytes. The format does not promise that, so each block is checked.
// A block that Splice made has a shorter first fragment, which is one literal.
const (
	fragmentSize = 64 << 10
	longestTag   = 5
)

var errWrongLength = errors.New("its elements do not add up to its size")

// parseTag returns the element that starts b: the length of its tag, how many
// plain bytes it gives, and for a copy how far back they start. The distance of
// a literal is -1, and its bytes follow the tag.
func parseTag(b *[longestTag]byte) (tag int, length, distance int64) {
	upper, rest := int64(b[0]>>2), int64(binary.LittleEndian.Uint32(b[1:]))
	switch b[0] & 3 {
	case 1:
		return 2, 4 + upper&7, upper>>3<<8 | rest&0xFF
	case 2:
		return 3, 1 + upper, rest & 0xFFFF
	case 3:
		return 5, 1 + upper, rest
	}
	if upper < 60 {
		return 1, 1 + upper, -1
	}
	extra := upper - 59
	return 1 + int(extra), 1 + rest&(1<<(8*extra)-1), -1
}

// nextElement consumes a tag.
func nextElement(c *cursor) (length, distance int64, err error) {
	if err := c.peek(longestTag); err != nil {
		return 0, 0, err
	}
	var padded [longestTag]byte
	copy(padded[:], c.ahead)
	tag, length, distance := parseTag(&padded)
	return length, distance, c.skip(int64(tag))
}

func readSnappySize(c *cursor) (int64, error) {
	if err := c.peek(binary.MaxVarintLen32); err != nil {
		return 0, err
	}
	size, n := binary.Uvarint(c.ahead[:min(len(c.ahead), binary.MaxVarintLen32)])
	if n <= 0 || size > math.MaxUint32 {
		return 0, errors.New("it does not start with a size")
	}
	return int64(size), c.skip(int64(n))
}

// fragments is the seek map of a snappy block.
type fragments struct {
	data    io.ReaderAt
	size    int64
	missing int64   // how much shorter than fragmentSize the first fragment is
	starts  []int64 // where each fragment is stored, and the last one ends
	literal []bool  // whether each is one literal
	// reach is 0 if the fragments are independent. Otherwise it bounds how far
	// back a copy goes, and the map is of no use.
	reach int64
	// firstLiteral is the length of the first element.
	firstLiteral int64
}

func (p *Pool) openSnappy(s Stored) (Block, error) {
	f, err := mapSnappy(s, 0)
	// Fragments that do not start where they usually do may start after the first literal.
	if err == nil && f.reach > 0 && f.firstLiteral < fragmentSize {
		f, err = mapSnappy(s, fragmentSize-f.firstLiteral)
	}
	if err != nil {
		return nil, err
	}
	if f.reach > 0 {
		s.Plain = f.size
		return p.openUnseekable(s)
	}
	return &seekable{pool: p, stored: s, pieces: f, size: f.size}, nil
}

// mapSnappy checks every element of a block, without reading long literals.
func mapSnappy(s Stored, missing int64) (*fragments, error) {
	c := newCursor(s)
	defer c.release()
	f := &fragments{data: s.Data, missing: missing}
	err := f.walk(c)
	switch {
	case c.failure != nil:
		return nil, c.failure
	case err != nil:
		return nil, Snappy.damaged(err)
	case f.reach > MaxWindow:
		return nil, corrupt.Errorf("a snappy block refers %d bytes back, past the limit of %d", f.reach, MaxWindow)
	}
	return f, s.checkPlain(f.size)
}

func (f *fragments) walk(c *cursor) (err error) {
	f.size, err = readSnappySize(c)
	if err != nil {
		return err
	}
	var done int64
	for done < f.size {
		start, end := done, f.plainStart(f.indexOf(done)+1)
		f.starts = append(f.starts, c.offset())
		literal := false
		for done < end {
			length, distance, err := nextElement(c)
			switch {
			case err != nil:
			case distance < 0:
				literal = length == end-start
				f.firstLiteral = cmp.Or(f.firstLiteral, length)
				err = c.skip(length)
			case distance == 0 || distance > done:
				err = errBadCopy
			case distance > done-start:
				f.reach = max(f.reach, distance, fragmentSize)
			}
			if err != nil {
				return err
			}
			done += length
			if done < end {
				done = start + skipShortElements(c, done-start, end-start)
			}
		}
		if done > end {
			f.reach = max(f.reach, fragmentSize)
		}
		f.literal = append(f.literal, literal)
	}
	f.starts = append(f.starts, c.offset())
	if done != f.size || c.offset() != c.size {
		return errWrongLength
	}
	return nil
}

// skipShortElements is walk's fast path. It passes elements that have been read already and
// that stay within the fragment, of which done bytes out of size are behind it.
func skipShortElements(c *cursor, done, size int64) int64 {
	ahead := c.ahead
	for len(ahead) >= longestTag && done < size {
		first := ahead[0]
		// Which kind comes next is unpredictable, so the short kinds share one
		// path, with a table in place of branches.
		e := shortElements[first]
		distance := int64(binary.LittleEndian.Uint16(ahead[1:])&e.distanceMask | e.distanceBits)
		if e.stored == 0 || int(e.stored) > len(ahead) || uint64(distance-1) >= uint64(done) {
			break
		}
		ahead, done = ahead[e.stored:], done+int64(e.plain)
	}
	c.ahead = ahead
	return done
}

// shortElement describes an element by its first byte. A literal poses as a copy
// from one byte back; stored is 0 for the kinds that skim leaves to walk.
type shortElement struct {
	stored, plain              uint16
	distanceMask, distanceBits uint16
}

var shortElements = func() (table [256]shortElement) {
	for first := range table {
		tag, length, distance := parseTag(&[longestTag]byte{byte(first)})
		switch {
		case distance < 0 && tag == 1:
			table[first] = shortElement{uint16(1 + length), uint16(length), 0, 1}
		case distance >= 0 && tag < longestTag:
			table[first] = shortElement{uint16(tag), uint16(length), uint16(1<<(8*(tag-1)) - 1), uint16(distance)}
		}
	}
	return table
}()

func (f *fragments) footprint() int64 { return int64(8*cap(f.starts) + cap(f.literal)) }

// indexOf returns the number of the fragment that holds a plain offset.
func (f *fragments) indexOf(off int64) int64 { return (off + f.missing) / fragmentSize }

func (f *fragments) plainStart(i int64) int64 { return min(max(i*fragmentSize-f.missing, 0), f.size) }

func (f *fragments) startOf(i int64) position { return position{f.starts[i], f.plainStart(i)} }

func (f *fragments) find(off int64) (piece, error) {
	i := f.indexOf(off)
	return piece{start: f.startOf(i), end: f.startOf(i + 1), literal: f.literal[i]}, nil
}

// decode puts a size in front of the fragment, which makes it a block.
func (f *fragments) decode(dst []byte, p piece) error {
	buf := newScratch(binary.MaxVarintLen32 + p.storedSize())
	defer buf.release()
	n := binary.PutUvarint(buf.bytes, uint64(len(dst)))
	stored := buf.bytes[:n+int(p.storedSize())]
	if err := readFull(f.data, stored[n:], p.start.stored); err != nil {
		return err
	}
	if _, err := snappy.Decode(dst, stored); err != nil {
		return Snappy.damaged(fmt.Errorf("fragment at byte %d: %w", p.start.stored, err))
	}
	return nil
}

// streamSnappy decodes a block whose copies go at most reach bytes back.
func streamSnappy(w io.Writer, c *cursor, reach int64) error {
	size, err := readSnappySize(c)
	if err != nil {
		return err
	}
	out := window{out: w, reach: int(reach)}
	for out.size() < size {
		length, distance, err := nextElement(c)
		switch {
		case err != nil:
		case distance < 0:
			err = out.literal(c, length)
		default:
			err = out.repeat(distance, length)
		}
		if err != nil {
			return err
		}
	}
	return out.flush(0)
}

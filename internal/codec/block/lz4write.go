package block

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/pierrec/lz4/v4"
)

const (
	// maxLZ4Size is the reference library's limit on a block.
	maxLZ4Size = 0x7E000000
	// lz4Margin is how far before a block's end its last match must start.
	lz4Margin = 12
	// hadoopFrameSize fits the buffer that Hadoop's decoder has by default.
	hadoopFrameSize = 128 << 10
)

// appendLZ4 appends src as one LZ4 block.
func appendLZ4(dst, src []byte) []byte {
	bound := lz4.CompressBlockBound(len(src))
	dst = slices.Grow(dst, bound)
	// A new Compressor has no matches left over from other input. Given room for
	// the bound, it cannot fail.
	n, _ := new(lz4.Compressor).CompressBlock(src, dst[len(dst):len(dst)+bound])
	return dst[:len(dst)+n]
}

func hadoopFormat() *pieceFormat {
	return &pieceFormat{
		longest:     hadoopFrameSize,
		newEnvelope: func() envelope { return noEnvelope{} },
		encode: func(dst, piece []byte) []byte {
			start := len(dst)
			dst = appendLZ4(append(dst, make([]byte, hadoopHeaderSize)...), piece)
			binary.BigEndian.PutUint32(dst[start:], uint32(len(piece)))
			binary.BigEndian.PutUint32(dst[start+4:], uint32(len(dst)-start-hadoopHeaderSize))
			return dst
		},
	}
}

// lz4Writer writes one LZ4 block a batch at a time. Only the last sequence of a
// block may lack a match, so the literals that end a batch are held back and
// joined to the first sequence of the next.
type lz4Writer struct {
	w        io.Writer
	literals []byte
	buf      []byte
}

func newLZ4Writer(w io.Writer) io.WriteCloser { return batchWriter{&lz4Writer{w: w}} }

func (l *lz4Writer) Write(src []byte) (int, error) {
	l.buf = appendLZ4(l.buf[:0], src)
	sequences := l.buf
	first, rest := splitLiterals(sequences)
	if len(rest) == 0 && len(l.literals) > 0 {
		// Literals are piling up. The encoder skips ahead in such data, but
		// even noise repeats four bytes now and then.
		sequences = withOneMatch(sequences, src)
		first, rest = splitLiterals(sequences)
	}
	l.literals = append(l.literals, first...)
	if len(rest) == 0 {
		return len(src), nil
	}
	if err := l.writeLiterals(sequences[0] & lz4More); err != nil {
		return 0, err
	}
	last := lastSequence(sequences)
	trailing, _ := splitLiterals(last)
	l.literals = append(l.literals[:0], trailing...)
	_, err := l.w.Write(rest[:len(rest)-len(last)])
	return len(src), err
}

func (l *lz4Writer) Close() error { return l.writeLiterals(0) }

// writeLiterals starts a sequence with the literals that were held back.
func (l *lz4Writer) writeLiterals(matchHalf byte) error {
	if _, err := l.w.Write(appendToken(nil, len(l.literals), matchHalf)); err != nil {
		return err
	}
	_, err := l.w.Write(l.literals)
	return err
}

func appendToken(dst []byte, literals int, matchHalf byte) []byte {
	dst = append(dst, byte(min(literals, lz4More))<<4|matchHalf)
	for rest := literals - lz4More; rest >= 0; rest -= 0xFF {
		dst = append(dst, byte(min(rest, 0xFF)))
	}
	return dst
}

// splitLength reads the rest of a length from sequences that are known to be
// well formed.
func splitLength(b []byte, half byte) (length int, rest []byte) {
	length = int(half)
	for more := half == lz4More; more; b = b[1:] {
		length += int(b[0])
		more = b[0] == 0xFF
	}
	return length, b
}

// splitLiterals returns the first sequence's literals and what follows them.
func splitLiterals(sequences []byte) (literals, rest []byte) {
	n, rest := splitLength(sequences[1:], sequences[0]>>4)
	return rest[:n], rest[n:]
}

func lastSequence(sequences []byte) []byte {
	for {
		_, rest := splitLiterals(sequences)
		if len(rest) == 0 {
			return sequences
		}
		_, sequences = splitLength(rest[2:], sequences[0]&lz4More)
	}
}

// withOneMatch encodes src around the first match that a search of every
// position finds. If there is none, it returns otherwise.
func withOneMatch(otherwise, src []byte) []byte {
	latest := make([]int32, 1<<16)
	for at := 0; at+lz4Margin < len(src); at++ {
		word := binary.LittleEndian.Uint32(src[at:])
		slot := &latest[word*0x9E3779B1>>16]
		if distance := at - int(*slot); distance > 0 && distance <= lz4Reach && binary.LittleEndian.Uint32(src[*slot:]) == word {
			after := src[at+lz4MinMatch:]
			dst := append(appendToken(otherwise[:0], at, 0), src[:at]...)
			dst = binary.LittleEndian.AppendUint16(dst, uint16(distance))
			return append(appendToken(dst, len(after), 0), after...)
		}
		*slot = int32(at)
	}
	return otherwise
}

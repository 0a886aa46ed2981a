package history

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"sort"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/store"
)

// extents is a file's extents, while they are worked out.
type extents []extent

// add joins an extent to the last one, if it follows on.
func (es extents) add(source int32, offset, size int64) extents {
	if size == 0 {
		return es
	}
	if len(es) > 0 {
		last := &es[len(es)-1]
		if last.Source == source && (source == fromNowhere || last.Offset+last.Size == offset) {
			last.Size += size
			return es
		}
	}
	return append(es, extent{Size: size, Source: source, Offset: offset})
}

// extentsOf gives the pieces that the new files lack as extents fromNowhere.
func (m *matcher) extentsOf(name string, ps pieces) (es extents) {
	for i, p := range ps {
		if at := m.placeOf(name, i); at.isKnown {
			es = es.add(at.source, at.offset, p.end-p.start)
		} else {
			es = es.add(fromNowhere, 0, p.end-p.start)
		}
	}
	return es
}

// oldBytesWriter writes the bytes of old files that the new ones lack.
type oldBytesWriter struct {
	sources []store.Object // the new files
	out     *bufio.Writer  // to this writer itself
	file    io.Writer
	pieces  pieces
	size    int64
}

const keptPiece = 16 << 10

func newOldBytesWriter(file io.Writer, sources []store.Object) *oldBytesWriter {
	k := &oldBytesWriter{sources: sources, file: file}
	k.out = bufio.NewWriterSize(k, batchSize)
	return k
}

// Write passes bytes on to the file, and notes their pieces.
func (k *oldBytesWriter) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, keptPiece) {
		k.pieces = k.pieces.add(len(part), sumOf(part))
	}
	return k.file.Write(data)
}

// finish writes the list of pieces, and returns its digest.
func (k *oldBytesWriter) finish() ([]byte, error) {
	if err := k.out.Flush(); err != nil {
		return nil, err
	}
	list := k.pieces.encode()
	_, err := k.file.Write(list)
	return digestOf(list), err
}

// fill keeps the bytes of each gap, which is an extent fromNowhere. A gap is whole pieces,
// so it first shrinks to the bytes that really differ. successor is the new file that has
// the old one's name, or -1.
func (k *oldBytesWriter) fill(ctx context.Context, old *checkedFile, gapped extents, successor int32) (filled extents, err error) {
	var start, end int64
	for i, e := range gapped {
		start, end = end, end+e.Size
		if e.Source != fromNowhere {
			filled = filled.add(e.Source, e.Offset, e.Size)
			continue
		}
		before, after := extent{Source: successor}, extent{Source: successor}
		if i > 0 {
			before = gapped[i-1]
		}
		if i+1 < len(gapped) {
			after = gapped[i+1]
		} else if successor >= 0 {
			after.Offset = k.sources[successor].Info().Size
		}
		head := k.commonAfter(old, start, end, before)
		tail := k.commonBefore(old, start+head, end, after)
		filled = filled.add(before.Source, before.Offset+before.Size, head)
		filled, err = k.keep(ctx, filled, old, start+head, end-tail)
		if err != nil {
			return nil, err
		}
		filled = filled.add(after.Source, after.Offset-tail, tail)
	}
	return filled, nil
}

// Finding an end again after an edit can take a few pieces. No more than these are compared.
const mostTrimmed = 4 * maxPiece

// commonAfter counts the bytes from the start of a gap that go on as in the new file.
func (k *oldBytesWriter) commonAfter(old *checkedFile, start, end int64, before extent) (n int64) {
	if before.Source < 0 {
		return 0
	}
	source, at := k.sources[before.Source], before.Offset+before.Size
	a, b := readPair(old, start, source, at, min(end-start, source.Info().Size-at, mostTrimmed))
	for n < int64(len(a)) && a[n] == b[n] {
		n++
	}
	return n
}

// commonBefore is the same from the gap's end, backwards.
func (k *oldBytesWriter) commonBefore(old *checkedFile, start, end int64, after extent) (n int64) {
	if after.Source < 0 {
		return 0
	}
	length := min(end-start, after.Offset, mostTrimmed)
	a, b := readPair(old, end-length, k.sources[after.Source], after.Offset-length, length)
	for i := len(a) - 1; i >= 0 && a[i] == b[i]; i-- {
		n++
	}
	return n
}

// readPair gives nothing if either fails, which only leaves the gap as it is.
func readPair(first io.ReaderAt, firstOffset int64, second io.ReaderAt, secondOffset, length int64) (a, b []byte) {
	a, b = make([]byte, length), make([]byte, length)
	_, errFirst := first.ReadAt(a, firstOffset)
	_, errSecond := second.ReadAt(b, secondOffset)
	if errFirst != nil || errSecond != nil {
		return nil, nil
	}
	return a, b
}

// keep goes piece by piece, so that damage costs only its own.
func (k *oldBytesWriter) keep(ctx context.Context, es extents, old *checkedFile, start, end int64) (extents, error) {
	buffer := make([]byte, min(end-start, maxPiece))
	for i := sort.Search(len(old.pieces), func(i int) bool { return old.pieces[i].end > start }); start < end; i++ {
		data := buffer[:min(old.pieces[i].end, end)-start]
		size := int64(len(data))
		switch _, err := old.ReadAt(data, start); {
		case errors.Is(err, corrupt.Err):
			es = es.add(fromNowhere, 0, size)
		case err != nil:
			return nil, err
		default:
			if _, err := k.out.Write(data); err != nil {
				return nil, err
			}
			es = es.add(fromKept, k.size, size)
			k.size += size
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		start += size
	}
	return es, nil
}

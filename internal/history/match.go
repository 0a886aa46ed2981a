package history

import (
	"context"
	"io"

	"github.com/parquetfs/parquetfs/internal/store"
)

// matcher cuts new files into pieces, and notes where among them the pieces of some old
// files lie.
//
// Most of a new file is old pieces in their old order. So after each match it first tries
// the piece that used to follow, which costs a checksum but no search for an end.
type matcher struct {
	old    []piece        // of all the old files, one after another
	first  map[string]int // the position in old of each file's pieces
	counts map[string]int
	bySum  map[sum]int
	found  []place // by position in old
}

// place is where in a new file a piece lies.
type place struct {
	isKnown bool
	source  int32 // counts the files that were scanned
	offset  int64
}

func newMatcher() *matcher { return &matcher{first: map[string]int{}, counts: map[string]int{}} }

func (m *matcher) addOld(name string, ps pieces) {
	m.first[name], m.counts[name] = len(m.old), len(ps)
	m.old = append(m.old, ps...)
	m.found = append(m.found, make([]place, len(ps))...)
}

// find returns the position of the first old piece with a checksum, or len(m.old).
func (m *matcher) find(s sum) int {
	if m.bySum == nil {
		m.bySum = make(map[sum]int, len(m.old))
		for i := len(m.old) - 1; i >= 0; i-- {
			m.bySum[m.old[i].sum] = i
		}
	}
	if i, exists := m.bySum[s]; exists {
		return i
	}
	return len(m.old)
}

// scan reads a new file once.
func (m *matcher) scan(ctx context.Context, name string, source int32, object store.Object) (pieces, error) {
	size := object.Info().Size
	w := window{file: object, size: size, buffer: make([]byte, min(size, 2*batchSize))}
	ps := make(pieces, 0, size>>pieceBits)
	likely := m.first[name]
	for off := int64(0); off < size; off = ps.size() {
		data, err := w.at(off)
		if err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if length := m.lengthIfAt(likely, data); length > 0 {
			ps = ps.add(length, m.old[likely].sum)
		} else {
			data = data[:cut(data)]
			ps = ps.add(len(data), sumOf(data))
			likely = m.find(ps[len(ps)-1].sum)
		}
		if likely < len(m.old) {
			m.found[likely] = place{true, source, off}
			likely++
		}
	}
	return ps, nil
}

// moveWhole notes that an old file is now a new one, and reports false if it is not among the old.
func (m *matcher) moveWhole(name string, source int32) bool {
	first, isOld := m.first[name]
	for i := first; isOld && i < first+m.counts[name]; i++ {
		m.found[i] = place{true, source, m.old[i].start}
	}
	return isOld
}

// lengthIfAt returns the length of an old piece if data starts with it, and otherwise 0.
func (m *matcher) lengthIfAt(i int, data []byte) int {
	if i == len(m.old) {
		return 0
	}
	p := m.old[i]
	length := int(p.end - p.start)
	// A short piece ended its file, and ends nothing else, so that pieces never dwindle.
	if length > len(data) || length < minPiece && length < len(data) || sumOf(data[:length]) != p.sum {
		return 0
	}
	return length
}

// placeOf tells where an old file's piece lies, or an equal one.
func (m *matcher) placeOf(name string, n int) place {
	i := m.first[name] + n
	if m.found[i].isKnown {
		return m.found[i]
	}
	return m.found[m.find(m.old[i].sum)]
}

// window reads a file from start to end.
type window struct {
	file   io.ReaderAt
	size   int64
	buffer []byte
	// The buffer has the file's bytes from start to end.
	start, end int64
}

// at returns maxPiece bytes, or all that are left. Offsets must not fall.
func (w *window) at(off int64) ([]byte, error) {
	want := min(off+maxPiece, w.size)
	if want > w.end {
		have := copy(w.buffer, w.buffer[off-w.start:w.end-w.start])
		end := min(off+int64(len(w.buffer)), w.size)
		if _, err := w.file.ReadAt(w.buffer[have:end-off], w.end); err != nil {
			return nil, err
		}
		w.start, w.end = off, end
	}
	return w.buffer[off-w.start : want-w.start], nil
}

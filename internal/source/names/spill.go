package names

import (
	"iter"
	"slices"
)

const (
	partCount = 256
	chunkSize = 16 << 10
)

// spill deals records into parts in one scratch file, so that one part at a time can
// be brought into memory. It keeps its first error for the end.
type spill struct {
	file  storage
	end   int64 // of what the file holds
	err   error
	parts []spilledPart
	// buffer holds the chunk that is being read.
	buffer []byte
}

type spilledPart struct {
	chunks []extent
	last   []byte
}

// extent is a range of bytes.
type extent struct{ Offset, Size int64 }

// reset makes the spill ready for other records, and keeps its buffers.
func (s *spill) reset() {
	s.end = 0
	for i, p := range s.parts {
		s.parts[i] = spilledPart{p.chunks[:0], p.last[:0]}
	}
}

// reserve makes room for some bytes of records, spread evenly over the parts.
func (s *spill) reserve(size int64) {
	const slack = 512
	each := min(size/int64(len(s.parts))*5/4, chunkSize+slack)
	for i := range s.parts {
		s.parts[i].last = slices.Grow(s.parts[i].last, int(each))
	}
}

func (s *spill) add(part int, record []byte) {
	p := &s.parts[part]
	p.last = append(p.last, record...)
	if len(p.last) < chunkSize {
		return
	}
	if s.err == nil {
		_, s.err = s.file.WriteAt(p.last, s.end)
	}
	p.chunks = append(p.chunks, extent{s.end, int64(len(p.last))})
	s.end += int64(len(p.last))
	p.last = p.last[:0]
}

// size is the length of all the records of a part.
func (s *spill) size(part int) int64 {
	size := int64(len(s.parts[part].last))
	for _, chunk := range s.parts[part].chunks {
		size += chunk.Size
	}
	return size
}

// chunks yields a part's records in order, some whole ones at a time.
func (s *spill) chunks(part int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, chunk := range s.parts[part].chunks {
			s.buffer = slices.Grow(s.buffer[:0], int(chunk.Size))[:chunk.Size]
			if s.err == nil {
				_, s.err = s.file.ReadAt(s.buffer, chunk.Offset)
			}
			if s.err != nil || !yield(s.buffer) {
				return
			}
		}
		yield(s.parts[part].last)
	}
}

// records is chunks, one record of a fixed size at a time.
func (s *spill) records(part, size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for chunk := range s.chunks(part) {
			for ; len(chunk) > 0; chunk = chunk[size:] {
				if !yield(chunk[:size]) {
					return
				}
			}
		}
	}
}

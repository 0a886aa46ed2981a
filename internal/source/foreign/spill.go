package foreign

import (
	"iter"
	"slices"

	"github.com/parquetfs/parquetfs/internal/task"
)

const (
	// partCount is how many parts a table's entries are dealt into, so that one part
	// at a time is in memory.
	partCount = 256
	chunkSize = 16 << 10
)

// spill keeps streams of records in one scratch file, and its first error for the end.
type spill struct {
	file  medium
	size  int64
	err   error
	parts [partCount]struct {
		chunks []extent
		last   []byte
	}
}

// extent is a range of bytes.
type extent struct{ Offset, Size int64 }

func (s *spill) add(part int, record []byte) {
	p := &s.parts[part]
	if p.last = append(p.last, record...); len(p.last) < chunkSize {
		return
	}
	if s.err == nil {
		_, s.err = s.file.WriteAt(p.last, s.size)
	}
	p.chunks = append(p.chunks, extent{s.size, int64(len(p.last))})
	s.size, p.last = s.size+int64(len(p.last)), p.last[:0]
}

// chunks yields a part's records in order, some whole ones at a time.
func (s *spill) chunks(part int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if s.err == nil {
			s.err = s.read(part, yield)
		}
	}
}

// read is chunks for any number of goroutines.
func (s *spill) read(part int, yield func([]byte) bool) error {
	var data []byte
	for _, chunk := range s.parts[part].chunks {
		data = slices.Grow(data[:0], int(chunk.Size))[:chunk.Size]
		if _, err := s.file.ReadAt(data, chunk.Offset); err != nil || !yield(data) {
			return err
		}
	}
	yield(s.parts[part].last)
	return nil
}

// clear makes the spill ready for other records.
func (s *spill) clear() {
	s.size = 0
	for i := range s.parts {
		s.parts[i].chunks, s.parts[i].last = nil, s.parts[i].last[:0]
	}
}

// inOrder runs some jobs at once, and yields their results in the order of the jobs.
func inOrder[T any](atOnce int, jobs iter.Seq[func() (T, error)]) iter.Seq2[T, error] {
	type result struct {
		value T
		err   error
	}
	return func(yield func(T, error) bool) {
		var running []chan result
		defer func() {
			for _, done := range running {
				<-done
			}
		}()
		yieldFirst := func() bool {
			r := <-running[0]
			running = running[1:]
			return yield(r.value, r.err)
		}
		for job := range jobs {
			done := make(chan result, 1)
			go func() {
				var r result
				r.err = task.Catch(func() (err error) {
					r.value, err = job()
					return err
				})
				done <- r
			}()
			if running = append(running, done); len(running) > atOnce && !yieldFirst() {
				return
			}
		}
		for len(running) > 0 && yieldFirst() {
		}
	}
}

package parquet

import (
	"fmt"
	"os"
	"sync"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// A chunk must be contiguous and self-references go ahead of it, so finished
// pages wait in a spool until their row group ends. A spool is a run of slabs:
// in memory while the writer's budget lasts, otherwise in a temporary file.
const (
	slabSize = 1 << 20
	maxSlabs = 64
)

// slabPool is a writer's memory budget.
type slabPool struct {
	free chan []byte
	made int // only the open spool takes, under its lock
}

func newSlabPool() *slabPool { return &slabPool{free: make(chan []byte, maxSlabs)} }

// take returns nil when the budget is spent.
func (p *slabPool) take() []byte {
	select {
	case slab := <-p.free:
		return slab
	default:
	}
	if p.made == maxSlabs {
		return nil
	}
	p.made++
	return make([]byte, slabSize)
}

type spool struct {
	pool *slabPool
	dir  string

	mu     sync.Mutex
	slabs  [][]byte // a nil slab is in the file, at its own offset
	size   int64
	file   *os.File
	named  bool // file is yet to be removed
	source rangeSource
}

func newSpool(pool *slabPool, dir string) *spool { return &spool{pool: pool, dir: dir} }

// put stores data and appends its place to pieces. It is safe for concurrent use.
func (s *spool) put(pieces []piece, data []byte) ([]piece, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(data) > 0 {
		within := int(s.size % slabSize)
		if within == 0 {
			s.slabs = append(s.slabs, s.pool.take())
		}
		part := data[:min(len(data), slabSize-within)]
		if slab := s.slabs[len(s.slabs)-1]; slab != nil {
			pieces = append(pieces, inMemory(slab[within:within+copy(slab[within:], part)]))
		} else {
			if err := s.writeFile(part); err != nil {
				return nil, fmt.Errorf("cannot spool a row group's pages: %w", err)
			}
			pieces = appendPiece(pieces, piece{source: &s.source, offset: s.size, size: int64(len(part))})
		}
		s.size += int64(len(part))
		data = data[len(part):]
	}
	return pieces, nil
}

func (s *spool) writeFile(data []byte) (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp(s.dir, ".parquetfs-spool-*")
		if err != nil && s.dir != "" {
			s.file, err = os.CreateTemp("", ".parquetfs-spool-*")
		}
		if err != nil {
			return err
		}
		s.source.ReaderAt = spoolFile{s.file}
		// Without a name, it cannot outlive the process. Windows removes no open file.
		s.named = os.Remove(s.file.Name()) != nil
	}
	_, err = s.file.WriteAt(data, s.size)
	return err
}

// spoolFile is read once. It gives its space back as the output takes it, so that
// the two together need no more than the output.
type spoolFile struct{ *os.File }

// discard may fail, which only costs space.
func (f spoolFile) discard(offset, size int64) { _ = sys.Punch(f.File, offset, size) }

func (s *spool) release() {
	for _, slab := range s.slabs {
		if slab != nil {
			s.pool.free <- slab
		}
	}
	if s.file != nil {
		_ = s.file.Close()
		if s.named {
			_ = os.Remove(s.file.Name())
		}
	}
	s.slabs, s.file = nil, nil
}

// spoolWriter collects one long page.
type spoolWriter struct {
	spool  *spool
	pieces []piece
	err    error
}

func (w *spoolWriter) Write(data []byte) (int, error) {
	w.pieces, w.err = w.spool.put(w.pieces, data)
	if w.err != nil {
		return 0, w.err
	}
	return len(data), nil
}

package block

import (
	"container/list"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// extentSize is the unit in which the spill's file is handed out.
const extentSize = 1 << 20

var errSpillAbandoned = errors.New("the decoding that this read waited for panicked")

// spillFile is the part of a file that the spill uses.
type spillFile interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Fd() uintptr
}

// spill keeps decoded blocks in one nameless temporary file, and drops the least
// recently used when it passes its limit. Blocks in use are never dropped, and
// one block that is larger than the limit is kept on top of it.
type spill struct {
	dir   string
	limit int // in extents

	mu        sync.Mutex
	file      spillFile
	closed    bool
	entries   map[cache.Key]*spilled
	order     list.List // of *spilled, the most recently used first
	oversized *spilled  // the latest block to outgrow the limit
	end       int64     // of the extents handed out so far
	free      []int64
}

// spilled is one block. It is written once, before ready is closed.
type spilled struct {
	spill   *spill
	key     cache.Key
	place   *list.Element
	users   int
	ready   chan struct{}
	err     error
	file    spillFile
	extents []int64
	size    int64
	cipher  *crypt.Ephemeral // nil unless the block is secret
}

func newSpill(dir string, limit int64) *spill {
	return &spill{dir: dir, limit: int(limit / extentSize), entries: map[cache.Key]*spilled{}}
}

func (s *spill) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	file := s.file
	s.file, s.closed = nil, true
	if file == nil {
		return nil
	}
	return file.Close()
}

func (s *spill) has(key cache.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries[key] != nil
}

// use calls read with the block for key, after having produce write it if the
// spill lacks it. Concurrent calls for one key share one produce.
func (s *spill) use(key cache.Key, secret bool, produce func(io.Writer) error, read func(*spilled) error) error {
	e, isNew := s.hold(key)
	defer s.unpin(e)
	if isNew {
		e.populate(secret, produce)
	}
	<-e.ready
	if e.err != nil {
		return e.err
	}
	return read(e)
}

func (s *spill) hold(key cache.Key) (e *spilled, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e = s.entries[key]
	if e == nil {
		e, isNew = &spilled{spill: s, key: key, ready: make(chan struct{}), err: errSpillAbandoned}, true
		e.place = s.order.PushFront(e)
		s.entries[key] = e
	}
	s.order.MoveToFront(e.place)
	e.users++
	return e, isNew
}

func (s *spill) unpin(e *spilled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.users--
}

func (e *spilled) populate(secret bool, produce func(io.Writer) error) {
	defer func() {
		if e.err != nil {
			e.spill.mu.Lock()
			e.spill.drop(e)
			e.spill.mu.Unlock()
		}
		close(e.ready)
	}()
	if secret {
		e.cipher = crypt.NewEphemeral()
	}
	e.err = produce(e)
}

// drop forgets a block and gives its space back to the disk.
func (s *spill) drop(e *spilled) {
	delete(s.entries, e.key)
	s.order.Remove(e.place)
	if s.oversized == e {
		s.oversized = nil
	}
	s.free = append(s.free, e.extents...)
	if s.closed {
		return
	}
	for _, extent := range e.extents {
		// Where holes are not supported, the space is still reused.
		_ = sys.Punch(s.file, extent, extentSize)
	}
}

// evict drops the least recently used idle block other than spared.
func (s *spill) evict(except *spilled) bool {
	for place := s.order.Back(); place != nil; place = place.Prev() {
		if e := place.Value.(*spilled); e.users == 0 && e != except {
			s.drop(e)
			return true
		}
	}
	return false
}

func (s *spill) full() bool {
	used := int(s.end/extentSize) - len(s.free)
	if s.oversized != nil {
		used -= len(s.oversized.extents)
	}
	return used >= s.limit
}

// extend gives e another extent.
func (s *spill) extend(e *spilled) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return os.ErrClosed
	}
	if s.file == nil {
		file, err := createSpillFile(s.dir)
		if err != nil {
			return err
		}
		s.file = file
	}
	if len(e.extents) >= s.limit {
		s.oversized = e
	}
	for s.full() && s.evict(s.oversized) {
	}
	if len(s.free) == 0 {
		s.free = append(s.free, s.end)
		s.end += extentSize
	}
	last := len(s.free) - 1
	e.file, e.extents, s.free = s.file, append(e.extents, s.free[last]), s.free[:last]
	return nil
}

func createSpillFile(dir string) (*os.File, error) {
	const pattern = "parquetfs-spill-"
	if os.MkdirAll(dir, 0o700) != nil {
		dir = ""
	}
	file, err := os.CreateTemp(dir, pattern)
	if err != nil {
		file, err = os.CreateTemp("", pattern)
		if err != nil {
			return nil, err
		}
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Write appends to the block.
func (e *spilled) Write(p []byte) (int, error) {
	for done := 0; done < len(p); {
		part := p[done:min(len(p), done+int(extentSize-e.size%extentSize))]
		if err := e.writePart(part); err != nil {
			return done, fmt.Errorf("cannot keep a large block in a temporary file; make room there, or choose another %v: %w", setting.CacheDir, err)
		}
		done += len(part)
		e.size += int64(len(part))
	}
	return len(p), nil
}

func (e *spilled) writePart(part []byte) error {
	if e.size%extentSize == 0 {
		if err := e.spill.extend(e); err != nil {
			return err
		}
	}
	if e.cipher != nil {
		encrypted := newScratch(int64(len(part)))
		defer encrypted.release()
		e.cipher.StreamAt(e.size).XORKeyStream(encrypted.bytes, part)
		part = encrypted.bytes
	}
	for {
		_, err := e.file.WriteAt(part, e.locate(e.size))
		if !sys.IsFull(err) || !e.spill.makeRoom() {
			return err
		}
	}
}

func (s *spill) makeRoom() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.evict(nil)
}

func (e *spilled) locate(off int64) int64 { return e.extents[off/extentSize] + off%extentSize }

func (e *spilled) read(p []byte, off int64) error {
	for len(p) > 0 {
		part := p[:min(int64(len(p)), extentSize-off%extentSize)]
		if _, err := e.file.ReadAt(part, e.locate(off)); err != nil {
			return fmt.Errorf("cannot read a large block back from its temporary file: %w", err)
		}
		if e.cipher != nil {
			e.cipher.StreamAt(off).XORKeyStream(part, part)
		}
		p, off = p[len(part):], off+int64(len(part))
	}
	return nil
}

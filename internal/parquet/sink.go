package parquet

import (
	"bufio"
	"cmp"
	"context"
	"io"

	"github.com/parquetfs/parquetfs/internal/task"
)

// piece is some bytes of the output: in memory, or a range of a file.
type piece struct {
	data         []byte
	source       *rangeSource
	offset, size int64
}

// rangeSource is a file that pieces refer to. Its address is its identity.
type rangeSource struct{ io.ReaderAt }

func (s *rangeSource) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.ReaderAt.ReadAt(p, offset)
	return n, fromCaller(err)
}

func inMemory(data []byte) piece { return piece{data: data, size: int64(len(data))} }

// appendPiece joins neighbouring ranges, so that they are copied in one call.
func appendPiece(pieces []piece, p piece) []piece {
	if n := len(pieces); n > 0 && p.source != nil {
		if last := &pieces[n-1]; last.source == p.source && last.offset+last.size == p.offset {
			last.size += p.size
			return pieces
		}
	}
	return append(pieces, p)
}

// sink writes pieces in order. offset counts the queued ones too, so a place in
// the file is known before its bytes are written.
type sink struct {
	ctx      context.Context
	out      io.Writer
	buffered *bufio.Writer
	queued   []piece
	offset   int64
	pending  task.Group // the write in the background, if there is one
	err      error

	cloneSizes map[*rangeSource]int64
}

const sinkBufferSize = 512 << 10

func newSink(ctx context.Context, out io.Writer) *sink {
	return &sink{ctx: ctx, out: out, buffered: bufio.NewWriterSize(out, sinkBufferSize), cloneSizes: map[*rangeSource]int64{}}
}

func (s *sink) queue(p piece) {
	s.queued = appendPiece(s.queued, p)
	s.offset += p.size
}

func (s *sink) wait() error {
	s.err = cmp.Or(s.err, s.pending.Wait())
	return s.err
}

// flushInBackground writes the queue, and calls done when its memory is free.
func (s *sink) flushInBackground(done func()) error {
	if err := s.wait(); err != nil {
		done()
		return err
	}
	pieces := s.queued
	s.queued = nil
	s.pending.Go(func() error {
		defer done()
		return s.writePieces(pieces)
	})
	return nil
}

func (s *sink) drain() error {
	if s.wait() == nil {
		s.err, s.queued = s.writePieces(s.queued), nil
	}
	return s.err
}

// Write puts data after everything queued. A panic in the output must fail the sink, since
// the stream that calls this recovers, and nobody then knows how much was written.
func (s *sink) Write(data []byte) (n int, _ error) {
	s.err = task.Catch(func() (err error) {
		err = s.drain()
		if err == nil {
			n, err = s.buffered.Write(data)
		}
		return err
	})
	s.offset += int64(n)
	return n, s.err
}

func (s *sink) flush() error {
	if s.drain() == nil {
		s.err = s.buffered.Flush()
	}
	return s.err
}

func (s *sink) writePieces(pieces []piece) error {
	for _, p := range pieces {
		if err := s.writePiece(p); err != nil {
			return err
		}
	}
	return nil
}

// rangeCopier is a source that can copy without passing through this process.
type rangeCopier interface {
	CopyTo(w io.Writer, offset, size int64) error
}

func (s *sink) writePiece(p piece) error {
	const worthACall = 32 << 10
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if p.source == nil {
		// A file system takes a few large writes at round offsets much faster than one for
		// each page, which more than pays for the copy.
		_, err := s.buffered.Write(p.data)
		return err
	}
	if copier, ok := p.source.ReaderAt.(rangeCopier); ok && p.size >= worthACall {
		return s.copyRange(copier, p)
	}
	for end := p.offset + p.size; p.offset < end; {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		// Steps end at round offsets of the source, so that whole blocks are discarded.
		size := min(end-p.offset, sinkBufferSize-p.offset%sinkBufferSize)
		if int64(s.buffered.Available()) < size {
			if err := s.buffered.Flush(); err != nil {
				return err
			}
		}
		room := s.buffered.AvailableBuffer()[:size]
		if err := readFull(p.source, room, p.offset); err != nil {
			return err
		}
		if _, err := s.buffered.Write(room); err != nil {
			return err
		}
		if spooled, ok := p.source.ReaderAt.(spoolFile); ok && p.size >= worthACall {
			spooled.discard(p.offset, size)
		}
		p.offset += size
	}
	return nil
}

// copyRange gives a server a range whole, and the kernel a step at a time, so
// that it can be stopped.
func (s *sink) copyRange(copier rangeCopier, p piece) error {
	if err := s.buffered.Flush(); err != nil {
		return err
	}
	if _, local := copier.(cloner); !local {
		return copier.CopyTo(s.out, p.offset, p.size)
	}
	const step = 32 << 20
	for end := p.offset + p.size; p.offset < end; {
		size := min(end-p.offset, step-p.offset%step)
		if err := cmp.Or(copier.CopyTo(s.out, p.offset, size), s.ctx.Err()); err != nil {
			return err
		}
		p.offset += size
	}
	return nil
}

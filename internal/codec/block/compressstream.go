package block

import (
	"bytes"
	"cmp"
	"fmt"
	"hash"
	"io"
	"math"
	"runtime"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/task"
)

// Input is the content of a block that is streamed: Head, and then Body.
type Input struct {
	Head []byte
	// Body is read to its end, which must come after exactly Size bytes.
	Body io.Reader
	Size int64
	// Hash, unless nil, is given the bytes of Body that are compressed.
	Hash hash.Hash
	// Reuse, unless nil, has frames of Body that need no compressing.
	Reuse *Reuse
	// Holes, unless nil, has stretches of Body that need no reading. Only zstd uses it.
	Holes *Holes
}

// Holes lets a stream pass over the holes of its body.
type Holes struct {
	// Skip moves the body, which is at off, to its next data, and returns the
	// stretch of that. At the end it returns the body's size twice.
	Skip func(off int64) (start, end int64, err error)
	// Skipped counts the bytes that were passed over.
	Skipped int64
}

// Stream writes the block that Append would, in bounded memory and, but for brotli
// and lz4_raw, on all cores. Under Reuse or Holes its frames may end in other places.
func (c *Compressor) Stream(w io.Writer, input Input) (written int64, err error) {
	size := int64(len(input.Head)) + input.Size
	if input.Size < 0 || size > c.maxSize {
		return 0, fmt.Errorf("a %v block cannot hold %d bytes, only up to %d; choose zstd", c.codec, size, c.maxSize)
	}
	out := &limitedWriter{w: w, stated: Unknown, limit: math.MaxInt64}
	in := &exactReader{r: io.MultiReader(bytes.NewReader(input.Head), input.Body), size: size, stop: size}
	if c.codec != Zstd {
		input.Holes = nil
	}
	if c.serial != nil {
		err = c.streamSerial(out, in, input.hasher())
	} else {
		err = c.pieces.stream(out, in, input)
	}
	return out.count, err
}

// hasher returns a function to call with all of the input, in order.
func (in Input) hasher() func([]byte) {
	head := len(in.Head)
	return func(plain []byte) {
		skip := min(head, len(plain))
		head -= skip
		if in.Hash != nil {
			in.Hash.Write(plain[skip:])
		}
	}
}

func (c *Compressor) streamSerial(w io.Writer, in *exactReader, hash func([]byte)) error {
	buf := newScratch(batchSize)
	defer buf.release()
	encoder := c.serial(w)
	for first := true; first || !in.done(); first = false {
		n, err := in.fill(buf.bytes)
		if err != nil {
			return err
		}
		hash(buf.bytes[:n])
		if _, err := encoder.Write(buf.bytes[:n]); err != nil {
			return err
		}
	}
	return encoder.Close()
}

// A stream is read in batches of pieces, each compressed by one goroutine. Reading,
// hashing and writing must each go in order, and so each has a goroutine too.
const (
	batchSize  = 1 << 20 // at least any format's longest piece
	maxBatches = 16      // in flight, however many cores there are
)

// batch is a hole, and then some pieces. It may lack either.
type batch struct {
	hole          int64
	plain, stored *scratch
	ends          []position // of its pieces
	old           []piece    // for each of them, the frame that is reused or the zero piece
	encoded       task.Group
	hashed        chan error
}

func newBatch(hole int64) *batch {
	return &batch{hole: hole, plain: newScratch(batchSize), stored: newScratch(batchSize), hashed: make(chan error, 1)}
}

func (f *pieceFormat) stream(w *limitedWriter, in *exactReader, input Input) error {
	envelope, hash := f.newEnvelope(), input.hasher()
	if _, err := w.Write(envelope.begin(nil, in.size)); err != nil {
		return err
	}
	queue := make(chan *batch, min(runtime.GOMAXPROCS(0)+2, maxBatches))
	unhashed := make(chan *batch, cap(queue)+1)
	// A stage goes on taking batches after a failure or a panic, or the others would wait for it.
	var stages task.Group
	stages.Go(func() error {
		for b := range unhashed {
			b.hashed <- task.Catch(func() error {
				if input.Hash != nil {
					checksum.WriteZeros(input.Hash, b.hole)
				}
				hash(b.plain.bytes)
				return nil
			})
		}
		return nil
	})
	var failed atomic.Bool
	stages.Go(func() (err error) {
		for b := range queue {
			err = cmp.Or(err, b.encoded.Wait(), <-b.hashed)
			if err == nil {
				err = task.Catch(func() error { return b.write(w, envelope, input.Reuse) })
			}
			failed.Store(err != nil)
			b.plain.release()
			b.stored.release()
		}
		return err
	})
	err := task.Catch(func() error {
		return f.readBatches(in, input, &failed, func(b *batch) {
			b.encoded.Go(func() error { b.encode(f, input.Reuse); return nil })
			unhashed <- b
			queue <- b
		})
	})
	close(unhashed)
	close(queue)
	err = cmp.Or(err, stages.Wait())
	if err == nil {
		_, err = w.Write(envelope.end(nil))
	}
	return err
}

func (f *pieceFormat) readBatches(in *exactReader, input Input, stop *atomic.Bool, yield func(*batch)) error {
	if input.Holes == nil || input.Size == 0 {
		return f.readStretch(in, input, 0, stop, yield)
	}
	head := int64(len(input.Head))
	for off := int64(0); off < input.Size && !stop.Load(); {
		start, end, err := input.Holes.Skip(off)
		if err == nil && start > off && in.read < head {
			in.stop = head
			err = f.readStretch(in, input, 0, stop, yield)
		}
		if err != nil {
			return err
		}
		hole := start - off
		input.Holes.Skipped += hole
		in.read += hole
		in.stop = head + end
		off = end
		if err := f.readStretch(in, input, hole, stop, yield); err != nil {
			return err
		}
	}
	return nil
}

// readStretch yields a hole, which may be empty, and the input up to in.stop.
func (f *pieceFormat) readStretch(in *exactReader, input Input, hole int64, stop *atomic.Bool, yield func(*batch)) error {
	var uncut []byte
	inBody := in.read - int64(len(input.Head))
	for first := true; first || !in.done() && !stop.Load(); first = false {
		b := newBatch(hole)
		hole = 0
		carried := copy(b.plain.bytes, uncut)
		n, err := in.fill(b.plain.bytes[carried:])
		if err != nil {
			return err
		}
		plain := b.plain.bytes[:carried+n]
		cut := 0
		// An empty input is one empty piece: decoders refuse a block with none.
		for in.size == 0 && len(b.ends) == 0 || len(plain)-cut >= f.longest || in.done() && cut < len(plain) {
			length, old := input.Reuse.cut(f, plain[cut:], inBody)
			cut, inBody = cut+length, inBody+int64(length)
			b.ends, b.old = append(b.ends, position{plain: int64(cut)}), append(b.old, old)
		}
		uncut, b.plain.bytes = append(uncut[:0], plain[cut:]...), plain[:cut]
		yield(b)
	}
	return nil
}

func (b *batch) encode(f *pieceFormat, reuse *Reuse) {
	stored := b.stored.bytes[:0]
	var start int64
	for i, end := range b.ends {
		plain := b.plain.bytes[start:end.plain]
		var reused bool
		stored, reused = reuse.appendFrame(stored, b.old[i], plain)
		if !reused {
			stored, b.old[i] = f.encode(stored, plain), piece{}
		}
		b.ends[i].stored, start = int64(len(stored)), end.plain
	}
	b.stored.bytes = stored
}

func (b *batch) write(w *limitedWriter, envelope envelope, reuse *Reuse) error {
	err := writeHole(w, envelope, b.hole)
	var start position
	var written int64
	flush := func(end int64) {
		if err == nil && end > written {
			_, err = w.Write(b.stored.bytes[written:end])
		}
	}
	for i, end := range b.ends {
		envelope.note(b.plain.bytes[start.plain:end.plain], int(end.stored-start.stored))
		if b.old[i] != (piece{}) {
			flush(start.stored)
			if err == nil {
				err = reuse.write(w, b.stored.bytes[start.stored:end.stored], b.old[i])
			}
			written = end.stored
		}
		start = end
	}
	flush(start.stored)
	return err
}

// exactReader reads an input that must hold exactly size bytes.
type exactReader struct {
	r          io.Reader
	size, read int64
	stop       int64 // where the next hole starts, or the size
}

func (e *exactReader) done() bool { return e.read == e.stop }

// fill reads as much of what is left before stop as fits in p. With the last of
// the input, it reads on to its end, where a reader may report a late failure.
func (e *exactReader) fill(p []byte) (int, error) {
	p = p[:min(int64(len(p)), e.stop-e.read)]
	var beyond [1]byte
	for rest := p; len(rest) > 0 || e.read == e.size; {
		into := rest
		if e.read == e.size {
			into = beyond[:]
		}
		n, err := e.r.Read(into)
		e.read += int64(n)
		switch {
		case err != nil && err != io.EOF:
			return 0, err
		case e.read > e.size:
			return 0, fmt.Errorf("the input holds more than the %d bytes expected", e.size)
		case err == io.EOF && e.read < e.size:
			return 0, fmt.Errorf("the input ended after %d of %d bytes: %w", e.read, e.size, io.ErrUnexpectedEOF)
		case err == io.EOF:
			return len(p), nil
		}
		rest = rest[n:]
	}
	return len(p), nil
}

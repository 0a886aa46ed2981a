package source

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// needsAwait reports whether a call could be stuck on a server when ctx ends.
func (s *Source) needsAwait(ctx context.Context) bool { return s.usesServer && ctx.Done() != nil }

// await makes a call under a context that never ends, and waits until ctx does.
// So the caller is free at once, and what others share is still loaded whole.
func await[T any](ctx context.Context, call func(context.Context) (T, error)) (none T, err error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	return task.Await(ctx, func() (T, error) { return call(context.Background()) })
}

func awaitDone(ctx context.Context, call func(context.Context) error) error {
	_, err := await(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
	return err
}

var readBuffers = sync.Pool{New: func() any { return new([]byte) }}

// awaitRead reads into a buffer that a read which was given up on can keep.
func (s *Source) awaitRead(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	buffer := readBuffers.Get().(*[]byte)
	*buffer = slices.Grow((*buffer)[:0], len(p))[:len(p)]
	n, err := await(ctx, func(ctx context.Context) (int, error) { return s.ReadAt(ctx, id, *buffer, off) })
	copy(p, (*buffer)[:n])
	if err == nil {
		readBuffers.Put(buffer)
	}
	return n, err
}

// awaitList fetches entries in batches, since only the caller's goroutine may yield.
func (s *Source) awaitList(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	const batchSize = 256
	for {
		batch, err := await(ctx, func(ctx context.Context) (batch []view.Entry, err error) {
			err = s.List(ctx, dir, from, func(e view.Entry) bool {
				batch = append(batch, e)
				return len(batch) < batchSize
			})
			return batch, err
		})
		for _, e := range batch {
			if !yield(e) {
				return nil
			}
		}
		if err != nil || len(batch) < batchSize {
			return err
		}
		from = batch[batchSize-1].Next
	}
}

// gate stands between a Write and the contents and outputs of its caller. It
// shuts when ctx ends, so that a Write which was given up on touches none of them.
type gate struct {
	ctx   context.Context
	inUse sync.RWMutex
}

func pass[T any](g *gate, call func() (T, error)) (none T, err error) {
	g.inUse.RLock()
	defer g.inUse.RUnlock()
	if err := g.ctx.Err(); err != nil {
		return none, err
	}
	return call()
}

// drain waits for the calls that have passed.
func (g *gate) drain() {
	g.inUse.Lock()
	defer g.inUse.Unlock()
}

type gatedContent struct {
	gate    *gate
	content io.ReaderAt
	size    int64
}

func (c gatedContent) ReadAt(p []byte, off int64) (int, error) {
	return pass(c.gate, func() (int, error) { return c.content.ReadAt(p, off) })
}

func (c gatedContent) Data(off int64) (start, end int64, err error) {
	start, err = pass(c.gate, func() (start int64, err error) {
		start, end, err = view.DataIn(c.content, c.size, off)
		return start, err
	})
	return start, end, err
}

type gatedOutput struct {
	gate    *gate
	out     view.Output
	written int64
}

func (o *gatedOutput) Write(p []byte) (int, error) {
	n, err := pass(o.gate, func() (int, error) { return o.out.Write(p) })
	o.written += int64(n)
	return n, err
}

// Written tells an object in S3 where a copy of its bytes goes, so that the upload can have
// the server copy them.
func (o *gatedOutput) Written() int64 { return o.written }

func (o *gatedOutput) Finish(name string) error {
	_, err := pass(o.gate, func() (struct{}, error) { return struct{}{}, o.out.Finish(name) })
	return err
}

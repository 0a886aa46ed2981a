package job

import (
	"context"
	"io"
	"math/bits"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/source"
)

// SharedBytes measures how many of newer's stored bytes older has too, as a
// deduplicating store would find them: in small content-defined pieces.
func SharedBytes(ctx context.Context, older, newer *source.Source) (shared, total int64, err error) {
	files, err := older.Files()
	if err != nil {
		return 0, 0, err
	}
	var size int64
	for _, f := range files {
		size += f.Object.Info().Size
	}
	// Pieces are 2 KiB on average, or as much larger as keeps their number bounded.
	const maxPieces = 1 << 21
	cutter := newCutter(max(11, bits.Len64(uint64(size/maxPieces))))
	known := map[uint64]struct{}{}
	if err := eachPiece(ctx, older, cutter, func(sum uint64, _ int64) { known[sum] = struct{}{} }); err != nil {
		return 0, 0, err
	}
	err = eachPiece(ctx, newer, cutter, func(sum uint64, size int64) {
		if _, ok := known[sum]; ok {
			shared += size
		}
		total += size
	})
	return shared, total, err
}

// cutter ends a piece where a gear hash has its top bits clear.
type cutter struct {
	gear [256]uint64
	bits int
}

func newCutter(bits int) *cutter {
	c, random := &cutter{bits: bits}, rand.NewPCG(1, 2)
	for i := range c.gear {
		c.gear[i] = random.Uint64()
	}
	return c
}

func eachPiece(ctx context.Context, s *source.Source, c *cutter, visit func(sum uint64, size int64)) error {
	files, err := s.Files()
	if err != nil {
		return err
	}
	buffer := make([]byte, 1<<20)
	for _, f := range files {
		w := pieceWriter{ctx: ctx, cutter: c, sum: xxhash.New(), visit: visit}
		if _, err := io.CopyBuffer(&w, io.NewSectionReader(f.Object, 0, f.Object.Info().Size), buffer); err != nil {
			return err
		}
		visit(w.sum.Sum64(), w.size)
	}
	return nil
}

type pieceWriter struct {
	ctx     context.Context
	cutter  *cutter
	visit   func(sum uint64, size int64)
	sum     *xxhash.Digest
	rolling uint64
	size    int64
}

func (w *pieceWriter) Write(data []byte) (int, error) {
	start, rolling, shift := 0, w.rolling, 64-w.cutter.bits
	least := int64(1) << (w.cutter.bits - 3)
	for i, b := range data {
		rolling = rolling<<1 + w.cutter.gear[b]
		if size := w.size + int64(i+1-start); rolling>>shift == 0 && size >= least {
			_, _ = w.sum.Write(data[start : i+1]) // a hash cannot fail
			w.visit(w.sum.Sum64(), size)
			w.sum.Reset()
			start, w.size = i+1, 0
		}
	}
	_, _ = w.sum.Write(data[start:])
	w.rolling, w.size = rolling, w.size+int64(len(data)-start)
	return len(data), w.ctx.Err()
}

package job

import (
	"context"
	"io"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/gear"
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
	pieceBits := max(11, bits.Len64(uint64(size/maxPieces)))
	known := map[uint64]struct{}{}
	if err := eachPiece(ctx, older, pieceBits, func(sum uint64, _ int64) { known[sum] = struct{}{} }); err != nil {
		return 0, 0, err
	}
	err = eachPiece(ctx, newer, pieceBits, func(sum uint64, size int64) {
		if _, ok := known[sum]; ok {
			shared += size
		}
		total += size
	})
	return shared, total, err
}

// eachPiece cuts a source's files into pieces of about 1<<pieceBits bytes.
func eachPiece(ctx context.Context, s *source.Source, pieceBits int, visit func(sum uint64, size int64)) error {
	files, err := s.Files()
	if err != nil {
		return err
	}
	buffer := make([]byte, 1<<20)
	for _, f := range files {
		w := pieceWriter{ctx: ctx, bits: pieceBits, sum: xxhash.New(), visit: visit}
		if _, err := io.CopyBuffer(&w, io.NewSectionReader(f.Object, 0, f.Object.Info().Size), buffer); err != nil {
			return err
		}
		visit(w.sum.Sum64(), w.size)
	}
	return nil
}

type pieceWriter struct {
	ctx     context.Context
	bits    int
	visit   func(sum uint64, size int64)
	sum     *xxhash.Digest
	rolling uint64
	size    int64
}

func (w *pieceWriter) Write(data []byte) (int, error) {
	table, shortest := gear.Default(), int64(1)<<(w.bits-3)
	for rest := data; len(rest) > 0; {
		tooSoon := int(min(max(shortest-1-w.size, 0), int64(len(rest))))
		hash, n, isCut := table.Find(table.Roll(w.rolling, rest[:tooSoon]), 1<<(64-w.bits), rest[tooSoon:])
		n += tooSoon
		_, _ = w.sum.Write(rest[:n]) // a hash cannot fail
		w.rolling, w.size, rest = hash, w.size+int64(n), rest[n:]
		if isCut {
			w.visit(w.sum.Sum64(), w.size)
			w.sum.Reset()
			w.size = 0
		}
	}
	return len(data), w.ctx.Err()
}

package parquet

import "io"

// XFS and Btrfs can share a range between two files if it starts at the same place
// within a block in both. So zeros go before a row group or a self-reference that
// is mostly copied. They are never copied in turn, so they do not pile up.

// worthAligning is the length of the shortest copy that gets padding.
const worthAligning = 1 << 20

// cloner is a source on this machine.
type cloner interface {
	// CloneSize is the size of the blocks that it can share with w, or 0.
	CloneSize(w io.Writer) int64
}

// align pads the output for a range that will come so many bytes after the padding.
func (s *sink) align(p piece, after int64) {
	if p.source == nil {
		return
	}
	size, known := s.cloneSizes[p.source]
	if local, ok := p.source.ReaderAt.(cloner); ok && !known && s.wait() == nil {
		size = local.CloneSize(s.out)
		s.cloneSizes[p.source] = size
	}
	if size == 0 {
		return
	}
	if padding := ((p.offset-s.offset-after)%size + size) % size; padding > 0 {
		s.queue(inMemory(make([]byte, padding)))
	}
}

// alignRowGroup pads the output for the longest copy in the open row group.
func (w *Writer) alignRowGroup() {
	var pieces []piece
	for _, c := range w.columns {
		for _, page := range append([]*writtenPage{c.dictionaryPage}, c.pages...) {
			for i := 0; page != nil && i < len(page.pieces); i++ {
				pieces = appendPiece(pieces, page.pieces[i])
			}
		}
	}
	var longest piece
	var at, longestAt int64
	for _, p := range pieces {
		if p.source != nil && p.source != &w.spool.source && p.size > longest.size {
			longest, longestAt = p, at
		}
		at += p.size
	}
	if longest.size >= worthAligning {
		w.sink.align(longest, longestAt)
	}
}

// alignSelfReference pads the output for one that is long, or that leads a long
// run of them up to a chunk.
func (w *Writer) alignSelfReference(from *Chunk, offset, size int64) {
	if size >= worthAligning || !w.copiedAhead && from.start-offset >= worthAligning {
		w.sink.align(piece{source: from.file.source, offset: offset}, 0)
	}
	w.copiedAhead = true
}

package parquet

// A chunk of ours that stays whole is copied by its page index alone. None of its
// pages is read, so a remote one is not fetched and a damaged one stays as it is.

// startChunkRun notes rows that are all of a chunk, and reports whether it did. They
// are copied as one if no other rows follow.
func (c *ColumnWriter) startChunkRun(from *Cursor, first, count int64) bool {
	if c.run.from != nil || len(c.pages) > 0 || c.open.entries > 0 || c.cipher != nil ||
		!from.file.HasDigests() || from.file.origins != nil || from.enter(first) != nil {
		return false
	}
	chunk := from.chunk
	if first != from.chunkRow || count != chunk.rows() || !c.storesLike(chunk) ||
		!chunk.hasOffsetIndex() || c.options.Bounds && !chunk.hasColumnIndex() {
		return false
	}
	c.run = copyRun{from: from, chunk: chunk, first: first, next: first + count, end: first + count, whole: true}
	return true
}

// splitChunkRun takes the rows that startChunkRun noted page by page, after all.
func (c *ColumnWriter) splitChunkRun() error {
	if !c.run.whole {
		return nil
	}
	r := c.takeRun()
	return c.copyPages(r.from, r.first, r.end)
}

// copyChunkRun copies the chunk that startChunkRun noted, unless its index cannot be read.
func (c *ColumnWriter) copyChunkRun() {
	from := c.run.chunk
	pages, err := from.allPages()
	if err == nil {
		_, err = from.Bounds()
	}
	if err != nil || from.file.checkRange(from.start, pages[len(pages)-1].offset+pages[len(pages)-1].size-from.start) != nil {
		return
	}
	copied := func(offset, size, firstRow int64) *writtenPage {
		c.writer.stats.Copied += size
		return &writtenPage{firstRow: firstRow, size: size, pieces: []piece{{source: from.file.source, offset: offset, size: size}}}
	}
	c.run, c.chunkState = copyRun{}, chunkState{rows: from.rows(), entries: from.meta.NumValues, origin: from, inOrder: len(pages), unread: true}
	if pages[0].offset > from.start {
		c.dictionaryPage = copied(from.start, pages[0].offset-from.start, 0)
	}
	for _, p := range pages {
		c.pages = append(c.pages, copied(p.offset, p.size, p.firstRow))
	}
}

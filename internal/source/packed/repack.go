package packed

import (
	"context"
	"reflect"
	"sync"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/task"
)

// Predecessor is a table that a new pack of the same tree replaces. The new table takes
// from it each payload that has not changed, so that a page of such payloads is copied
// instead of being compressed again.
type Predecessor struct {
	reader  *reader
	next    int64 // the first row that no entry has passed
	cursors map[*shard]*cursors
	sums    linkedSums
	// isIntact checks a row group, once. Packing again must mend a damaged table, and
	// copied pages are not looked into.
	isIntact map[*group]func() bool
	checking task.Group
	stop     context.CancelFunc
}

// Predecessor returns nil if the plan would not write the table's pages as they are.
func (t *Table) Predecessor(ctx context.Context, plan Plan) *Predecessor {
	old, err := t.Plan()
	if err != nil || !samePages(old.Options, plan.Options) {
		return nil
	}
	p := &Predecessor{reader: &reader{table: t}, cursors: map[*shard]*cursors{}, sums: linkedSums{}, isIntact: map[*group]func() bool{}}
	ctx, p.stop = context.WithCancel(ctx)
	for _, g := range t.groups {
		p.isIntact[g] = sync.OnceValue(func() bool { return g.hasIntactPayloads(ctx) })
	}
	p.checking.Go(func() error {
		for _, g := range t.groups {
			p.isIntact[g]()
		}
		return nil
	})
	return p
}

// Close ends the reading of the table. The Predecessor may be nil.
func (p *Predecessor) Close() {
	if p != nil {
		p.stop()
		_ = p.checking.Wait() // a panic comes again to whoever needs that row group
	}
}

func samePages(a, b schema.Options) bool {
	return a.Format == b.Format && a.Chunking == b.Chunking &&
		reflect.DeepEqual(a.Threshold(), b.Threshold()) && reflect.DeepEqual(a.WriterOptions(), b.WriterOptions())
}

func (g *group) hasIntactPayloads(ctx context.Context) bool {
	for _, column := range g.shard.payload.Node.Columns() {
		chunk, err := g.shard.Chunk(g.index, column)
		if err != nil || !chunk.IsIntact(ctx) {
			return false
		}
	}
	return true
}

// reusePayload gives an entry the payload of the old row with its path, if that is the same. A
// row without a payload is reused too, since it lies in the same pages.
func (p *Predecessor) reusePayload(e *Entry, plan *Plan) error {
	row, found := p.advanceTo(keyOf(e.Path))
	if !found {
		return nil
	}
	r := p.reader
	old := oldRow{length: e.length(), sum: notAnAnchor}
	stored := string(r.cell(schema.ChecksumColumn, row).Value)
	old.isNull = stored == "" && (r.kind(row) != syscall.S_IFREG || r.isDuplicate(row))
	isSame := old.isNull
	if e.sameAs == nil && e.Attr.Mode&syscall.S_IFMT == syscall.S_IFREG {
		isSame = r.length(row) == old.length && r.isInline(row) && !plan.IsExternal(old.length) &&
			string(r.contentType(row)) == e.Payload.ContentType
		if isSame {
			sum, err := p.sums.of(e.Payload, e.Attr.Link)
			if err != nil {
				return err
			}
			isSame = sum == stored
		}
		old.weight, old.sum = old.length, checksum.SHA256([]byte(stored))
	}
	if !isSame || r.err != nil {
		return nil
	}
	s := r.table.shardOf(row)
	old.row = row - s.firstRow
	if !p.isIntact[s.groups[s.RowGroupOf(old.row)]]() {
		return nil
	}
	if p.cursors[s] == nil {
		p.cursors[s] = &cursors{values: s.Values.Cursor(s.payload)}
	}
	old.from = p.cursors[s]
	e.copyFrom = &old
	return nil
}

// advanceTo finds nothing more once the table has failed to read.
func (p *Predecessor) advanceTo(key sortKey) (row int64, found bool) {
	for r := p.reader; p.next < r.table.rows && r.err == nil; p.next++ {
		if order := r.key(p.next).compare(key); order >= 0 {
			return p.next, order == 0
		}
	}
	return 0, false
}

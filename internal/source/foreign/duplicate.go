package foreign

import (
	"crypto/sha256"
	"sync"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/schema"
)

// A tree that was packed with --dedupe may be read by its rows, or have been through
// another engine. Its order cannot be relied on then, so a duplicate's bytes are found by
// their checksum, in any row of any shard.

// holders is the rows of a table that have bytes, by the hash of their checksum's text.
type holders struct {
	table *Table

	mu   sync.Mutex
	rows map[[sha256.Size]byte]holder // nil until a duplicate is opened
}

type holder struct {
	shard, payload int
	row            int64
}

// holdsOriginals is true of the payload group of a tree, which may also have duplicates.
func (p *payload) holdsOriginals() bool {
	return p.Node == p.file.Schema().Root().Child(schema.PayloadField) && len(p.Lists) == 0 && p.Checksum != nil
}

// duplicate describes the file of a row that has no value of its own, if it is one.
func (r *reader) duplicate(row int64) (values []filevalue.Value, err error) {
	if r.sameAs == nil {
		return nil, nil
	}
	text := func(n *parquet.Node) string {
		if err != nil || n == nil || n.MaxRep() > 0 || n.Type != parquet.ByteArray {
			return ""
		}
		var entries []parquet.Entry
		entries, err = r.columnOf(n).cursor.Row(row)
		if err != nil {
			return ""
		}
		return string(entries[0].Value)
	}
	if sum := text(r.sameAs); sum != "" {
		values = []filevalue.Value{{Row: row, Placement: filevalue.Inline, Checksum: sum, ContentType: text(r.sameAs.Parent().Child("content_type"))}}
	}
	return values, err
}

// valuesOf is the values of a row, or else its duplicate.
func (r *reader) valuesOf(row int64) (values []filevalue.Value, isDuplicate bool, err error) {
	values, err = r.values.Row(row)
	if err != nil || len(values) > 0 {
		return values, false, err
	}
	values, err = r.duplicate(row)
	return values, len(values) > 0, err
}

func (r *reader) openDuplicate(sum string) (content, error) {
	p, row, err := r.file.holders.find(sum)
	if err != nil {
		return nil, err
	}
	if p != nil {
		cursor := p.file.Values.Cursor(p.Column)
		values, err := cursor.Row(row)
		if err != nil {
			return nil, err
		}
		if len(values) > 0 {
			return p.file.open(p.Column, cursor, values[0])
		}
	}
	return nil, corrupt.Errorf("row %d of %s: it is a duplicate, and the row that has its bytes is not in this table; "+
		"open all of the table as it was packed, or run %v before rows are taken from it", r.row, r.file.Name(), setting.Dedupe.To("false").In("convert"))
}

// find returns nil if no row has the bytes.
func (h *holders) find(sum string) (_ *payload, row int64, _ error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.rows == nil {
		rows := map[[sha256.Size]byte]holder{}
		for shard := range h.table.sources {
			if err := h.addShard(shard, rows); err != nil {
				return nil, 0, err
			}
		}
		h.rows = rows
	}
	found, ok := h.rows[sha256.Sum256([]byte(sum))]
	if !ok {
		return nil, 0, nil
	}
	s, err := h.table.shard(found.shard)
	if err != nil {
		return nil, 0, err
	}
	return s.payloads[found.payload], found.row, nil
}

func (h *holders) addShard(shard int, rows map[[sha256.Size]byte]holder) error {
	s, err := h.table.shard(shard)
	if err != nil {
		return err
	}
	for _, p := range s.payloads {
		if !p.holdsOriginals() {
			continue
		}
		sums := s.Cursor(p.Checksum)
		for row := range s.Rows() {
			entries, err := sums.Row(row)
			if err != nil && !isLasting(err) {
				return err
			}
			if err == nil && len(entries[0].Value) > 0 {
				rows[sha256.Sum256(entries[0].Value)] = holder{shard, p.number, row}
			}
		}
	}
	return nil
}

package foreign

import (
	"crypto/sha256"
	"sync"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/parquet"
)

// A tree that was packed with --dedupe may be read by its rows, or have been through
// another engine. Its order cannot be relied on then, so a duplicate's bytes are found by
// their checksum, in any row of any shard.

// holders is the rows of a table that have bytes, by the hash of their checksum's text.
type holders struct {
	payloads []*payload

	mu   sync.Mutex
	rows map[[sha256.Size]byte]holder // nil until a duplicate is opened
}

type holder struct {
	payload *payload
	row     int64
}

// joinHolders lets the payload group of a tree have duplicates, and hold their bytes.
func (t *table) joinHolders(p *payload) {
	if p.Node != p.file.Schema().Root().Child(schema.PayloadField) || len(p.lists) > 0 || p.Checksum == nil {
		return
	}
	if t.holders == nil {
		t.holders = new(holders)
	}
	t.holders.payloads = append(t.holders.payloads, p)
	if p.sameAs = schema.SameAs(p.file.Schema()); p.sameAs != nil {
		p.holders = t.holders
	}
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
		if entries, err = r.columnOf(n).cursor.Row(row); err != nil {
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
	if values, err = r.values.Row(row); err != nil || len(values) > 0 {
		return values, false, err
	}
	values, err = r.duplicate(row)
	return values, len(values) > 0, err
}

func (r *reader) openDuplicate(sum string) (content, error) {
	found, err := r.holders.find(sum)
	if err != nil {
		return nil, err
	}
	if p := found.payload; p != nil {
		cursor := p.file.Values.Cursor(p.Column)
		values, err := cursor.Row(found.row)
		if err != nil {
			return nil, err
		}
		if len(values) > 0 {
			return p.file.open(p.Column, cursor, values[0])
		}
	}
	return nil, corrupt.Errorf("row %d of %s: it is a duplicate, and the row that has its bytes is not in this table; "+
		"open all of the table as it was packed, or run `parquetfs convert --dedupe=false` before rows are taken from it", r.row, r.file.Name())
}

func (h *holders) find(sum string) (holder, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.rows == nil {
		rows := map[[sha256.Size]byte]holder{}
		for _, p := range h.payloads {
			sums := p.file.Cursor(p.Checksum)
			for row := range p.file.Rows() {
				if entries, err := sums.Row(row); err == nil && len(entries[0].Value) > 0 {
					rows[sha256.Sum256(entries[0].Value)] = holder{p, row}
				} else if err != nil && !isLasting(err) {
					return holder{}, err
				}
			}
		}
		h.rows = rows
	}
	return h.rows[sha256.Sum256([]byte(sum))], nil
}

package foreign

import (
	"fmt"
	"path"
	"slices"
)

// rowsAfter counts the rows that a shard will have.
func (r *revision) rowsAfter(e *shardEditor) int64 {
	return e.file.Rows() - int64(len(r.dropped(e))) + int64(len(r.arrivals[e]))
}

// refill gives a shard that loses all its rows the next row of its table, since
// `datasets` fails on an empty shard before others, and a removed one would leave a
// gap in their numbers. The rows keep their order.
func (r *revision) refill(p *part) {
	grows := r.arrivals[p.editors[p.shards[len(p.shards)-1]]] != nil
	for i, s := range p.shards {
		empty := p.editors[s]
		if r.edited[empty] == nil && !grows || r.rowsAfter(empty) > 0 {
			continue
		}
		next := slices.IndexFunc(p.shards[i+1:], func(s *shard) bool { return r.rowsAfter(p.editors[s]) > 0 })
		if next < 0 {
			return
		}
		donor := p.editors[p.shards[i+1+next]]
		if !donor.hasColumnsOf(empty) || path.Dir(donor.stored) != path.Dir(empty.stored) {
			r.remarks = append(r.remarks, fmt.Sprintf("%s has no rows left, and datasets may refuse it; remove it after unmounting", empty.file.Name()))
			continue
		}
		row := r.takeFirstRow(donor)
		row.to, r.arrivals[empty] = empty, []*rowEdit{row}
	}
}

func (r *revision) takeFirstRow(e *shardEditor) (row *rowEdit) {
	key := rowKey{e, 0}
	for r.rows[key] != nil && r.rows[key].leavesShard() {
		key.row++
	}
	if key.row == e.file.Rows() {
		row, r.arrivals[e] = r.arrivals[e][0], r.arrivals[e][1:]
		return row
	}
	if r.rows[key] == nil {
		r.rows[key] = &rowEdit{from: e, row: key.row}
	}
	if at, found := slices.BinarySearch(r.edited[e], key.row); !found {
		r.edited[e] = slices.Insert(r.edited[e], at, key.row)
	}
	return r.rows[key]
}

package packed

import (
	"errors"
	"fmt"
	"slices"

	"github.com/parquetfs/parquetfs/internal/view"
)

// changes is a set of edits in terms of rows, in order.
type changes struct {
	dropped []int64
	inserts []insert
}

// insert is an entry that goes in before a row.
type insert struct {
	// put is nil for a duplicate that nobody has edited, but whose holder has gone.
	put    *view.Put
	key    sortKey
	before int64
	// host is the row whose row group takes the entry.
	host int64
	// was is the row that the entry comes from or replaces, or noRow.
	was int64
	// Unless nil, sameAs makes it a duplicate, and takesBytesOf is the holder whose bytes it gets.
	sameAs       *sameAs
	takesBytesOf *int64
	// wantChecksum is the checksum of a new holder, by which its duplicates will know it.
	wantChecksum string
}

func (t *Table) locate(edits view.Edits) (c changes, err error) {
	r := t.reader()
	defer func() { err = errors.Join(r.release(), err) }()
	moved := map[int64]bool{}
	for _, id := range edits.Removed {
		if row := r.row(id); row != noRow {
			c.dropped = append(c.dropped, row)
		}
	}
	for i := range edits.Put {
		in := insert{put: &edits.Put[i], key: keyOf(edits.Put[i].Path), was: noRow}
		if in.put.From != 0 {
			in.was = r.row(in.put.From)
			if in.was == noRow {
				continue // a directory whose row is lost has no place for the time of an edit in it
			}
			c.dropped, moved[in.was] = append(c.dropped, in.was), true
		}
		c.inserts = append(c.inserts, in)
	}
	slices.Sort(c.dropped)
	c.dropped = slices.Compact(c.dropped) // hard links may come from one row
	slices.SortFunc(c.inserts, func(a, b insert) int { return a.key.compare(b.key) })
	for i := range c.inserts {
		in := &c.inserts[i]
		before, taken, lost := r.place(in.key)
		in.before = before
		if lost != nil {
			return c, fmt.Errorf("an edited entry is in a part of the table whose names were lost to damage: %w; move or remove that entry", lost.err)
		}
		in.host = max(in.before-1, 0)
		if taken && !c.drops(in.before) || i > 0 && c.inserts[i-1].key == in.key {
			return c, fmt.Errorf("%s: the edits give one name to two entries", t.shards[0].Name())
		}
		if taken {
			in.host = in.before
			// Editors save by replacing a file, which must keep its row's other columns.
			if in.was < 0 && !moved[in.before] {
				in.was = in.before
			}
		}
	}
	return c, nil
}

func (c changes) drops(row int64) bool {
	_, dropped := slices.BinarySearch(c.dropped, row)
	return dropped
}

// within returns the changes to a range of rows.
func (c changes) within(first, rows int64) changes {
	bound := func(row int64) (dropped, inserts int) {
		dropped, _ = slices.BinarySearch(c.dropped, row)
		inserts, _ = slices.BinarySearchFunc(c.inserts, row, func(in insert, row int64) int { return int(in.host - row) })
		return dropped, inserts
	}
	dropFrom, insertFrom := bound(first)
	dropTo, insertTo := bound(first + rows)
	return changes{c.dropped[dropFrom:dropTo], c.inserts[insertFrom:insertTo]}
}

func (c changes) empty() bool { return len(c.dropped) == 0 && len(c.inserts) == 0 }

// runsToRewrite groups the shards that change into runs of neighbours. A run
// that loses all its rows takes in a neighbour, so that no shard is left empty.
func (t *Table) runsToRewrite(c changes) (runs [][]*shard) {
	rewrite := make([]bool, len(t.shards))
	for i, p := range t.shards {
		rewrite[i] = !c.within(p.firstRow, p.Rows()).empty()
	}
	for i, p := range t.shards {
		own := c.within(p.firstRow, p.Rows())
		if rewrite[i] && len(own.inserts) == 0 && int64(len(own.dropped)) == p.Rows() && len(t.shards) > 1 {
			if i > 0 {
				rewrite[i-1] = true
			} else {
				rewrite[1] = true
			}
		}
	}
	for i, p := range t.shards {
		switch {
		case !rewrite[i]:
		case i > 0 && rewrite[i-1]:
			runs[len(runs)-1] = append(runs[len(runs)-1], p)
		default:
			runs = append(runs, []*shard{p})
		}
	}
	return runs
}

package names

import (
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/naming"
)

// renamer gives each loser the first of a~12.png, a~12~1.png and so on that is free.
//
// It need not hold every name to know which are. A name without a ~ is in no loser's
// way, and one with a single ~ only in the way of the row whose number follows.
type renamer struct {
	*Builder
	losers *losers
	taken  map[key]struct{}
	// attempts keeps a list of n equal names from costing n² tries. It is for one row.
	attempts map[place]int
	row      int64
}

// rename writes the entries again, for another round. Without sidecars it renames the entries
// that lost, and otherwise the sidecars that did.
func (b *Builder) rename(lost *losers, sidecars []string) {
	r := renamer{Builder: b, losers: lost, taken: map[key]struct{}{}, attempts: map[place]int{}}
	// A directory claimed its name before its own row was known.
	for number, own := range b.described {
		if lost.claims.Contains(loserID(number, ownName)) {
			lost.addRow(own.Row)
		}
	}
	for _, e := range b.all() {
		for _, name := range namesOf(&e.Entry, sidecars) {
			r.remember(e.Parent, name, &lost.rows)
		}
	}
	b.spare.reset()
	b.startRound()
	for number, e := range b.all() {
		for role, name := range namesOf(&e.Entry, sidecars) {
			switch {
			case !lost.claims.Contains(loserID(number, role)):
			case role == ownName:
				e.Name = r.freeName(place{e.Parent, name}, e.Row)
				e.Flags |= Displaced
			default:
				e.renameSidecar(int(role)-1, r.freeName(place{e.Parent, name}, e.Row))
			}
		}
		b.record = e.append(b.record[:0])
		b.spare.add(0, b.record)
		b.claimNames(number, &e.Entry)
	}
	b.entries, b.spare = b.spare, b.entries
}

// remember notes that a name is taken, if a loser in one of some rows could want it.
func (r *renamer) remember(parent uint32, name string, rows *roaring64.Bitmap) {
	_, mark, isMarked := strings.Cut(name, "~")
	if !isMarked {
		return
	}
	digits, _, _ := strings.Cut(mark, ".")
	row, err := strconv.ParseUint(digits, 10, 64)
	if strings.Contains(mark, "~") || err == nil && rows.Contains(row) {
		r.taken[r.keyOf(parent, name)] = struct{}{}
	}
}

func (r *renamer) freeName(wanted place, row int64) string {
	if row != r.row {
		if len(r.attempts) > 1 { // clearing takes as long as a map was ever large
			r.attempts = map[place]int{}
		}
		clear(r.attempts)
		r.row = row
	}
	for {
		name := naming.WithRow(wanted.name, row, r.attempts[wanted])
		r.attempts[wanted]++
		if _, isTaken := r.taken[r.keyOf(wanted.parent, name)]; !isTaken {
			r.remember(wanted.parent, name, &r.losers.crowded)
			return name
		}
	}
}

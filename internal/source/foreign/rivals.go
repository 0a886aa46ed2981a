package foreign

import (
	"bytes"
	"slices"
	"sort"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/parquet"
)

// A file has the same name under --where as without, so a rejected row that wants
// its name must still compete for it. To label every such row would read its
// payload, to see whether it is null and what its extension is. So each is first
// labelled by guess, from its other columns. Only the rivals, whose guess comes
// close to the name of a shown file, are labelled in earnest. They make a group of
// their own, whose entries take their names and are then hidden.

// guessedExtension stands for whichever a payload would give.
const guessedExtension = ".\x01"

// contested is the set of paths on which the names of shown files depend. It holds
// keys, which are equal for all paths that could push each other aside.
type contested struct {
	keys map[uint64]struct{}
	// byFirstDot is set if a sidecar's own stem is longer than its payload's.
	byFirstDot bool
}

// appendKeys appends the key of each directory on a path, and then its own.
func (c *contested) appendKeys(keys []uint64, path string) []uint64 {
	const (
		uncut  = 128 // so much of a stem survives any shortening
		spread = 0x9E3779B97F4A7C15
	)
	var key uint64
	for name := range strings.SplitSeq(path, "/") {
		stem, _, _ := strings.Cut(naming.Stem(name), "~")
		if c.byFirstDot {
			stem, _, _ = strings.Cut(stem, ".")
		}
		key = key*spread + xxhash.Sum64String(stem[:min(len(stem), uncut)])
		keys = append(keys, key)
	}
	return keys
}

func (t *table) contestedBy(labelled []labels) *contested {
	count := 0
	for _, some := range labelled {
		count += len(some.list)
	}
	c := &contested{keys: make(map[uint64]struct{}, count)}
	c.byFirstDot = slices.ContainsFunc(t.sidecars, func(s Sidecar) bool { return naming.Stem("x."+s.Extension) != "x" })
	add := func(keys []uint64) {
		for _, key := range keys {
			c.keys[key] = struct{}{}
		}
	}
	for name := range t.reserved {
		add(c.appendKeys(nil, name))
	}
	if t.env.Options.Metadata {
		add(c.appendKeys(nil, metadataName))
	}
	var keys []uint64
	for _, some := range labelled {
		for l, path := range some.all() {
			keys = c.appendKeys(keys[:0], path)
			own := 1
			if l.claim == madeUp { // from its place in lists, which a guess may not know
				own += len(some.group.lists)
			}
			add(keys[max(0, len(keys)-own):])
			if l.flags&(numbered|templated) == numbered {
				add(keys[:1]) // the row's own directory
			}
		}
	}
	return c
}

// labelRivals labels those of a group's rejected rows that may decide a name.
func (t *table) labelRivals(g *group, rows *selection, names func() *contested, allowance *budget) (labels, error) {
	guesser := labeller{reader: g.newReader(), template: t.template, allowance: allowance, guesses: true}
	scratch := &group{payload: g.payload, RowGroup: g.RowGroup}
	var rivals *selection
	for row := range rows.with(rejected) {
		isRival, err := guesser.isRival(scratch, row, names())
		if err != nil && !isLasting(err) {
			return labels{}, err
		}
		if isRival || err != nil {
			if rivals == nil {
				rivals = &selection{verdicts: bytes.Repeat([]verdict{rejected}, int(g.Rows))}
			}
			rivals.verdicts[row] = shown
			rivals.count++
		}
	}
	if rivals == nil {
		return labels{}, nil
	}
	return t.labelGroup(&group{payload: g.payload, RowGroup: g.RowGroup, ordinal: g.ordinal, isHidden: true}, rivals, allowance)
}

// isRival gives scratch a slot for each value that a row may have, and guesses
// their paths.
func (l *labeller) isRival(scratch *group, row int64, names *contested) (bool, error) {
	if err := l.guessSlots(scratch, row); err != nil {
		return false, err
	}
	l.group = nil // the slots are not the ones that it stood at
	for i := range scratch.slots {
		l.moveTo(scratch, i)
		path, err := l.labelSlot()
		// A directory's row gives it its attributes, if it is shown for its files.
		if err != nil || l.label.kind == directory {
			return true, err
		}
		if path = strings.TrimSuffix(path, guessedExtension[1:]); strings.Contains(path, guessedExtension[1:]) || len(path) > naming.MaxPath/2 {
			return true, nil // the extension decides more than the end of the name
		}
		l.keys = names.appendKeys(l.keys[:0], path)
		for _, key := range l.keys {
			if _, found := names.keys[key]; found {
				return true, nil
			}
		}
	}
	return false, nil
}

func (l *labeller) guessSlots(scratch *group, row int64) error {
	scratch.slots = append(scratch.slots[:0], slot{row: uint32(row)})
	isInList := func(n *parquet.Node) bool { return n.MaxRep() > 0 }
	// One slot gives the directory of a list whose values have only numbers.
	if len(l.lists) == 0 || l.template == nil && l.URI == nil && !slices.ContainsFunc(l.names, isInList) && !slices.ContainsFunc(l.lists, celltext.HasScalarKey) {
		return nil
	}
	shape, err := l.shape(scratch.FirstRow + row)
	if err != nil {
		return err
	}
	for nth := 1; nth < len(shape); nth++ {
		scratch.slots = append(scratch.slots, slot{row: uint32(row), nth: uint32(nth), rep: uint8(shape[nth].Rep)})
	}
	return l.allowance.spendList(len(shape))
}

// addMerged adds the labels of a group and of its rivals, in the order of their rows.
func (t *table) addMerged(own, rivals labels, allowance *budget) error {
	if len(rivals.list) > 0 {
		t.groups = append(t.groups, rivals.group)
		rivals.group.id = uint32(len(t.groups))
	}
	for next, other := own, rivals; len(next.list)+len(other.list) > 0; next, other = other, next {
		count := len(next.list)
		if len(other.list) > 0 {
			count = sort.Search(count, func(i int) bool { return next.rowOf(i) > other.rowOf(0) })
		}
		if err := t.addLabels(next.take(count), allowance); err != nil {
			return err
		}
	}
	return nil
}

// hideRivals hides the entries of rejected rows, but no directory that leads to
// something shown.
func (t *table) hideRivals() {
	for i := range t.entries[1:] {
		if e := &t.entries[i+1]; e.kind == implied || e.group != 0 && t.groups[e.group-1].isHidden {
			e.flags |= hidden
		}
	}
	for i := len(t.entries) - 1; i > root; i-- { // an entry comes after its directory
		if e := &t.entries[i]; e.flags&hidden == 0 {
			t.entries[e.parent].flags &^= hidden
		}
	}
}

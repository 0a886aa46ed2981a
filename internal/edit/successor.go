package edit

import (
	"cmp"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/view"
)

// pinner works out the state under which the next version shows the tree as it is now.
type pinner struct {
	*resolution
	pinned map[string]pin
	gone   map[string]bool
	tables map[string]*tableState
	// touched has the same keys as tables.
	touched map[string]*roaring64.Bitmap
	// numbers has the new number of each row that comes to a table.
	numbers       map[*row]int64
	unstoredBytes int64
}

func (r *resolution) successor(p *plan) (*state, error) {
	n := &pinner{
		resolution: r, pinned: make(map[string]pin, len(r.pins.all)), gone: maps.Clone(r.pins.gone),
		tables: map[string]*tableState{}, touched: map[string]*roaring64.Bitmap{}, numbers: map[*row]int64{},
	}
	n.followShards(p)
	for _, step := range []func() error{n.touchRows, n.keepPins, n.pinFiles, n.pinFolders} {
		if err := cmp.Or(r.ctx.Err(), step()); err != nil {
			return nil, err
		}
	}
	n.noteTemporary()
	next := &state{Pins: slices.Collect(maps.Values(n.pinned)), Gone: slices.Sorted(maps.Keys(n.gone))}
	for _, dir := range slices.Sorted(maps.Keys(n.tables)) {
		var err error
		n.tables[dir].Touched, err = n.touched[dir].ToBytes()
		if err != nil {
			return nil, err
		}
		next.Tables = append(next.Tables, *n.tables[dir])
	}
	return next, nil
}

// followShards numbers the rows of the next version's shards.
func (n *pinner) followShards(p *plan) {
	for _, out := range p.outputs {
		if out.dir == "" {
			continue
		}
		t := n.tableState(out.dir)
		next := shardState{Name: out.name, IsRaw: out.like.dialect == filevalue.Raw}
		if out.old != nil {
			var leaving []int64
			for _, r := range out.edited {
				if r.leavesShard() {
					leaving = append(leaving, r.index)
				}
			}
			next.Numbers, next.Mtime = out.old.numbers.without(leaving), instantOf(out.old.mtime)
		}
		for _, r := range out.arrivals {
			n.numbers[r] = t.NextNumber
			n.touched[out.dir].Add(uint64(t.NextNumber))
			next.Numbers = next.Numbers.add(t.NextNumber, 1)
			t.NextNumber++
		}
		t.Shards = append(t.Shards, next)
		for _, g := range p.groups {
			isRenamed := !slices.Equal(g.old, g.names[:len(g.old)])
			if isRenamed && t.FirstClasses[g.column] == nil && slices.Contains(g.shards, out.old) {
				t.FirstClasses = withEntry(t.FirstClasses, g.column, g.old)
			}
		}
	}
}

// withEntry leaves m as it is, since the last version shares it.
func withEntry(m map[string][]string, key string, value []string) map[string][]string {
	more := map[string][]string{key: value}
	maps.Copy(more, m)
	return more
}

// tableState starts the state of a table that has shards in the next version.
func (n *pinner) tableState(dir string) *tableState {
	if n.tables[dir] != nil {
		return n.tables[dir]
	}
	next, touched := tableState{Path: dir, IsNew: true}, roaring64.New()
	if t := n.tableAt[dir]; t != nil {
		next, touched = *t.tableState, t.touched.Clone()
		next.Shards, next.Reserved, next.IsReplaced = nil, slices.Clip(next.Reserved), false
		if t.names != nil {
			next.Renamed = t.names.Renamed()
		}
	}
	n.tables[dir], n.touched[dir] = &next, touched
	return &next
}

// touchRows takes each row that the edits concern out of its table's names. All its
// files are pinned instead.
func (n *pinner) touchRows() error {
	rows := map[rowID]bool{}
	for _, r := range n.rows {
		if !r.isNew {
			rows[rowID{r.shard.table.Path, r.number}] = true
		}
	}
	for _, f := range n.files {
		if f.old != nil && f.old.HasRow && (f.put != nil || f.path == "") {
			rows[f.old.Address.rowID()] = true
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(rows), rowID.compare) {
		if err := cmp.Or(n.ctx.Err(), n.touchRow(n.tableAt[id.table], id.number)); err != nil {
			return err
		}
	}
	return nil
}

func (a rowID) compare(b rowID) int {
	return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.number, b.number))
}

func (n *pinner) touchRow(t *table, number int64) error {
	shown, err := n.shownEntriesOf(n.ctx, t, number)
	if err != nil {
		return err
	}
	for _, e := range shown {
		if e.Kind != folderKind {
			n.include(e)
		}
	}
	next := n.tables[t.Path]
	if t.isTouched(number) || next == nil {
		return nil
	}
	n.touched[t.Path].Add(uint64(number))
	entries, err := n.entriesOf(t, number)
	for _, e := range entries {
		if e.Kind != folderKind {
			next.Reserved = append(next.Reserved, below(e.Path, t.Path))
		}
	}
	return err
}

// keepPins carries over those that the edits do not concern.
func (n *pinner) keepPins() error {
	isEdited := map[view.ID]bool{}
	for _, id := range n.edits.Removed {
		isEdited[id] = true
	}
	for _, put := range n.edits.Put {
		isEdited[put.From] = true
	}
	for i, p := range n.pins.all {
		if !isEdited[pinID(i)] && n.fileOf[pinID(i)] == nil {
			n.pinned[p.Path] = p
		}
	}
	vacated, err := n.vacatedFolders()
	maps.Copy(n.gone, vacated)
	return err
}

package edit

import (
	"cmp"
	"errors"
	"slices"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/card"
)

// defaultShardSize is what `datasets` uses.
const defaultShardSize = 500_000_000

// plan says what becomes of every shard.
type plan struct {
	*Changes
	// outputs holds the shards of the next version, table by table, and dropped those that go.
	outputs []*output
	dropped []*shard
	splits  []change.TableChange
	// isEmptied says that a table is left without rows, which is a problem already.
	isEmptied bool
}

// output is a shard of the next version.
type output struct {
	dir  string // of its table, or "" outside the source
	name string // in the source
	// old is the shard that it follows, or nil. like is that, or else its model.
	old, like *shard
	// edited holds, in order, the rows of old that change or leave.
	edited   []*row
	arrivals []*row
	rows     int64
	// size is an estimate until it has been written.
	size      int64
	isWritten bool
}

// plan gives each row that comes to a table a shard.
func (c *Changes) plan() (*plan, error) {
	p := &plan{Changes: c}
	edited, arrivals := map[*shard][]*row{}, map[string][]*row{}
	var newDirs []string
	for _, r := range c.rows {
		if r.leavesShard() || !r.isNew && r.hasNewValues() {
			edited[r.shard] = append(edited[r.shard], r)
		}
		if !r.arrives() {
			continue
		}
		if c.tableAt[r.to.dir] == nil && arrivals[r.to.dir] == nil {
			newDirs = append(newDirs, r.to.dir)
		}
		arrivals[r.to.dir] = append(arrivals[r.to.dir], r)
	}
	if c.delta() != nil {
		return p, p.planDelta(edited, arrivals, newDirs)
	}
	byTable := make([][]*output, len(c.tables))
	for i, t := range c.tables {
		for _, s := range t.shards {
			byTable[i] = append(byTable[i], c.follow(s, edited[s]))
		}
		byTable[i] = p.appendRows(byTable[i], arrivals[t.Path])
	}
	for _, dir := range newDirs {
		outputs, err := p.startTable(dir, arrivals[dir])
		if err != nil {
			return nil, err
		}
		byTable = append(byTable, outputs)
	}
	for _, outputs := range byTable {
		p.outputs = append(p.outputs, p.dropEmptyShards(outputs, byTable)...)
	}
	p.checkRangeIndexes()
	p.checkGeometries()
	p.checkGuessedSplits()
	return p, errors.Join(p.checkCategories(), p.addOthers())
}

// follow starts the next version of a shard.
func (c *Changes) follow(s *shard, edited []*row) *output {
	slices.SortFunc(edited, func(a, b *row) int { return cmp.Compare(a.index, b.index) })
	out := &output{name: s.name, old: s, like: s, edited: edited, rows: s.Rows(), size: s.Object.Info().Size}
	if s.table != nil {
		out.dir = s.table.Path
	}
	for _, r := range edited {
		if r.leavesShard() {
			out.rows--
			out.size -= r.size()
		}
	}
	hasClassesInFooter := len(c.classEdits(s)) > 0 && s.Value(card.FooterKey)+s.Value(card.ArrowKey) != ""
	out.isWritten = len(edited) > 0 || hasClassesInFooter && c.changesFooter(s) || s.reshaped != nil && s.reshaped.rewrites
	return out
}

// size is about that of a row as it is stored.
func (r *row) size() (size int64) {
	if !r.isNew {
		return r.shard.Object.Info().Size / r.shard.Rows()
	}
	for _, bytes := range r.contents {
		if bytes != nil {
			size += bytes.size
		}
	}
	return size
}

// appendRows puts rows at the end of a table, and starts a new shard when the last is full.
func (p *plan) appendRows(outputs []*output, arrivals []*row) []*output {
	canGrow := len(arrivals) > 0 && p.canAddShard(outputs)
	for _, r := range arrivals {
		last := outputs[len(outputs)-1]
		out := last
		if !r.shard.hasColumnsOf(last.like.shardFile) {
			at := slices.IndexFunc(outputs, func(out *output) bool { return out.old == r.to.shard })
			if at < 0 {
				p.problem(r.path(), "cannot go to %s, because the other rows that go there have different columns; leave it in its own split", r.to.dir)
				continue
			}
			out = outputs[at]
		}
		limit := cmp.Or(out.like.options.ShardSize, defaultShardSize)
		if canGrow && out == last && out.rows > 0 && out.size+r.size() > limit {
			out = &output{dir: last.dir, like: last.like}
			outputs = append(outputs, out)
		}
		out.arrivals, out.isWritten = append(out.arrivals, r), true
		out.rows++
		out.size += r.size()
	}
	return outputs
}

func (p *plan) startTable(dir string, arrivals []*row) ([]*output, error) {
	model := arrivals[0].to.shard
	name, err := p.firstShardName(dir, model.table)
	if err != nil {
		return nil, err
	}
	p.splits = append(p.splits, change.TableChange{Kind: change.Added, Of: change.Split, Name: dir})
	return p.appendRows([]*output{{dir: dir, name: name, like: model}}, arrivals), nil
}

// dropEmptyShards drops the shards of a table that are left empty, since `datasets` refuses those,
// and names the rest.
func (p *plan) dropEmptyShards(outputs []*output, byTable [][]*output) []*output {
	changesRows := func(out *output) bool { return out.old == nil || out.rows != out.old.Rows() }
	if !slices.ContainsFunc(outputs, changesRows) {
		return outputs
	}
	first := outputs[0]
	kept := slices.DeleteFunc(slices.Clone(outputs), func(out *output) bool { return out.rows == 0 })
	switch {
	case len(kept) > 0:
	case !p.isOneFile() && p.hasSibling(first, byTable):
		p.splits = append(p.splits, change.TableChange{Kind: change.Removed, Of: change.Split, Name: first.dir})
	case first.like.card != nil && p.isOneFile():
		p.problem(first.dir, "would have no rows, and `datasets` refuses an empty shard; keep a row, or edit the folder that holds the dataset")
		p.isEmptied = true
		return outputs
	case first.like.card != nil:
		p.problem(first.dir, "would have no rows, nor would any split beside it, and `datasets` refuses that; keep a row")
		p.isEmptied = true
		return outputs
	default: // its columns would be lost with it
		kept = []*output{first}
	}
	for _, out := range outputs {
		if !slices.Contains(kept, out) && out.old != nil {
			p.dropped = append(p.dropped, out.old)
		}
	}
	nameShards(outputs, kept)
	return kept
}

// hasSibling reports whether another split with the columns of a shard has rows.
func (p *plan) hasSibling(emptied *output, byTable [][]*output) bool {
	isSibling := func(out *output) bool {
		return out.rows > 0 && out.like.cardDir == emptied.like.cardDir && out.like.hasColumnsOf(emptied.like.shardFile)
	}
	return slices.ContainsFunc(byTable, func(outputs []*output) bool { return slices.ContainsFunc(outputs, isSibling) })
}

// addOthers adds the shards outside the source, if the card or their classes may change.
func (p *plan) addOthers() error {
	changesShard := func(out *output) bool { return out.isWritten || out.old.reshaped != nil }
	if p.source.Others == nil || !slices.ContainsFunc(p.outputs, changesShard) && p.dropped == nil && p.groups == nil {
		return nil
	}
	all, err := p.allShards()
	if err != nil {
		return err
	}
	for _, s := range all {
		if s.table == nil {
			p.outputs = append(p.outputs, p.follow(s, nil))
		}
	}
	return nil
}

// path returns where a row's first file is, or else was.
func (r *row) path() string {
	if len(r.files) == 0 {
		return r.to.dir
	}
	return cmp.Or(r.files[0].path, r.files[0].from)
}

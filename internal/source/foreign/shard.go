package foreign

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
)

// source is a Shard of one version of a table.
type source struct {
	Shard
	key cache.Key // of its shard
	// indexedAs is its place among the shards that were indexed, or -1 if it came later.
	indexedAs int
}

// shard is one file of a table, whose footer has been read.
type shard struct {
	*datafile.File
	env      *datafile.Env
	layout   *layout.Layout
	noLayout error // of a shard without rows, which then has an empty layout
	payloads []*payload
	holders  *holders
	owner    uint64 // of its decoded values in the cache

	// savedSlots returns those of the nth group, counted through the payloads. It is nil
	// unless the name index has them.
	savedSlots func(nth int) ([]byte, error)
	// grow tells the cache that the shard has come to take more memory.
	grow func(size int64)

	sidecarReaders sync.Pool
}

// payload is a payload column of one shard.
type payload struct {
	*layout.Payload
	file   *shard
	id     columnID
	number int // among the shard's payloads
	groups []*group
	// sameAs is nil unless rows may be duplicates, whose checksums it holds.
	sameAs *parquet.Node

	readers sync.Pool
}

func (t *Table) newShard(file *datafile.File) (*shard, error) {
	s := &shard{File: file, env: t.env, owner: cache.NewOwner(), grow: func(int64) {}}
	s.layout, s.noLayout = layout.Of(t.env.Selection, file, t.outline.Shared...)
	if s.noLayout != nil {
		if file.Rows() > 0 {
			return nil, s.noLayout
		}
		s.layout = new(layout.Layout)
	}
	for _, path := range slices.Sorted(maps.Keys(s.layout.MissingKeys)) {
		t.env.NotifyOnce("key of "+path, fmt.Sprintf("%v; until then, names and attributes are made up without that column", s.layout.MissingKeys[path]))
	}
	repeats := map[string]int{}
	for number, described := range s.layout.Payloads {
		path := described.Node.Path()
		p := &payload{Payload: described, file: s, id: columnID{path, repeats[path]}, number: number}
		repeats[path]++
		if p.holdsOriginals() {
			p.sameAs = schema.SameAs(file.Schema())
		}
		if p.sameAs != nil {
			s.holders = t.holders
		}
		groups := make([]group, len(file.RowGroups()))
		p.groups = make([]*group, len(groups))
		for i, rows := range file.RowGroups() {
			g := &groups[i]
			g.payload, g.RowGroup, g.ordinal = p, rows, i
			p.groups[i] = g
		}
		s.payloads = append(s.payloads, p)
	}
	return s, nil
}

// What is kept of a shard takes about this many bytes.
const (
	groupCost, columnCost = 640, 48 // whether or not it is read
	describedChunkCost    = 800
	readersCost           = 5 << 10 // the chunks that a group's files are read from
	slotCost              = 24
	// maxGroupCost lets a few very large groups stay, which are slow to restore.
	maxGroupCost = 4 << 20
)

// shard reads a footer, unless the cache has it.
func (t *Table) shard(i int) (*shard, error) {
	return cache.LoadCostly(t.env.Cache(), t.sources[i].key, func() (*shard, int64, error) { return t.loadShard(i) })
}

func (t *Table) loadShard(i int) (*shard, int64, error) {
	from, x := t.sources[i], t.index
	perChunk := int64(columnCost)
	if from.Adaptation != "" { // a projection describes every chunk
		perChunk += describedChunkCost
	}
	file, err := from.Read(t.env.WithLazyFooters())
	if err != nil {
		return nil, 0, err
	}
	s, err := t.newShard(file)
	if from.indexedAs >= 0 {
		indexed := x.outline.Shards[from.indexedAs]
		if err != nil || file.Rows() != indexed.Rows || countDeleted(file) != indexed.Deleted {
			return nil, 0, t.mismatch(i)
		}
		s.savedSlots = func(nth int) ([]byte, error) { return x.names.Attachment(indexed.GroupsBefore + nth) }
	}
	if err != nil {
		return nil, 0, err
	}
	if err := t.checkNumbering(i, file.Rows()); err != nil {
		return nil, 0, err
	}
	pool := t.env.Cache()
	s.grow = func(size int64) { pool.Grow(from.key, min(size, maxGroupCost, pool.Limit()/16)) }
	cost := int64(len(file.RowGroups())) * (int64(len(s.payloads))*groupCost + int64(len(file.Schema().Columns()))*perChunk)
	if footer, err := file.FooterSize(); err == nil && !t.env.Options.Salvage {
		cost += footer
	}
	// However small the cache, it must hold a footer, or each read would parse one.
	return s, min(cost, pool.Limit()/4), nil
}

func (t *Table) checkNumbering(shard int, rows int64) error {
	if numbered := t.rows.rowsIn(shard); numbered != rows || len(t.rows.numbering) != len(t.sources) {
		return fmt.Errorf("%s: it has %d rows, but %d were expected; open the table again", store.Display(t.sources[shard].Location), rows, numbered)
	}
	return nil
}

// mismatch is for a shard that is not as it was when its version was the same.
func (t *Table) mismatch(shard int) error {
	if t.names != nil && t.sources[shard].indexedAs >= 0 {
		t.names.Discard()
	}
	return corrupt.Errorf("%s: its rows are not those that were indexed; open the table again", store.Display(t.sources[shard].Location))
}

// modTime owes nothing to the other shards, so that a backup after a change to
// one of them passes over this one's files.
func (s *shard) modTime() time.Time {
	if mtime := s.Object.Info().ModTime; !mtime.IsZero() {
		return mtime
	}
	return time.Unix(0, 0)
}

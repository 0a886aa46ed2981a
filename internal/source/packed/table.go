package packed

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Neighbouring shards share a token, as the end of one and the start of the
// next. That orders them, and shows when one is missing or left over.
const (
	startKey = "parquetfs.shard.start"
	endKey   = "parquetfs.shard.end"
)

// Table is a packed tree: one file, or all its shards. Its rows are numbered
// through them.
type Table struct {
	env    *datafile.Env
	place  datafile.Place
	shards []*shard
	groups []*group
	rows   int64
	// chainErr is why a table that is salvaged may lack a shard.
	chainErr error
	// mayHaveExternal is false if no file is external, and then no uri is ever read.
	mayHaveExternal bool

	// hasSharing is set if it has the columns for hard links and duplicates.
	hasSharing bool
	links      linkCache

	owner   uint64 // of its cache entries
	readers sync.Pool
	root    atomic.Pointer[int64] // the root's row, once that is known
	// damaged is set once any damage has been met, and gaps once all have been looked for.
	damaged atomic.Bool
	gaps    atomic.Pointer[[]*gap]
}

// shard is one file of a table.
type shard struct {
	*datafile.File
	firstRow int64
	groups   []*group
	payload  *filevalue.Column
	// unchecked is the same file, opened to read pages that fail their CRC.
	unchecked func() (*datafile.File, error)
}

// group is one row group of a table.
type group struct {
	shard          *shard
	index          int
	firstRow, rows int64
	pages          atomic.Pointer[[]parquet.PageBounds] // of the path column
}

// IsTree reports whether a file is a packed tree, or a shard of one, just as
// parquetfs wrote it.
func IsTree(f *datafile.File) bool {
	return f.HasDigests() && f.Value(schema.OptionsKey) != "" && schema.StartsWithTree(f.Schema())
}

// IsWhole reports whether a tree's file needs no other shard.
func IsWhole(f *datafile.File) bool { return f.Value(startKey) == "" && f.Value(endKey) == "" }

// Open reads nothing beyond the footers of the files, for which IsTree holds.
func Open(env *datafile.Env, files []*datafile.File, at datafile.Place) (*Table, error) {
	ordered, chainErr := chain(files)
	err := chainErr
	if err != nil && env.Options.Salvage {
		ordered, err = inPathOrder(files, chainErr)
	}
	if err != nil {
		return nil, err
	}
	t := &Table{env: env, place: at, owner: cache.NewOwner(), chainErr: chainErr, hasSharing: schema.Shares(files[0].Schema())}
	t.damaged.Store(env.Options.Salvage)
	t.links.searched = map[uint64][]view.ID{}
	for _, f := range ordered {
		p := &shard{File: f, firstRow: t.rows, payload: payloadOf(f.Schema(), schema.PayloadField)}
		p.unchecked = sync.OnceValues(func() (*datafile.File, error) { return openUnchecked(env, f) })
		for i, g := range f.RowGroups() {
			p.groups = append(p.groups, &group{shard: p, index: i, firstRow: t.rows + g.FirstRow, rows: g.Rows})
		}
		t.mayHaveExternal = t.mayHaveExternal || mayHaveExternal(f)
		t.shards, t.groups = append(t.shards, p), append(t.groups, p.groups...)
		t.rows += f.Rows()
		if t.rows >= 1<<datafile.IDBits-2 {
			return nil, corrupt.Errorf("%s: the table is over the limit of 2^%d entries", f.Name(), datafile.IDBits)
		}
		if !slices.EqualFunc(f.Schema().Root().Children, files[0].Schema().Root().Children, schema.SameShape) {
			return nil, corrupt.Errorf("%s: its columns are not those of %s; move one of them away", f.Name(), files[0].Name())
		}
	}
	return t, nil
}

func chain(files []*datafile.File) (ordered []*datafile.File, err error) {
	const wayOut = "if a commit was interrupted, run `parquetfs commit` on the folder; otherwise restore the folder, " +
		"or open single shards to see what they hold"
	byStart := map[string]*datafile.File{}
	for _, f := range files {
		if other := byStart[f.Value(startKey)]; other != nil {
			return nil, fmt.Errorf("%s and %s are shards for the same paths; %s", other.Name(), f.Name(), wayOut)
		}
		byStart[f.Value(startKey)] = f
	}
	for token := ""; len(byStart) > 0 || token != ""; {
		f := byStart[token]
		if f == nil {
			beside := files[0]
			if len(ordered) > 0 {
				beside = ordered[len(ordered)-1]
			}
			return nil, fmt.Errorf("%s: a shard of its table is missing, or one does not belong; %s", beside.Name(), wayOut)
		}
		delete(byStart, token)
		ordered, token = append(ordered, f), f.Value(endKey)
	}
	return ordered, nil
}

func (t *Table) shardOf(row int64) *shard {
	return t.shards[sort.Search(len(t.shards), func(i int) bool { return t.shards[i].firstRow+t.shards[i].Rows() > row })]
}

// Rows counts the table's entries, the root included.
func (t *Table) Rows() int64 { return t.rows }

func (g *group) pathChunk() (*parquet.Chunk, error) {
	return g.shard.Chunk(g.index, g.shard.Schema().Columns()[schema.PathColumn])
}

func (g *group) pathPages() ([]parquet.PageBounds, error) {
	if pages := g.pages.Load(); pages != nil {
		return *pages, nil
	}
	chunk, err := g.pathChunk()
	if err != nil {
		return nil, err
	}
	pages, err := chunk.Bounds()
	if info := chunk.Info(); errors.Is(err, corrupt.Err) {
		pages, err = []parquet.PageBounds{{FirstRow: g.firstRow - g.shard.firstRow, Rows: g.rows, Min: info.Min, Max: info.Max}}, nil
	}
	if err == nil {
		g.pages.Store(&pages)
	}
	return pages, err
}

// payloadOf returns the payload group of a schema that is known to have it.
func payloadOf(s *parquet.Schema, field string) *filevalue.Column {
	columns, _ := filevalue.Find(s, field)
	return columns[0]
}

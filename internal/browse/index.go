package browse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// index is the files in and below a folder, grouped by row. Rows are numbered in the
// order in which they are stored, which is the cheapest one to read them in.
type index struct {
	problems
	files   []file
	starts  []int32 // of each row in files, and then the end
	shards  []shard // the first stands for files that come from no row
	folders []subfolder
	// schemas has a shard of each schema. Holding every shard would hold every footer.
	schemas   []*datafile.File
	isPartial bool
}

type file struct {
	id        view.ID
	row       int64 // in its shard
	shard     int32
	walkOrder int32
}

type shard struct {
	table    view.ID
	location string
	sample   view.ID // a file through which it can be opened
}

// subfolder holds the files whose walkOrder is from first to end.
type subfolder struct {
	id         view.ID
	first, end int32
}

func (x *index) weight() int { return len(x.files) }

func (x *index) rows() int { return len(x.starts) - 1 }

func (x *index) filesOf(row int32) []file { return x.files[x.starts[row]:x.starts[row+1]] }

func (x *index) first(row int32) file { return x.files[x.starts[row]] }

func compareRows(a, b file) int {
	if a.shard != b.shard {
		return cmp.Compare(a.shard, b.shard)
	}
	return cmp.Compare(a.row, b.row)
}

// search returns the first row that does not come before that of f.
func (x *index) search(f file) int32 {
	return int32(sort.Search(x.rows(), func(row int) bool { return compareRows(x.first(int32(row)), f) >= 0 }))
}

// find returns the row that a file comes from, if any of that row's files is indexed.
func (x *index) find(id view.ID, origin datafile.Origin) (int32, bool) {
	f := file{row: int64(id)}
	if origin.File != nil {
		f = file{row: origin.Row, shard: x.shardOf(id, origin)}
	}
	row := x.search(f)
	return row, int(row) < x.rows() && compareRows(x.first(row), f) == 0
}

// shardOf gives -1 for a shard that is not indexed.
func (x *index) shardOf(id view.ID, origin datafile.Origin) int32 {
	for i, s := range slices.Backward(x.shards) {
		if s.table == tableOf(id) && s.location == origin.File.Location {
			return int32(i)
		}
	}
	return -1
}

func (b *Browser) newIndex(ctx context.Context, s scope) (*index, error) {
	x := &index{shards: []shard{{}}}
	w := walker{ctx: ctx, tree: b.tree, index: x, limit: s.limit}
	w.walk(s.folder, true)
	if x.isPartial && s.limit == maxFiles {
		return nil, fmt.Errorf("this folder has over %d million files, too many to count, sort or search; open a subfolder, or serve fewer shards", maxFiles/1_000_000)
	}
	if err := b.findRows(ctx, x); err != nil {
		return nil, err
	}
	slices.SortFunc(x.files, func(a, b file) int { return cmp.Or(compareRows(a, b), cmp.Compare(a.walkOrder, b.walkOrder)) })
	for i, f := range x.files {
		if i == 0 || compareRows(x.files[i-1], f) != 0 {
			x.starts = append(x.starts, int32(i))
		}
	}
	x.starts = append(x.starts, int32(len(x.files)))
	return x, ctx.Err()
}

type walker struct {
	*index
	ctx   context.Context
	tree  view.Tree
	limit int
}

// walk takes a folder's own files before those of its subfolders, unless that would
// mean listing a great many subfolders before the first file.
func (w *walker) walk(dir view.ID, isTop bool) {
	const maxDeferred = 1000
	var deferred []view.ID
	descend := func() {
		for _, id := range deferred {
			first := len(w.files)
			if w.goesOn() {
				w.walk(id, false)
			}
			if isTop {
				w.folders = append(w.folders, subfolder{id, int32(first), int32(len(w.files))})
			}
		}
		deferred = deferred[:0]
	}
	w.note(w.tree.List(w.ctx, dir, 0, func(e view.Entry) bool {
		switch {
		case e.Type == syscall.S_IFDIR:
			deferred = append(deferred, e.ID)
		case len(w.files) == w.limit:
			w.isPartial = true
		default:
			w.files = append(w.files, file{id: e.ID, walkOrder: int32(len(w.files))})
		}
		if len(deferred) == maxDeferred {
			descend()
		}
		return w.goesOn()
	}))
	descend()
}

func (w *walker) goesOn() bool { return !w.isPartial && w.ctx.Err() == nil }

// findRows asks where each file comes from. IDs follow the rows, where a walk of
// class folders would pass through every shard once for each class.
func (b *Browser) findRows(ctx context.Context, x *index) error {
	slices.SortFunc(x.files, func(a, b file) int { return cmp.Compare(a.id, b.id) })
	uncancelled := context.WithoutCancel(ctx) // spares a remote source a goroutine for each call
	isSeen := map[string]bool{}
	for i := range x.files {
		if err := ctx.Err(); err != nil {
			return err
		}
		f := &x.files[i]
		origin, err := b.tree.Origin(uncancelled, f.id)
		if origin.File == nil {
			x.note(err)
			f.row = int64(f.id)
			continue
		}
		f.row, f.shard = origin.Row, x.shardOf(f.id, origin)
		if f.shard >= 0 {
			continue
		}
		f.shard = int32(len(x.shards))
		x.shards = append(x.shards, shard{tableOf(f.id), origin.File.Location, f.id})
		if schema := describeSchema(origin.File); !isSeen[schema] {
			isSeen[schema] = true
			x.schemas = append(x.schemas, origin.File)
		}
	}
	return nil
}

// describeSchema differs for shards that have other columns or classes.
func describeSchema(f *datafile.File) string {
	var text []byte
	classes := f.Classes()
	for _, column := range f.Schema().Columns() {
		text = fmt.Appendf(text, "%q %d %q\n", column.Path(), column.Type, classes[column])
	}
	return string(text)
}

// eachShard calls visit with the rows from first to end that are in each shard,
// several shards at a time.
func (b *Browser) eachShard(ctx context.Context, x *index, visit func(c *columns, first, end int32) error) error {
	var group task.Group
	group.SetLimit(4)
	for i := int32(1); int(i) < len(x.shards); i++ {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			origin, err := b.tree.Origin(ctx, x.shards[i].sample)
			if origin.File == nil {
				return err
			}
			return visit(b.columnsOf(origin.File), x.search(file{shard: i}), x.search(file{shard: i + 1}))
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

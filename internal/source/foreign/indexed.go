package foreign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sort"
	"strings"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// Shard is a file of a table, whose footer has not been read.
type Shard struct {
	Location string
	Info     store.Info
	// Adaptation differs whenever Read would give other columns or deleted rows.
	Adaptation string
	// Read returns the file, which needs no closing, and does not keep its footer.
	Read func(*datafile.Env) (*datafile.File, error)
}

// Largest returns the number of the largest shard, and the size of them all.
func Largest(shards []Shard) (largest int, size int64) {
	for i, s := range shards {
		if size += s.Info.Size; s.Info.Size > shards[largest].Info.Size {
			largest = i
		}
	}
	return largest, size
}

// indexed is a table whose hierarchy is in a name index. It reads a shard's footer
// when one of its rows is wanted.
type indexed struct {
	*table
	names    *nameIndex
	file     indexFile
	top      string
	reserved map[string]bool
	sources  []Shard
	size     int64 // of them all
	// footers owns, in the cache, a table of each shard that is in use.
	footers uint64
}

// CanIndex reports whether tables may have a name index under some options. The
// names under --where and --sidecar are settled by searches of their own.
func CanIndex(o option.Read) bool {
	return o.CacheDir != "" && o.Where == "" && len(o.Sidecars) == 0 && !o.Salvage
}

// OpenIndexed gives the tree that Open would, from a name index. If there is none,
// it builds one for a table that deserves it. It returns nil to leave a table to Open.
func OpenIndexed(env *datafile.Env, shards []Shard, at datafile.Place, deserves func() (bool, error)) (datafile.Tree, error) {
	t := newIndexed(env, shards, at)
	if t.file.identify(env.Options, shards, at.Taken) != nil {
		return nil, nil
	}
	err := t.findOrBuild(deserves)
	if errors.Is(err, errNoIndex) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, i := range t.names.References {
		if e, g, err := t.locate(idOf(i)); err == nil && g != nil {
			_, _ = g.size(int(e.slot)) // says which flag to pass, if one is needed
		}
	}
	// A caller that now loads every file must meet no other copy of one in an Origin.
	t.footers = cache.NewOwner()
	for _, notice := range t.names.Notices {
		env.NotifyOnce(notice.Topic, strings.ReplaceAll(string(notice.Message), tableMark, t.name))
	}
	if t.hasTreeColumns = t.names.HasTreeColumns; t.metadata != nil {
		t.metadata.entries = int(t.names.Entries)
	}
	return t, nil
}

func (t *indexed) findOrBuild(deserves func() (bool, error)) error {
	if m, err := t.file.openSaved(); err == nil && t.attach(m) == nil {
		return nil
	}
	if yes, err := deserves(); !yes {
		return cmp.Or(err, errNoIndex)
	}
	m, err := t.save()
	if err != nil {
		return err
	}
	return t.attach(m)
}

func newIndexed(env *datafile.Env, shards []Shard, at datafile.Place) *indexed {
	t := &indexed{
		table: newTable(env, tableName(store.Display(shards[0].Location), len(shards))),
		top:   at.Path, reserved: map[string]bool{}, sources: shards, footers: cache.NewOwner(),
	}
	t.indexed = t
	for _, name := range at.Taken {
		t.reserved[name] = true
	}
	var times []time.Time
	for _, s := range shards {
		if t.size, times = t.size+s.Info.Size, append(times, s.Info.ModTime); s.Info.ModTime.After(t.mtime) {
			t.mtime = s.Info.ModTime
		}
	}
	if env.Options.Metadata {
		t.metadata = t.newMetadata(t.size, times)
	}
	return t
}

// shardTable is a table with no entries, and the groups of one shard.
func shardTable(env *datafile.Env, f *datafile.File, at shardSummary) (*table, error) {
	t := newTable(env, tableMark)
	err := t.findPayloads([]*datafile.File{f})
	for _, s := range t.shards {
		s.firstRow = at.FirstRow
	}
	for _, g := range t.groups {
		g.id += at.GroupsBefore
	}
	return t, err
}

func countDeleted(f *datafile.File) int64 {
	if f.Deleted == nil {
		return 0
	}
	return int64(f.Deleted.GetCardinality())
}

func (t *indexed) shardOf(e *savedEntry) int {
	return sort.Search(len(t.names.Shards), func(i int) bool { return t.names.Shards[i].GroupsBefore >= e.group }) - 1
}

// mismatch is for a shard that is not as it was when its version was the same.
func (t *indexed) mismatch(shard int) error {
	_ = os.Remove(t.file.path)
	return corrupt.Errorf("%s: its rows are not those that were indexed; open the table again", store.Display(t.sources[shard].Location))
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

func (t *indexed) footerKey(shard int) cache.Key { return cache.Key{Owner: t.footers, A: int64(shard)} }

// charge is for a group that has been restored.
func (t *indexed) charge(g *group) {
	cost := readersCost + int64(len(g.file.Schema().Columns()))*describedChunkCost + int64(cap(g.slots))*slotCost
	t.env.Cache().Grow(t.footerKey(g.saved.shard), min(cost, maxGroupCost, t.env.Cache().Limit()/16))
}

func (t *indexed) loadShard(i int) (*table, int64, error) {
	env, perChunk := t.env, int64(columnCost+describedChunkCost)
	if t.sources[i].Adaptation == "" {
		env, perChunk = env.ForDips(), columnCost
	}
	f, err := t.sources[i].Read(env)
	if err != nil {
		return nil, 0, err
	}
	cost, err := f.FooterSize()
	if err != nil {
		return nil, 0, err
	}
	at := t.names.Shards[i]
	part, err := shardTable(t.env, f, at)
	if err != nil || f.Rows() != at.Rows || countDeleted(f) != at.Deleted {
		return nil, 0, t.mismatch(i)
	}
	saved := make([]savedSlots, len(part.groups))
	for n, g := range part.groups {
		g.saved, saved[n].from, saved[n].shard = &saved[n], t, i
	}
	cost += int64(len(part.groups))*groupCost + int64(len(f.RowGroups())*len(f.Schema().Columns()))*perChunk
	// However small the cache, it must hold a footer, or each read would parse one.
	return part, min(cost, t.env.Cache().Limit()/4), nil
}

func (t *indexed) locate(id view.ID) (*entry, *group, error) {
	e, err := t.names.entryOf(id)
	switch {
	case err != nil:
		return nil, nil, err
	case e.kind == metadataFile && t.metadata == nil:
		return nil, nil, errBadIndex
	case e.kind == implied || e.group == 0:
		return &e.entry, nil, nil
	}
	i := t.shardOf(&e)
	part, err := cache.LoadCostly(t.env.Cache(), t.footerKey(i), func() (*table, int64, error) { return t.loadShard(i) })
	if err != nil {
		return nil, nil, err
	}
	nth := int(e.group - 1 - t.names.Shards[i].GroupsBefore)
	if nth >= len(part.groups) {
		return nil, nil, t.mismatch(i)
	}
	g := part.groups[nth]
	if err := g.restore(); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", t.name, err)
	}
	if int(e.slot) >= len(g.slots) {
		return nil, nil, t.mismatch(i)
	}
	return &e.entry, g, nil
}

func (t *indexed) directory(id view.ID) (savedEntry, error) {
	e, err := t.names.entryOf(id)
	if err == nil && !e.isDir() {
		err = syscall.ENOTDIR
	}
	return e, err
}

// Lookup implements view.Tree.
func (t *indexed) Lookup(ctx context.Context, dir view.ID, name string) (view.ID, error) {
	if _, err := t.directory(dir); err != nil {
		return 0, err
	}
	i, err := t.names.find(indexOf(dir), []byte(name))
	switch {
	case err != nil:
		return 0, err
	case i == root:
		return 0, syscall.ENOENT
	}
	return idOf(i), nil
}

// List implements view.Tree.
func (t *indexed) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	d, err := t.directory(dir)
	if err != nil {
		return err
	}
	f, err := t.names.folder(&d)
	if err != nil {
		return err
	}
	path, err := t.names.path(indexOf(dir))
	if err != nil {
		return err
	}
	prefix := naming.Join(naming.Join(t.top, path), "")
	for at := from; at < uint64(f.children); at++ {
		i, err := t.names.child(f, uint32(at))
		if err != nil {
			return err
		}
		e, err := t.names.entry(i)
		if err != nil {
			return err
		}
		whole := prefix + string(e.text)
		costly := !e.isDir() && e.group != 0 && store.IsRemote(t.sources[t.shardOf(&e)].Location)
		if !yield(view.Entry{Name: whole[len(prefix):], ID: idOf(i), Type: e.fileType(), Ino: naming.Ino(whole, e.checksum), Next: at + 1, Costly: costly}) {
			break
		}
	}
	return nil
}

// Stat implements view.Tree.
func (t *indexed) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	e, err := t.names.entryOf(id)
	if err != nil {
		return view.Attr{}, err
	}
	path, err := t.names.path(e.parent)
	if err != nil {
		return view.Attr{}, err
	}
	if path = naming.Join(naming.Join(t.top, path), string(e.text)); id == view.Root {
		path = t.top
	}
	attr, err := t.table.Stat(ctx, id)
	if attr.Ino = naming.Ino(path, e.checksum); err == nil && e.isDir() && !t.hasTreeColumns {
		var f folder
		f, err = t.names.folder(&e)
		attr.Links += f.subdirectories
	}
	return attr, err
}

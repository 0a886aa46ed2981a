// Package foreign shows tables from other writers as a tree. It only reads.
//
// Such a table has no tree of its own: its names may be missing, repeated or unsafe,
// and it does not store its values' lengths. So [Open] does all that decides a name,
// and leaves the rest until it is asked for.
//
//	outline  the footers say which columns hold files, and how many rows there are
//	survey   the rows of each payload column become slots, one for each entry
//	label    each slot that is not null asks for a path
//	settle   package names gives every path to one entry, and renames the others
//	filter   --where hides the entries of the rows that it rejects
//
// The result of the first four is a name index. That of a large table is kept in the
// cache directory, so that a later Open reads no footer at all.
//
// An entry names its value by an [Address], and a [Numbering] says where each row is
// stored now. So the names outlast a commit: [Table.Next] gives the same tree over the
// shards that it wrote. After a crash, a [Past] leaves out the edited rows and reserves
// their old paths, which gives every other row the name that it had.
package foreign

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/names"
	"github.com/parquetfs/parquetfs/internal/store"
)

// labelsVersion changes with any rule for the path that a value asks for, and with the
// outline and the report.
const labelsVersion = 3

// Shard is a file of a table, whose footer has not been read.
type Shard struct {
	Location string
	Info     store.Info
	// Adaptation differs whenever Read would give other columns, classes or deleted rows.
	Adaptation string
	// Read returns the file, which needs no closing. It is called again whenever the
	// footer has left the cache.
	Read func(*datafile.Opener) (*datafile.File, error)
}

// Past is what earlier commits of one mount did. The zero value is a fresh table.
type Past struct {
	// Numbering gives the numbers for {row}, 000012.png and a~12.png. The lower wins a name.
	Numbering Numbering
	// Omitted holds the numbers of rows that get no entries.
	Omitted *roaring64.Bitmap
	// Reserved holds paths that no file or sidecar may be given. Their directories keep
	// their names from files too, but are not shown for that.
	Reserved []string
	// Renamed is what [Table.Renamed] gave. Those names have the number of a row in them,
	// which may since have been omitted.
	Renamed []Renamed
}

// Renamed is a directory at the top of a table, whose name another table's folder has.
type Renamed struct{ Wanted, Given string }

func (p *Past) isZero() bool {
	return p.Numbering == nil && len(p.Reserved)+len(p.Renamed) == 0 && (p.Omitted == nil || p.Omitted.IsEmpty())
}

// Table is the tree of one version of a table. It is a datafile.Tree.
type Table struct {
	*index
	sources  []source
	isRemote bool
	rows     *rowMap
	// leavesOut is nil unless this is a view from Without.
	leavesOut func(number int64) bool
	// mtime goes to whatever has none of its own.
	mtime    time.Time
	metadata *metadata // nil without --metadata
	holders  *holders
	release  func() error
}

// index is what all the versions of a table share. It does not change once it is open.
type index struct {
	env  *datafile.Env
	name string // for messages
	at   datafile.Place

	names   *names.Index
	outline outline
	// firstRows places the rows as they were when they were indexed.
	firstRows *rowMap
	report    report
	// misnamed holds the error of each entry whose name is damaged.
	misnamed map[uint32]error
	// filter is nil without --where.
	filter *filter
	// doubt is nil unless damage may have changed the listings.
	doubt error

	users atomic.Int64
	// lastPrefix is the last result of prefixOf, which each file of a directory needs.
	lastPrefix atomic.Pointer[pathPrefix]
}

// Open names the rows of some shards, which are merged in the order given.
func Open(env *datafile.Env, shards []Shard, at datafile.Place, past Past) (*Table, error) {
	x := &index{env: env, name: tableName(shards), at: at}
	t := x.newTable(shards)
	spec, isKept := specOf(env, shards, at)
	isKept = isKept && past.isZero()
	spec.Refill = func(b *names.Builder) (names.Result, error) { return t.newIndexer(past, isKept).fill(b) }
	if !isKept || !t.loadIndex(spec) {
		if err := t.buildIndex(spec, past, isKept); err != nil {
			return nil, err
		}
	}
	if !t.names.InMemory() {
		env.CloseLater(t.names)
	}
	if env.Selection.Where != nil {
		if err := t.applyWhere(spec.Key, isKept && !t.names.InMemory() && t.report.Flaw == ""); err != nil {
			_ = t.Close()
			return nil, err
		}
	}
	t.doubt = t.findDoubt()
	t.notify()
	// A caller that now loads every file must meet no other copy of one in an Origin.
	for i := range t.sources {
		t.sources[i].key.Kind++
	}
	return t, nil
}

// HasIndex reports whether Open would read no footer.
func HasIndex(env *datafile.Env, shards []Shard, at datafile.Place) bool {
	spec, isKept := specOf(env, shards, at)
	if !isKept {
		return false
	}
	found, ok := names.Load(spec)
	if ok {
		_ = found.Close()
	}
	return ok
}

func tableName(shards []Shard) string {
	switch len(shards) {
	case 0:
		return "a table without shards"
	case 1:
		return store.Display(shards[0].Location)
	}
	return fmt.Sprintf("%s (the first of %d shards)", store.Display(shards[0].Location), len(shards))
}

func (x *index) newTable(shards []Shard) *Table {
	t := &Table{index: x, mtime: time.Unix(0, 0)}
	t.isRemote = len(shards) > 0 && store.IsRemote(shards[0].Location)
	owner := cache.NewOwner()
	for i, s := range shards {
		t.sources = append(t.sources, source{Shard: s, key: cache.Key{Owner: owner, A: int64(i)}, indexedAs: i})
		if s.Info.ModTime.After(t.mtime) {
			t.mtime = s.Info.ModTime
		}
	}
	t.holders = &holders{table: t}
	if x.env.Options.Metadata {
		t.metadata = newMetadata(t)
	}
	x.users.Add(1)
	t.release = sync.OnceValue(func() error {
		if x.users.Add(-1) > 0 {
			return nil
		}
		return x.names.Close()
	})
	return t
}

// Close releases the name index, unless another version still uses it. Closing the Env
// does that too.
func (t *Table) Close() error { return t.release() }

// specOf also reports whether the index may be kept for later processes.
func specOf(env *datafile.Env, shards []Shard, at datafile.Place) (spec names.Spec, mayKeep bool) {
	o := env.Options
	spec.Cache = env.Cache()
	for _, sidecar := range env.Selection.Sidecars {
		spec.Sidecars = append(spec.Sidecars, sidecar.Extension)
	}
	mayKeep = o.CacheDir != "" && !o.Salvage
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q %q %q %q %q %q %q %q %t %t ",
		o.Columns, o.NameColumn, o.Name, o.Sidecars, o.Decode, o.SelfRefs, o.Snapshot, at.Taken, o.Metadata, o.NoVerify)
	for _, s := range shards {
		location, err := store.Abs(s.Location)
		mayKeep = mayKeep && err == nil && s.Info.Version != ""
		_, _ = fmt.Fprintf(hash, "%q ", location)
	}
	if o.CacheDir != "" {
		spec.Path = filepath.Join(o.CacheDir, "names", hex.EncodeToString(hash.Sum(nil)[:16]))
	}
	_, _ = fmt.Fprintf(hash, "%d %d %d ", names.Version, labelsVersion, slotsVersion)
	for _, s := range shards {
		_, _ = fmt.Fprintf(hash, "%q %d %q ", s.Info.Version, s.Info.Size, s.Adaptation)
	}
	spec.Key = hash.Sum(nil)
	return spec, mayKeep
}

// meta is what a name index keeps for this package.
type meta struct {
	Outline outline
	Report  report
}

func (t *Table) loadIndex(spec names.Spec) bool {
	found, ok := names.Load(spec)
	if !ok {
		return false
	}
	var m meta
	if !decode(found.Meta(), &m) || len(m.Outline.Shards) != len(t.sources) {
		_ = found.Close()
		return false
	}
	t.names, t.outline, t.report = found, m.Outline, m.Report
	t.firstRows = newRowMap(t.outline.numbering())
	t.rows = t.firstRows
	return true
}

func (t *Table) buildIndex(spec names.Spec, past Past, mayKeep bool) error {
	if err := t.readOutline(); err != nil {
		return err
	}
	numbering := past.Numbering
	if numbering == nil {
		numbering = t.outline.numbering()
	}
	t.firstRows = newRowMap(numbering)
	t.rows = t.firstRows
	for i, s := range t.outline.Shards {
		if err := t.checkNumbering(i, s.Rows); err != nil {
			return err
		}
	}
	if t.outline.IsEncrypted || !t.outline.isLarge() {
		spec.Path = ""
	}
	var last *indexer
	built, err := names.Build(spec, func(b *names.Builder) (names.Result, error) {
		last = t.newIndexer(past, mayKeep)
		return last.fill(b)
	})
	if err != nil {
		return err
	}
	t.names, t.report, t.misnamed = built, last.found, last.faults
	return nil
}

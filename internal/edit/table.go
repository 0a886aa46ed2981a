package edit

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// table is the rows that show in one directory, such as a split.
type table struct {
	*tableState
	index   int
	shards  []*shard
	spans   spans
	touched *roaring64.Bitmap
	// names is nil if all its rows are pinned.
	names *foreign.Table
	mtime time.Time // of its directories
	// hasColumnFolders is set if each payload column has a directory.
	hasColumnFolders bool
	matcher          *naming.Matcher // nil without --name
}

func (t *table) isTouched(number int64) bool { return t.touched.Contains(uint64(number)) }

// find returns what holds a path in the table's first names.
func (t *table) find(at string) (own view.ID, found bool, err error) {
	if t.names == nil {
		return 0, false, nil
	}
	own = view.Root
	if at == t.Path {
		return own, true, nil
	}
	for name := range strings.SplitSeq(below(at, t.Path), "/") {
		own, found, err = t.names.Holder(own, name)
		if view.IsAnswer(err) {
			return 0, false, nil
		}
		if !found || err != nil {
			return 0, false, err
		}
	}
	return own, true, nil
}

// openTable opens a table's shards, or takes those that the last version has kept.
func (v *Version) openTable(known *tableState, kept map[string]*shardFile) (*table, error) {
	t := &table{tableState: known, index: len(v.tables), touched: roaring64.New()}
	v.tables, v.tableAt[t.Path] = append(v.tables, t), t
	if len(known.Touched) > 0 {
		if err := t.touched.UnmarshalBinary(known.Touched); err != nil {
			return nil, fmt.Errorf("%s: %w", v.source.Name, errUnknownState)
		}
	}
	fresh, err := v.openShards(t, kept)
	if err != nil {
		return nil, err
	}
	var shared []string
	for _, s := range t.shards {
		shared = append(shared, layout.Shared(v.env.Selection, s.File)...)
	}
	for _, f := range fresh {
		if err := v.findColumns(f, shared); err != nil {
			return nil, err
		}
		if err := v.prepare(f); err != nil {
			return nil, err
		}
	}
	if err := v.numberRows(t); err != nil {
		return nil, err
	}
	titles := map[string]bool{}
	for _, s := range t.shards {
		v.maxSize = min(v.maxSize, s.maxSize)
		for _, c := range s.columns[:s.shows] {
			titles[c.Title] = true
		}
		if s.layout != nil && v.env.Selection.Name != nil {
			t.matcher = v.env.Selection.Name.Matcher(s.layout.IsBuiltIn)
		}
	}
	t.hasColumnFolders = len(titles) > 1
	return t, nil
}

// openShards returns the files that no earlier version has prepared.
func (v *Version) openShards(t *table, kept map[string]*shardFile) (fresh []*shardFile, err error) {
	var opening task.Group
	opening.SetLimit(16) // for the sake of remote ones
	errs := make([]error, len(t.Shards))
	for i, known := range t.Shards {
		s := &shard{name: known.Name, inRoot: path.Join(v.source.InRoot, known.Name), table: t}
		t.shards = append(t.shards, s)
		listed := v.source.Shards[s.name]
		old := kept[s.name]
		switch {
		case old != nil && (listed == nil || listed.Lake != nil): // another writer may have removed it, or rows of it
			s.shardFile = old
			errs[i] = s.findCard(old.listed)
		case listed == nil:
			errs[i] = fmt.Errorf("%s: its journal names the shard %s, which is gone; put it back", v.source.Name, s.name)
		case old != nil && old.listed.Adaptation() == listed.Adaptation():
			s.shardFile = old
			errs[i] = s.findCard(listed)
		default:
			opening.Go(func() error {
				errs[i] = s.open(v.env.Opener, listed, t.IgnoresCard)
				return nil
			})
		}
	}
	err = cmp.Or(opening.Wait(), cmp.Or(errs...))
	for i, s := range t.shards {
		if s.shardFile == nil {
			continue
		}
		v.hold(s.shardFile)
		if s.shardFile == kept[s.name] {
			continue
		}
		fresh = append(fresh, s.shardFile)
		if t.Shards[i].IsRaw {
			v.keepRaw(s.shardFile)
		}
	}
	return fresh, err
}

// numberRows numbers a fresh table through its shards, and checks any other.
func (v *Version) numberRows(t *table) error {
	isFresh := t.NextNumber == 0
	for i, s := range t.shards {
		known := &t.Shards[i]
		if isFresh {
			known.Numbers = runs(nil).add(t.NextNumber, s.Rows())
			t.NextNumber += s.Rows()
		}
		if known.Mtime == (instant{}) {
			known.Mtime = instantOf(s.Object.Info().ModTime)
		}
		if known.Numbers.rows() != s.Rows() {
			return fmt.Errorf("%s does not have the rows that its journal expects; put the old version back", s.Name())
		}
		s.numbers, s.mtime = known.Numbers, known.Mtime.time()
		if s.mtime.After(t.mtime) {
			t.mtime = s.mtime
		}
	}
	t.spans = spansOf(t.shards)
	return nil
}

// openNames gives a table the names that its rows had when it was mounted.
func (v *Version) openNames(t *table, previous *Version) error {
	if t.IsNew {
		return nil
	}
	var names *foreign.Table
	if previous != nil {
		names = previous.tableAt[t.Path].names.Next(t.readers(), numberingOf(t.shards))
	} else {
		var err error
		names, err = foreign.Open(v.env, t.readers(), datafile.Place{Path: t.Path, Taken: t.Taken}, t.past())
		if err != nil {
			return err
		}
	}
	t.names = names.Without(t.isTouched)
	if flaw := t.names.Flaw(); flaw != nil {
		return fmt.Errorf("a table can be edited only if every row can be copied: %w", flaw)
	}
	return nil
}

// past is what names a table's untouched rows as at first, without the first shards.
func (t *table) past() foreign.Past {
	if t.touched.IsEmpty() {
		return foreign.Past{}
	}
	return foreign.Past{Numbering: numberingOf(t.shards), Omitted: t.touched, Reserved: t.Reserved, Renamed: t.Renamed}
}

// readers gives the shards as package foreign reads them.
func (t *table) readers() (shards []foreign.Shard) {
	for _, s := range t.shards {
		file, adaptation := s.shown, s.listed.Adaptation()
		if t.FirstClasses != nil {
			file = file.WithClasses(t.namingClasses(file))
		}
		hasOwnClasses := t.IgnoresCard || t.FirstClasses != nil
		if hasOwnClasses {
			adaptation += fmt.Sprint(t.IgnoresCard, t.FirstClasses)
		}
		read := func(opener *datafile.Opener) (*datafile.File, error) {
			if opener.Scans() && !hasOwnClasses && s.dialect != filevalue.Raw { // naming the rows must not fill the mount's cache
				return s.listed.Reread(opener)
			}
			return file, nil
		}
		shards = append(shards, foreign.Shard{Location: s.Location, Info: s.Object.Info(), Adaptation: adaptation, Read: read})
	}
	return shards
}

// namingClasses keeps the old name of a class that was renamed, which --where may
// mention. No untouched row has that class.
func (t *table) namingClasses(file *datafile.File) celltext.Labels {
	classes := maps.Clone(file.Classes())
	for column, names := range t.FirstClasses {
		if field := file.Schema().Root().Child(column); classes[field] != nil {
			classes[field] = names
		}
	}
	return classes
}

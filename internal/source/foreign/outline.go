package foreign

import (
	"bytes"
	"encoding/gob"
	"iter"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/layout"
)

// A table is large from this many rows, or shards. Its name index is then kept on disk.
var largeRows, largeShards int64 = 100_000, 32

// IsLarge reports whether a table is too large for all its footers to be worth holding.
func IsLarge(rows int64, shards int) bool { return rows >= largeRows || int64(shards) >= largeShards }

// outline is what the footers say of a whole table.
type outline struct {
	Shards []shardOutline
	// Shared is for layout.Of.
	Shared []string
	// Columns holds the payload columns of any shard. An entry's Column counts in it.
	Columns []columnID
	// Titles holds each one's directory, once.
	Titles []string
	// Values counts each row once for each payload column.
	Values int64
	// GroupSize is the average size of a row group, in the shard where that is most.
	GroupSize                                  int64
	HasTreeColumns, HasDuplicates, IsEncrypted bool
}

type shardOutline struct {
	Rows, Deleted int64
	// GroupsBefore counts each earlier row group once for each payload column.
	GroupsBefore int
}

// columnID is a payload column's path, and how many earlier ones of its shard have that too.
type columnID struct {
	Path   string
	Repeat int
}

func encode[T meta | filter](value *T) []byte {
	var data bytes.Buffer
	_ = gob.NewEncoder(&data).Encode(value) // plain data cannot fail
	return data.Bytes()
}

func decode[T meta | filter](data []byte, into *T) bool {
	return gob.NewDecoder(bytes.NewReader(data)).Decode(into) == nil
}

func (o *outline) isLarge() bool {
	var rows int64
	for _, s := range o.Shards {
		rows += s.Rows
	}
	return IsLarge(rows, len(o.Shards))
}

// numbering counts through the shards.
func (o *outline) numbering() Numbering {
	var numbering Numbering
	var first int64
	for _, s := range o.Shards {
		numbering = append(numbering, []Run{{first, s.Rows}})
		first += s.Rows
	}
	return numbering
}

// footers yields each shard in turn, and reads a few ahead for the sake of remote ones.
func (t *Table) footers(opener *datafile.Opener) iter.Seq2[*datafile.File, error] {
	atOnce := 1
	if t.isRemote {
		atOnce = 32
	}
	return inOrder(atOnce, func(yield func(func() (*datafile.File, error)) bool) {
		for _, s := range t.sources {
			if !yield(func() (*datafile.File, error) { return s.Read(opener) }) {
				return
			}
		}
	})
}

// readOutline also refuses options that the table cannot satisfy, before any row is read.
func (t *Table) readOutline() error {
	if err := t.findShared(); err != nil {
		return err
	}
	o, groups := &t.outline, 0
	check := optionCheck{selected: t.env.Selection, wantsDecoding: t.env.Options.Decode != "", named: map[string]bool{}, sidecars: map[string]bool{}}
	allowance, bind := t.newBudget(false), t.newBinder()
	for file, err := range t.footers(t.env.WithLazyFooters()) {
		if err != nil {
			return err
		}
		s, err := t.newShard(file)
		if err != nil {
			return err
		}
		if _, err := bind(file); err != nil {
			return err
		}
		if err := check.add(s); err != nil {
			return err
		}
		o.Shards = append(o.Shards, shardOutline{Rows: file.Rows(), Deleted: countDeleted(file), GroupsBefore: groups})
		o.GroupSize = max(o.GroupSize, file.Object.Info().Size/int64(max(1, len(file.RowGroups()))))
		o.IsEncrypted = o.IsEncrypted || file.Encrypted()
		for _, p := range s.payloads {
			if err := allowance.spendEntries(file.Rows()); err != nil {
				return err
			}
			o.add(p)
			groups += len(p.groups)
		}
	}
	return check.finish(t.name)
}

func (o *outline) add(p *payload) {
	if !slices.Contains(o.Columns, p.id) {
		o.Columns = append(o.Columns, p.id)
	}
	if !slices.Contains(o.Titles, p.Title) {
		o.Titles = append(o.Titles, p.Title)
	}
	o.Values += p.file.Rows()
	o.HasTreeColumns = o.HasTreeColumns || p.Mode != nil
	o.HasDuplicates = o.HasDuplicates || p.sameAs != nil
}

// findShared takes a pass of its own, since every shard's layout depends on it.
func (t *Table) findShared() error {
	if o := t.env.Options; len(t.sources) < 2 || len(o.Columns) < 2 && !strings.Contains(o.Name, "{stem}") {
		return nil
	}
	for file, err := range t.footers(t.env.WithLazyFooters()) {
		if err != nil {
			return err
		}
		shared := slices.Concat(t.outline.Shared, layout.Shared(t.env.Selection, file))
		slices.Sort(shared)
		t.outline.Shared = slices.Compact(shared)
	}
	return nil
}

func countDeleted(f *datafile.File) int64 {
	if f.Deleted == nil {
		return 0
	}
	return int64(f.Deleted.GetCardinality())
}

package foreign

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/option"
	"github.com/parquetfs/parquetfs/parquet"
)

// shard is one file of a table.
type shard struct {
	*datafile.File
	env      *datafile.Env
	firstRow int64 // counted through the shards
	columns  []*filevalue.Column
	classes  func() celltext.Labels
	sidecars []sidecarColumn // follow those of the table
	owner    uint64          // of its decoded values in the cache
	// hasStemColumn is set if any shard of the table has one.
	hasStemColumn bool
}

func (t *table) findPayloads(files []*datafile.File) error {
	o := t.env.Options
	if o.Name != "" {
		var err error
		if t.template, err = parseTemplate(o.Name); err != nil {
			return err
		}
	}
	var rows int64
	var emptyFailure error
	hasStemColumn := slices.ContainsFunc(files, func(f *datafile.File) bool { return f.Schema().Find(stemField) != nil })
	for _, f := range files {
		if mtime := f.Object.Info().ModTime; mtime.After(t.mtime) {
			t.mtime = mtime
		}
		columns, err := findColumns(f, o.NameColumn, picksIn(f, files, o.Columns))
		if err != nil {
			if err = fmt.Errorf("%s: %w", f.Name(), err); f.Rows() > 0 {
				return err
			}
			emptyFailure = cmp.Or(emptyFailure, err)
		}
		s := &shard{File: f, env: t.env, firstRow: rows, columns: columns, owner: cache.NewOwner(), hasStemColumn: hasStemColumn}
		s.classes = sync.OnceValue(func() celltext.Labels { return celltext.ClassLabels(f.File) })
		if err := s.findSidecars(t.sidecars); err != nil {
			return err
		}
		t.shards = append(t.shards, s)
		for i := range s.columns {
			t.addPayload(s, i)
		}
		rows += f.Rows()
	}
	if len(t.payloads) == 0 {
		return emptyFailure
	}
	return cmp.Or(t.checkNameColumns(), t.checkSidecars(), t.checkDecode())
}

// picksIn leaves out a picked column that only other shards have.
func picksIn(f *datafile.File, files []*datafile.File, picks []string) []string {
	own := slices.DeleteFunc(slices.Clone(picks), func(pick string) bool {
		has := func(f *datafile.File) bool { return f.Schema().Find(pick) != nil }
		return !has(f) && slices.ContainsFunc(files, has)
	})
	if len(own) == 0 {
		return picks
	}
	return own
}

func (s *shard) holdsPayload(n *parquet.Node) bool {
	return slices.ContainsFunc(s.columns, func(c *filevalue.Column) bool { return isWithin(n, c.Node) })
}

func isWithin(n, ancestor *parquet.Node) bool {
	for n != nil && n != ancestor {
		n = n.Parent()
	}
	return n != nil
}

// checkKey fails if a field is encrypted under a key that is missing.
func (s *shard) checkKey(field *parquet.Node) error {
	if !s.Encrypted() || len(s.RowGroups()) == 0 {
		return nil
	}
	for _, n := range field.Columns() {
		if _, err := s.Chunk(0, n); err != nil {
			return err
		}
	}
	return nil
}

// hasKeyFor lets a user who was given only some keys do without the other
// columns, knowingly.
func (s *shard) hasKeyFor(n *parquet.Node) bool {
	err := s.checkKey(n)
	if !errors.Is(err, keys.ErrMissing) {
		return true
	}
	s.env.NotifyOnce("key of "+n.Path(), fmt.Sprintf("%v; until then, names and attributes are made up without that column", err))
	return false
}

// groupsByShape returns the FILE and Hugging Face groups, picked or not.
func groupsByShape(schema *parquet.Schema) []*filevalue.Column {
	found, _ := filevalue.Find(schema)
	return slices.DeleteFunc(found, func(c *filevalue.Column) bool { return c.Node == c.Inline || c.IsByteList() })
}

// Payloads returns the columns of a file that hold files under some options.
func Payloads(f *datafile.File, o option.Read) ([]*filevalue.Column, error) {
	return findColumns(f, o.NameColumn, o.Columns)
}

// findColumns guesses from the stored columns alone, whatever a partition is called.
func findColumns(f *datafile.File, nameColumn string, picks []string) ([]*filevalue.Column, error) {
	found, err := filevalue.FindExcept(f.Schema(), nameColumn, picks...)
	if len(picks) > 0 || !slices.ContainsFunc(found, func(c *filevalue.Column) bool { return isAdded(f, c.Node) }) {
		return found, err
	}
	stored, err := parquet.NewSchema(slices.DeleteFunc(slices.Clone(f.Schema().Root().Children), func(n *parquet.Node) bool { return isAdded(f, n) })...)
	if err != nil {
		return nil, err
	}
	if found, err = filevalue.FindExcept(stored, nameColumn); err != nil {
		return nil, err
	}
	for _, column := range found {
		picks = append(picks, column.Node.Path())
	}
	return filevalue.Find(f.Schema(), picks...)
}

// isAdded reports whether a column is a partition value.
func isAdded(f *datafile.File, n *parquet.Node) bool {
	return n.Parent() == f.Schema().Root() && slices.Contains(f.Added, n.Name)
}

// modTime owes nothing to the other shards, so that a backup after a change to
// one of them passes over this one's files.
func (s *shard) modTime() time.Time {
	if mtime := s.Object.Info().ModTime; !mtime.IsZero() {
		return mtime
	}
	return time.Unix(0, 0)
}

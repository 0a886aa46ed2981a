// Package hub writes a dataset as the Hugging Face Hub keeps one: shards by split
// under data/, and a card. The rows come from a folder, a tar file or other
// tables. What the `datasets` library would load from those is the reference.
package hub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/parquetfs/parquetfs/chunk"
	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/option"
)

const (
	defaultShardSize = 500_000_000
	// The Hub's viewer reads whole row groups, and asks for at most 100 MB.
	defaultRowGroupSize = 64 << 20
)

// Options is the settings of a Writer.
type Options struct {
	Store *store.Store
	Write option.Write
	Force bool
	// Notify hears what was left out or changed, and Progress of bytes that are done.
	Notify   func(message string)
	Progress func(bytes int64)
}

// Summary counts what a Writer has written.
type Summary struct{ Rows, Bytes, Stored int64 }

// layout is what all rows of a shard share.
type layout struct {
	schema   *parquet.Schema
	payloads []*filevalue.Column
	footer   map[string]string
	// categories has the values that start a column's dictionaries.
	categories map[*parquet.Node][][]byte
	// rangeIndex names an index that pandas works out from the rows' positions, if a shard has rangeRows.
	rangeIndex string
	rangeRows  int64
}

// cell is an entry whose value may be too long to hold in memory.
type cell struct {
	parquet.Entry
	stream *io.SectionReader
}

func (c cell) size() int64 {
	if c.stream != nil {
		return c.stream.Size()
	}
	return int64(len(c.Value))
}

// length tells a null from an empty value.
func (c cell) length(column *parquet.Node) int64 {
	if c.stream == nil && c.Def < column.MaxDef() {
		return parquet.NullLength
	}
	return c.size()
}

// load gives the cell a file's content.
func (c *cell) load(content *io.SectionReader) error {
	if content.Size() > packed.MaxLoaded {
		c.stream = content
		return nil
	}
	c.Value = make([]byte, content.Size())
	_, err := io.ReadFull(content, c.Value)
	return err
}

// row has the cells of each column.
type row [][]cell

func (r row) reset() {
	for i := range r {
		clear(r[i])
		r[i] = r[i][:0]
	}
}

// Writer writes one dataset: call Pack or Convert, and then Publish or Abort.
type Writer struct {
	ctx     context.Context
	options Options
	out     string
	draft   *publish.DatasetOutput
	// card is the source's, and configs is what the new one says instead.
	card    *card.Dataset
	configs []card.NewConfig
	names   []string // of the shards of the splits that have ended
	summary Summary

	count  card.Count // of the open split
	shards int        // that it has so far
	shard  *shard     // nil between two
}

type shard struct {
	*layout
	out    *os.File
	file   *parquet.Writer
	groups schema.Splitter
	weight int64
	rows   int64
}

// NewWriter starts a dataset at out.
func NewWriter(ctx context.Context, out string, o Options) (*Writer, error) {
	o.Write.ShardSize = cmp.Or(o.Write.ShardSize, defaultShardSize)
	o.Write.RowGroupSize = cmp.Or(o.Write.RowGroupSize, defaultRowGroupSize)
	if o.Notify == nil {
		o.Notify = func(string) {}
	}
	draft, err := publish.NewDatasetOutput(o.Store, out, o.Force)
	if err != nil {
		return nil, err
	}
	draft.Message, draft.StartsHistory = o.Write.Message, o.Write.History
	return &Writer{ctx: ctx, options: o, out: out, draft: draft}, nil
}

func (w *Writer) notifyf(format string, args ...any) { w.options.Notify(fmt.Sprintf(format, args...)) }

var unsafeInName = regexp.MustCompile(`^[^A-Za-z0-9]|[^\w.-]`)

// writeSplit makes a split, of the last config, of the rows that fill adds.
func (w *Writer) writeSplit(name string, fill func() error) error {
	w.count, w.shards = card.Count{}, 0
	if err := fill(); err != nil {
		return err
	}
	if err := w.endShard(); err != nil {
		return err
	}
	config := &w.configs[len(w.configs)-1]
	if w.count.Rows == 0 {
		w.notifyf("the split %s of the config %q is left out: it has no rows, and datasets refuses an empty one", name, config.Name)
		return nil
	}
	prefix := "data/" + name
	if config.Name != card.DefaultConfig {
		folder := unsafeInName.ReplaceAllString(config.Name, "x")
		if folder != config.Name {
			folder = fmt.Sprintf("%s-%.4x", folder, sha256.Sum256([]byte(config.Name)))
		}
		prefix = "data/" + folder + "/" + name
	}
	for i := range w.shards {
		w.names = append(w.names, fmt.Sprintf("%s-%05d-of-%05d.parquet", prefix, i, w.shards))
	}
	config.Splits = append(config.Splits, card.NewSplit{Name: name, Glob: prefix + "-*", Count: w.count})
	return nil
}

func (w *Writer) startShard(l *layout) (err error) {
	settings := schema.Options(w.options.Write)
	options := settings.WriterOptions(l.payloads...)
	options.TempDir = publish.TempDirFor(w.out)
	s := &shard{layout: l, groups: settings.RowGroups()}
	s.out, err = w.draft.Create()
	if err != nil {
		return err
	}
	s.file, err = parquet.NewWriter(s.out, l.schema, options)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(l.footer)) {
		s.file.SetValue(key, l.footer[key])
	}
	for column, values := range l.categories {
		parquet.SeedDictionaries(s.file.Column(column), values)
	}
	w.shard = s
	w.shards++
	return nil
}

func (w *Writer) endShard() error {
	s := w.shard
	if s == nil {
		return nil
	}
	if s.rangeIndex != "" && (s.rows != s.rangeRows || s.footer[card.ArrowKey] == "") {
		return card.LostIndexError(s.rangeIndex)
	}
	if err := s.file.Close(); err != nil {
		return err
	}
	w.shard = nil
	w.configs[len(w.configs)-1].Stored += s.file.Stats().Size
	w.summary.Stored += s.file.Stats().Size
	return errors.Join(s.out.Sync(), s.out.Close())
}

// add writes a row. A shard ends before the row that would make it too large.
func (w *Writer) add(l *layout, r row) error {
	var size int64
	for _, cells := range r {
		for _, c := range cells {
			size += c.size()
		}
	}
	if s := w.shard; s != nil && (s.layout != l || s.weight+chunk.Weight(size) > w.options.Write.ShardSize) {
		if err := w.endShard(); err != nil {
			return err
		}
	}
	if w.shard == nil {
		if err := w.startShard(l); err != nil {
			return err
		}
	}
	if err := w.shard.add(w.ctx, r, size); err != nil {
		return err
	}
	w.count.Rows++
	w.count.Bytes += size
	w.summary.Rows++
	w.summary.Bytes += size
	if w.options.Progress != nil {
		w.options.Progress(size)
	}
	return w.ctx.Err()
}

func (s *shard) add(ctx context.Context, r row, size int64) (err error) {
	// Row groups end by the payloads alone, so a corrected label moves no boundary.
	digest := sha256.New()
	for i, column := range s.schema.Columns() {
		to := s.file.Column(column)
		isPayload := slices.ContainsFunc(s.payloads, func(p *filevalue.Column) bool { return p.Inline == column })
		for _, c := range r[i] {
			if isPayload && column.MaxRep() == 0 {
				to.NoteLength(c.length(column))
			}
			switch {
			case c.stream != nil:
				err = to.AppendFrom(c.Rep, interruptible{ctx, c.stream}, c.stream.Size(), digest)
			case isPayload || s.payloads == nil:
				sum := sha256.Sum256(c.Value)
				digest.Write(sum[:])
				err = to.AppendHashed(c.Entry, &sum)
			default:
				err = to.Append(c.Entry)
			}
			if errors.Is(err, parquet.ErrTooLarge) {
				return fmt.Errorf("a file of %d bytes is %w in the hub format, which holds %d; leave it out, or use %v",
					c.size(), parquet.ErrTooLarge, to.MaxValueSize(), setting.Format.To("portable"))
			}
			if err != nil {
				return err
			}
		}
	}
	s.rows++
	s.weight += chunk.Weight(size)
	if s.groups.Add(size, [sha256.Size]byte(digest.Sum(nil))) {
		s.groups.Reset()
		return s.file.EndRowGroup()
	}
	return nil
}

type interruptible struct {
	ctx    context.Context
	reader io.ReaderAt
}

func (r interruptible) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.reader.ReadAt(p, offset)
}

// Publish writes the card, and puts the dataset in place.
func (w *Writer) Publish() (Summary, error) {
	text, err := w.card.Rewrite(slices.DeleteFunc(w.configs, func(c card.NewConfig) bool { return c.Splits == nil }))
	if err != nil {
		return Summary{}, err
	}
	return w.summary, w.draft.Publish(w.ctx, w.names, text)
}

// Abort removes what was written. After Publish it does nothing.
func (w *Writer) Abort() {
	if w.shard != nil {
		w.shard.file.Abort()
	}
	w.draft.Abort()
}

// notifyLeftOut tells of files that are not in the dataset, if there are any.
func (w *Writer) notifyLeftOut(why string, names []string) {
	if len(names) > 0 {
		w.notifyf("left out %s: %s", someFiles(names), why)
	}
}

// someFiles names the first of some files, and counts the rest.
func someFiles(names []string) string {
	switch first := slices.Min(names); len(names) {
	case 1:
		return fmt.Sprintf("%q", first)
	case 2:
		return fmt.Sprintf("%q and 1 more file", first)
	default:
		return fmt.Sprintf("%q and %d more files", first, len(names)-1)
	}
}

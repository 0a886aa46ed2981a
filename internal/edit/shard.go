package edit

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/option"
)

// shard is a Parquet file as one version has it.
type shard struct {
	*shardFile
	name    string // in the source, and "" if it is the source
	inRoot  string // in the folder that commits replace files in
	table   *table // nil for a shard of the dataset that lies outside the source
	numbers runs
	mtime   time.Time
	// card is nil unless one counts its rows. cardDir is its folder in the root.
	card    *card.Dataset
	cardDir string
}

// shardFile is an open Parquet file, which versions share until it is replaced.
type shardFile struct {
	// File is as it is stored, and shown has its partition values too. In a Delta table,
	// both are as the table has it.
	*datafile.File
	shown    *datafile.File
	listed   *catalog.Shard
	versions atomic.Int32

	rules    celltext.Rules
	features func() card.Features
	layout   *layout.Layout // nil if it shows no files
	// columns holds the payload columns that show as files, then those that show as
	// sidecars, then the others, whose self-references must move along all the same.
	columns []*column
	shows   int // how many show as files

	reshaped *schemaEdit // nil unless a bulk edit changes its columns or classes

	isPrepared bool
	options    schema.Options
	dialect    filevalue.Dialect
	threshold  *int64 // as in filevalue.WriterOptions
	maxSize    int64

	readers sync.Pool // of *rowReader
}

func (f *shardFile) release() error {
	if f.versions.Add(-1) > 0 {
		return nil
	}
	return f.listed.Close()
}

// open reads the footer.
func (s *shard) open(opener *datafile.Opener, listed *catalog.Shard, ignoresCard bool) (err error) {
	f := &shardFile{listed: listed, maxSize: math.MaxInt64}
	f.File, err = listed.Load(opener)
	if err != nil {
		return err
	}
	s.shardFile = f
	if err := f.CheckFooterKey(); err != nil {
		return err
	}
	f.shown, err = listed.InTable(opener)
	if err != nil {
		return err
	}
	if listed.Lake != nil {
		f.File = f.shown
	}
	if ignoresCard {
		f.File, f.shown = withOwnClasses(f.File), withOwnClasses(f.shown)
	}
	f.rules, f.features = f.Rules(), sync.OnceValue(f.Features)
	return s.findCard(listed)
}

// withOwnClasses returns a file whose classes are those in its footer.
func withOwnClasses(file *datafile.File) *datafile.File {
	own, _ := card.FooterFeatures(file.Value(card.FooterKey)) // most writers leave it out
	classes := celltext.Labels{}
	for _, leaf := range file.Schema().Columns() {
		if names := own.Classes(celltext.FieldPath(leaf)...); names != nil {
			classes[leaf] = names
		}
	}
	return file.WithClasses(classes)
}

// findCard passes over the card of a repository that the shard is only a link into.
func (s *shard) findCard(listed *catalog.Shard) error {
	m, err := listed.Membership()
	if dir, isInRoot := strings.CutSuffix("/"+s.inRoot, "/"+m.Name); isInRoot && m.Dataset != nil {
		s.card, s.cardDir = m.Dataset, path.Join(".", dir)
	}
	return err
}

// keepRaw reads a file in its predecessor's dialect, whatever it now looks like.
func (v *Version) keepRaw(f *shardFile) {
	file := f.File
	if dialect, err := file.Values.Dialect(); err != nil || dialect == filevalue.Inherited {
		v.env.NotifyOnce("raw", fmt.Sprintf("%s: what is left of its self-references no longer shows that they are raw; from now on, pass %v",
			file.Name(), setting.SelfRefs.To("raw")))
	}
	options := filevalue.Options{SelfRefs: filevalue.Raw, NoVerify: v.env.Options.NoVerify, External: file.Reference}
	file.Values = filevalue.NewResolver(file.File, options)
	f.shown.Values = filevalue.NewResolver(f.shown.File, options)
}

// findColumns works out which columns of a shard that the source shows hold files.
func (v *Version) findColumns(f *shardFile, shared []string) error {
	var err error
	f.layout, err = layout.Of(v.env.Selection, f.File, shared...)
	switch {
	case err != nil && f.Rows() == 0:
		return nil
	case err != nil:
		return err
	case f.shown.Added != nil && v.delta() == nil && v.standsForColumns(f.layout):
		return fmt.Errorf("%s takes partition values from its path, so it cannot be edited with %v, %v or %v; "+
			"edit one partition's folder, or leave those out", f.Name(), setting.Where, setting.Sidecars, setting.Name)
	case schema.HasDuplicates(f.File.File):
		return fmt.Errorf("%s: an edit could take the bytes of its duplicates away; run `parquetfs convert` first", f.Name())
	}
	for _, p := range f.layout.Payloads {
		f.addColumn(p)
	}
	f.shows = len(f.columns)
	for _, sidecar := range f.layout.Sidecars {
		if sidecar.Payload != nil && f.column(sidecar.Payload.Node.Path()) == nil {
			f.addColumn(sidecar.Payload)
		}
	}
	return f.checkColumns()
}

// standsForColumns reports whether the tree has names or sidecars that stand for
// columns, or leaves out rows.
func (v *Version) standsForColumns(l *layout.Layout) bool {
	s := v.env.Selection
	if s.Where != nil || len(s.Sidecars) > 0 {
		return true
	}
	return s.Name != nil && slices.ContainsFunc(s.Name.Fields(), func(field string) bool { return !l.IsBuiltIn(field) })
}

func (f *shardFile) addColumn(p *layout.Payload) {
	f.columns = append(f.columns, &column{Payload: p, number: len(f.columns)})
}

// column returns nil unless the column with this dotted path holds files.
func (f *shardFile) column(path string) *column {
	for _, c := range f.columns {
		if c.Node.Path() == path {
			return c
		}
	}
	return nil
}

// holdsFiles reports whether a node is a payload column, or a part of one.
func (f *shardFile) holdsFiles(n *parquet.Node) bool {
	return slices.ContainsFunc(f.columns, func(c *column) bool { return layout.IsWithin(n, c.Node) })
}

func (f *shardFile) checkColumns() error {
	for _, part := range f.columns {
		if part.IsByteList() {
			return fmt.Errorf("%s cannot be edited, because its files are lists of numbers in %s; run `parquetfs convert` first", f.Name(), part.Node.Path())
		}
		for _, whole := range layout.GroupsByShape(f.Schema()) {
			if part.Node != whole.Node && layout.IsWithin(part.Node, whole.Node) {
				return fmt.Errorf("%s: %s cannot be edited apart from its group; pass %v %s", f.Name(), part.Node.Path(), setting.Columns, whole.Node.Path())
			}
		}
	}
	return nil
}

// prepare finds out how a shard is written again, and what edits can do to it.
func (v *Version) prepare(f *shardFile) error {
	for _, group := range layout.GroupsByShape(f.Schema()) {
		if !f.holdsFiles(group.Node) {
			f.addColumn(&layout.Payload{Column: group})
		}
	}
	var err error
	f.options, err = v.source.Options(f.File)
	if err != nil {
		return err
	}
	f.dialect, err = f.Values.Dialect()
	if err != nil {
		return err
	}
	if err := f.findThreshold(); err != nil {
		return err
	}
	if err := f.checkDeltaShard(); err != nil {
		return err
	}
	// Starting a writer now finds a missing key, or a codec that cannot be written.
	w, err := newShardWriter(f, io.Discard)
	if err != nil {
		return fmt.Errorf("%s cannot be written again: %w", f.Name(), err)
	}
	defer w.Abort()
	for i, c := range f.columns {
		f.findLimits(c, w.values[i].MaxSize())
	}
	f.isPrepared = true
	return f.checkExternal()
}

// findThreshold keeps a file without self-references standard Parquet, unless the user
// has said otherwise.
func (f *shardFile) findThreshold() error {
	f.threshold = f.options.SelfRefThreshold
	if f.threshold != nil {
		return nil
	}
	for _, c := range f.columns {
		cursor := f.Values.Cursor(c.Column)
		for row := int64(0); c.Offset != nil && row < f.Rows(); row++ {
			values, err := cursor.Row(row)
			if err != nil || slices.ContainsFunc(values, isSelfReference) {
				return err
			}
		}
	}
	f.threshold = new(option.Never)
	return nil
}

func isSelfReference(v filevalue.Value) bool { return v.Placement == filevalue.SelfReference }
func isExternal(v filevalue.Value) bool      { return v.Placement == filevalue.External }

func (f *shardFile) staysStandard() bool { return f.threshold != nil && *f.threshold == option.Never }

func (f *shardFile) checkExternal() error {
	if f.shows == 0 || !f.options.WritesExternal() || slices.ContainsFunc(f.columns, (*column).canRefer) {
		return nil
	}
	why := "has no optional uri, offset and size"
	if f.columns[0].TakesReferences() {
		why = "has no name column, so a uri would name its files"
	}
	return fmt.Errorf("%s: the column %s %s; leave out %v, or use `parquetfs convert`", f.Name(), f.columns[0].Node.Path(), why, setting.ExternalThreshold)
}

// hasColumnsOf reports whether a row means the same in both shards.
func (f *shardFile) hasColumnsOf(other *shardFile) bool {
	isSame := func(a, b *parquet.Node) bool {
		hasSameLevels := a.MaxDef() == b.MaxDef() && a.MaxRep() == b.MaxRep()
		return a.Path() == b.Path() && hasSameLevels && parquet.SameType(a, b) && slices.Equal(f.rules.Labels[a], other.rules.Labels[b])
	}
	return f == other || slices.EqualFunc(f.Schema().Columns(), other.Schema().Columns(), isSame)
}

var errFollowsFiles = errors.New("is worked out from the files, so it cannot be set; to change it, write, rename or touch them in a writable mount")

var errFollowsFolders = errors.New("comes from the names of the shards' folders; to change it, rename those, or move files between them in a writable mount")

// settable returns a top-level column that says nothing of where files are.
func (f *shardFile) settable(name string) (*parquet.Node, error) {
	field := f.Schema().Root().Child(name)
	if field == nil && slices.Contains(f.shown.Added, name) {
		return nil, fmt.Errorf("the column %s %w", name, errFollowsFolders)
	}
	if field == nil {
		return nil, fmt.Errorf("the table has no top-level column %q", name)
	}
	isInField := func(n *parquet.Node) bool { return layout.IsWithin(n, field) }
	for _, c := range f.columns {
		if isInField(c.Node) || slices.ContainsFunc(c.metadataColumns(), isInField) {
			return nil, fmt.Errorf("the column %s %w", name, errFollowsFiles)
		}
	}
	return field, nil
}

// plainSize is that of the shard's columns without compression.
func (f *shardFile) plainSize() (size int64) {
	for i := range f.RowGroups() {
		for _, leaf := range f.Schema().Columns() {
			if chunk, err := f.Chunk(i, leaf); err == nil {
				size += chunk.Info().PlainSize
			}
		}
	}
	return size
}

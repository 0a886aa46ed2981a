package foreign

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

// editable is a table that is also its own view.Editor.
type editable struct {
	*table
	file    *shard
	options schema.Options
	state   []byte // the overrides that it was opened with
	// externals takes the files that are over the ExternalThreshold, for the shard
	// that has the name stored in its folder.
	externals *publish.Externals
	stored    string

	// columns holds the payloads, then the groups that --column left out, whose
	// self-references must move along all the same.
	columns   []*filevalue.Column
	abilities []ability // of each payload
	dialect   filevalue.Dialect
	maxSize   int64
	// threshold is as in filevalue.WriterOptions.
	threshold *int64
}

// ability is what the schema lets edits do to one payload column. Each reason is
// "" if there is no obstacle.
type ability struct {
	// homes holds the columns that a name can be written to, best first.
	homes                  []*parquet.Node
	noBytes, noName, noRow string
	// blank is the definition level of each leaf in a new row.
	blank []int
}

// OpenEditable opens one file for editing, or says why it cannot be edited. state
// is nil, or the State that was written with this very file.
func OpenEditable(env *datafile.Env, file *datafile.File, options schema.Options, externals *publish.Externals, state []byte) (datafile.Tree, view.Editor, error) {
	switch {
	case env.Options.Metadata:
		return nil, nil, fmt.Errorf("%s: %s cannot follow edits; leave out --metadata or --rw", file.Name(), metadataName)
	case file.HasDigests() && schema.HasTreeColumns(file.Schema()):
		return nil, nil, fmt.Errorf("%s: a packed tree is edited only whole and under its own names", file.Name())
	case schema.HasDuplicates(file.File):
		return nil, nil, fmt.Errorf("%s: an edit could take the bytes of its duplicates away; run `parquetfs convert` first", file.Name())
	}
	if err := CheckEditable(env.Options); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	kept, err := decodeOverrides(state)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	if kept != nil && kept.Raw {
		keepRaw(env, file)
	}
	t, err := open(env, []*datafile.File{file}, datafile.Place{Path: "."}, kept)
	if err != nil {
		return nil, nil, err
	}
	t.fileMode = 0o644
	e := &editable{table: t, file: t.payloads[0].file, options: options, externals: externals, state: state, maxSize: math.MaxInt64}
	if err := e.checkRows(); err != nil {
		return nil, nil, err
	}
	if err := e.prepare(); err != nil {
		return nil, nil, err
	}
	for i := range t.payloads {
		if reason := e.abilities[i].noRow; reason != "" {
			env.NotifyOnce("no new rows", fmt.Sprintf("%s: files cannot be added, nor saved by replacing them as sed -i does, because %s", t.name, reason))
		}
	}
	return e, e, nil
}

// prepare finds out what edits can do.
func (e *editable) prepare() (err error) {
	if err := e.findColumns(); err != nil {
		return err
	}
	if e.dialect, err = e.file.Values.Dialect(); err != nil {
		return err
	}
	if err := e.findPlaces(); err != nil {
		return err
	}
	// A rehearsal finds a missing key or a codec that cannot be written.
	w, err := e.newWriter(io.Discard)
	if err != nil {
		return fmt.Errorf("%s cannot be written again: %w", e.file.Name(), err)
	}
	defer w.Abort()
	for i, p := range e.payloads {
		e.abilities = append(e.abilities, e.abilityOf(p, e.maxSizeOf(p, w.values[i])))
	}
	return nil
}

// keepRaw reads a file in its predecessor's dialect, whatever it now looks like.
func keepRaw(env *datafile.Env, file *datafile.File) {
	if dialect, err := file.Values.Dialect(); err != nil || dialect == filevalue.Inherited {
		env.NotifyOnce("raw", file.Name()+": what is left of its self-references no longer shows that they are raw; from now on, pass --self-refs raw")
	}
	file.Values = filevalue.NewResolver(file.File, filevalue.Options{SelfRefs: filevalue.Raw, NoVerify: env.Options.NoVerify, External: file.Reference})
}

func (e *editable) checkRows() error {
	if e.repeatsDirectory {
		return fmt.Errorf("%s: two of its rows stand for one directory, so --rw cannot edit it; `parquetfs convert` it first", e.name)
	}
	for _, g := range e.groups {
		for i := range g.slots {
			if g.slots[i].placement() != filevalue.Unreadable && g.misnamed[i] == nil {
				continue
			}
			if _, err := g.size(i); err != nil {
				return fmt.Errorf("--rw must be able to copy every row: %w", err)
			}
		}
	}
	return nil
}

func (e *editable) findColumns() error {
	e.columns = slices.Clone(e.file.columns)
	for _, group := range groupsByShape(e.file.Schema()) {
		if !e.file.holdsPayload(group.Node) {
			e.columns = append(e.columns, group)
		}
	}
	for _, part := range e.file.columns {
		if part.IsByteList() {
			return fmt.Errorf("%s: --rw cannot write the lists of integers in %s; `parquetfs convert` it first", e.name, part.Node.Path())
		}
		for _, whole := range e.columns {
			if part != whole && isWithin(part.Node, whole.Node) {
				return fmt.Errorf("%s: --rw cannot change %s apart from its group; pass --column %s", e.name, part.Node.Path(), whole.Node.Path())
			}
		}
	}
	return nil
}

func (e *editable) abilityOf(p *payload, maxSize int64) (a ability) {
	switch {
	case maxSize < 0:
		a.noBytes = fmt.Sprintf("the column %s holds only references to other files", p.Node.Path())
		if p.canRefer() {
			a.noBytes += " (mount with --external-threshold 0 to write those)"
		}
	case p.Node.Type == parquet.FixedLenByteArray:
		a.noBytes = fmt.Sprintf("the column %s holds only values of %d bytes", p.Node.Path(), p.Node.Width)
	case p.length != nil && p.length.Type == parquet.Int32:
		e.maxSize = min(e.maxSize, maxSize, math.MaxInt32)
	default:
		e.maxSize = min(e.maxSize, maxSize)
	}
	for _, n := range p.names {
		inPayload := slices.ContainsFunc(e.columns, func(c *filevalue.Column) bool { return isWithin(n, c.Node) })
		if n.Type == parquet.ByteArray && n.MaxRep() == len(p.lists) && (n == p.Path || !inPayload) {
			a.homes = append(a.homes, n)
		}
	}
	switch {
	case e.template != nil:
		a.noName = "names that --name builds cannot be stored"
	case p.nameColumn != nil && !slices.Contains(a.homes, p.nameColumn):
		a.noName = fmt.Sprintf("the column %s cannot hold any name for a value of %s", p.nameColumn.Path(), p.Node.Path())
	case a.homes == nil:
		a.noName = fmt.Sprintf("the values of %s have no name column", p.Node.Path())
	}
	if a.noRow = a.noName; a.noRow == "" {
		a.blank, a.noRow = p.blankRow(a.homes[0])
	}
	if a.noBytes != "" {
		a.noRow = a.noBytes
	}
	return a
}

// blankRow makes each leaf as null as it can be in a row that has a value and a
// name, or says which one cannot be.
func (p *payload) blankRow(home *parquet.Node) (levels []int, reason string) {
	filled := []*parquet.Node{home, p.URI, p.Offset, p.Size, p.ContentType, p.Checksum, p.Inline, p.mtime, p.nanos, p.length, p.mode, p.uid, p.gid}
	filled = slices.AppendSeq(filled, maps.Values(p.fields))
	for _, leaf := range p.file.Schema().Columns() {
		shared := leaf
		for !isWithin(p.Node, shared) && !isWithin(home, shared) {
			shared = shared.Parent()
		}
		if levels = append(levels, shared.MaxDef()); shared.MaxDef() == leaf.MaxDef() && !slices.Contains(filled, leaf) {
			return nil, fmt.Sprintf("a new row would have no value for the required column %s", leaf.Path())
		}
	}
	return levels, ""
}

// storesTree reports whether new rows can stand for directories and links.
func (e *editable) storesTree() bool {
	p := e.payloads[0]
	return p.holdsTree && p.Node.Repetition == parquet.Optional && e.abilities[0].noRow == ""
}

// State implements view.Editor.
func (e *editable) State() []byte { return e.state }

// MaxFileSize implements view.Editor.
func (e *editable) MaxFileSize() int64 { return e.maxSize }

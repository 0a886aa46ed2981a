package foreign

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/option"
	"github.com/parquetfs/parquetfs/parquet"
)

// findPlaces settles where the bytes of new values may go. A file without
// self-references is standard Parquet, and stays so unless the user says otherwise.
func (e *editable) findPlaces() error {
	if e.threshold = e.options.SelfRefThreshold; e.threshold == nil && !slices.ContainsFunc(e.payloads, (*payload).hasSelfReferences) {
		e.threshold = new(option.Never)
	}
	if !e.options.WritesExternal() || slices.ContainsFunc(e.payloads, (*payload).canRefer) {
		return nil
	}
	why := "has no optional uri, offset and size"
	if e.payloads[0].TakesReferences() {
		why = "has no name column, so a uri would name its files"
	}
	return fmt.Errorf("%s: the column %s %s; leave out --external-threshold, or use `parquetfs convert`", e.file.Name(), e.payloads[0].Node.Path(), why)
}

func (e *editable) placing(column *filevalue.Column) filevalue.WriterOptions {
	if column.Inline == nil && !e.staysStandard() {
		return filevalue.WriterOptions{SelfRefs: filevalue.Raw}
	}
	return filevalue.WriterOptions{Threshold: e.threshold, SelfRefs: e.dialect}
}

func (e *editable) staysStandard() bool { return e.threshold != nil && *e.threshold == option.Never }

func (p *payload) hasSelfReferences() bool {
	return slices.ContainsFunc(p.groups, func(g *group) bool {
		for i := range g.slots {
			if g.slots[i].placement() == filevalue.SelfReference {
				return true
			}
		}
		return false
	})
}

func (p *payload) canRefer() bool {
	return p.TakesReferences() && (len(p.names) > 0 || p.isMapValue())
}

// holdsNoBytes is true of a column that may take nothing but external references.
func (e *editable) holdsNoBytes(p *payload) bool {
	return p.Inline == nil && (p.Offset == nil || p.Size == nil || e.staysStandard())
}

// maxSizeOf is as filevalue.Writer.MaxSize, but for all the places there are.
func (e *editable) maxSizeOf(p *payload, values *filevalue.Writer) int64 {
	refers := e.options.WritesExternal() && p.canRefer()
	switch {
	case refers && e.holdsNoBytes(p):
		return math.MaxInt64
	case refers:
		return packed.MaxSize(e.options, values.MaxSize())
	case e.holdsNoBytes(p):
		return -1
	}
	return values.MaxSize()
}

// nameSource is what a value's name depends on. One that no column names is named by
// its uri, and so must neither gain one nor lose it.
type nameSource struct {
	isStored bool
	uri      []byte // if the name is not stored
}

func (p *payload) newNameSource(change rowChange) nameSource {
	return nameSource{isStored: p.isMapValue() || slices.ContainsFunc(p.names, func(n *parquet.Node) bool {
		return len(change.leaves[n]) > 0 && len(change.leaves[n][0].Value) > 0
	})}
}

func (p *payload) nameSourceOf(row int64, nth int, change rowChange) (named nameSource, err error) {
	g := p.groups[p.file.RowGroupOf(row)]
	at := sort.Search(len(g.slots), func(i int) bool { return g.rowOf(i) >= row }) + nth
	if p.URI == nil || p.isMapValue() || at >= len(g.slots) || g.rowOf(at) != row {
		return nameSource{isStored: true}, nil
	}
	r := g.takeReader(at)
	defer g.readers.Put(r)
	for _, n := range p.names {
		name, err := r.field(n)
		if edited := change.leaves[n]; edited != nil && err == nil {
			name = edited[r.passed[n.MaxRep()]].Value
		}
		if len(name) > 0 || err != nil {
			return nameSource{isStored: true}, err
		}
	}
	if r.slot().placement() == filevalue.Inline {
		named.uri, err = r.field(p.URI)
	}
	return nameSource{uri: bytes.Clone(named.uri)}, err
}

// placeValue stores a value's bytes in the table, or beside it.
func (c *commit) placeValue(p *payload, value filevalue.Payload, named nameSource) (filevalue.Placed, error) {
	isLong := c.options.IsExternal(max(value.Size, int64(len(value.Bytes))))
	switch {
	case len(named.uri) > 0:
		return c.writeBesideURI(p, value, named.uri)
	case c.options.WritesExternal() && p.canRefer() && (isLong && named.isStored || c.holdsNoBytes(p)):
		return packed.WriteExternal(c.values[p.number], c.externals, c.stored, value)
	case c.holdsNoBytes(p): // the edit was allowed under other flags, or by an earlier release
		return filevalue.Placed{}, fmt.Errorf("%s: the column %s holds only references; after `umount`, pass --external-threshold 0 "+
			"or --self-ref-threshold 0 to `parquetfs commit`", c.name, p.Node.Path())
	}
	return c.values[p.number].Write(value)
}

// writeBesideURI stores bytes inline whatever their length, since only those win over a uri.
func (c *commit) writeBesideURI(p *payload, value filevalue.Payload, uri []byte) (filevalue.Placed, error) {
	rest := *p.Column
	rest.URI = nil
	placed, err := filevalue.NewWriter(c.Writer, &rest, filevalue.WriterOptions{Threshold: new(option.Never)}).Write(value)
	if err == nil {
		err = c.appendAll(p.URI, parquet.Entry{Def: p.URI.MaxDef(), Rep: value.Rep, Value: uri})
	}
	return placed, err
}

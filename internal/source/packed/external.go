package packed

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
)

// WriteExternal stores a payload beside a shard, which is named as for
// Externals.Add, and adds the reference to it.
func WriteExternal(values *filevalue.Writer, externals *publish.Externals, shard string, p filevalue.Payload) (filevalue.Placed, error) {
	uri, sum, err := externals.Add(shard, p.Content(), p.Length())
	if err == nil {
		err = values.WriteReference(filevalue.Reference{URI: uri, ContentType: p.ContentType, Checksum: string(checksum.Append(nil, sum)), Rep: p.Rep})
	}
	return filevalue.Placed{Placement: filevalue.External, Sum: sum}, err
}

// MaxSize is the length of the longest file that a column takes under the options,
// if it holds up to inTable itself.
func MaxSize(o schema.Options, inTable int64) int64 {
	if o.WritesExternal() && *o.ExternalThreshold <= inTable {
		return math.MaxInt64
	}
	return inTable
}

// place puts a payload in the table, or beside it.
func (w *Writer) place(p filevalue.Payload) (filevalue.Placed, error) {
	if !w.plan.IsExternal(p.Length()) {
		return w.values.Write(p)
	}
	placed, err := WriteExternal(w.values, w.plan.Externals, "", p)
	w.isVersion2 = w.isVersion2 || err == nil
	w.err = cmp.Or(w.err, w.plan.Externals.Err())
	return placed, err
}

// mayHaveExternal reports whether a file may have a uri, by its footer alone.
func mayHaveExternal(f *datafile.File) bool {
	if options, _ := schema.OptionsOf(f.File); !options.MayHoldExternal() && f.Encrypted() {
		if _, err := f.Encryption(); err != nil {
			return false // the key that is missing may be the one for a column of nulls
		}
	}
	uris := f.Cursor(f.Schema().Columns()[schema.URIColumn])
	return slices.ContainsFunc(f.RowGroups(), func(g parquet.RowGroup) bool {
		return g.Rows > 0 && uris.Nullability(g.FirstRow) != parquet.AlwaysNull
	})
}

// uri returns "" for a file whose bytes are in the table. If the cell is lost, the
// rest of the row may prove what it held.
func (r *reader) uri(row int64) (uri string) {
	if !r.table.mayHaveExternal {
		return ""
	}
	damage := r.try(func() { uri = string(r.cell(schema.URIColumn, row).Value) })
	if damage == nil || r.cell(schema.OffsetColumn, row).Value != nil {
		return uri
	}
	inline, local := r.cursor(schema.InlineColumn, row)
	levels, err := inline.Levels(local)
	r.failRow(row, err)
	if r.err != nil || levels[0].Def == r.shard.payload.Inline.MaxDef() {
		return ""
	}
	p, sum := r.shard, checksum.SHA256(r.cell(schema.ChecksumColumn, row).Value)
	for _, isShard := range []bool{false, true} {
		uri = store.ExternalURI(store.ExternalFolder(store.Base(p.Location), isShard), sum)
		if _, err := p.Reference(uri, false); err == nil {
			return uri
		}
	}
	r.fail(damage)
	return ""
}

// isExternal is false if that is lost, and leaves the failure to whoever reads the file.
func (r *reader) isExternal(row int64) (is bool) {
	_ = r.try(func() { is = r.uri(row) != "" })
	return is
}

// isInline takes the row of a file.
func (r *reader) isInline(row int64) bool {
	return !r.isDuplicate(row) && r.cell(schema.OffsetColumn, row).Value == nil && r.uri(row) == ""
}

// external is a file beside the table.
type external struct {
	*io.SectionReader
	name    string // for messages
	version string // tells it from any other file, and from itself once changed
}

// openExternal reads none of the file. length may be parquet.UnknownSize.
func (r *reader) openExternal(row int64, uri string, length int64) *external {
	p := r.table.shardOf(row)
	target, err := p.Reference(uri, false)
	e := &external{
		SectionReader: io.NewSectionReader(target.Data, 0, target.Size), name: "its external file " + uri,
		version: store.Sibling(p.Location, "") + "\x00" + uri + "\x00" + target.Version,
	}
	if p.Encrypted() { // errors go to a log
		e.name = "its external file"
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = corrupt.Errorf("%s is missing; put its folder beside the table under that name, or restore the file from a backup", e.name)
	case err == nil && length >= 0 && target.Size != length:
		err = corrupt.Errorf("%s has %d bytes, not %d; restore it from a backup", e.name, target.Size, length)
	case err == nil && !checksum.Known(string(r.cell(schema.ChecksumColumn, row).Value)):
		err = corrupt.Errorf("%s has no checksum; pack the tree again", e.name)
	}
	if err != nil {
		r.failRow(row, fmt.Errorf("%s: %w", p.Name(), err))
		return nil
	}
	return e
}

// The cache remembers an external file that has passed its check for all versions of
// the table, or each commit would have it read whole again.
var (
	passedOwner = cache.NewOwner()
	passedSeed  = maphash.MakeSeed()
)

func (r *reader) passedKey(row int64, opened content) cache.Key {
	if opened.external == nil {
		return cache.Key{Owner: r.table.owner, Kind: kindPassed, A: row}
	}
	sum := maphash.Bytes(passedSeed, r.checksum(row))
	return cache.Key{Owner: passedOwner, A: int64(sum), B: int64(maphash.String(passedSeed, opened.external.version))}
}

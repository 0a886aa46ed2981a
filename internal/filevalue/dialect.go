package filevalue

import (
	"errors"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
)

// Dialect says what the range of a self-reference holds. Drafts of the standard
// differed, a file uses only one, and nothing in it says which.
type Dialect int

// The dialects.
const (
	// Detect asks for the file to be examined. As an answer, it means that the
	// file has no self-reference for which the dialects differ.
	Detect Dialect = iota
	// Raw ranges hold the bytes themselves.
	Raw
	// Inherited ranges are compressed, then encrypted, like the inline chunk of
	// their row group.
	Inherited
)

// String returns "raw", "inherited", or "none" for Detect.
func (d Dialect) String() string { return format.NameOf(d, "none", "raw", "inherited") }

// detectionSamples is how many ranges decide a file's dialect.
const detectionSamples = 8

// Dialect returns the file's dialect, examining it the first time if need be.
func (r *Resolver) Dialect() (Dialect, error) {
	r.detection.Lock()
	defer r.detection.Unlock()
	if r.dialect != Detect || r.undecided != nil {
		return r.dialect, r.undecided
	}
	samples, err := r.sample()
	if err != nil || len(samples) == 0 {
		return Detect, err
	}
	r.dialect, err = r.dialectOf(samples)
	if err == nil && r.dialect == Detect {
		r.undecided = fmt.Errorf("%s: its one self-reference does not decompress, so it is either raw or damaged; "+
			"say which with %v", r.file.Name(), setting.SelfRefs.To("raw|inherited"))
		err = r.undecided
	}
	return r.dialect, err
}

// codedChunk returns the chunk that an inherited range of a row would be coded
// like, or nil if the dialects agree there.
func (r *Resolver) codedChunk(column *Column, row int64) (*parquet.Chunk, error) {
	if column.Inline == nil {
		return nil, nil
	}
	chunk, err := r.file.Chunk(r.file.RowGroupOf(row), column.Inline)
	if err != nil {
		return nil, err
	}
	if info := chunk.Info(); info.Codec == "none" && !info.Encrypted {
		return nil, nil
	}
	return chunk, nil
}

// inheritedFrom returns the chunk that a row's ranges are coded like, or nil if
// they are raw.
func (r *Resolver) inheritedFrom(column *Column, row int64) (*parquet.Chunk, error) {
	chunk, err := r.codedChunk(column, row)
	if chunk == nil {
		return nil, err
	}
	dialect, err := r.Dialect()
	if err != nil {
		return nil, err
	}
	if dialect != Raw {
		return chunk, nil
	}
	if chunk.Info().Encrypted {
		return nil, fmt.Errorf("%s: self-references in an encrypted column are never raw; leave out %v", r.file.Name(), setting.SelfRefs)
	}
	return nil, nil
}

type sample struct {
	Value
	chunk *parquet.Chunk
}

// sample returns the first ranges that are not empty.
func (r *Resolver) sample() (samples []sample, err error) {
	var cursors []*Cursor
	for _, column := range findGroups(r.file.Schema().Root()) {
		if column.Offset != nil && column.Inline != nil {
			cursors = append(cursors, r.Cursor(column))
		}
	}
	if cursors == nil {
		return nil, nil
	}
groups:
	for _, group := range r.file.RowGroups() {
		for row := group.FirstRow; row < group.FirstRow+group.Rows; row++ {
			for _, cursor := range cursors {
				samples, err = cursor.sampleRow(row, samples)
				if errors.Is(err, parquet.ErrCorrupt) {
					continue groups
				}
				if err != nil || len(samples) >= detectionSamples {
					return samples[:min(len(samples), detectionSamples)], err
				}
			}
		}
	}
	return samples, nil
}

func (c *Cursor) sampleRow(row int64, samples []sample) ([]sample, error) {
	values, err := c.selfReferences(row)
	for _, v := range values {
		if v.Placement != SelfReference || v.Size == 0 {
			continue
		}
		chunk, err := c.resolver.codedChunk(c.column, row)
		if err != nil {
			return samples, err
		}
		if _, outside := c.resolver.file.Range(v.Offset, v.Size); chunk != nil && outside == nil {
			samples = append(samples, sample{v, chunk})
		}
	}
	return samples, err
}

// selfReferences is Row for a row that has an offset, and nothing for any other,
// at the cost of one column.
func (c *Cursor) selfReferences(row int64) ([]Value, error) {
	offsets, err := c.cursors[offsetField].Row(row)
	for _, e := range offsets {
		if err == nil && e.Value != nil {
			return c.Row(row)
		}
	}
	return nil, err
}

// dialectOf goes by the first checksum that matches. Without one, ranges are inherited if any
// decodes, and raw if several do not. A lone range that does not decode may be damaged.
func (r *Resolver) dialectOf(samples []sample) (Dialect, error) {
	anyDecodes := false
	for _, s := range samples {
		raw, rawErr := r.file.Range(s.Offset, s.Size)
		decoded, decodeErr := s.chunk.SelfReference(s.Offset, s.Size, parquet.UnknownSize)
		known := checksum.Known(s.Checksum)
		if decodeErr == nil {
			// Opening may have checked only the outline of the block.
			decodeErr = checksum.Verify(decoded, decoded.Size(), s.Checksum)
			anyDecodes = anyDecodes || decodeErr == nil || errors.Is(decodeErr, checksum.ErrMismatch)
		}
		if known && decodeErr == nil {
			return Inherited, nil
		}
		if known && rawErr == nil {
			rawErr = checksum.Verify(raw, raw.Size(), s.Checksum)
			if rawErr == nil {
				return Raw, nil
			}
		}
		for _, err := range []error{decodeErr, rawErr} {
			if err != nil && !errors.Is(err, parquet.ErrCorrupt) {
				return Detect, err
			}
		}
	}
	switch {
	case anyDecodes:
		return Inherited, nil
	case len(samples) >= 2:
		return Raw, nil
	}
	return Detect, nil
}

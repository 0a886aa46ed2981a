package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/parquetfs/parquetfs/chunk"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/option"
)

// OptionsKey is the footer key under which a file stores its Options, as JSON.
const OptionsKey = "parquetfs.options"

// The formats.
const (
	Portable    = "portable"
	File        = "file"
	HuggingFace = "huggingface"
)

const (
	defaultRowGroupSize = 128 << 20
	portableThreshold   = 1 << 30
	fileThreshold       = 1 << 20
	// defaultPageSize is stored, so that it can change again. A file that stores
	// none has the unstoredPageSize, which is also that of most other writers.
	defaultPageSize  = 128 << 10
	unstoredPageSize = 1 << 20
)

// Options is option.Write, with what follows from it. What is not set stays
// unset, so that a default can follow the option that it depends on.
type Options option.Write

// asJSON is the type *option.Write with its footer tags turned into json tags.
// The public type has none, so that a program's own JSON of it holds every field.
var asJSON = func() reflect.Type {
	fields := reflect.VisibleFields(reflect.TypeFor[option.Write]())
	for i, field := range fields {
		fields[i].Tag = `json:"-"`
		if name := field.Tag.Get("footer"); name != "" {
			fields[i].Tag = reflect.StructTag(`json:"` + name + `,omitempty"`)
		}
	}
	return reflect.PointerTo(reflect.StructOf(fields))
}()

// MarshalJSON gives the options that a footer or a journal stores.
func (o Options) MarshalJSON() ([]byte, error) {
	return json.Marshal(reflect.ValueOf(&o).Convert(asJSON).Interface())
}

// UnmarshalJSON reverses MarshalJSON.
func (o *Options) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(text, reflect.ValueOf(o).Convert(asJSON).Interface())
}

// OptionsOf returns the options of a file that parquetfs wrote. Any other has only a
// page size.
func OptionsOf(f *parquet.File) (o Options, err error) {
	if text := f.Value(OptionsKey); f.HasDigests() && text != "" {
		err = json.Unmarshal([]byte(text), &o)
		if err == nil {
			err = o.Validate()
		}
	}
	o.PageSize = cmp.Or(o.PageSize, unstoredPageSize)
	if err != nil {
		return o, corrupt.Errorf("%s: its footer key %s is not valid: %w", f.Name(), OptionsKey, err)
	}
	return o, nil
}

// StoreIn puts the options in a file's footer.
func (o Options) StoreIn(w *parquet.Writer) {
	o.Format = cmp.Or(o.Format, Portable)
	if o.Format == File {
		o.SelfRefThreshold = o.Threshold()
	}
	switch o.PageSize {
	case 0:
		o.PageSize = defaultPageSize
	case unstoredPageSize:
		o.PageSize = 0
	}
	text, _ := json.Marshal(o) // plain data cannot fail
	w.SetValue(OptionsKey, string(text))
}

// Over returns o, with what it leaves unset taken from base.
func (o Options) Over(base Options) Options {
	// A level belongs to its codec, and a threshold to its format.
	if o.Codec != "" && o.Codec != cmp.Or(base.Codec, "zstd") {
		base.Level = nil
	}
	if o.Format != "" && o.Format != cmp.Or(base.Format, Portable) {
		base.SelfRefThreshold = nil
		if o.Format == File && o.PageSize == 0 && base.PageSize == defaultPageSize {
			base.PageSize = 0 // the same pages, but not a threshold that nobody chose
		}
	}
	if o.Format == HuggingFace {
		base.ExternalThreshold, base.Dedupe = nil, nil
	}
	own, under := reflect.ValueOf(&o).Elem(), reflect.ValueOf(base)
	for i := range own.NumField() {
		if own.Field(i).IsZero() {
			own.Field(i).Set(under.Field(i))
		}
	}
	return o
}

// Validate says what is wrong, and what would be valid.
func (o Options) Validate() error {
	switch {
	case !slices.Contains([]string{"", Portable, File, HuggingFace}, o.Format):
		return fmt.Errorf("%v is %q, but must be portable, file or huggingface", setting.Format, o.Format)
	case !slices.Contains([]string{"", "files", "arrow", "off"}, o.Chunking):
		return fmt.Errorf("%v is %q, but must be files, arrow or off", setting.Chunking, o.Chunking)
	case o.SelfRefThreshold != nil && *o.SelfRefThreshold < 0:
		return fmt.Errorf("%v is %d, but must be a size, 0 or never", setting.SelfRefThreshold, *o.SelfRefThreshold)
	case o.Format == HuggingFace && o.SelfRefThreshold != nil && *o.SelfRefThreshold != option.Never:
		return fmt.Errorf("the huggingface format has no self-references; leave out %v, or use %v", setting.SelfRefThreshold, setting.Format.To("file"))
	case o.ExternalThreshold != nil && *o.ExternalThreshold < 0:
		return fmt.Errorf("%v is %d, but must be a size, 0 or never", setting.ExternalThreshold, *o.ExternalThreshold)
	case o.Format == HuggingFace && o.WritesExternal():
		return fmt.Errorf("the huggingface format keeps every file in the table; leave out %v, or use %v", setting.ExternalThreshold, setting.Format.To("file"))
	case o.Format == HuggingFace && o.Dedupes():
		return fmt.Errorf("`datasets` needs the bytes in every row of the huggingface format; leave out %v, or use %v", setting.Dedupe, setting.Format.To("portable"))
	case o.RowGroupSize < 0, o.ShardSize < 0:
		return fmt.Errorf("%v and %v must be 1 byte or more", setting.RowGroupSize, setting.ShardSize)
	}
	options := o.WriterOptions()
	// Checked here too, because WriterOptions takes all zeros for the default.
	if err := options.Chunking.Validate(); err != nil {
		return err
	}
	return options.Validate()
}

// WriterOptions returns the options for a file with these payload columns. The
// caller adds the encryption.
func (o Options) WriterOptions(payloads ...*filevalue.Column) parquet.WriterOptions {
	defaults := chunk.DefaultOptions()
	options := parquet.WriterOptions{
		Codec: o.Codec, Level: o.Level, PageSize: cmp.Or(o.PageSize, defaultPageSize),
		PageRowLimit: o.PageRowLimit, PageVersion: o.PageVersion,
		Chunking: chunk.Options{
			Min: *cmp.Or(o.ChunkMin, &defaults.Min), Max: *cmp.Or(o.ChunkMax, &defaults.Max),
			NormLevel: *cmp.Or(o.ChunkNormLevel, &defaults.NormLevel),
		},
		NoChunking: o.Chunking == "off",
		Columns:    map[string]parquet.ColumnOptions{},
	}
	for _, column := range payloads {
		for _, unique := range []*parquet.Node{column.Offset, column.Size, column.Checksum, column.Path} {
			if unique != nil {
				options.Columns[unique.Path()] = parquet.ColumnOptions{NoDictionary: true}
			}
		}
		if column.Inline != nil {
			options.Columns[column.Inline.Path()] = parquet.ColumnOptions{Payload: true, Anchors: o.Chunking != "arrow"}
		}
	}
	return options
}

// Threshold is the length of the longest inline payload in one of our own
// tables, or nil for filevalue's default, the page size.
func (o Options) Threshold() *int64 {
	switch {
	case o.SelfRefThreshold != nil:
		return o.SelfRefThreshold
	case o.Format != File:
		return new(int64(portableThreshold))
	case o.PageSize == 0:
		return new(int64(fileThreshold))
	}
	return nil
}

// IsExternal reports whether a new payload of this length goes beside the table.
func (o Options) IsExternal(length int64) bool {
	return o.ExternalThreshold != nil && length > *o.ExternalThreshold
}

// WritesExternal reports whether any does.
func (o Options) WritesExternal() bool { return o.IsExternal(option.Never) }

// MayHoldExternal reports whether a table with these options may name external files.
// One whose threshold was lifted to never still names those that it had.
func (o Options) MayHoldExternal() bool { return o.ExternalThreshold != nil }

// Dedupes reports whether a file that equals another is stored as a duplicate.
func (o Options) Dedupes() bool { return o.Dedupe != nil && *o.Dedupe }

// RowGroups returns the rule for where row groups end.
func (o Options) RowGroups() Splitter {
	return Splitter{ceiling: cmp.Or(o.RowGroupSize, defaultRowGroupSize), anchored: o.Chunking != "off"}
}

// Shards returns the rule for where shards end, which for one file is never.
func (o Options) Shards() Splitter {
	return Splitter{ceiling: o.ShardSize, anchored: o.Chunking != "off"}
}

// Splitter weighs rows, and says where a run of them ends.
type Splitter struct {
	ceiling, weight int64
	anchored        bool
}

// Add counts a row whose payload has this length and SHA-256, and reports
// whether the run ends after it.
func (s *Splitter) Add(length int64, sum [32]byte) bool {
	weight := chunk.Weight(length)
	s.weight += weight
	return s.ceiling > 0 && (s.weight >= s.ceiling || s.anchored && chunk.EndsGroup(sum, weight, s.weight, s.ceiling))
}

// Reset starts a new run.
func (s *Splitter) Reset() { s.weight = 0 }

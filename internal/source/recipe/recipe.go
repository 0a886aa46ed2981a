// Package recipe settles how a table is written, from the defaults, what the
// table recorded, and the flags, in rising order of say.
package recipe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/parquetfs/parquetfs/chunk"
	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/option"
	"github.com/parquetfs/parquetfs/parquet"
)

// Key is the footer key under which a file records its Recipe, as JSON.
const Key = "parquetfs.options"

// The formats.
const (
	Portable    = "portable"
	File        = "file"
	HuggingFace = "huggingface"
)

const (
	defaultRowGroupSize = 128 << 20
	portableThreshold   = 1 << 30
)

// Recipe is the write options other than encryption. What is not set stays
// unset, so that a default can follow the option that it depends on.
type Recipe struct {
	Format           string `json:"format,omitempty"`
	SelfRefThreshold *int64 `json:"self_ref_threshold,omitempty"`
	Codec            string `json:"codec,omitempty"`
	Level            *int   `json:"level,omitempty"`
	PageSize         int64  `json:"page_size,omitempty"`
	PageRowLimit     int64  `json:"page_row_limit,omitempty"`
	PageVersion      int    `json:"page_version,omitempty"`
	RowGroupSize     int64  `json:"row_group_size,omitempty"`
	ShardSize        int64  `json:"shard_size,omitempty"`
	Chunking         string `json:"chunking,omitempty"`
	ChunkMin         *int64 `json:"chunk_min,omitempty"`
	ChunkMax         *int64 `json:"chunk_max,omitempty"`
	ChunkNormLevel   *int   `json:"chunk_norm_level,omitempty"`
}

// Of returns what the flags ask for.
func Of(w option.Write) Recipe {
	return Recipe{
		Format: w.Format, SelfRefThreshold: w.SelfRefThreshold, Codec: w.Codec, Level: w.Level,
		PageSize: w.PageSize, PageRowLimit: w.PageRowLimit, PageVersion: w.PageVersion,
		RowGroupSize: w.RowGroupSize, ShardSize: w.ShardSize,
		Chunking: w.Chunking, ChunkMin: w.ChunkMin, ChunkMax: w.ChunkMax, ChunkNormLevel: w.ChunkNormLevel,
	}
}

// Recorded returns the recipe of a file that parquetfs wrote, and the zero
// Recipe for any other.
func Recorded(f *parquet.File) (r Recipe, err error) {
	if text := f.Value(Key); f.Sealed() && text != "" {
		if err = json.Unmarshal([]byte(text), &r); err == nil {
			err = r.Validate()
		}
	}
	if err != nil {
		return r, corrupt.Errorf("%s: its footer key %s is not valid: %w", f.Name(), Key, err)
	}
	return r, nil
}

// Record puts the recipe in a file's footer.
func (r Recipe) Record(w *parquet.Writer) {
	r.Format = cmp.Or(r.Format, Portable)
	text, _ := json.Marshal(r) // plain data cannot fail
	w.SetValue(Key, string(text))
}

// Over returns r, with what it leaves unset taken from base.
func (r Recipe) Over(base Recipe) Recipe {
	// A level belongs to its codec, and a threshold to its format.
	if r.Codec != "" && r.Codec != cmp.Or(base.Codec, "zstd") {
		base.Level = nil
	}
	if r.Format != "" && r.Format != cmp.Or(base.Format, Portable) {
		base.SelfRefThreshold = nil
	}
	return Recipe{
		Format: cmp.Or(r.Format, base.Format), SelfRefThreshold: cmp.Or(r.SelfRefThreshold, base.SelfRefThreshold),
		Codec: cmp.Or(r.Codec, base.Codec), Level: cmp.Or(r.Level, base.Level),
		PageSize: cmp.Or(r.PageSize, base.PageSize), PageRowLimit: cmp.Or(r.PageRowLimit, base.PageRowLimit),
		PageVersion:  cmp.Or(r.PageVersion, base.PageVersion),
		RowGroupSize: cmp.Or(r.RowGroupSize, base.RowGroupSize), ShardSize: cmp.Or(r.ShardSize, base.ShardSize),
		Chunking: cmp.Or(r.Chunking, base.Chunking), ChunkNormLevel: cmp.Or(r.ChunkNormLevel, base.ChunkNormLevel),
		ChunkMin: cmp.Or(r.ChunkMin, base.ChunkMin), ChunkMax: cmp.Or(r.ChunkMax, base.ChunkMax),
	}
}

// Validate says what is wrong, and what would be valid.
func (r Recipe) Validate() error {
	switch {
	case !slices.Contains([]string{"", Portable, File, HuggingFace}, r.Format):
		return fmt.Errorf("--format is %q, but must be portable, file or huggingface", r.Format)
	case !slices.Contains([]string{"", "files", "arrow", "off"}, r.Chunking):
		return fmt.Errorf("--chunking is %q, but must be files, arrow or off", r.Chunking)
	case r.SelfRefThreshold != nil && *r.SelfRefThreshold < 0:
		return fmt.Errorf("--self-ref-threshold is %d, but must be a size, 0 or never", *r.SelfRefThreshold)
	case r.Format == HuggingFace && r.SelfRefThreshold != nil && *r.SelfRefThreshold != option.Never:
		return fmt.Errorf("the huggingface format has no self-references; leave out --self-ref-threshold, or use --format file")
	case r.RowGroupSize < 0, r.ShardSize < 0:
		return fmt.Errorf("--row-group-size and --shard-size must be 1 byte or more")
	}
	options := r.WriterOptions()
	// Checked here too, because WriterOptions takes all zeros for the default.
	if err := options.Chunking.Validate(); err != nil {
		return err
	}
	return options.Validate()
}

// WriterOptions returns the options for a file with these payload columns. The
// caller adds the encryption.
func (r Recipe) WriterOptions(payloads ...*filevalue.Column) parquet.WriterOptions {
	defaults := chunk.DefaultOptions()
	options := parquet.WriterOptions{
		Codec: r.Codec, Level: r.Level, PageSize: r.PageSize, PageRowLimit: r.PageRowLimit, PageVersion: r.PageVersion,
		Chunking: chunk.Options{
			Min: *cmp.Or(r.ChunkMin, &defaults.Min), Max: *cmp.Or(r.ChunkMax, &defaults.Max),
			NormLevel: *cmp.Or(r.ChunkNormLevel, &defaults.NormLevel),
		},
		NoChunking: r.Chunking == "off",
		Columns:    map[string]parquet.ColumnOptions{},
	}
	for _, column := range payloads {
		for _, unique := range []*parquet.Node{column.Offset, column.Size, column.Checksum, column.Path} {
			if unique != nil {
				options.Columns[unique.Path()] = parquet.ColumnOptions{NoDictionary: true}
			}
		}
		if column.Inline != nil {
			options.Columns[column.Inline.Path()] = parquet.ColumnOptions{Payload: true, Anchors: r.Chunking != "arrow"}
		}
	}
	return options
}

// Threshold is the length of the longest inline payload in one of our own
// tables, or nil for filevalue's default, the page size.
func (r Recipe) Threshold() *int64 {
	if r.SelfRefThreshold == nil && r.Format != File {
		return new(int64(portableThreshold))
	}
	return r.SelfRefThreshold
}

// RowGroups returns the rule for where row groups end.
func (r Recipe) RowGroups() Ruler {
	return Ruler{ceiling: cmp.Or(r.RowGroupSize, defaultRowGroupSize), anchored: r.Chunking != "off"}
}

// Shards returns the rule for where shards end, which for one file is never.
func (r Recipe) Shards() Ruler { return Ruler{ceiling: r.ShardSize, anchored: r.Chunking != "off"} }

// Ruler weighs rows, and says where a run of them ends.
type Ruler struct {
	ceiling, weight int64
	anchored        bool
}

// Add counts a row whose payload has this length and SHA-256, and reports
// whether the run ends after it.
func (r *Ruler) Add(length int64, sum [32]byte) bool {
	weight := chunk.Weight(length)
	r.weight += weight
	return r.ceiling > 0 && (r.weight >= r.ceiling || r.anchored && chunk.EndsGroup(sum, weight, r.weight, r.ceiling))
}

// Reset starts a new run.
func (r *Ruler) Reset() { r.weight = 0 }

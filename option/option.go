// Package option holds the settings for opening and writing trees. Each field
// mirrors a flag of the parquetfs command, and each zero value is that flag's
// default. Name the fields in a literal: later releases add more.
package option

import "net/http"

// Read says how a source becomes a tree.
type Read struct {
	// Columns picks the columns that hold files, by dotted path. By default they are
	// found by their types and the names of their fields.
	Columns []string
	// NameColumn is the column that names the files.
	NameColumn string
	// Name is a template for names, such as "{label}/{name}".
	Name string
	// Metadata adds a metadata.jsonl to each table's directory.
	Metadata bool
	// Sidecars lists files to show beside each one, as "txt=caption" or "json".
	Sidecars []string
	// Where keeps the rows for which an SQL condition is true, such as
	// "label = 'cat' and score > 0.8".
	Where string
	// Decode is "base64" for files that are stored as text.
	Decode string
	// Snapshot is an earlier version: an id that `parquetfs log` lists, a branch or a
	// tag, or a date or a time such as "2025-12-31" or "2025-12-31T18:30Z".
	Snapshot string

	// SelfRefs is "raw" or "inherited". By default each file is examined.
	SelfRefs string
	// AllowExternal lists prefixes, paths or URLs, that references may point
	// into besides the source's own folder.
	AllowExternal []string
	// MapExternal lists rewrites of a reference's prefix, each "FROM=TO".
	MapExternal []string
	// NoVerify skips page CRCs and value checksums.
	NoVerify bool
	// Salvage shows what is intact in a damaged table.
	Salvage bool

	// KeyFile is the path of a file with lines of ID=HEX.
	KeyFile string
	// Keys returns the key with an id that KeyFile lacks, or nil for an id that it
	// does not know. It may be called from any goroutine. It has no flag.
	Keys func(id string) ([]byte, error)
	// UnwrapCommand is a program that unwraps keys with a KMS.
	UnwrapCommand string
	// AADPrefix is the prefix of a file that does not store its own, and the
	// prefix given to a file that is written encrypted.
	AADPrefix string

	// CacheSize bounds the memory for decoded data, remote bytes and what is in use of
	// a name index. The default is 128 MiB.
	CacheSize int64
	// CacheDir holds indexes, pages too large for memory and remote bytes. The default is
	// parquetfs in the user's cache directory.
	CacheDir string
	// DiskCacheSize bounds the remote bytes in CacheDir. The default is 1 GiB.
	DiskCacheSize int64
	// HTTPClient makes the requests for remote sources and outputs, in place of a client
	// of our own. Its CheckRedirect is not used. It has no flag.
	HTTPClient *http.Client

	// Notify receives one-line notices, such as how many names were changed. It
	// may be called from any goroutine.
	Notify func(message string)
	// Progress hears how many of a table's shards have been read while it is first
	// listed. It may be called from any goroutine.
	Progress func(done, total int)
}

// Never is the SelfRefThreshold or ExternalThreshold that no file is over.
const Never int64 = 1<<63 - 1

// Write says how a table is written. When an existing table is rewritten, a
// field that is not set keeps what the table stored. The fields that it stores
// are those with a tag, which gives their name in its footer.
type Write struct {
	// Format is "portable" (the default), "file", "huggingface" or "hub". The first
	// opens in any Parquet reader, and the second uses Parquet's FILE type. The third is one
	// table for the datasets library, and the last a whole dataset with splits and a card.
	Format string `footer:"format"`
	// SelfRefThreshold is the length of the longest file that is stored in a page. A longer
	// one is stored between the row groups. The default depends on the format.
	SelfRefThreshold *int64 `footer:"self_ref_threshold"`
	// Codec is "zstd" (the default), "snappy", "gzip", "lz4_raw", "brotli" or
	// "none".
	Codec string `footer:"codec"`
	// Level is the codec's compression level.
	Level *int `footer:"level"`
	// PageSize (128 KiB) ends a page.
	PageSize int64 `footer:"page_size"`
	// PageRowLimit (20,000) ends a page too.
	PageRowLimit int64 `footer:"page_row_limit"`
	// PageVersion is 1 (the default) or 2.
	PageVersion int `footer:"page_version"`
	// RowGroupSize (128 MiB) is the size at which a row group must end. It counts the
	// files' bytes before compression, and a little for each row.
	RowGroupSize int64 `footer:"row_group_size"`
	// ShardSize makes the output a folder of shards of at most about this size, counted
	// in the same way.
	ShardSize int64 `footer:"shard_size"`

	// Chunking is "files" (the default), "arrow" or "off".
	Chunking string `footer:"chunking"`
	// ChunkMin (256 KiB) is the smallest chunk of Arrow's chunker.
	ChunkMin *int64 `footer:"chunk_min"`
	// ChunkMax (1 MiB) is its largest.
	ChunkMax *int64 `footer:"chunk_max"`
	// ChunkNormLevel (0) is its normalisation level.
	ChunkNormLevel *int `footer:"chunk_norm_level"`

	// ExternalThreshold is the length of the longest file that is stored in the
	// table. A longer one becomes a plain file, in a folder named after the table,
	// and an external reference to it. The default is Never.
	ExternalThreshold *int64 `footer:"external_threshold"`
	// ExternalPlaintext lets an encrypted table have an ExternalThreshold, though
	// those files are not encrypted. It is not stored, so each writer must give it.
	ExternalPlaintext bool

	// Dedupe stores equal files once. The rows of the others name the one that has
	// the bytes.
	Dedupe *bool `footer:"dedupe"`

	// FooterKey is the id of a key in Read.KeyFile or Read.Keys. Setting it
	// encrypts.
	FooterKey string
	// ColumnKeys gives columns, by dotted path, the id of a key of their own.
	ColumnKeys map[string]string
	// Cipher is "gcm" (the default) or "ctr".
	Cipher string
	// PlaintextFooter signs the footer instead of encrypting it.
	PlaintextFooter bool
	// NoStoreAADPrefix leaves Read.AADPrefix out of the file, so that readers
	// must supply it.
	NoStoreAADPrefix bool
	// Decrypt lets a conversion of an encrypted table write plaintext.
	Decrypt bool

	// History starts a folder beside a local table that keeps its older versions. Once
	// that is there, every write adds to it.
	History bool
	// Message describes the new version, where versions are kept.
	Message string

	// CreatePR makes the first commit to a dataset on the Hub open a pull request, and
	// later ones go to it.
	CreatePR bool

	// Unconditional writes to an S3 server that has no conditional writes, where
	// another writer's version may be overwritten unnoticed.
	Unconditional bool
}

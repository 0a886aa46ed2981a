package main

import (
	"errors"
	"os"
	"strings"

	"github.com/parquetfs/parquetfs/fs"
	"github.com/parquetfs/parquetfs/internal/cli"
	"github.com/parquetfs/parquetfs/internal/source"
)

// settings is what the flags that several commands share have said.
type settings struct {
	fs.Options
	force, json, foreground bool
	readOnly                bool // -o ro
	keysNamed               bool // by --keys, not by the environment
}

// settle completes the settings, and refuses those that no source could suit.
func (a *app) settle() error {
	if a.keysNamed = a.Read.KeyFile != ""; !a.keysNamed {
		a.Read.KeyFile = os.Getenv("PARQUETFS_KEYS")
	}
	if err := errors.Join(source.CheckRead(a.Read), source.CheckWrite(a.Write)); err != nil {
		return cli.Usagef("%w", err)
	}
	return nil
}

func (a *app) forceFlag() cli.Flag {
	return cli.Flag{Name: "force", Help: "overwrite what is in the way", Set: into(&a.force, parseSwitch)}
}

func (a *app) jsonFlag() cli.Flag {
	return cli.Flag{Name: "json", Help: "print JSON", Set: into(&a.json, parseSwitch)}
}

func (a *app) stagingFlag() cli.Flag {
	return cli.Flag{Name: "staging", Value: "DIR", Help: "keep edits here until they are committed, not beside SOURCE", Set: into(&a.Staging, parseText)}
}

// readGroups are the flags of every command that reads a source.
func (a *app) readGroups() []cli.Group {
	r := &a.Read
	return []cli.Group{
		{Title: "Choosing and naming", Flags: []cli.Flag{
			{Name: "column", Value: "PATH", Help: "show the values of this column or group, by dotted path; repeatable", Set: onto(&r.Columns, parseText)},
			{Name: "name-column", Value: "PATH", Help: "name files by this column", Set: into(&r.NameColumn, parseText)},
			{Name: "name", Value: "TEMPLATE", Help: "build names from {row}, {name}, {ext} and columns, as in '{label}/{name}'", Set: into(&r.Name, parseText)},
			{Name: "metadata", Help: "add a metadata.jsonl with the other columns", Set: into(&r.Metadata, parseSwitch)},
		}},
		{Title: "Resolving", Flags: []cli.Flag{
			{Name: "self-refs", Value: "DIALECT", Choices: []string{"raw", "inherited"}, Help: "how self-references are stored, if a file does not show it", Set: into(&r.SelfRefs, parseText)},
			{Name: "allow-external", Value: "PREFIX", Help: "follow references into this path or URL; repeatable", Set: onto(&r.AllowExternal, parseText)},
			{Name: "map-external", Value: "FROM=TO", Help: "rewrite the start of references; repeatable", Set: onto(&r.MapExternal, parseText)},
			{Name: "no-verify", Help: "skip page CRCs and the checksums of values", Set: into(&r.NoVerify, parseSwitch)},
		}},
		a.keyGroup(), a.generalGroup(),
	}
}

func (a *app) keyGroup() cli.Group {
	r := &a.Read
	return cli.Group{Title: "Keys", Flags: []cli.Flag{
		{Name: "keys", Value: "FILE", Help: "read keys from lines of ID=HEX (default $PARQUETFS_KEYS)", Set: into(&r.KeyFile, parseText)},
		{Name: "aad-prefix", Value: "TEXT", Help: "the AAD prefix to expect, and to write", Set: into(&r.AADPrefix, parseText)},
		{Name: "unwrap-command", Value: "PROGRAM", Help: "run this to unwrap a key with a KMS", Set: into(&r.UnwrapCommand, parseText)},
	}}
}

func (a *app) generalGroup() cli.Group {
	return cli.Group{Title: "General", Flags: []cli.Flag{
		{Name: "cache-size", Value: "SIZE", Help: "memory for decoded data (default 128M for a mount, else 48M)", Set: into(&a.Read.CacheSize, positive(parseSize))},
		{Name: "cache-dir", Value: "DIR", Help: "where indexes, remote bytes and logs go (default ~/.cache/parquetfs)", Set: into(&a.Read.CacheDir, parseText)},
		{Name: "options", Short: "o", Value: "A,B=C", Help: "long flags without their dashes, mount options, and parquet-java's page keys", Set: a.applyOptions},
	}}
}

// writeGroups are the flags of every command that writes a table.
func (a *app) writeGroups() []cli.Group {
	w := &a.Write
	return []cli.Group{
		{Title: "Writing", Flags: []cli.Flag{
			{Name: "format", Value: "NAME", Choices: []string{"portable", "file", "huggingface"}, FirstIsDefault: true, Help: "the table's layout", Set: into(&w.Format, parseText)},
			{Name: "self-ref-threshold", Value: "SIZE", Help: "store longer files as self-references; also 0 or never (default by format)", Set: into(&w.SelfRefThreshold, optional(parseThreshold))},
			{Name: "codec", Value: "NAME", Choices: []string{"zstd", "snappy", "gzip", "lz4_raw", "brotli", "none"}, FirstIsDefault: true, Help: "compression", Set: into(&w.Codec, parseText)},
			{Name: "level", Value: "N", Help: "the codec's compression level", Set: into(&w.Level, optional(parseInteger[int]))},
			{Name: "page-size", Value: "SIZE", Help: "end a page at this size (default 1M)", Set: into(&w.PageSize, positive(parseSize))},
			{Name: "page-row-limit", Value: "N", Help: "end a page at this many rows (default 20000)", Set: into(&w.PageRowLimit, positive(parseInteger[int64]))},
			{Name: "page-version", Value: "N", Choices: []string{"1", "2"}, FirstIsDefault: true, Help: "the kind of data page", Set: into(&w.PageVersion, parseInteger[int])},
			{Name: "row-group-size", Value: "SIZE", Help: "end a row group by this size (default 128M)", Set: into(&w.RowGroupSize, positive(parseSize))},
			{Name: "shard-size", Value: "SIZE", Help: "write a folder of shards of about this size", Set: into(&w.ShardSize, positive(parseSize))},
		}},
		{Title: "Chunking", Flags: []cli.Flag{
			{Name: "chunking", Value: "MODE", Choices: []string{"files", "arrow", "off"}, FirstIsDefault: true, Help: "where content ends a page", Set: into(&w.Chunking, parseText)},
			{Name: "chunk-min", Value: "SIZE", Help: "the smallest chunk of Arrow's chunker (default 256K)", Set: into(&w.ChunkMin, optional(parseSize))},
			{Name: "chunk-max", Value: "SIZE", Help: "its largest chunk (default 1M)", Set: into(&w.ChunkMax, optional(parseSize))},
			{Name: "chunk-norm-level", Value: "N", Help: "its normalisation level (default 0)", Set: into(&w.ChunkNormLevel, optional(parseInteger[int]))},
		}},
		{Title: "Encrypting", Flags: []cli.Flag{
			{Name: "footer-key", Value: "ID", Help: "encrypt with this key of the key file", Set: into(&w.FooterKey, parseText)},
			{Name: "column-key", Value: "COLUMN=ID", Help: "give a column its own key; repeatable", Set: a.setColumnKey},
			{Name: "cipher", Value: "NAME", Choices: []string{"gcm", "ctr"}, FirstIsDefault: true, Help: "the cipher of pages", Set: into(&w.Cipher, parseText)},
			{Name: "plaintext-footer", Help: "sign the footer instead of encrypting it", Set: into(&w.PlaintextFooter, parseSwitch)},
			{Name: "no-store-aad-prefix", Help: "leave the AAD prefix out, so that readers must supply it", Set: into(&w.NoStoreAADPrefix, parseSwitch)},
		}},
	}
}

func (a *app) setColumnKey(text string) error {
	column, id, _ := strings.Cut(text, "=")
	if column == "" || id == "" {
		return errors.New("write COLUMN=ID, such as file.inline=payload-key")
	}
	if a.Write.ColumnKeys == nil {
		a.Write.ColumnKeys = map[string]string{}
	}
	a.Write.ColumnKeys[column] = id
	return nil
}

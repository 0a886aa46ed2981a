package main

import (
	"errors"
	"os"
	"strings"

	"github.com/parquetfs/parquetfs/fs"
	"github.com/parquetfs/parquetfs/internal/source"
)

// settings is what the flags that several commands share have said.
type settings struct {
	fs.Options
	force, json, foreground bool
	readOnly                bool // -o ro
	plainRW                 bool // -o rw
	keysNamed               bool // by --keys, not by the environment
}

// settle completes the settings, and refuses those that no source could suit.
func (a *app) settle() error {
	a.keysNamed = a.Read.KeyFile != ""
	if !a.keysNamed {
		a.Read.KeyFile = os.Getenv("PARQUETFS_KEYS")
	}
	if err := errors.Join(source.CheckRead(a.Read), a.checkWrite()); err != nil {
		return usagef("%w", err)
	}
	return nil
}

func (a *app) forceFlag() flag {
	return flag{name: "force", help: "overwrite what is in the way", set: into(&a.force, parseSwitch)}
}

func (a *app) jsonFlag() flag {
	return flag{name: "json", help: "print JSON", set: into(&a.json, parseSwitch)}
}

func (a *app) salvageFlag() flag {
	return flag{name: "salvage", help: "save what is intact in a damaged table", set: into(&a.Read.Salvage, parseSwitch)}
}

func (a *app) messageFlag() flag {
	return flag{name: "message", short: "m", value: "TEXT", help: "describe the new version", set: into(&a.Write.Message, parseText)}
}

func (a *app) pullRequestFlag() flag {
	return flag{name: "create-pr", help: "commit to a new pull request on the Hub, not to the branch", set: into(&a.Write.CreatePR, parseSwitch)}
}

func (a *app) stagingFlag() flag {
	return flag{name: "staging", value: "DIR", help: "keep edits here until they are committed, not beside SOURCE", set: into(&a.Staging, parseText)}
}

// readGroups are the flags of every command that reads a source.
func (a *app) readGroups() []flagGroup {
	r := &a.Read
	return []flagGroup{
		{title: "Choosing and naming", flags: []flag{
			{name: "name", value: "TEMPLATE", help: "build names from {row}, {name}, {stem}, {ext} and columns, as in '{label}/{name}'", set: into(&r.Name, parseText)},
			{name: "where", value: "EXPR", help: "keep the rows for which this SQL is true, as in \"label = 'cat'\"", set: into(&r.Where, parseText)},
			{name: "sidecar", value: "EXT[=COLUMN]", help: "show a column beside each file, as in txt=caption, or all with json; repeatable", set: onto(&r.Sidecars, parseText)},
			{name: "metadata", help: "add a metadata.jsonl with the other columns", set: into(&r.Metadata, parseSwitch)},
			{name: "snapshot", value: "ID", help: "show a version, by its id, tag or date", set: into(&r.Snapshot, parseText)},
			{name: "column", value: "PATH", help: "show the files in this column; repeatable", set: onto(&r.Columns, parseText)},
			{name: "name-column", value: "PATH", help: "name files by this column", set: into(&r.NameColumn, parseText)},
			{name: "decode", value: "NAME", choices: []string{"base64"}, help: "decode values that are stored as text", set: into(&r.Decode, parseText)},
		}},
		a.referenceGroup(), a.keyGroup(), a.generalGroup(),
	}
}

func (a *app) referenceGroup() flagGroup {
	r := &a.Read
	return flagGroup{title: "References and checksums", flags: []flag{
		{name: "self-refs", value: "DIALECT", choices: []string{"raw", "inherited"}, help: "how self-references are stored, if a file does not show it", set: into(&r.SelfRefs, parseText)},
		{name: "allow-external", value: "PREFIX", help: "read the files that a table refers to below this path or URL; repeatable", set: onto(&r.AllowExternal, parseText)},
		{name: "map-external", value: "FROM=TO", help: "look in TO for the files that a table refers to in FROM; repeatable", set: onto(&r.MapExternal, parseText)},
		{name: "no-verify", help: "skip page CRCs and the checksums of values", set: into(&r.NoVerify, parseSwitch)},
	}}
}

func (a *app) keyGroup() flagGroup {
	r := &a.Read
	return flagGroup{title: "Keys", flags: []flag{
		{name: "keys", value: "FILE", help: "read keys from lines of ID=HEX (default $PARQUETFS_KEYS)", set: into(&r.KeyFile, parseText)},
		{name: "aad-prefix", value: "TEXT", help: "the AAD prefix to expect, and to write", set: into(&r.AADPrefix, parseText)},
		{name: "unwrap-command", value: "PROGRAM", help: "run this to unwrap a key with a KMS", set: into(&r.UnwrapCommand, parseText)},
	}}
}

func (a *app) generalGroup() flagGroup {
	return flagGroup{title: "General", flags: []flag{
		{name: "cache-size", value: "SIZE", help: "memory for all caches (default 128M for mount and serve, else 48M)", set: into(&a.Read.CacheSize, positive(parseSize))},
		{name: "cache-dir", value: "DIR", help: "where indexes, remote bytes and logs go (default ~/.cache/parquetfs)", set: into(&a.Read.CacheDir, parseText)},
		{name: "disk-cache-size", value: "SIZE", help: "disk space for remote bytes (default 1G)", set: into(&a.Read.DiskCacheSize, positive(parseSize))},
		{name: "options", short: "o", value: "A,B=C", help: "long flags without their dashes, mount options, and parquet-java's page settings", set: a.applyOptions},
	}}
}

// writeGroups are the flags of every command that writes a table.
func (a *app) writeGroups() []flagGroup {
	w := &a.Write
	return []flagGroup{
		{title: "Writing", about: `The format portable opens in any Parquet reader. file uses Parquet's FILE type, which few
			readers accept. huggingface is one table for the datasets library, and hub, for pack and convert, is a
			whole dataset with splits and a README.md.`, flags: []flag{
			{name: "format", value: "NAME", choices: []string{"portable", "file", "huggingface", "hub"}, firstIsDefault: true, help: "the table's layout", set: into(&w.Format, parseText)},
			{name: "dedupe", help: "store equal files once; other readers must then follow the same_as column", set: into(&w.Dedupe, optional(parseSwitch))},
			{name: "self-ref-threshold", value: "SIZE", help: "store longer files as self-references; also 0 or never (default by format)", set: into(&w.SelfRefThreshold, optional(parseThreshold))},
			{name: "external-threshold", value: "SIZE", help: "keep longer files beside the table, in a folder named after it; also 0 or never (default)", set: into(&w.ExternalThreshold, optional(parseThreshold))},
			{name: "codec", value: "NAME", choices: []string{"zstd", "snappy", "gzip", "lz4_raw", "brotli", "none"}, firstIsDefault: true, help: "compression", set: into(&w.Codec, parseText)},
			{name: "level", value: "N", help: "the codec's compression level", set: into(&w.Level, optional(parseInteger[int]))},
			{name: "page-size", value: "SIZE", help: "end a page at this size (default 128K)", set: into(&w.PageSize, positive(parseSize))},
			{name: "page-row-limit", value: "N", help: "end a page at this many rows (default 20000)", set: into(&w.PageRowLimit, positive(parseInteger[int64]))},
			{name: "page-version", value: "N", choices: []string{"1", "2"}, firstIsDefault: true, help: "the kind of data page", set: into(&w.PageVersion, parseInteger[int])},
			{name: "row-group-size", value: "SIZE", help: "end a row group by this size (default 128M)", set: into(&w.RowGroupSize, positive(parseSize))},
			{name: "shard-size", value: "SIZE", help: "write a folder of shards of about this size", set: into(&w.ShardSize, positive(parseSize))},
			{name: "history", help: "keep older versions in a folder NAME.history, from now on", set: into(&w.History, parseSwitch)},
			a.pullRequestFlag(),
			{name: "risk-lost-updates", help: "write to an S3 server that cannot refuse to overwrite another writer's version", set: into(&w.Unconditional, parseSwitch)},
		}},
		{title: "Chunking", flags: []flag{
			{name: "chunking", value: "MODE", choices: []string{"files", "arrow", "off"}, firstIsDefault: true, help: "how the content decides where a page ends", set: into(&w.Chunking, parseText)},
			{name: "chunk-min", value: "SIZE", help: "the smallest chunk of Arrow's chunker (default 256K)", set: into(&w.ChunkMin, optional(parseSize))},
			{name: "chunk-max", value: "SIZE", help: "its largest chunk (default 1M)", set: into(&w.ChunkMax, optional(parseSize))},
			{name: "chunk-norm-level", value: "N", help: "its normalisation level (default 0)", set: into(&w.ChunkNormLevel, optional(parseInteger[int]))},
		}},
		{title: "Encrypting", flags: []flag{
			{name: "footer-key", value: "ID", help: "encrypt with this key of the key file", set: into(&w.FooterKey, parseText)},
			{name: "column-key", value: "COLUMN=ID", help: "give a column its own key; repeatable", set: a.setColumnKey},
			{name: "cipher", value: "NAME", choices: []string{"gcm", "ctr"}, firstIsDefault: true, help: "the cipher of pages", set: into(&w.Cipher, parseText)},
			{name: "plaintext-footer", help: "sign the footer instead of encrypting it", set: into(&w.PlaintextFooter, parseSwitch)},
			{name: "external-plaintext", help: "accept that files over --external-threshold are not encrypted", set: into(&w.ExternalPlaintext, parseSwitch)},
			{name: "no-store-aad-prefix", help: "leave the AAD prefix out, so that readers must supply it", set: into(&w.NoStoreAADPrefix, parseSwitch)},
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

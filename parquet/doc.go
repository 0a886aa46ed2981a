// Package parquet streams the pages of a Parquet file as they are stored,
// decodes its row groups, and writes files whose pages end where the content
// says, so that two versions of a table share most of their bytes.
//
// [Open] reads a footer. [File.Pages] then gives each page of a column chunk,
// and [File.Decoder] whole row groups. To read the files that a table holds, use
// package filevalue or fs/tree, which never load a row group.
//
// A column is a sequence of entries. An [Entry] has Dremel's two levels and,
// unless it is null, a value. Every value is bytes: a number is little-endian at
// its physical width, and a boolean is one byte.
//
// Input is never trusted. An error that matches [ErrCorrupt] is a verdict on the
// bytes; any other is a failure to get them, or a missing key.
package parquet

import engine "github.com/parquetfs/parquetfs/internal/parquet"

var (
	// ErrCorrupt matches every error about data that is damaged, malformed or
	// past a limit.
	ErrCorrupt = engine.ErrCorrupt
	// ErrTooLarge matches the error for a value that its page, its codec or its
	// encryption cannot hold.
	ErrTooLarge = engine.ErrTooLarge
)

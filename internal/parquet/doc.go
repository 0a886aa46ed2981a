// Package parquet reads and writes Parquet files for callers who care where the
// bytes are. The public package of the same name is a small part of it. To read the
// files that a table holds, start with package filevalue, which builds on this one.
//
// A file's rows are split into row groups. Each column of a row group is stored
// as a [Chunk], and a chunk is a run of pages, each compressed on its own:
//
//	PAR1
//	row group:  self-references | chunk of column 0 | chunk of column 1 | ...
//	row group:  ...                 a chunk: [dictionary page] data page ...
//	page index: the bounds and the place of each page
//	footer | its length | PAR1
//
// [Open] reads the footer, and there are then three ways to read the [File]:
//
//   - [File.Pages] gives each page as it is stored.
//   - [File.Decoder] gives whole row groups, decoded.
//   - [File.Cursor] gives any one row. It can hand out a long value as a [Blob],
//     which reads at any offset without holding the value in memory.
//
// A column is a sequence of entries. An [Entry] has two levels, which say where
// in the nesting it is null and where a list goes on, and unless it is null a
// value. Every value is bytes: a number is little-endian at its physical width,
// and a boolean is one byte.
//
// A [Writer] takes entries column by column, and ends pages where the content
// says, so that two versions of a table share most of their bytes. It also takes
// rows of another file, and keeps as many of their stored bytes as it can:
//
//	a whole chunk of ours   copied by its page index, unread (copychunk.go)
//	a whole page            copied as it is stored (copy.go)
//	part of a large page    spliced into a new page (splice.go)
//	any other row           decoded, and encoded again
//
// A self-reference is a long value that is stored outside any page, ahead of its
// row group. This package reads and writes its bytes; filevalue keeps its place.
//
// Input is never trusted. An error that matches [ErrCorrupt] means that the bytes are
// wrong. Any other is a failure to get them, or a missing key. A file of ours has digests
// (digest.go), so its metadata is believed. Another writer's is only a hint (hints.go).
package parquet

import "github.com/parquetfs/parquetfs/internal/corrupt"

// ErrCorrupt matches, with errors.Is, every error about data that is damaged,
// malformed or past a limit. One about a valid feature that this package lacks
// matches [errors.ErrUnsupported] too.
var ErrCorrupt = corrupt.Err

// Limits on input, each far above what writers produce.
const (
	maxFooterSize     = 128 << 20
	maxPageIndexSize  = 128 << 20
	maxPageHeaderSize = 128 << 20
	maxSchemaDepth    = 100
	maxSchemaNodes    = 1 << 18
	maxRows           = 1 << 40
	maxPageEntries    = 1 << 24
)

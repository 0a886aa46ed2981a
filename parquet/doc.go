// Package parquet reads and writes Parquet files for callers who care where the
// bytes are. The public package of the same name exposes part of it, and api.txt
// lists what must therefore not change.
//
//	PAR1
//	row group:  self-references | chunk of column 0 | chunk of column 1 | ...
//	row group:  ...                 a chunk: [dictionary page] data page ...
//	page index: the bounds and the place of each page
//	footer | its length | PAR1
//
// There are three ways to read a [File]. A [PageStream] gives each page as it is
// stored. A [Decoder] gives whole row groups, decoded. A [Cursor] gives any one
// row through a shared [Cache], and can hand out a long value as a [Blob], which
// reads at any offset without holding the value or its page in memory.
//
// All three speak of a column as a sequence of entries. An [Entry] has Dremel's
// two levels and, unless it is null, a value. Every value is bytes: a number is
// little-endian at its physical width, a boolean is one byte.
//
// A [Writer] takes entries column by column. It also takes rows of another
// file, and copies their pages as stored wherever a whole page survives.
//
// Input is never trusted. An error that matches [ErrCorrupt] is a verdict on the
// bytes; any other is a failure to get them, or a missing key.
package parquet

import "github.com/parquetfs/parquetfs/internal/corrupt"

// ErrCorrupt matches, with errors.Is, every error about data that is damaged,
// malformed or past a limit.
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

// wayOut ends the message about damage that a checksum revealed.
const wayOut = "fetch the file again, or restore it from a backup"

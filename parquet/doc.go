// Package parquet reads and writes Parquet files for programs that care where
// the bytes are. To read the files that a table holds, start with package
// [github.com/parquetfs/parquetfs/fs/tree] or
// [github.com/parquetfs/parquetfs/filevalue] instead.
//
// # How a file is laid out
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
// A self-reference is a long value that is stored outside any page, ahead of its
// row group. Package filevalue writes and finds those for you.
//
// # Entries
//
// A column is a sequence of entries. An [Entry] holds its value as bytes: a number
// is little-endian at its physical width, and a boolean is one byte. It also has
// Parquet's two levels. The definition level tells a value from a null, and the
// repetition level tells the start of a row from the next item of a list:
//
//	a required column    "a"          Entry{Value: a}
//	an optional column   "a"          Entry{Def: 1, Value: a}
//	                     null         Entry{}
//	a repeated column    ["a", "b"]   Entry{Def: 1, Value: a}, Entry{Def: 1, Rep: 1, Value: b}
//	                     []           Entry{}
//
// # Reading
//
// [Open] reads the footer, and there are then three ways to read the [File]:
//
//   - [File.Pages] gives each page as it is stored.
//   - [File.Decoder] gives whole row groups, decoded.
//   - [File.Cursor] gives any one row. It can hand out a long value as a [Blob],
//     which reads at any offset without holding the value in memory.
//
// # Writing
//
// A [Writer] takes entries column by column. It chooses where each page ends from
// the content, so two versions of a table share most of their bytes; see
// [WriterOptions]. It can also take rows of another file, and then copies whole
// pages without compressing them again; see [ColumnWriter.CopyRows].
//
// # Errors
//
// A file may come from anyone. If its bytes are wrong, the error matches
// [ErrCorrupt]. Any other error means that they could not be read, or that a key
// is missing.
package parquet

import "github.com/parquetfs/parquetfs/internal/corrupt"

// ErrCorrupt matches, with errors.Is, every error about data that is damaged,
// malformed or past a limit. An error about a valid feature that this package
// lacks also matches [errors.ErrUnsupported].
var ErrCorrupt = corrupt.Err

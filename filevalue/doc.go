// Package filevalue reads and writes the files that a Parquet table holds, one
// row at a time. To read them by name instead, use package
// [github.com/parquetfs/parquetfs/fs/tree].
//
// # Columns and values
//
// A [Column] of files is a group of Parquet's FILE type, a group with the same
// fields, Hugging Face's {bytes, path}, or a plain byte array. [Find] picks those
// out of a schema, and [Group] describes a new one. The fields that a value has
// set say where its bytes are:
//
//	inline                     in a page of the column
//	offset and size, no uri    a self-reference: a range of the same file,
//	                           compressed and encrypted like the inline column
//	uri, perhaps with a range  in another file
//
// # Reading
//
// A [Resolver] reads all three in the same way. Its [Cursor] lists each [Value] of
// a row without touching the bytes, and opens a value as [Content]. Content has an
// exact size, reads at any offset, and checks bytes before it gives them out.
//
// # Writing
//
// A [Writer] stores each [Payload] inline or, if it is long, as a self-reference.
// It can also write a [Reference] to a file that is kept elsewhere, and copy the
// values of another table without compressing them again.
//
// Self-references are not in the published Parquet standard. Other readers see
// only their offset and size, and a program that rewrites the table loses them.
// Drafts of the standard differed on what the range holds, so a Resolver detects
// each file's [Dialect].
package filevalue

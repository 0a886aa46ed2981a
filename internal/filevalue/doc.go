// Package filevalue turns the values of a Parquet table into bytes, and bytes
// into values. The public package of the same name is a small part of it.
//
// A payload [Column] is a FILE group, a group that looks like one, Hugging
// Face's {bytes, path}, or a bare byte array. [Find] picks them out of a schema.
// A value's bytes are in one of three places:
//
//	inline set                 in a page of the column
//	offset and size, no uri    a self-reference: a range of the same file,
//	                           compressed and encrypted like the inline chunk
//	uri, perhaps with a range  another file
//
// A [Resolver] hides the difference. Its [Cursor] lists each [Value] of a row, and
// opens it as [Content], which has an exact size, reads at any offset, and checks
// bytes before it gives them out. A [Writer] places each payload by its length,
// writes a [Reference] to a file that is kept elsewhere, and copies the values of
// another table as they are stored.
//
// Self-references are outside the published Parquet standard. Other readers see
// only their offset and size, and an engine that rewrites the table loses them.
// Drafts differed on what the range holds, so a file's [Dialect] is detected.
package filevalue

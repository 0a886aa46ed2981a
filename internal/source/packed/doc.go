// Package packed reads and writes the tables that parquetfs makes of a tree.
//
// There is a row for each file, directory and symbolic link, sorted by path. So
// a lookup is a binary search, first of the footer's bounds, then of the page
// index, then of one page, and nothing is loaded when a table is opened. All
// that is below a directory d lies between "d/" and "d0", since "0" follows "/":
//
//	.
//	docs
//	docs.txt
//	docs/a.md        listing docs starts here,
//	docs/img
//	docs/img/b.png   jumps from here to "docs/img0",
//	docs/z.md
//	src              and stops here
//
// The length column gives each file's size, and with it the place of each value
// in its page, so a read decodes only the frames that it touches.
//
// Rows are otherwise independent, but for hard links, which share a number (links.go),
// and duplicates, which name the row that has their bytes (duplicate.go).
//
// A [Writer] makes a new table from entries in that order, which [Walk] gives. A commit
// (merge.go) merges edits with the old rows and copies each page that it leaves alone, and so
// does a pack that replaces a table (repack.go).
//
// A table may be cut into shards, which are read as one run of rows.
//
// Damage costs only the cells of its page. A lost page of names is a gap, which the
// page index still bounds: a lookup inside it fails, and a listing goes on past it and
// fails at its end. A directory whose row is in a gap is known from the paths below it.
// A commit keeps what is lost as lost, unless other cells prove what it was (recover.go).
//
// All reading goes through a reader, which keeps its first error and gives nulls from then
// on, so that a row is read as straight-line code and checked once. Where damage need not
// fail the whole call, the read is wrapped in reader.try.
package packed

// Package edit changes the tables of other writers.
//
// In such a table a row is a file and also its label, caption and score. No value may
// be lost unless the user removed it, so nothing is decided call by call. The edits
// wait, and this package turns all of them at once into one set of [Changes]:
//
//	edits of the tree ─▶ owners ─▶ Changes ─▶ plan ─▶ new shards and a new card
//	                                 │
//	                                 └─▶ what `status` shows
//
// The owners say which row each file belongs to: after `sox a.wav a.flac && rm a.wav`,
// a.flac has the row of a.wav, and with it the transcript. Changes are rows and cells
// that differ; a program with no tree builds them directly. The plan says which shards
// are written, added, renamed and removed. An edit that no row can hold is a problem,
// and while there is one, nothing is written.
//
// A commit never changes what a mount shows, although deleting a row renumbers the
// later ones. So a [Version] keeps the names that the tables had when they were
// mounted, and gives each row a number that it keeps. The files of a row that a commit
// has touched are left out of those names, and are pinned where they were instead.
//
// # Words
//
//   - A table is the rows that show in one directory, such as a split. A shard is one of its
//     Parquet files.
//   - A role is being a row's file, or one of its sidecars. It passes from one file to the
//     next as programs save.
//   - A pin is what the tree shows for one entry, where that no longer follows from the shards.
//   - A name is made up if it comes from the row's number, because the row stores none. It is
//     displaced if another file had it first, so that it got a suffix such as ~12.
//   - Litter is what editors and file managers leave behind, such as a.txt~. It is never stored.
//
// # Where to start
//
// [Version.Write] is a mount's commit from start to end, and [Version.PlanBulk] is
// `parquetfs edit`. tree.go shows a version as a tree, and allow.go refuses at once the few
// edits that could never be stored.
package edit

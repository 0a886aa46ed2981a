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
package edit

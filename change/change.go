// Package change describes how one version of a table differs from another. It is
// what `parquetfs status` shows of the edits that are waiting, and what `parquetfs diff`
// shows of two versions.
package change

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Kind is how an entry differs. A difference in time alone is none of them.
type Kind string

// The kinds of change.
const (
	Added      Kind = "added"
	Removed    Kind = "removed"
	Renamed    Kind = "renamed"
	Modified   Kind = "modified"   // a file's content, or a link's target
	Attributes Kind = "attributes" // only the mode, owner or extended attributes
	Columns    Kind = "columns"    // only other columns of the file's row
)

// Change is one entry that differs. An entry whose type changed is removed and then
// added. One that has both a new name and new content is renamed and then modified.
type Change struct {
	Kind Kind   // how it differs
	Path string // relative and slash-separated
	From string // the old path of a renamed entry
	Type uint32 // the S_IFMT bits of its mode
	// Cells are the other columns of the file's row that differ.
	Cells []Cell
}

// Cell is a column of a row that differs.
type Cell struct {
	Column   string          // its name
	Old, New json.RawMessage // as metadata.jsonl spells them, but "NaN" and the class -1 are not null
	IsClass  bool            // the values are the names of classes
}

// TableChange is a change to a table's classes, splits or columns.
type TableChange struct {
	Kind   Kind    `json:"change"`           // Added, Removed or Renamed
	Of     Subject `json:"type"`             // what is changed
	Column string  `json:"column,omitempty"` // that a class belongs to
	Name   string  `json:"name"`             // of a split, its directory
	From   string  `json:"from,omitempty"`   // the old name
}

// Subject is what a TableChange changes.
type Subject string

// The subjects.
const (
	Class  Subject = "class"
	Split  Subject = "split"
	Column Subject = "column"
)

// Problem is an edit that cannot be stored.
type Problem struct {
	Path    string // of the file, or "." for the whole table
	Message string // continues a sentence that starts with the path
}

// Set is all that a commit would store. While it has a problem, nothing is stored.
type Set struct {
	Changes  []Change      // by path
	Table    []TableChange // to classes, splits and columns
	Problems []Problem     // by path
	// RowsWithNulls counts the new rows that leave a column null.
	RowsWithNulls int
}

// Refused is the error of a commit that stored nothing, because there are problems.
type Refused struct {
	Problems []Problem // at least one
	// IsSecret keeps the problems out of the error's text, since the table is encrypted.
	IsSecret bool
}

// Error names the first few problems.
func (r *Refused) Error() string {
	const few = 10
	text := Counts{Problems: len(r.Problems)}.String() + ", so nothing was stored"
	if r.IsSecret {
		return text
	}
	for _, p := range r.Problems[:min(len(r.Problems), few)] {
		subject := p.Path
		if subject == "." {
			subject = "the table"
		}
		text += fmt.Sprintf(" [%s %s]", subject, p.Message)
	}
	return text
}

// Counts sums changes up.
type Counts struct {
	Added, Removed, Renamed, Modified, Attributes, Columns int // entries, by Kind
	Table, Problems, RowsWithNulls                         int // as in a Set
}

// Counts sums the set up.
func (s *Set) Counts() Counts {
	c := Counts{Table: len(s.Table), Problems: len(s.Problems), RowsWithNulls: s.RowsWithNulls}
	for _, entry := range s.Changes {
		c.Add(entry.Kind)
	}
	return c
}

// Add counts one more entry.
func (c *Counts) Add(kind Kind) {
	switch kind {
	case Added:
		c.Added++
	case Removed:
		c.Removed++
	case Renamed:
		c.Renamed++
	case Modified:
		c.Modified++
	case Attributes:
		c.Attributes++
	case Columns:
		c.Columns++
	}
}

// String gives one line, such as "1 renamed, 1 with changed columns, 1 problem". It
// is empty if there is nothing to count.
func (c Counts) String() string {
	var parts []string
	add := func(count int, one, several string) {
		if count == 1 {
			parts = append(parts, "1 "+one)
		} else if count > 1 {
			parts = append(parts, fmt.Sprint(count, " ", several))
		}
	}
	add(c.Added, "added", "added")
	add(c.Removed, "removed", "removed")
	add(c.Renamed, "renamed", "renamed")
	add(c.Modified, "modified", "modified")
	add(c.Attributes, "with changed attributes", "with changed attributes")
	add(c.Columns, "with changed columns", "with changed columns")
	add(c.Table, "change to classes, splits or columns", "changes to classes, splits or columns")
	add(c.RowsWithNulls, "new row with nulls", "new rows with nulls")
	add(c.Problems, "problem", "problems")
	return strings.Join(parts, ", ")
}

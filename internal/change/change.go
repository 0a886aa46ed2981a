// Package change describes how one version of a table differs from another. It is
// what `status` shows of the edits that are waiting, and what `diff` shows of two
// versions.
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
	Kind Kind
	Path string
	From string // the old path of a renamed entry
	Type uint32 // the S_IFMT bits
	// Cells are the other columns of the file's row that differ.
	Cells []Cell
}

// Cell is the old and the new value of a column, as metadata.jsonl spells them.
type Cell struct {
	Column   string
	Old, New json.RawMessage
	IsClass  bool // the values are the names of classes
}

// TableChange is a change to a table's classes, splits or columns.
type TableChange struct {
	Kind   Kind    `json:"change"` // Added, Removed or Renamed
	Of     Subject `json:"type"`
	Column string  `json:"column,omitempty"` // that a class belongs to
	Name   string  `json:"name"`
	From   string  `json:"from,omitempty"` // the old name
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
	Path string
	// Message continues a sentence that starts with the path.
	Message string
}

// Set is all that a commit would store. While it has a problem, nothing is stored.
type Set struct {
	Changes  []Change
	Table    []TableChange
	Problems []Problem
	// RowsWithNulls counts the new rows that leave a column null.
	RowsWithNulls int
}

// IsEmpty reports whether there is nothing to store and nothing to mend.
func (s *Set) IsEmpty() bool { return len(s.Changes)+len(s.Table)+len(s.Problems) == 0 }

// Counts sums changes up.
type Counts struct {
	Entries                        map[Kind]int
	Table, Problems, RowsWithNulls int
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
	if c.Entries == nil {
		c.Entries = map[Kind]int{}
	}
	c.Entries[kind]++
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
	for _, kind := range []Kind{Added, Removed, Renamed, Modified} {
		add(c.Entries[kind], string(kind), string(kind))
	}
	add(c.Entries[Attributes], "with changed attributes", "with changed attributes")
	add(c.Entries[Columns], "with changed columns", "with changed columns")
	add(c.Table, "change to classes, splits or columns", "changes to classes, splits or columns")
	add(c.RowsWithNulls, "new row with nulls", "new rows with nulls")
	add(c.Problems, "problem", "problems")
	return strings.Join(parts, ", ")
}

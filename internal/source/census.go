package source

import (
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Census counts the entries that a walk meets, to find rows of a packed tree that
// no listing leads to.
type Census struct {
	source  *Source
	entries map[*folder]int64
}

// NewCensus starts a count.
func (s *Source) NewCensus() *Census {
	// No listing holds the top.
	return &Census{s, map[*folder]int64{s.layout.folders[0]: 1}}
}

// Count notes an entry that was listed.
func (c *Census) Count(id view.ID) {
	f, _ := c.source.split(id)
	c.entries[f]++
}

// Check reports each table that has more rows than were counted.
func (c *Census) Check(problem func(error)) {
	for _, f := range c.source.layout.folders {
		t := f.table.Load()
		if t == nil {
			continue
		}
		if own, ok := (*t).(*packed.Table); ok && own.Rows() != c.entries[f] {
			problem(corrupt.Errorf("%s: only %d of the table's %d rows are in a directory; show the rest with --column file",
				f.members[0].file.Name(), c.entries[f], own.Rows()))
		}
	}
}

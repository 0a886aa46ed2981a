package source

import (
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Census counts the entries that a walk meets, to find rows of a packed tree that
// no listing leads to.
type Census struct {
	source  *Source
	entries map[*catalog.Directory]int64
}

// NewCensus starts a count.
func (s *Source) NewCensus() *Census {
	// No listing holds the top.
	return &Census{s, map[*catalog.Directory]int64{s.catalog.Directories[0]: 1}}
}

// Count notes an entry that was listed.
func (c *Census) Count(id view.ID) {
	d, _ := c.source.split(id)
	c.entries[d]++
}

// Check reports each table that has more rows than were counted, and each set of
// shards that is not whole.
func (c *Census) Check(problem func(error)) {
	for _, flaw := range c.source.catalog.Flaws {
		problem(flaw)
	}
	for _, d := range c.source.catalog.Directories {
		t := c.source.tables[d.Number].tree.Load()
		if t == nil {
			continue
		}
		if own, ok := (*t).(*packed.Table); ok && own.Rows() != c.entries[d] {
			problem(corrupt.Errorf("%s: only %d of the table's %d rows are in a directory; show the rest with %v",
				store.Display(d.Shards[0].Location), c.entries[d], own.Rows(), setting.Columns.To("file")))
		}
	}
}

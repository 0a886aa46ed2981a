package treediff

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/source"
)

// compareFileless adds the changes to rows that show no file, which the walk has not met.
func (c *comparison) compareFileless(ctx context.Context) error {
	// Only digests are kept of the rows that are the same in both.
	surplus := map[[sha256.Size]byte]int{}
	digest := func(name string, row source.Row) [sha256.Size]byte {
		return sha256.Sum256(fmt.Append(nil, path.Dir(name), cellsKey(row)))
	}
	c.before.differing, c.after.differing = nil, nil
	errBefore := c.before.rows.Unread(ctx, func(name string, row source.Row) { surplus[digest(name, row)]++ })
	errAfter := c.after.rows.Unread(ctx, func(name string, row source.Row) {
		key := digest(name, row)
		surplus[key]--
		if surplus[key] < 0 {
			c.after.differing = append(c.after.differing, &entry{Row: row, path: name})
		}
	})
	errAgain := c.before.rows.Unread(ctx, func(name string, row source.Row) {
		if key := digest(name, row); surplus[key] > 0 {
			surplus[key]--
			c.before.differing = append(c.before.differing, &entry{Row: row, path: name})
		}
	})
	if err := cmp.Or(errBefore, errAfter, errAgain); err != nil {
		return err
	}

	c.pair(func(e *entry) (string, bool) { return cellsKey(e.Row), true })
	c.pair(func(e *entry) (string, bool) { return e.path, true })
	for _, was := range c.before.unpaired() {
		c.Changes = append(c.Changes, change.Change{Kind: change.Removed, Path: was.path, Type: syscall.S_IFREG})
	}
	for _, is := range c.after.differing {
		found := change.Change{Path: is.path, Type: syscall.S_IFREG}
		switch was := is.partner; {
		case was == nil:
			found.Kind, found.Cells = change.Added, newCells(is)
		case was.path != is.path:
			found.Kind, found.From = change.Renamed, was.path
		default:
			found.Kind, found.Cells = change.Columns, changedCells(was, is)
		}
		if found.Kind != change.Columns || found.Cells != nil {
			c.Changes = append(c.Changes, found)
		}
	}
	return nil
}

// cellsKey is the same for two rows that differ only in columns which one lacks, and the
// other has a null in.
func cellsKey(row source.Row) (key string) {
	for _, cell := range row.Cells {
		if cell.JSON != null {
			key += cell.Column + "\x00" + cell.JSON + "\x00"
		}
	}
	return key
}

package datafile

import (
	"context"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/view"
)

// IDBits is the width of the IDs and of the listing positions of a Tree. The
// bits above say which of a source's tables an entry is in.
const IDBits = 42

// Tree is the files of one table: the rows of its one or more shards.
// Its Xattr answers only for stored attributes; the unlisted ones are made from
// Origin.
type Tree interface {
	view.Tree
	// Origin says where an entry comes from.
	Origin(ctx context.Context, id view.ID) (Origin, error)
	// Path returns where an entry is in the table's directory.
	Path(id view.ID) (string, error)
	// Verify reads all of a file and checks it against its checksum, even where
	// reading would rely on something else.
	Verify(ctx context.Context, id view.ID) error
	// StoresMode is false if Stat gives the default mode and owner.
	StoresMode(id view.ID) bool
}

// Origin is the row behind an entry.
type Origin struct {
	// File is nil for an entry that no row stands for, such as an implied
	// directory.
	File *File
	// Row counts in File, and TableRow through all the shards of the table.
	Row, TableRow int64
	// Numbered is set if its path has a row number in it that parquetfs made up, as in
	// 000003.jpg or setup~50.py.
	Numbered bool
	// Column is nil unless the entry is a value, which the other fields describe.
	Column                *filevalue.Column
	Placement             filevalue.Placement
	ContentType, Checksum string
	// Entry is the value's position in its row's list.
	Entry int
}

// Place says where a table appears in its source's tree.
type Place struct {
	// Path is the table's directory, "." for the top. An inode number is made
	// from the whole path.
	Path string
	// Taken lists the names that other tables' directories have in that one.
	Taken []string
}

// StoredXattr picks one of an entry's Xattrs.
func StoredXattr(ctx context.Context, t view.Tree, id view.ID, name string) ([]byte, error) {
	xattrs, err := t.Xattrs(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, xattr := range xattrs {
		if xattr.Name == name {
			return xattr.Value, nil
		}
	}
	return nil, syscall.ENODATA
}

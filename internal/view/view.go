// Package view is the contract between the code that understands tables and
// the code that serves or edits them as files.
//
// A Tree is read-only and addresses its entries by ID. It keeps no state per
// entry, so a walk of millions of files costs no memory and an ID never has to
// be released. A Table is a Tree that can also write its own successor from a
// set of Edits.
package view

import (
	"context"
	"io/fs"
	"strings"
	"syscall"
	"time"
)

// ID names an entry for as long as its Tree is open. It is never 0, and is
// below 1<<63.
type ID uint64

// Root is the top directory of every Tree.
const Root ID = 1

// Limits on paths.
const (
	MaxName  = 255  // bytes in one name, as NAME_MAX
	MaxDepth = 1024 // names in a path of a packed tree
	MaxLinks = 40   // symbolic links followed in one lookup, as in Linux
)

// IsName reports whether an entry can have this name.
func IsName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= MaxName && !strings.ContainsAny(name, "/\x00")
}

// Attr is what stat reports.
type Attr struct {
	Ino      uint64
	Mode     uint32 // type and permission bits, as in st_mode
	UID, GID uint32
	Links    uint32
	Size     int64 // of a symbolic link: the length of its target
	// Holes counts the bytes of a file that are known to be holes. A Tree may leave
	// it 0, unless the file is mostly holes.
	Holes int64
	Mtime time.Time
	// Link is a number below 1<<63 that the hard links of one file share, and 0 for a
	// file with one name. Each name still has its own ID.
	Link uint64
}

// Entry is one name in a directory.
type Entry struct {
	Name string
	ID   ID
	Type uint32 // the S_IFMT bits of the mode
	Ino  uint64
	Link uint64 // as in Attr
	// Next resumes a listing after this entry. It is above 0, below 1<<62, and
	// grows along the listing.
	Next uint64
	// Costly says that Stat may download the file, so a listing should not ask unbidden.
	Costly bool
}

// Xattr is an extended attribute.
type Xattr struct {
	Name  string
	Value []byte
}

// Tree is a read-only directory tree, safe for concurrent use.
//
// An error that is a plain answer is a bare syscall.Errno: ENOENT, ENOTDIR,
// EISDIR, EINVAL or ENODATA. Any other error is a fault, whatever it wraps: its
// text names the source, the row and the cause, and holds no name or content
// from an encrypted source, so it can go to a log as it is.
type Tree interface {
	Lookup(ctx context.Context, dir ID, name string) (ID, error)
	// Stat fails when the size is unknown, and for an empty file that is not
	// intact, since nobody will read that one.
	Stat(ctx context.Context, id ID) (Attr, error)
	// List calls yield for each entry from a position, 0 or an Entry's Next,
	// until yield returns false. It leaves out "." and "..". yield may call the
	// Tree.
	List(ctx context.Context, dir ID, from uint64, yield func(Entry) bool) error
	// ReadAt fills p, short only at the end of the file, which is no error.
	ReadAt(ctx context.Context, id ID, p []byte, off int64) (int, error)
	// Data returns the first stretch of a file at or after off that may hold other
	// bytes than zeros, with Size 0 if there is none. All of the rest is always a
	// right answer, and another stretch may start where this one ends.
	Data(ctx context.Context, id ID, off int64) (Range, error)
	Readlink(ctx context.Context, id ID) (string, error)
	// Xattrs returns the stored attributes, which are the listed ones.
	Xattrs(ctx context.Context, id ID) ([]Xattr, error)
	// Xattr returns a stored or an unlisted attribute.
	Xattr(ctx context.Context, id ID, name string) ([]byte, error)
}

// Namer is a Tree that can say where its entries are.
type Namer interface {
	// Path is relative and slash-separated.
	Path(ctx context.Context, id ID) (string, error)
	// Names returns, in order, the entries that have the Link of this one. The caller
	// must not change them.
	Names(ctx context.Context, id ID) ([]ID, error)
}

// IsAnswer reports whether an error from a Tree is a plain answer rather than
// a fault.
func IsAnswer(err error) bool {
	_, ok := err.(syscall.Errno) //nolint:errorlint // a wrapped errno is a fault
	return ok
}

// FileMode converts a mode as in st_mode.
func FileMode(mode uint32) fs.FileMode {
	converted := fs.FileMode(mode & 0o777)
	switch mode & syscall.S_IFMT {
	case syscall.S_IFDIR:
		converted |= fs.ModeDir
	case syscall.S_IFLNK:
		converted |= fs.ModeSymlink
	}
	if mode&syscall.S_ISUID != 0 {
		converted |= fs.ModeSetuid
	}
	if mode&syscall.S_ISGID != 0 {
		converted |= fs.ModeSetgid
	}
	if mode&syscall.S_ISVTX != 0 {
		converted |= fs.ModeSticky
	}
	return converted
}

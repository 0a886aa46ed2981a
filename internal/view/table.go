package view

import (
	"context"
	"io"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
)

// Opener opens the version of a writable source that is in place now. state is
// nil for a fresh mount, or the State of a Table or Written for that very
// version. The same version and state give the same tree with the same IDs, in
// any process.
type Opener func(state []byte) (Table, error)

// Table is one version of a writable source. It stays readable after its
// successor has replaced it, until Close.
type Table interface {
	Tree
	Namer
	Editor
	Mover
	Previewer
	io.Closer

	// Exists is false for a source that is yet to be created. Its tree is an
	// empty root, and Write with no edits creates it.
	Exists() bool
	// Sharded reports whether the source is a folder of shards, not one file.
	Sharded() bool
	// LargestShard is the length of its largest file, which a small edit may have
	// to write again.
	LargestShard() int64
	// IsForeign reports whether it is another writer's table, in which a file is a part
	// of a row. Its Edits must have their History.
	IsForeign() bool
	// Unstored lists the files that it shows only until the mount ends.
	Unstored() []string
}

// Editor is the part of a Table that writes its successor.
type Editor interface {
	// State is what a journal must keep to open this tree again: the options in
	// force, and names and attributes that the table has no place for. It is as
	// secret as the names.
	State() []byte
	// MaxFileSize is the length of the largest file that Write can store.
	MaxFileSize() int64
	// Allow says whether Write could store a change. A refusal wraps the
	// syscall.Errno for the caller, and its text gives the reason.
	Allow(context.Context, Proposal) error
	// Write writes the successor, whose tree is exactly this one with the edits
	// applied, apart from inode numbers and IDs. It changes nothing in place,
	// and stops when ctx ends.
	Write(ctx context.Context, edits Edits, create Create) (Written, error)
}

// Mover is an Editor that can judge the move of a directory as a whole.
type Mover interface {
	// CanMove reports whether Allow would accept any move of any entry below dir,
	// new ones too, and whether the entries there now lie at most room levels below
	// it. It answers at once if MaxDepth leaves dir no more room than that where it
	// is. After false, each entry is asked about.
	CanMove(ctx context.Context, dir ID, room int) bool
}

// Previewer is an Editor that can say what Write would store.
type Previewer interface {
	Preview(ctx context.Context, edits Edits) (*Preview, error)
}

// Preview is what some edits mean. All but Set may be nil.
type Preview struct {
	change.Set
	// Column returns the value that a column of a file's row would have. from is as in a Put.
	Column func(path string, from ID, column string) ColumnValue
	// Together holds, for a file, the others whose edits are a part of its own.
	Together map[FileRef][]FileRef
	// Backups has the paths of the files that others have replaced.
	Backups map[string]bool
}

// FileRef is a file by its path in the table if IsStored, and otherwise by its path now.
type FileRef struct {
	Path     string
	IsStored bool
}

// ColumnValue is Text if IsSet, and otherwise that of the entry From. It is null if that is 0.
type ColumnValue struct {
	Text  []byte
	IsSet bool
	From  ID
}

// Create makes one file of a new version. Whoever supplies it syncs and closes
// the file, and puts it in place.
type Create func() (Output, error)

// Output is a file that is being written.
type Output interface {
	io.Writer
	// Finish says that the file is complete, and gives a shard's name in the
	// source's folder, or "" when the source is one file.
	Finish(name string) error
}

// Written is the outcome of Table.Write.
type Written struct {
	// Obsolete lists the shards to remove. No new shard has one of these names.
	Obsolete []string
	Renamed  []Rename
	// Card is the edit that gave the new card, as publish.Change has it.
	Card   []byte
	Counts change.Counts
	// State opens the successor.
	State []byte
	// Paths lists the files that were written or moved, if State does not have them.
	Paths []string
	Cost
}

// Rename gives a shard another name.
type Rename struct{ From, To string }

// Cost is the work that writing a table took.
type Cost struct {
	// Compressed counts the payload bytes that went through the codec, and
	// Copied the stored bytes that were carried over without it.
	Compressed, Copied int64
}

// Add counts more work.
func (c *Cost) Add(more Cost) {
	c.Compressed += more.Compressed
	c.Copied += more.Copied
}

// Edits is the whole difference between a Table and its successor.
type Edits struct {
	// Removed lists every entry that is gone, each one under a removed
	// directory too, and each one that a rename replaced.
	Removed []ID
	// Put lists, in any order, every entry that is new, changed or moved, each
	// one under a moved directory too. Hard links may have the same From, and are then
	// alike but for their paths.
	Put []Put
	// History lists, in order, how files have come, moved and gone. It leaves out
	// directories, and the files that have only gone along with one.
	History []Step
}

// FileKey tells the files of some Edits apart, new ones too. It is 0 in a Put that has no Step.
type FileKey uint64

// Step is one change of a file's place. Its paths are those that the places have now.
type Step struct {
	File  FileKey
	Entry ID // as a Put's From
	// From is "" when the file is created, and To when it is removed.
	From, To string
	// Xattrs are those that had been set on it.
	Xattrs []Xattr
	// Content may hold the Size bytes of a removed file that had been written to.
	Content io.ReaderAt
	Size    int64
}

// Put is an entry as it is to be stored.
type Put struct {
	File   FileKey
	Path   string // relative and slash-separated; "." is the root
	From   ID     // the entry of the Table that this one was, or 0 if it is new
	Attr   Attr   // Ino, Links and Holes are ignored
	Target string // of a symbolic link
	Xattrs []Xattr
	// XattrsLost says that damage hides the extended attributes of From, which no
	// edit has replaced.
	XattrsLost bool
	// Content holds Attr.Size bytes that do not change during Write. It is nil
	// when a file still has the bytes of From, and for anything but a file. It may
	// be Sparse.
	Content io.ReaderAt
	// Unchanged lists, in order, the ranges of Content that still have the bytes
	// of From at the same offsets. None is empty, and none touches another.
	Unchanged []Range
}

// Range is a stretch of a file.
type Range struct{ Off, Size int64 }

// Action is a kind of change.
type Action uint8

// The changes that a Table is asked about.
const (
	Add      Action = iota // create Path
	Link                   // give From, or a file that is new, the further name Path
	Move                   // rename to Path; asked of each entry under a moved directory too
	Rewrite                // change the bytes or the length
	Remove                 // unlink or rmdir, or replace by a rename
	SetAttr                // change the mode, owner or times
	SetXattr               // set or remove an extended attribute
)

// Proposal is a change that a user has asked for.
type Proposal struct {
	Action Action
	Path   string // where the entry will be
	From   ID     // the entry in the Table, or 0 if it has none yet
	Type   uint32 // the S_IFMT bits of its mode
	// Before is where a Move takes it from.
	Before string
	// Replaces says that a Move removes what is at Path, which is Replaced in the Table.
	Replaces bool
	Replaced ID
	// Xattr is the attribute of a SetXattr, which Removes it or gives it a Value.
	Xattr, Value string
	Removes      bool
}

// ColumnXattr starts the name of the attribute that stands for a column. A Table
// stores such an attribute as that column, and then no longer lists it.
const ColumnXattr = "user.parquetfs.column."

// Refuse returns an error for Allow. It reads as the reason alone, since the errno is for
// the program that made the call.
func Refuse(errno syscall.Errno, reason error) error { return &refusal{errno, reason} }

type refusal struct {
	errno  syscall.Errno
	reason error
}

func (r *refusal) Error() string   { return r.reason.Error() }
func (r *refusal) Unwrap() []error { return []error{r.errno, r.reason} }

// Package memtree is a view.Tree in memory, for tests. It checks nothing, so it
// can also hold names and modes that no honest table would.
package memtree

import (
	"context"
	"strings"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/view"
)

// Node is a file, a directory or a symbolic link.
type Node struct {
	Name     string
	Mode     uint32
	Assumed  bool // the table does not store Mode
	Mtime    time.Time
	Data     string // the content, or a link's target
	Checksum string
	Xattrs   []view.Xattr
	Children []*Node
	// Fault fails a listing, or a read that reaches the end of Data.
	Fault error

	id view.ID
}

// File returns a regular file.
func File(name, data string) *Node {
	return &Node{Name: name, Mode: syscall.S_IFREG | 0o644, Data: data}
}

// Link returns a symbolic link.
func Link(name, target string) *Node {
	return &Node{Name: name, Mode: syscall.S_IFLNK | 0o777, Data: target}
}

// Dir returns a directory.
func Dir(name string, children ...*Node) *Node {
	return &Node{Name: name, Mode: syscall.S_IFDIR | 0o755, Children: children}
}

// Tree is a view.Tree.
type Tree struct{ nodes map[view.ID]*Node }

// New returns the tree whose top directory holds children.
func New(children ...*Node) *Tree {
	t := &Tree{map[view.ID]*Node{}}
	t.add(Dir(".", children...))
	return t
}

func (t *Tree) add(n *Node) {
	n.id = view.Root + view.ID(len(t.nodes))
	t.nodes[n.id] = n
	for _, child := range n.Children {
		t.add(child)
	}
}

// Lookup implements view.Tree.
func (t *Tree) Lookup(ctx context.Context, dir view.ID, name string) (view.ID, error) {
	if t.nodes[dir].Mode&syscall.S_IFMT != syscall.S_IFDIR {
		return 0, syscall.ENOTDIR
	}
	for _, child := range t.nodes[dir].Children {
		if child.Name == name {
			return child.id, nil
		}
	}
	return 0, syscall.ENOENT
}

// Stat implements view.Tree.
func (t *Tree) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	n := t.nodes[id]
	return view.Attr{Ino: uint64(id), Mode: n.Mode, Links: 1, Size: int64(len(n.Data)), Mtime: n.Mtime}, nil
}

// List implements view.Tree.
func (t *Tree) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	for _, child := range t.nodes[dir].Children[from:] {
		from++
		if !yield(view.Entry{Name: child.Name, ID: child.id, Type: child.Mode & syscall.S_IFMT, Ino: uint64(child.id), Next: from}) {
			return nil
		}
	}
	return t.nodes[dir].Fault
}

// ReadAt implements view.Tree.
func (t *Tree) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	n := t.nodes[id]
	if n.Fault != nil && off+int64(len(p)) >= int64(len(n.Data)) {
		return 0, n.Fault
	}
	read, _ := strings.NewReader(n.Data).ReadAt(p, off)
	return read, nil
}

// Data implements view.Tree.
func (t *Tree) Data(ctx context.Context, id view.ID, off int64) (view.Range, error) {
	return view.Rest(ctx, t, id, off)
}

// Readlink implements view.Tree.
func (t *Tree) Readlink(ctx context.Context, id view.ID) (string, error) {
	if t.nodes[id].Mode&syscall.S_IFMT != syscall.S_IFLNK {
		return "", syscall.EINVAL
	}
	return t.nodes[id].Data, nil
}

// Xattrs implements view.Tree.
func (t *Tree) Xattrs(ctx context.Context, id view.ID) ([]view.Xattr, error) {
	return t.nodes[id].Xattrs, nil
}

// Xattr implements view.Tree.
func (t *Tree) Xattr(ctx context.Context, id view.ID, name string) ([]byte, error) {
	for _, x := range t.nodes[id].Xattrs {
		if x.Name == name {
			return x.Value, nil
		}
	}
	return nil, syscall.ENODATA
}

// StoresMode reports whether the mode is the table's own.
func (t *Tree) StoresMode(id view.ID) bool { return !t.nodes[id].Assumed }

// Checksum returns the stored checksum, or "".
func (t *Tree) Checksum(ctx context.Context, id view.ID) (string, error) {
	return t.nodes[id].Checksum, nil
}

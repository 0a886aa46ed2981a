package foreign

import (
	"bytes"
	"context"
	"path"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/view"
)

func (d *dataset) nodeOf(id view.ID) (*node, error) {
	if id < view.Root || id > view.ID(len(d.nodes)) {
		return nil, syscall.ENOENT
	}
	return &d.nodes[indexOf(id)], nil
}

func (d *dataset) folderOf(id view.ID) (*node, error) {
	n, err := d.nodeOf(id)
	if err == nil && n.role != folderRole {
		return nil, syscall.ENOTDIR
	}
	return n, err
}

// inPart is the ID of a file or a sidecar in its table.
func (n *node) inPart() view.ID {
	if n.role == sidecarRole {
		return sidecarID{n.entry, n.number}.view()
	}
	return idOf(n.entry)
}

func (n *node) hasOwnContent() bool { return n.pin != nil && n.pin.HasContent }

func (n *node) fileType() uint32 {
	if n.role == folderRole {
		return syscall.S_IFDIR
	}
	return syscall.S_IFREG
}

func (d *dataset) ino(n *node) uint64 {
	switch {
	case n.part == nil || n.pin != nil || d.state != nil && n.part.isDisplaced(n.entry):
		return naming.Ino(n.path, nil)
	case n.role == sidecarRole:
		return n.part.ino(sidecarID{n.entry, n.number})
	}
	return n.part.entries[n.entry].ino
}

// Lookup implements view.Tree.
func (d *dataset) Lookup(_ context.Context, dir view.ID, name string) (view.ID, error) {
	n, err := d.folderOf(dir)
	if err != nil {
		return 0, err
	}
	if i, found := d.byPath[naming.Join(n.path, name)]; found && view.IsName(name) && !d.nodes[i].hidden {
		return idOf(i), nil
	}
	return 0, syscall.ENOENT
}

// List implements view.Tree.
func (d *dataset) List(_ context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	n, err := d.folderOf(dir)
	for at := from; err == nil && at < uint64(len(n.children)); at++ {
		child := &d.nodes[n.children[at]]
		if !yield(view.Entry{Name: path.Base(child.path), ID: idOf(n.children[at]), Type: child.fileType(), Ino: d.ino(child), Next: at + 1}) {
			break
		}
	}
	return err
}

// Stat implements view.Tree.
func (d *dataset) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	n, err := d.nodeOf(id)
	if err != nil {
		return view.Attr{}, err
	}
	attr, err := d.attributes(n)
	switch {
	case err != nil:
	case n.role == folderRole:
		attr.Links = 2
		for _, child := range n.children {
			if d.nodes[child].role == folderRole {
				attr.Links++
			}
		}
	case n.hasOwnContent():
		attr.Size = int64(len(n.pin.Content))
	default:
		var stored view.Attr
		stored, err = n.part.Stat(ctx, n.inPart())
		attr.Size = stored.Size
	}
	return attr, err
}

// attributes is Stat without the size and the links.
func (d *dataset) attributes(n *node) (attr view.Attr, err error) {
	switch {
	case n.pin != nil && n.pin.Attributes != nil:
		n.pin.Attributes.apply(&attr)
	case n.role == folderRole:
		at := n.path
		for !d.hasTime(at) {
			at = path.Dir(at)
		}
		attr = view.Attr{Mode: syscall.S_IFDIR | dirMode, UID: d.env.UID, GID: d.env.GID, Mtime: d.pins.Times[at+"/"].time()}
	default:
		attr, err = n.part.attributes(n.entry)
		if e, _, _ := n.slotOf(); attr.Mtime.Equal(e.shard.modTime()) {
			attr.Mtime = d.pins.Times[e.stored].time()
		}
	}
	attr.Ino, attr.Links = d.ino(n), 1
	return attr, err
}

func (d *dataset) hasTime(folder string) bool {
	_, has := d.pins.Times[folder+"/"]
	return has || folder == "."
}

// ReadAt implements view.Tree.
func (d *dataset) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	n, err := d.nodeOf(id)
	switch {
	case err != nil:
		return 0, err
	case n.role == folderRole:
		return 0, syscall.EISDIR
	case off < 0:
		return 0, syscall.EINVAL
	case n.hasOwnContent():
		return readContent(made{bytes.NewReader(n.pin.Content)}, p, off)
	}
	return n.part.ReadAt(ctx, n.inPart(), p, off)
}

// readAll returns what a sidecar shows.
func (d *dataset) readAll(n *node) ([]byte, error) {
	if n.hasOwnContent() {
		return n.pin.Content, nil
	}
	c, err := n.part.open(sidecarID{n.entry, n.number})
	if err != nil {
		return nil, err
	}
	return head(c, c.Size())
}

// Data implements view.Tree.
func (d *dataset) Data(ctx context.Context, id view.ID, off int64) (view.Range, error) {
	return view.Rest(ctx, d, id, off)
}

// Readlink implements view.Tree.
func (d *dataset) Readlink(context.Context, view.ID) (string, error) { return "", syscall.EINVAL }

// Xattrs implements view.Tree.
func (d *dataset) Xattrs(context.Context, view.ID) ([]view.Xattr, error) { return nil, nil }

// Xattr implements view.Tree, for stored attributes.
func (d *dataset) Xattr(context.Context, view.ID, string) ([]byte, error) {
	return nil, syscall.ENODATA
}

// Origin implements datafile.Tree.
func (d *dataset) Origin(ctx context.Context, id view.ID) (datafile.Origin, error) {
	n, err := d.nodeOf(id)
	if err != nil || n.part == nil {
		return datafile.Origin{}, err
	}
	origin, err := n.part.Origin(ctx, n.inPart())
	if n.hasOwnContent() {
		origin = datafile.Origin{File: origin.File, Row: origin.Row, TableRow: origin.TableRow}
	}
	return origin, err
}

// Verify implements datafile.Tree.
func (d *dataset) Verify(ctx context.Context, id view.ID) error {
	n, err := d.nodeOf(id)
	if err != nil || n.part == nil || n.hasOwnContent() {
		return err
	}
	return n.part.Verify(ctx, n.inPart())
}

// StoresMode implements datafile.Tree.
func (d *dataset) StoresMode(view.ID) bool { return false }

// State implements view.Editor.
func (d *dataset) State() []byte { return d.state }

// MaxFileSize implements view.Editor.
func (d *dataset) MaxFileSize() int64 { return d.maxSize }

// Path returns where an entry is.
func (d *dataset) Path(id view.ID) (string, error) {
	n, err := d.nodeOf(id)
	if err != nil {
		return "", err
	}
	return n.path, nil
}

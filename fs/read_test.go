package fs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/parquetfs/parquetfs/internal/testutil/memtree"
	"github.com/parquetfs/parquetfs/internal/view"
)

// flawed is a tree in which one entry has no known size, and listings fail on
// reaching another.
type flawed struct {
	*memtree.Tree
	sizeless, unlistable view.ID
}

func (flawed) Names(context.Context, view.ID) ([]view.ID, error) { return nil, nil }
func (flawed) Path(context.Context, view.ID) (string, error)     { return "", nil }
func (flawed) Close() error                                      { return nil }
func (flawed) Encrypted() bool                                   { return false }
func (flawed) StatsCheaply(view.ID) bool                         { return false }
func (flawed) CacheRoom() int64                                  { return 0 }

// errFault wraps an errno that must not reach the kernel.
var errFault = fmt.Errorf("row 7: %w", syscall.ENOENT)

func (f flawed) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	if id == f.sizeless {
		return view.Attr{}, errFault
	}
	return f.Tree.Stat(ctx, id)
}

func (f flawed) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	var fault error
	err := f.Tree.List(ctx, dir, from, func(e view.Entry) bool {
		if e.ID == f.unlistable {
			fault = errFault
		}
		return fault == nil && yield(e)
	})
	return errors.Join(err, fault)
}

func serveFlawed(sizeless, unlistable string) (*readOnly, *bytes.Buffer) {
	file := memtree.File("a", strings.Repeat("x", 513))
	file.Xattrs = []view.Xattr{{Name: "user.k", Value: []byte("value")}}
	tree := flawed{Tree: memtree.New(file, memtree.File("b", ""), memtree.File("c", ""))}
	tree.sizeless, _ = tree.Lookup(context.Background(), view.Root, sizeless)
	tree.unlistable, _ = tree.Lookup(context.Background(), view.Root, unlistable)
	var log bytes.Buffer
	return newReadOnly(tree, newFaults(slog.New(slog.NewTextHandler(&log, nil)))), &log
}

var root = fuse.InHeader{NodeId: fuse.FUSE_ROOT_ID}

// listAll reads the root as the kernel does, until an empty answer or an error.
func listAll(t *testing.T, r *readOnly, bufferSize int) (names []string, status fuse.Status) {
	for offset := uint64(0); ; {
		out := fuse.NewDirEntryList(make([]byte, bufferSize), offset)
		status = r.ReadDirPlus(nil, &fuse.ReadIn{InHeader: root, Offset: offset}, out)
		if !status.Ok() || len(out.Bytes()) == 0 {
			return names, status
		}
		entries, _, err := fuse.ParseDirLookupEntries(out.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range entries {
			names, offset = append(names, e.Name), e.Off
		}
	}
}

func TestEntryWithoutAttributesIsListed(t *testing.T) {
	r, log := serveFlawed("b", "")
	for _, size := range []int{200, 4096} {
		if names, status := listAll(t, r, size); !status.Ok() || !slices.Equal(names, []string{".", "..", "a", "b", "c"}) {
			t.Errorf("listed %q (%v)", names, status)
		}
	}
	if status := r.Lookup(nil, &root, "b", new(fuse.EntryOut)); status != fuse.EIO {
		t.Errorf("its lookup gave %v, want EIO", status)
	}
	if n := strings.Count(log.String(), "row 7"); n != 1 {
		t.Errorf("the fault was logged %d times:\n%s", n, log)
	}
}

func TestListingIsNeverSilentlyShort(t *testing.T) {
	for _, at := range []string{"a", "b", "c"} {
		r, _ := serveFlawed("", at)
		for _, size := range []int{200, 4096} {
			if names, status := listAll(t, r, size); status != fuse.EIO {
				t.Errorf("with a fault at %s, listed %q (%v)", at, names, status)
			}
		}
	}
}

func TestAttributes(t *testing.T) {
	r, _ := serveFlawed("", "")
	var missing, a fuse.EntryOut
	if status := r.Lookup(nil, &root, "missing", &missing); !status.Ok() || missing.NodeId != 0 || missing.EntryValid == 0 {
		t.Errorf("a missing name gave %v and %+v, want a negative entry", status, missing)
	}
	if status := r.Lookup(nil, &root, "a", &a); !status.Ok() || a.Size != 513 || a.Blocks != 2 || a.Ctime != a.Mtime {
		t.Errorf("got %v and %+v", status, a)
	}
	file := &fuse.InHeader{NodeId: a.NodeId}
	for room, want := range map[int]fuse.Status{0: fuse.ERANGE, 4: fuse.ERANGE, 5: fuse.OK} {
		if size, status := r.GetXAttr(nil, file, "user.k", make([]byte, room)); size != 5 || status != want {
			t.Errorf("with room for %d, getxattr gave %d and %v", room, size, status)
		}
	}
	names := make([]byte, 100)
	if size, _ := r.ListXAttr(nil, file, names); string(names[:size]) != "user.k\x00" {
		t.Errorf("listed %q", names[:size])
	}
	if _, status := r.GetXAttr(nil, file, "user.other", nil); status != fuse.ENODATA {
		t.Errorf("a missing attribute gave %v", status)
	}
}

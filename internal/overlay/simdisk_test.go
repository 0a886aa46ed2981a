package overlay

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// simDisk works on real files below root, and tracks what of them would survive
// a power failure. It never really syncs.
type simDisk struct {
	t    testing.TB
	root string
	// step is called before each change, and fails it by returning an error.
	step func() error

	live, durable names
	unsynced      []nameChange
	handles       []*os.File
}

// names holds the files, and nil for the directories.
type names map[string]*simInode

type nameChange struct {
	dir   string // whose sync makes it durable
	apply func(names)
}

type simInode struct {
	handle *os.File
	blank  bool
	// clean is what the system believes to be on the disk. After a failed fsync,
	// that is not what is there.
	durable, clean []byte
}

const sector = 512

func newSimDisk(t testing.TB, root string) *simDisk {
	d := &simDisk{t: t, root: root, step: func() error { return nil }, live: names{}}
	testutil.Check(t, filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		d.live[path] = nil
		if err == nil && e.Type().IsRegular() {
			n := d.inode(path)
			n.durable, n.clean, d.live[path] = n.current(), n.current(), n
		}
		return err
	}))
	d.durable = maps.Clone(d.live)
	t.Cleanup(d.close)
	return d
}

func (d *simDisk) close() {
	for _, f := range d.handles {
		_ = f.Close()
	}
	d.handles, d.live, d.durable = nil, nil, nil
}

func (d *simDisk) inode(path string) *simInode {
	f, err := os.Open(path)
	testutil.Check(d.t, err)
	d.handles = append(d.handles, f)
	return &simInode{handle: f}
}

func (n *simInode) current() []byte {
	if n.blank {
		return nil
	}
	size, _ := n.handle.Seek(0, io.SeekEnd)
	data := make([]byte, size)
	_, _ = n.handle.ReadAt(data, 0)
	return data
}

// writtenBack is the content on the disk if the chosen dirty sectors reach it.
func (n *simInode) writtenBack(chosen func() bool) []byte {
	current := n.current()
	disk := slices.Clone(n.durable)
	for at := 0; at < len(current); at += sector {
		end := min(at+sector, len(current))
		if dirty := end > len(n.clean) || !bytes.Equal(current[at:end], n.clean[at:end]); dirty && chosen() {
			disk = append(disk, make([]byte, max(0, end-len(disk)))...)
			copy(disk[at:], current[at:end])
		}
	}
	return disk
}

func (d *simDisk) change(path string, real func() error, apply func(names)) error {
	err := d.step()
	if err == nil {
		err = real()
	}
	if err == nil {
		apply(d.live)
		d.unsynced = append(d.unsynced, nameChange{filepath.Dir(path), apply})
	}
	return err
}

func (d *simDisk) Create(path string, perm os.FileMode) (sys.File, error) {
	f := &simFile{disk: d}
	return f, d.change(path, func() (err error) {
		_ = os.Remove(path)
		f.diskFile, err = (sys.OS{}).Create(path, perm)
		if err == nil {
			f.inode = d.inode(path)
			// It holds no bytes, and copying its zeros into each crash would be slow.
			f.inode.blank = isBallast(path)
		}
		return err
	}, func(n names) { n[path] = f.inode })
}

func (d *simDisk) Open(path string) (sys.File, error) {
	f, err := sys.OS{}.Open(path)
	return &simFile{f, d, d.live[path]}, err
}

func (d *simDisk) Mkdir(path string, perm os.FileMode) error {
	return d.change(path, func() error { return os.Mkdir(path, perm) }, func(n names) { n[path] = nil })
}

func (d *simDisk) Rename(from, to string, replace bool) error {
	inode := d.live[from]
	return d.change(to, func() error { return sys.OS{}.Rename(from, to, replace) }, func(n names) {
		delete(n, from)
		n[to] = inode
	})
}

func (d *simDisk) Remove(path string) error {
	return d.change(path, func() error { return os.Remove(path) }, func(n names) { delete(n, path) })
}

func (d *simDisk) Sync(path string) error {
	if err := d.step(); err != nil {
		return err
	}
	d.unsynced = slices.DeleteFunc(d.unsynced, func(c nameChange) bool {
		if c.dir == path {
			c.apply(d.durable)
		}
		return c.dir == path
	})
	return nil
}

type simFile struct {
	diskFile
	disk  *simDisk
	inode *simInode
}

func (f *simFile) Write(p []byte) (int, error) {
	if err := f.disk.step(); err != nil {
		n, _ := f.diskFile.Write(p[:len(p)/2])
		return n, err
	}
	return f.diskFile.Write(p)
}

func (f *simFile) WriteAt(p []byte, off int64) (int, error) {
	if err := f.disk.step(); err != nil {
		// A write stops short between pages.
		const page = 4096
		n, _ := f.diskFile.WriteAt(p[:max(0, (off+int64(len(p))-1)/page*page-off)], off)
		return n, err
	}
	return f.diskFile.WriteAt(p, off)
}

func (f *simFile) Reserve(int64, int64) error { return f.disk.step() }

func (f *simFile) Punch(off, n int64) error {
	if err := f.disk.step(); err != nil {
		return err
	}
	_, err := f.diskFile.WriteAt(make([]byte, n), off)
	return err
}

func (f *simFile) Sync() error {
	err := f.disk.step()
	f.inode.durable, f.inode.clean = f.inode.writtenBack(func() bool { return err == nil }), f.inode.current()
	return err
}

// image is what a crash left: the files by relative path, and nil for a directory.
type image map[string][]byte

func (img image) digest() string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(img)) {
		_, _ = fmt.Fprintf(hash, "%q %t %d %s", name, img[name] == nil, len(img[name]), img[name])
	}
	return string(hash.Sum(nil))
}

// crash keeps each unsynced name and sector with a chance.
func (d *simDisk) crash(r *rand.Rand, chance float64) image {
	survivors := maps.Clone(d.durable)
	for _, c := range d.unsynced {
		if r.Float64() < chance {
			c.apply(survivors)
		}
	}
	img := image{}
	for _, path := range slices.Sorted(maps.Keys(survivors)) {
		name, _ := filepath.Rel(d.root, path)
		if _, reachable := img[filepath.Dir(name)]; reachable || name == "." {
			img[name] = nil
			if survivors[path] != nil {
				img[name] = append([]byte{}, survivors[path].writtenBack(func() bool { return r.Float64() < chance })...)
			}
		}
	}
	return img
}

func (img image) restore(t testing.TB, root string) {
	testutil.Check(t, os.RemoveAll(root))
	for _, name := range slices.Sorted(maps.Keys(img)) {
		if path := filepath.Join(root, name); img[name] == nil {
			testutil.Check(t, os.MkdirAll(path, 0o700))
		} else {
			testutil.Check(t, os.WriteFile(path, img[name], 0o600))
		}
	}
}

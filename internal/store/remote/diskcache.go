package remote

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/sys"
)

const (
	diskCachePrefix = "remote-blocks"
	checksumSize    = 8
	segmentBlocks   = 4 << 20 / blockSize
	// A cache of another size is removed once nobody has used it for this long.
	abandonedAfter = 30 * 24 * time.Hour
	maxNote        = 256 << 20
)

// diskCache keeps remote bytes in a folder, with a sparse file for each segment of an object:
//
//	block 0 | its checksum | block 1 | its checksum | ...
//
// Every block has a place of its own, so none displaces another until the folder
// is full. Then whole files go, so an object that is larger than the cache loses its
// oldest segments, and keeps those around its reader.
//
// A checksum covers the key and the bytes, so processes share the files without locks:
// a torn write, a crash or damage is only a miss. So is any I/O error.
//
// Each size has its own folder, or a small cache would empty a large one. What
// another size has is copied from there.
type diskCache struct {
	limit   int64
	since   time.Time // a file whose time is later has been used by this process
	folders func() cacheFolders

	mu        sync.Mutex
	opened    cacheFolders
	closed    bool
	uncounted int64 // written, but not yet in the usage file
	counting  sync.Mutex
}

type cacheFolders struct {
	own    *os.Root // nil if the cache cannot be used
	others []*os.Root
}

func newDiskCache(dir string, size int64) *diskCache {
	// The kernel stamps files by a clock that may be a tick behind.
	c := &diskCache{limit: size, since: time.Now().Add(-20 * time.Millisecond)}
	c.folders = sync.OnceValue(func() cacheFolders {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.closed && dir != "" && size > 0 {
			c.opened = openCacheFolders(dir, fmt.Sprintf("%s-%d", diskCachePrefix, size))
		}
		return c.opened
	})
	return c
}

func openCacheFolders(dir, own string) (folders cacheFolders) {
	_ = os.MkdirAll(filepath.Join(dir, own), 0o700)
	_ = os.Chtimes(filepath.Join(dir, own), time.Time{}, time.Now())
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		// Whoever else could write there could forge checksums.
		if err != nil || !strings.HasPrefix(entry.Name(), diskCachePrefix) || !sys.IsPrivate(info) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if time.Since(info.ModTime()) > abandonedAfter {
			_ = os.RemoveAll(path)
		} else if root := openSameFolder(path, info); entry.Name() == own {
			folders.own = root
		} else if root != nil {
			folders.others = append(folders.others, root)
		}
	}
	return folders
}

func openSameFolder(path string, want os.FileInfo) *os.Root {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil
	}
	if info, err := root.Stat("."); err != nil || !os.SameFile(info, want) {
		_ = root.Close()
		return nil
	}
	return root
}

// room is how much can be written before any of it may go. It allows for other objects, other
// processes, and the segments at both ends.
func (c *diskCache) room() int64 {
	if c.folders().own == nil {
		return 0
	}
	return c.limit/2 - 2*segmentBlocks*blockSize
}

func (c *diskCache) close() {
	c.mu.Lock()
	folders, uncounted := c.opened, c.uncounted
	c.opened, c.uncounted, c.closed = cacheFolders{}, 0, true
	c.mu.Unlock()
	if uncounted > 0 && folders.own != nil {
		c.addToUsage(folders.own, uncounted)
	}
	for _, root := range append(folders.others, folders.own) {
		if root != nil {
			_ = root.Close()
		}
	}
}

// cachedObject is an object's files in the cache, for one goroutine and a series
// of blocks.
type cachedObject struct {
	cache   *diskCache
	id      objectID
	segment int64    // whose files are open, or -1
	own     *os.File // nil until there is one
	others  []*os.File
	written int64 // since the cache was last told
	record  []byte
}

func (c *diskCache) open(id objectID) *cachedObject {
	return &cachedObject{cache: c, id: id, segment: -1}
}

// seek opens the files of a block's segment.
func (o *cachedObject) seek(index int64) {
	c, folders := o.cache, o.cache.folders()
	if o.segment == index/segmentBlocks || folders.own == nil {
		return
	}
	o.close()
	o.segment = index / segmentBlocks
	name := o.name()
	o.own, _ = folders.own.OpenFile(name, os.O_RDWR|sys.NoWait, 0)
	if o.own != nil {
		if info, err := o.own.Stat(); err == nil && (info.ModTime().Before(c.since) || time.Since(info.ModTime()) > time.Minute) {
			_ = folders.own.Chtimes(name, time.Time{}, time.Now())
		}
	}
	for _, root := range folders.others {
		if file, err := root.OpenFile(name, os.O_RDONLY|sys.NoWait, 0); err == nil {
			o.others = append(o.others, file)
		}
	}
}

// name has a dot, unlike the files in which release 1360705 may have cached one object's bytes
// as another's.
func (o *cachedObject) name() string { return fmt.Sprintf("%x.%d", o.id, o.segment) }

func offsetInSegment(index int64) int64 { return index % segmentBlocks * (blockSize + checksumSize) }

func (o *cachedObject) close() {
	for _, file := range append(o.others, o.own) {
		_ = file.Close()
	}
	if o.written > 0 {
		// Each end of a series may take a page of its own.
		o.cache.noteWritten(o.written + 2*pageSize)
	}
	o.own, o.others, o.written = nil, nil, 0
}

func (o *cachedObject) checksum(index int64, data []byte) uint64 {
	return xxhash.Sum64(binary.LittleEndian.AppendUint64(o.id[:], uint64(index))) ^ xxhash.Sum64(data)
}

func (o *cachedObject) read(file *os.File, index, length int64) []byte {
	if file == nil {
		return nil
	}
	// The checksum is read apart, since with it a block would take another page of memory.
	var sum [checksumSize]byte
	at := offsetInSegment(index)
	if _, err := file.ReadAt(sum[:], at+length); err != nil || sum == [checksumSize]byte{} {
		return nil
	}
	data := make([]byte, length)
	if _, err := file.ReadAt(data, at); err == nil && o.checksum(index, data) == binary.LittleEndian.Uint64(sum[:]) {
		return data
	}
	return nil
}

// get returns a block, or nil.
func (o *cachedObject) get(index, length int64) []byte {
	o.seek(index)
	if data := o.read(o.own, index, length); data != nil {
		return data
	}
	for _, file := range o.others {
		if data := o.read(file, index, length); data != nil {
			o.put(index, data)
			return data
		}
	}
	return nil
}

func (o *cachedObject) put(index int64, data []byte) {
	o.seek(index)
	if root := o.cache.folders().own; o.own == nil && root != nil {
		o.own, _ = root.OpenFile(o.name(), os.O_RDWR|os.O_CREATE|sys.NoWait, 0o600)
	}
	if o.own == nil {
		return
	}
	o.record = binary.LittleEndian.AppendUint64(append(o.record[:0], data...), o.checksum(index, data))
	n, _ := o.own.WriteAt(o.record, offsetInSegment(index))
	o.written += int64(n)
	if o.written >= o.cache.step() {
		o.cache.noteWritten(o.written)
		o.written = 0
	}
}

// Note returns what KeepNote was given under a name, or nil. A note is an object
// of one block, of any length, and must be true for ever.
func (c *Client) Note(name string) []byte {
	o := c.disk.open(idOf("note", name))
	defer o.close()
	o.seek(0)
	for _, file := range append([]*os.File{o.own}, o.others...) {
		if info, err := file.Stat(); err == nil && info.Size() >= checksumSize && info.Size() <= maxNote {
			if data := o.get(0, info.Size()-checksumSize); data != nil {
				return data
			}
		}
	}
	return nil
}

// KeepNote puts a note in the disk cache.
func (c *Client) KeepNote(name string, data []byte) {
	o := c.disk.open(idOf("note", name))
	defer o.close()
	o.seek(0)
	_ = o.own.Truncate(0)
	o.put(0, data)
}

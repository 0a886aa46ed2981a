package store

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/parquetfs/parquetfs/internal/sys"
)

const (
	diskCacheName = "remote-blocks"
	ways          = 4
	labelSize     = 40
)

// diskCache keeps remote blocks in one sparse file of fixed slots:
//
//	label 0 | label 1 | ... | block 0 | block 1 | ...
//	label = object id (16) | block index (8) | time written (8) | checksum (8)
//
// A block may sit in any of a few slots, and takes the one written longest ago.
// The layout bounds the size, and the checksum covers the key and the bytes, so
// processes share the file without locks: a torn write, a crash or damage is
// only a miss. So is any I/O error.
type diskCache struct {
	slots int64
	file  func() *os.File // nil if the cache cannot be used

	mu     sync.Mutex
	opened *os.File
	closed bool
}

type label struct {
	key      blockKey
	written  uint64
	checksum uint64
}

func newDiskCache(dir string, size int64) *diskCache {
	c := &diskCache{slots: size / (blockSize + labelSize)}
	c.file = sync.OnceValue(func() *os.File {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.closed && dir != "" && c.slots > 0 {
			c.opened = openPrivate(dir, diskCacheName)
		}
		return c.opened
	})
	return c
}

// openPrivate returns nil unless the file is this user's alone: whoever else
// could write it could forge checksums.
func openPrivate(dir, name string) *os.File {
	if os.MkdirAll(dir, 0o700) != nil {
		return nil
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|sys.NoFollow|sys.NoWait, 0o600)
	if err != nil {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || !sys.IsPrivate(info) {
		_ = file.Close()
		return nil
	}
	return file
}

func (c *diskCache) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasClosed := c.closed
	c.closed = true
	if wasClosed || c.opened == nil {
		return nil
	}
	return c.opened.Close()
}

// find returns the slot that has key, or else the slot to put it in. In each
// way an object's blocks are neighbours, so they do not displace one another.
func (c *diskCache) find(file *os.File, key blockKey) (slot int64, found label) {
	for way := range ways {
		at := (int64(binary.LittleEndian.Uint32(key.object[4*way:])) + key.index) % c.slots
		var raw [labelSize]byte
		_, _ = file.ReadAt(raw[:], at*labelSize) // past the end, a slot is empty
		l := label{
			key:      blockKey{objectID(raw[:16]), int64(binary.LittleEndian.Uint64(raw[16:]))},
			written:  binary.LittleEndian.Uint64(raw[24:]),
			checksum: binary.LittleEndian.Uint64(raw[32:]),
		}
		if l.key == key {
			return at, l
		}
		if way == 0 || l.written < found.written {
			slot, found = at, l
		}
	}
	return slot, found
}

func (c *diskCache) blockOffset(slot int64) int64 {
	const page = 4096
	return (c.slots*labelSize+page-1)/page*page + slot*blockSize
}

func (k blockKey) bytes() []byte {
	return binary.LittleEndian.AppendUint64(append(make([]byte, 0, labelSize), k.object[:]...), uint64(k.index))
}

func (k blockKey) checksum(data []byte) uint64 { return xxhash.Sum64(k.bytes()) ^ xxhash.Sum64(data) }

func (c *diskCache) get(key blockKey, length int64) []byte {
	file := c.file()
	if file == nil {
		return nil
	}
	slot, found := c.find(file, key)
	if found.key != key {
		return nil
	}
	data := make([]byte, length)
	if _, err := file.ReadAt(data, c.blockOffset(slot)); err != nil || key.checksum(data) != found.checksum {
		return nil
	}
	return data
}

func (c *diskCache) put(key blockKey, data []byte) {
	file := c.file()
	if file == nil {
		return
	}
	// The kernel takes writes to one file in turn anyway, and spins while it waits.
	c.mu.Lock()
	defer c.mu.Unlock()
	slot, _ := c.find(file, key)
	if _, err := file.WriteAt(data, c.blockOffset(slot)); err == nil {
		raw := binary.LittleEndian.AppendUint64(key.bytes(), uint64(time.Now().UnixNano()))
		_, _ = file.WriteAt(binary.LittleEndian.AppendUint64(raw, key.checksum(data)), slot*labelSize)
	}
}

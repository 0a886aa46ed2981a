package remote

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

const (
	timesName      = "remote-times"
	timesBuckets   = 1 << 13
	timeRecordSize = 16
)

// seenTimes remembers which content was first seen under each time that a server
// gave, in a sparse file of pages:
//
//	hash of the location and the time (8) | hash of the content (8) | ...
//
// Processes share it without locks. A record that is lost is made again.
type seenTimes struct {
	dir string
	mu  sync.Mutex
}

// ModTime returns the time to show for some content, whose server gave the time
// given. That stays, unless it is a placeholder or has stood for other content.
func (c *Client) ModTime(location string, given time.Time, content string) time.Time {
	isPlaceholder := given.UTC().Year() <= 1980 // the start of Unix time, or of a ZIP file's
	if isPlaceholder || !c.times.isFirstUse(idOf(store.Display(location), given.UTC().String()), idOf("content", content)) {
		return store.DerivedTime(content)
	}
	return given
}

// isFirstUse reports whether no other content has been seen under a key, and records this one.
func (c *seenTimes) isFirstUse(key, content objectID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dir == "" || os.MkdirAll(c.dir, 0o700) != nil {
		return true
	}
	file, err := os.OpenFile(filepath.Join(c.dir, timesName), os.O_RDWR|os.O_CREATE|sys.NoFollow|sys.NoWait, 0o600)
	if err != nil {
		return true
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || !sys.IsPrivate(info) {
		return true
	}
	var page [pageSize]byte
	start := int64(binary.LittleEndian.Uint16(key[8:])%timesBuckets) * pageSize
	_, _ = file.ReadAt(page[:], start)     // past the end, a page is empty
	place := int(key[10]) * timeRecordSize // in a page that is full
	for at := 0; at < pageSize; at += timeRecordSize {
		if bytes.Equal(page[at:at+8], key[:8]) {
			return bytes.Equal(page[at+8:at+timeRecordSize], content[:8])
		}
		if binary.LittleEndian.Uint64(page[at:]) == 0 {
			place = at
			break
		}
	}
	_, _ = file.WriteAt(append(key[:8:8], content[:8]...), start+int64(place))
	return true
}

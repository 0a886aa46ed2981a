package store

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// Backup tools take a file whose size and time are the same to be unchanged, and
// rsync compares whole seconds. So where a server's time does not tell two
// versions apart, a time is derived from the version. Every archive format can
// store these, and none lies in the future.
var (
	firstDerived = time.Date(1981, 1, 1, 0, 0, 0, 0, time.UTC)
	lastDerived  = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
)

// DerivedTime returns the time that stands for some content.
func DerivedTime(content string) time.Time {
	id := idOf("time", content)
	return firstDerived.Add(time.Duration(binary.LittleEndian.Uint64(id[:])%uint64(lastDerived.Sub(firstDerived))) | 1)
}

// IsDerivedTime reports whether an Info's ModTime may stand for a version, so that
// a later version need not have a later one.
func IsDerivedTime(t time.Time) bool {
	return t.After(firstDerived) && t.Before(lastDerived) && t.Nanosecond() != 0
}

const (
	timesName    = "remote-times"
	timesBuckets = 1 << 13
	claimSize    = 16
)

// timeClaims remembers which content was first seen under each time that a server
// gave, in a sparse file of pages:
//
//	hash of the location and the time (8) | hash of the content (8) | ...
//
// Processes share it without locks. A claim that is lost is made again.
type timeClaims struct {
	dir string
	mu  sync.Mutex
}

// ModTime returns the time to show for some content, whose server gave the time
// given. That stays, unless it is a placeholder or has stood for other content.
func (s *Store) ModTime(location string, given time.Time, content string) time.Time {
	if given.Before(firstDerived) || !s.times.claim(idOf(Display(location), given.UTC().String()), idOf("content", content)) {
		return DerivedTime(content)
	}
	return given
}

func (c *timeClaims) claim(key, content objectID) bool {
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
	_, _ = file.ReadAt(page[:], start) // past the end, a page is empty
	place := int(key[10]) * claimSize  // in a page that is full
	for at := 0; at < pageSize; at += claimSize {
		if bytes.Equal(page[at:at+8], key[:8]) {
			return bytes.Equal(page[at+8:at+claimSize], content[:8])
		}
		if binary.LittleEndian.Uint64(page[at:]) == 0 {
			place = at
			break
		}
	}
	_, _ = file.WriteAt(append(key[:8:8], content[:8]...), start+int64(place))
	return true
}

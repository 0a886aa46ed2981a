package store

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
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
	id := sha256.Sum256([]byte("time\x00" + content))
	return firstDerived.Add(time.Duration(binary.LittleEndian.Uint64(id[:])%uint64(lastDerived.Sub(firstDerived))) | 1)
}

// IsDerivedTime reports whether an Info's ModTime may stand for a version, so that
// a later version need not have a later one.
func IsDerivedTime(t time.Time) bool {
	return t.After(firstDerived) && t.Before(lastDerived) && t.Nanosecond() != 0
}

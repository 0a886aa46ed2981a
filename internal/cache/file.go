package cache

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A cached file only saves time, so any failure to read or write one is passed over.
// Its name must cover all that it was made from. It ends in a digest of that name and
// its data, and so needs no sync: what a crash leaves out fails the check.
const digestSize = 8

const draftPrefix = ".draft"

func digest(path string, data []byte) uint64 {
	hash := xxhash.New()
	_, _ = hash.WriteString(filepath.Base(path))
	_, _ = hash.Write(data)
	return hash.Sum64()
}

// ReadFile returns what WriteFile wrote, unless it is missing, damaged or over a limit.
func ReadFile(path string, limit int64) ([]byte, bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil, false
	}
	data, err := os.ReadFile(path)
	end := len(data) - digestSize
	if err != nil || end < 0 || binary.LittleEndian.Uint64(data[end:]) != digest(path, data[:end]) {
		return nil, false
	}
	return data[:end], true
}

// WriteFile keeps data in a private file, and prunes its folder to some room.
func WriteFile(path string, data []byte, room int64) {
	draft, err := NewDraft(filepath.Dir(path))
	if err != nil {
		return
	}
	defer os.Remove(draft.Name())
	data = binary.LittleEndian.AppendUint64(slices.Clip(data), digest(path, data))
	_, err = draft.Write(data)
	if draft.Close() == nil && err == nil {
		Keep(draft.Name(), path, room)
	}
}

// NewDraft makes a private file in a folder, and the folder too.
func NewDraft(folder string) (*os.File, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(folder, draftPrefix)
}

// Keep renames a draft. Of the folder's other files, it keeps the newest that fit in
// the room that is left.
func Keep(draft, path string, room int64) {
	const diskBlock = 4096
	info, err := os.Stat(draft)
	if err != nil || os.Rename(draft, path) != nil {
		return
	}
	room -= info.Size()
	folder := filepath.Dir(path)
	entries, _ := os.ReadDir(folder)
	var others []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil && e.Name() != filepath.Base(path) {
			others = append(others, info)
		}
	}
	slices.SortFunc(others, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range others {
		room -= max(info.Size(), diskBlock)
		// A process that is merely slow still has its draft open.
		isAbandoned := info.Name()[0] == draftPrefix[0] && time.Since(info.ModTime()) > time.Hour
		if room < 0 || isAbandoned {
			_ = os.Remove(filepath.Join(folder, info.Name()))
		}
	}
}

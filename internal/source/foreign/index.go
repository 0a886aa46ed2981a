package foreign

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
)

// An index holds the slots of one group, in CACHE/index/XX/KEY:
//
//	the sniffed extensions, each followed by a space | newline
//	for each slot: rep | place | extension | size, as a varint
//	xxhash of KEY and all the above
//
// KEY covers which rows are shown, since only those have slots.
// An index only saves time, so any failure to read or write one is passed over.
const (
	indexVersion = 2 // also changes with the rules for sniffing
	digestSize   = 8
	maxIndexSize = 8 << 20
	// Each of the 256 folders is pruned alone, so that a save lists few files.
	maxIndexFolderSize = 2 << 20
)

// findIndex returns the path of the group's index, or "" if it gets none.
func (g *group) findIndex(rows *selection) string {
	if g.sameAs != nil { // an earlier release took its duplicates for nulls
		return ""
	}
	f, o := g.file, g.file.env.Options
	object := f.Object.Info()
	if o.CacheDir == "" || f.Encrypted() || object.Version == "" {
		return ""
	}
	chunk, ok := g.inlineChunk()
	isCheap := (chunk.Codec == "none" || chunk.Codec == "snappy") && !f.decodes(g.Column) && !g.IsByteList()
	if !ok || isCheap || rows.count == 0 {
		return ""
	}
	location, err := absolute(f.Location)
	if err != nil {
		return ""
	}
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%d %q %q %d %d %q %t %q ", indexVersion, location, object.Version, object.Size, g.ordinal, o.SelfRefs, o.NoVerify, o.Decode)
	// A lake table can give a column any name, so only its place identifies it.
	for _, n := range append(g.Fields(), g.Path) {
		if n == nil {
			continue
		}
		chunk, err := f.Chunk(g.ordinal, n)
		if err != nil {
			return ""
		}
		_, _ = fmt.Fprintf(hash, "%q %d %d ", n.Path(), n.Annotation, chunk.Info().Offset)
	}
	_, _ = hash.Write(rows.verdicts)
	key := hex.EncodeToString(hash.Sum(nil)[:16])
	return filepath.Join(o.CacheDir, "index", key[:2], key)
}

func indexDigest(path string, body []byte) uint64 {
	hash := xxhash.New()
	_, _ = hash.WriteString(filepath.Base(path))
	_, _ = hash.Write(body)
	return hash.Sum64()
}

func (g *group) loadIndex(rows *selection) bool {
	if g.indexPath == "" {
		return false
	}
	if info, err := os.Stat(g.indexPath); err != nil || !info.Mode().IsRegular() || info.Size() > maxIndexSize {
		return false
	}
	data, err := os.ReadFile(g.indexPath)
	end := len(data) - digestSize
	if err != nil || end < 0 || binary.LittleEndian.Uint64(data[end:]) != indexDigest(g.indexPath, data[:end]) {
		return false
	}
	return g.setSlots(data[:end], rows)
}

func (g *group) setSlots(data []byte, rows *selection) bool {
	g.slots, g.extensions = parseIndex(data, rows.count, len(g.lists))
	if g.slots == nil {
		return false
	}
	i := 0
	for row := range rows.with(shown) {
		for first := i; i < len(g.slots) && (i == first || g.slots[i].rep > 0); i++ {
			g.slots[i].row = uint32(row)
		}
	}
	return true
}

// parseIndex returns nil unless the data describes so many rows of a column with
// so many levels of list.
func parseIndex(data []byte, rows int64, depth int) (slots []slot, extensions []string) {
	end := slices.Index(data, '\n')
	if end < 0 {
		return nil, nil
	}
	extensions, data = strings.Fields(string(data[:end])), data[end+1:]
	if len(extensions) > math.MaxUint8/2 || slices.ContainsFunc(extensions, func(extension string) bool {
		return extension != unknownExtension && extension != naming.Extension(naming.TypeByName("x"+extension))
	}) {
		return nil, nil
	}
	const shortest = 4
	slots = make([]slot, 0, min(rows, int64(len(data)/shortest)))
	var row, nth int64 = -1, 0
	for len(data) >= shortest {
		rep, place, extension := data[0], data[1], data[2]
		size, width := binary.Uvarint(data[3:])
		if nth++; rep == 0 {
			row, nth = row+1, 0
		}
		if width <= 0 || size > math.MaxInt64 || row < 0 || int(rep) > depth || place > uint8(filevalue.Invalid)+1 || int(extension) > len(extensions) {
			return nil, nil
		}
		slots = append(slots, slot{row: uint32(row), nth: uint32(nth), rep: rep, place: place, extension: extension})
		slots[len(slots)-1].size.Store(int64(size))
		data = data[3+width:]
	}
	if len(data) > 0 || row+1 != rows {
		return nil, nil
	}
	return slots, extensions
}

func appendIndex(data []byte, slots []slot, extensions []string) []byte {
	for _, extension := range extensions {
		data = append(append(data, extension...), ' ')
	}
	data = append(data, '\n')
	for i := range slots {
		s := &slots[i]
		size := s.size.Load()
		if size < sizeBias || !s.isStored() {
			size = untried
		}
		data = binary.AppendUvarint(append(data, s.rep, s.place, s.extension), uint64(size))
	}
	return data
}

func (g *group) saveIndex() {
	if g.indexPath == "" {
		return
	}
	data := appendIndex(nil, g.slots, g.extensions)
	data = binary.LittleEndian.AppendUint64(data, indexDigest(g.indexPath, data))
	folder := filepath.Dir(g.indexPath)
	if len(data) > maxIndexSize || os.MkdirAll(folder, 0o700) != nil {
		return
	}
	prune(folder, maxIndexFolderSize-int64(len(data)))
	draft, err := os.CreateTemp(folder, ".draft")
	if err != nil {
		return
	}
	_, err = draft.Write(data)
	if draft.Close() != nil || err != nil || os.Rename(draft.Name(), g.indexPath) != nil {
		_ = os.Remove(draft.Name())
	}
}

// prune keeps the newest files that fit in some room.
func prune(folder string, room int64) {
	const diskBlock = 4096
	entries, _ := os.ReadDir(folder)
	var files []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range files {
		if room -= max(info.Size(), diskBlock); room < 0 {
			_ = os.Remove(filepath.Join(folder, info.Name()))
		}
	}
}

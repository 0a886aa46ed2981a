package foreign

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/store"
)

// The slots of a group whose sizes take decoding to find are kept in CACHE/index/XX/KEY:
//
//	the sniffed extensions, each followed by a space | newline
//	for each slot: rep | place | extension | size, as a varint
//
// KEY covers which rows are deleted, since those have no slots.
const (
	slotsVersion = 2 // also changes with the rules for sniffing
	maxSlotsSize = 8 << 20
	// Each of the 256 folders is pruned alone, so that a save lists few files.
	slotsFolderRoom = 2 << 20
)

// findCachePath returns "" for a group whose slots are not kept.
func (g *group) findCachePath() string {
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
	if !ok || isCheap || g.countLive() == 0 {
		return ""
	}
	location, err := store.Abs(f.Location)
	if err != nil {
		return ""
	}
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%d %q %q %d %d %q %t %q ", slotsVersion, location, object.Version, object.Size, g.ordinal, o.SelfRefs, o.NoVerify, o.Decode)
	// A lake table can give a column any name, so only its place identifies it.
	for _, n := range append(g.Column.Fields(), g.Path) {
		if n == nil {
			continue
		}
		chunk, err := f.Chunk(g.ordinal, n)
		if err != nil {
			return ""
		}
		_, _ = fmt.Fprintf(hash, "%q %d %d ", n.Path(), n.Annotation, chunk.Info().Offset)
	}
	if g.countLive() < g.Rows {
		var live []byte
		for row := range liveRows(f.File, g.RowGroup) {
			live = binary.AppendUvarint(live, uint64(row-g.FirstRow))
		}
		_, _ = fmt.Fprintf(hash, "live %x", live)
	}
	key := hex.EncodeToString(hash.Sum(nil)[:16])
	return filepath.Join(o.CacheDir, "index", key[:2], key)
}

func (g *group) loadSlots() bool {
	if g.cachePath == "" {
		return false
	}
	data, ok := cache.ReadFile(g.cachePath, maxSlotsSize)
	return ok && g.setSlots(data)
}

func (g *group) setSlots(data []byte) bool {
	g.slots, g.extensions = parseSlots(data, g.countLive(), len(g.Lists))
	if g.slots == nil {
		return false
	}
	i := 0
	for row := range liveRows(g.file.File, g.RowGroup) {
		for first := i; i < len(g.slots) && (i == first || g.slots[i].rep > 0); i++ {
			g.slots[i].row = uint32(row - g.FirstRow)
		}
	}
	return true
}

// parseSlots returns nil unless the data describes so many rows of a column with
// so many levels of list.
func parseSlots(data []byte, rows int64, depth int) (slots []slot, extensions []string) {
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
		nth++
		if rep == 0 {
			row, nth = row+1, 0
		}
		if width <= 0 || size > math.MaxInt64 || row < 0 || int(rep) > depth || place > uint8(filevalue.Unreadable)+1 || int(extension) > len(extensions) {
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

func appendSlots(data []byte, slots []slot, extensions []string) []byte {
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

// appendSurvey is appendSlots for a name index, whose bytes must not depend on what was
// read before. So it has only the sizes of the values that had to be opened for a name.
func (g *group) appendSurvey(data []byte) []byte {
	data = append(data, '\n')
	for i := range g.slots {
		s, size := &g.slots[i], int64(untried)
		if s.needsExtension {
			size = s.size.Load()
		}
		data = binary.AppendUvarint(append(data, s.rep, s.place, 0), uint64(size))
	}
	return data
}

func (g *group) saveSlots() {
	if g.cachePath == "" {
		return
	}
	if data := appendSlots(nil, g.slots, g.extensions); len(data) < maxSlotsSize {
		cache.WriteFile(g.cachePath, data, slotsFolderRoom)
	}
}

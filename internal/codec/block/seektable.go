package block

import (
	"encoding/binary"
	"errors"
	"sort"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// zstd's seekable format ends a run of frames with a skippable frame:
//
//	magic (4) | length of the rest (4)
//	for each frame: stored size (4) | plain size (4) | checksum (4, if flagged)
//	count of frames (4) | flags (1) | magic (4)
//
// Numbers are little-endian. The table has no checksum of its own, so it is
// believed only as far as other evidence bears it out.
const (
	seekFrameMagic   = 0x184D2A5E
	seekFooterMagic  = 0x8F92EAB1
	seekHeaderSize   = 8
	seekEntrySize    = 8
	seekFooterSize   = 9
	seekFlagChecksum = 0x80
	seekFlagReserved = 0x7C

	// tailSize holds the table of a block of several MiB.
	tailSize = 1024
	// seekGroupSize is how many entries are held in memory as one unit.
	seekGroupSize = 1024
	positionSize  = 16
)

// errNotSeekable sends a block to the stream decoder, which has the last word
// on whether it is damaged.
var errNotSeekable = errors.New("the block has no usable seek map")

// seekTable finds the frames of a zstd block. Of a long table it keeps only
// where each group of frames starts; the groups come and go through the cache.
type seekTable struct {
	cache  *cache.Cache
	stored Stored

	entriesAt, entrySize, count int64

	groups []position // where each group starts, and the last one ends
	only   []position // the frames, when they are a single group
}

// readSeekTable returns the table that ends s, if its entries add up to both
// of the block's sizes.
func readSeekTable(c *cache.Cache, s Stored, tail []byte) (*seekTable, error) {
	if len(tail) < seekHeaderSize+seekFooterSize {
		return nil, errNotSeekable
	}
	footer := tail[len(tail)-seekFooterSize:]
	if binary.LittleEndian.Uint32(footer[5:]) != seekFooterMagic || footer[4]&seekFlagReserved != 0 {
		return nil, errNotSeekable
	}
	t := &seekTable{cache: c, stored: s, entrySize: seekEntrySize, count: int64(binary.LittleEndian.Uint32(footer))}
	if footer[4]&seekFlagChecksum != 0 {
		t.entrySize += 4
	}
	t.entriesAt = s.Size - seekFooterSize - t.count*t.entrySize
	if t.count == 0 || t.entriesAt < seekHeaderSize {
		return nil, errNotSeekable
	}
	header, err := t.read(t.entriesAt-seekHeaderSize, seekHeaderSize, tail)
	if err != nil {
		return nil, err
	}
	if binary.LittleEndian.Uint32(header) != seekFrameMagic || int64(binary.LittleEndian.Uint32(header[4:])) != s.Size-t.entriesAt {
		return nil, errNotSeekable
	}
	t.groups = []position{{}}
	for g := 0; int64(g)*seekGroupSize < t.count; g++ {
		frames, err := t.readGroup(g, tail)
		if err != nil {
			return nil, err
		}
		t.groups = append(t.groups, frames[len(frames)-1])
		if t.count <= seekGroupSize {
			t.only = frames
		}
	}
	if end := t.end(); end.stored != t.entriesAt-seekHeaderSize || s.checkPlain(end.plain) != nil {
		return nil, errNotSeekable
	}
	return t, nil
}

// oneFrame returns the table of a block that is a single frame.
func oneFrame(s Stored, plain int64) *seekTable {
	frames := []position{{}, {s.Size, plain}}
	return &seekTable{groups: frames, only: frames}
}

func (t *seekTable) end() position { return t.groups[len(t.groups)-1] }

// read returns stored bytes, out of the block's tail if that has them.
func (t *seekTable) read(off, n int64, tail []byte) ([]byte, error) {
	if inTail := off - (t.stored.Size - int64(len(tail))); inTail >= 0 {
		return tail[inTail : inTail+n], nil
	}
	buf := make([]byte, n)
	return buf, readFull(t.stored.Data, buf, off)
}

// readGroup returns where each frame of a group starts, and the last one ends.
func (t *seekTable) readGroup(g int, tail []byte) ([]position, error) {
	first := int64(g) * seekGroupSize
	count := min(seekGroupSize, t.count-first)
	entries, err := t.read(t.entriesAt+first*t.entrySize, count*t.entrySize, tail)
	if err != nil {
		return nil, err
	}
	at := t.groups[g]
	frames := append(make([]position, 0, count+1), at)
	for ; len(entries) > 0; entries = entries[t.entrySize:] {
		stored, plain := int64(binary.LittleEndian.Uint32(entries)), int64(binary.LittleEndian.Uint32(entries[4:]))
		at = position{at.stored + stored, at.plain + plain}
		if !plausibleFrame(stored, plain) || at.stored > t.entriesAt {
			return nil, errNotSeekable
		}
		frames = append(frames, at)
	}
	return frames, nil
}

// plausibleFrame reports whether a frame of these sizes can exist, and is small
// enough to decode in memory.
func plausibleFrame(stored, plain int64) bool {
	const shortestFrame = 8
	return stored >= shortestFrame && stored <= maxPiece+maxPiece/8 && plain <= min(maxPiece, stored*MaxExpansion)
}

func (t *seekTable) group(g int) ([]position, error) {
	if t.only != nil {
		return t.only, nil
	}
	return cache.Load(t.cache, subkey(t.stored.Key, kindSeekGroup, int64(g)), func() ([]position, int64, error) {
		frames, err := t.readGroup(g, nil)
		if errors.Is(err, errNotSeekable) || err == nil && frames[len(frames)-1] != t.groups[g+1] {
			err = corrupt.Errorf("a zstd seek table changed while it was in use")
		}
		return frames, int64(cap(frames)) * positionSize, err
	})
}

func (t *seekTable) find(off int64) (piece, error) {
	frames, err := t.group(indexAt(t.groups, off))
	if err != nil {
		return piece{}, err
	}
	i := indexAt(frames, off)
	return piece{start: frames[i], end: frames[i+1]}, nil
}

// indexAt returns the index of the last position at or before a plain offset.
func indexAt(positions []position, off int64) int {
	return sort.Search(len(positions), func(i int) bool { return positions[i].plain > off }) - 1
}

// eachFrame calls visit for every frame in order, until one fails.
func (t *seekTable) eachFrame(visit func(piece) error) error {
	for g := range len(t.groups) - 1 {
		frames, err := t.group(g)
		if err != nil {
			return err
		}
		for i := range len(frames) - 1 {
			if err := visit(piece{start: frames[i], end: frames[i+1]}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *seekTable) footprint() int64 { return int64(cap(t.groups)+cap(t.only)) * positionSize }

// seekTableWriter gathers the entries of a block's table.
type seekTableWriter struct{ entries []byte }

func (w *seekTableWriter) begin(dst []byte, _ int64) []byte { return dst }

func (w *seekTableWriter) note(plain []byte, stored int) {
	w.entries = binary.LittleEndian.AppendUint32(w.entries, uint32(stored))
	w.entries = binary.LittleEndian.AppendUint32(w.entries, uint32(len(plain)))
}

func (w *seekTableWriter) end(dst []byte) []byte {
	count := len(w.entries) / seekEntrySize
	if count < 2 {
		return dst
	}
	dst = binary.LittleEndian.AppendUint32(dst, seekFrameMagic)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(w.entries)+seekFooterSize))
	dst = append(dst, w.entries...)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(count))
	return binary.LittleEndian.AppendUint32(append(dst, 0), seekFooterMagic)
}

package block

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// A hole is a run of zstd frames of zeros, of up to maxPiece bytes each:
//
//	magic (4) | descriptor (1) | window (1) | plain size (4)
//	for each 128 KiB: the header of a run-length block (3) | 0
//	low 32 bits of the XXH64 of the zeros
//
// Such a frame follows from its plain size, so it is made and recognised without
// the codec. No compressed frame of ours looks like one, since those state no window.
const (
	holeHeader    = "\x28\xb5\x2f\xfd\x84\x38"
	holeBlockSize = 128 << 10
)

var zeros [maxPiece]byte

const zeroSumStep = 4 << 10

// zeroSums holds the state of XXH64 after each multiple of zeroSumStep zeros.
var zeroSums = sync.OnceValue(func() []xxhash.Digest {
	sums := make([]xxhash.Digest, maxPiece/zeroSumStep+1)
	sums[0].Reset()
	for i := 1; i < len(sums); i++ {
		sums[i] = sums[i-1]
		_, _ = sums[i].Write(zeros[:zeroSumStep])
	}
	return sums
})

func holeFrameSize(plain int64) int64 {
	return int64(len(holeHeader)) + 4 + (plain+holeBlockSize-1)/holeBlockSize*(blockHeaderSize+1) + frameChecksumSize
}

func appendHoleFrame(dst []byte, plain int64) []byte {
	const last, runLength = 1, 1 << 1
	dst = binary.LittleEndian.AppendUint32(append(dst, holeHeader...), uint32(plain))
	for left := plain; left > 0; left -= holeBlockSize {
		header := uint32(min(left, holeBlockSize))<<3 | runLength
		if left <= holeBlockSize {
			header |= last
		}
		dst = binary.LittleEndian.AppendUint32(dst, header) // whose top byte is the zero
	}
	sum := zeroSums()[plain/zeroSumStep]
	_, _ = sum.Write(zeros[:plain%zeroSumStep])
	return binary.LittleEndian.AppendUint32(dst, uint32(sum.Sum64()))
}

func writeHole(w io.Writer, envelope envelope, size int64) error {
	const writeSize = 64 << 10
	var frames []byte
	for size > 0 {
		plain := min(size, maxPiece)
		frames = appendHoleFrame(frames, plain)
		envelope.note(zeros[:plain], int(holeFrameSize(plain)))
		size -= plain
		if size == 0 || len(frames) >= writeSize {
			if _, err := w.Write(frames); err != nil {
				return err
			}
			frames = frames[:0]
		}
	}
	return nil
}

// holeFinder recognises the frames of holes, which it is shown in order. The seek
// table only names candidates: every byte of a frame is compared, so that damage
// is never taken for a hole.
type holeFinder struct {
	*frames
	read, want []byte
	readAt     int64
}

func (h *holeFinder) isHole(p piece) (bool, error) {
	if p.plainSize() == 0 || p.storedSize() != holeFrameSize(p.plainSize()) {
		return false, nil
	}
	if p.end.stored > h.readAt+int64(len(h.read)) {
		// Reads grow, so that a long hole takes few and a short one little.
		const longestRead = 256 << 10
		size := min(max(p.storedSize(), 4*int64(len(h.read))), longestRead, h.end().stored-p.start.stored)
		h.read, h.readAt = slices.Grow(h.read[:0], int(size))[:size], p.start.stored
		if err := readFull(h.data, h.read, h.readAt); err != nil {
			return false, err
		}
	}
	h.want = appendHoleFrame(h.want[:0], p.plainSize())
	return bytes.HasPrefix(h.read[p.start.stored-h.readAt:], h.want), nil
}

// pass returns where the holes that start at a plain offset end, or else the data.
func (h *holeFinder) pass(off, limit int64, holes bool) (int64, error) {
	for off < limit {
		frames, err := h.group(indexAt(h.groups, off))
		if err != nil {
			return 0, err
		}
		for i := indexAt(frames, off); i+1 < len(frames) && off < limit; i++ {
			if is, err := h.isHole(piece{start: frames[i], end: frames[i+1]}); is != holes || err != nil {
				return off, err
			}
			off = frames[i+1].plain
		}
	}
	return limit, nil
}

// Data returns the first stretch of a block between off and limit that is not a
// hole, or limit twice. What is not a Block, or not zstd, has no holes.
func Data(block io.ReaderAt, off, limit int64) (start, end int64, err error) {
	f := framesOf(block)
	if f == nil || limit > f.end().plain {
		return min(off, limit), limit, nil
	}
	finder := holeFinder{frames: f}
	start, err = finder.pass(off, limit, true)
	if err != nil {
		return 0, 0, err
	}
	end, err = finder.pass(start, limit, false)
	return start, end, err
}

// readHole fills dst if a frame is a hole, which then needs no place in the cache.
func (f *frames) readHole(dst []byte, p piece) (bool, error) {
	is, err := (&holeFinder{frames: f}).isHole(p)
	if is {
		clear(dst)
	}
	return is || err != nil, err
}

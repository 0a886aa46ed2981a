package block

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"
)

// A frame of media is stored, not compressed:
//
//	frame header | block header | the plain bytes | low 32 bits of their XXH64
//
// It can be read straight into the caller's buffer and checked there, which saves
// the two copies that going through the decoder takes.
const (
	blockHeaderSize   = 3
	frameChecksumSize = 4
	// For a short frame, three reads cost more than a copy.
	minRawFrame = 16 << 10
	// maxRawWaste is the most of a frame that is read only to be checked. If more
	// is left, the next read is likely to want it, and the frame is kept.
	maxRawWaste = 4 << 10
)

// readRaw fills dst from an offset in a frame. It reports false, with anything in
// dst, unless the frame is raw and sound; the decoder then says what is wrong.
func (f *frames) readRaw(dst []byte, p piece, off int64) (bool, error) {
	headers := p.storedSize() - p.plainSize() - frameChecksumSize
	waste := p.plainSize() - int64(len(dst))
	if len(dst) < minRawFrame || waste > maxRawWaste || headers <= blockHeaderSize || headers > zstd.HeaderMaxSize {
		return false, nil
	}
	around := newScratch(headers + waste + frameChecksumSize)
	defer around.release()
	before, after := around.bytes[:headers+off], around.bytes[headers+off:]
	at := p.start.stored
	for _, part := range [...][]byte{before, dst, after} {
		if err := readFull(f.data, part, at); err != nil {
			return true, err
		}
		at += int64(len(part))
	}
	var h zstd.Header
	if h.Decode(before[:headers]) != nil || int64(h.HeaderSize) != headers-blockHeaderSize || !isOneRawBlock(&h, p.plainSize()) {
		return false, nil
	}
	after, stated := after[:len(after)-frameChecksumSize], after[len(after)-frameChecksumSize:]
	var sum xxhash.Digest
	sum.Reset()
	for _, part := range [...][]byte{before[headers:], dst, after} {
		_, _ = sum.Write(part)
	}
	return uint32(sum.Sum64()) == binary.LittleEndian.Uint32(stated), nil
}

func isOneRawBlock(h *zstd.Header, size int64) bool {
	block := h.FirstBlock
	return h.HasCheckSum && h.HasFCS && int64(h.FrameContentSize) == size && h.DictionaryID == 0 &&
		block.OK && block.Last && !block.Compressed && int64(block.DecompressedSize) == size
}

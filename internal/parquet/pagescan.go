package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// maxFoundPages bounds the memory of a scan.
const maxFoundPages = 1 << 21

// foundPage is a page that was found without a footer.
type foundPage struct {
	*PageHeader
	damaged bool // it fails its CRC
}

// pageRun is pages with nothing between them.
type pageRun struct {
	pages []foundPage
	// suspect is set if the bytes since the run before may have been the start of
	// a value that is itself a table, whose pages look just like these.
	suspect bool
}

// pageScanner finds the pages of a file by their headers and CRCs. It steps over
// pages and zstd frames, and so over the tables that they may hold.
type pageScanner struct {
	probe *Chunk
	size  int64
	runs  []pageRun
	count int

	suspect     bool
	window      []byte
	windowStart int64
	// budget is the bytes left for leads that turn out false, which could
	// otherwise take the square of the file's size.
	budget int64
}

const (
	zstdMagic     = "\x28\xb5\x2f\xfd"
	signatureSize = 4
)

func scanPages(f *File) ([]pageRun, error) {
	s := &pageScanner{probe: &Chunk{file: f}, size: f.dataEnd, budget: 8*f.dataEnd + 1<<24}
	for offset := int64(len(magic)); offset+signatureSize <= s.size; {
		b, err := s.peek(offset, signatureSize)
		next := offset + 1
		switch {
		case err != nil:
		case startsHeader(b):
			next, err = s.page(offset)
		case string(b) == zstdMagic:
			next, err = s.frame(offset)
		case string(b) == magic:
			s.suspect = true
		}
		if err != nil {
			return nil, err
		}
		if s.budget < 0 || s.count > maxFoundPages {
			return nil, corrupt.Errorf("it is over the limit of what can be searched without a footer: %d pages, or eight passes", maxFoundPages)
		}
		offset = next
	}
	return s.runs, nil
}

// peek returns fewer bytes at the end of the file. They last until the next call.
func (s *pageScanner) peek(offset, size int64) (_ []byte, err error) {
	size = max(0, min(size, s.size-offset))
	if size == 0 {
		return nil, nil
	}
	if offset < s.windowStart || offset+size > s.windowStart+int64(len(s.window)) {
		s.windowStart = offset
		s.window, err = readAt(s.probe.file.source, offset, min(4<<10, s.size-offset))
	}
	return s.window[offset-s.windowStart:][:size], err
}

// startsHeader matches a page's type and the tag of its size.
func startsHeader(b []byte) bool {
	return len(b) >= 3 && b[0] == 0x15 && b[2] == 0x15 && (b[1] == 0 || b[1] == 4 || b[1] == 6)
}

// header returns nil unless the bytes are a header as our writer makes them.
func (s *pageScanner) header(offset int64) (*PageHeader, error) {
	const longest = 128
	raw, err := s.peek(offset, longest)
	if err != nil || !startsHeader(raw) {
		return nil, err
	}
	h := parseHeader(raw, offset)
	if h == nil || !h.HasCRC || h.end() > s.size || h.Type == DataPageV1 && (h.defEncoding != format.RLE || h.repEncoding != format.RLE) {
		return nil, nil
	}
	if how := format.Encoding(h.Encoding); how != format.Plain && (how != format.RLEDictionary || !h.isData()) {
		return nil, nil
	}
	return h, nil
}

// page notes the page at an offset, if there is one, and says where to go on.
func (s *pageScanner) page(offset int64) (next int64, _ error) {
	h, err := s.header(offset)
	if h == nil {
		return offset + 1, err
	}
	found := foundPage{PageHeader: h}
	next = h.end()
	if err := s.probe.streamCRC(h); errors.Is(err, ErrCorrupt) {
		found.damaged = true
		after, err := s.header(h.end())
		if err != nil {
			return 0, err
		}
		if after == nil { // the damage may be in its size
			next, s.budget = offset+1, s.budget-h.BodySize
		}
	} else if err != nil {
		return 0, err
	}
	if n := len(s.runs); n > 0 && s.runs[n-1].end() == offset {
		s.runs[n-1].pages = append(s.runs[n-1].pages, found)
	} else if next == h.end() {
		s.runs, s.suspect = append(s.runs, pageRun{pages: []foundPage{found}, suspect: s.suspect}), false
	}
	s.count++
	return next, nil
}

func (r pageRun) end() int64 { return r.pages[len(r.pages)-1].end() }

// frame steps over a zstd frame, if it is followed by another or by a seek table.
func (s *pageScanner) frame(offset int64) (next int64, _ error) {
	const blockHeader, mostBlock, rle, reserved = 3, 128 << 10, 1, 3
	b, err := s.peek(offset+signatureSize, 1)
	if len(b) == 0 || err != nil {
		return offset + 1, err
	}
	flags := int64(b[0])
	single, checksum := flags>>5&1, flags>>2&1
	next = offset + signatureSize + 2 - single + [...]int64{0, 1, 2, 4}[flags&3] + [...]int64{single, 2, 4, 8}[flags>>6]
	var walked int64
	for last := false; !last && next+blockHeader <= s.size; walked += 16 {
		b, err = s.peek(next, blockHeader)
		if err != nil {
			return 0, err
		}
		bits := int64(binary.LittleEndian.Uint16(b)) | int64(b[2])<<16
		kind, size := bits>>1&3, bits>>3
		if kind == reserved || size > mostBlock {
			s.budget -= walked
			return offset + 1, nil
		}
		if kind == rle {
			size = 1
		}
		last, next = bits&1 == 1, next+blockHeader+size
	}
	next += 4 * checksum
	b, err = s.peek(next, signatureSize)
	if err != nil || string(b) == zstdMagic || bytes.HasSuffix(b, []byte("\x2a\x4d\x18")) {
		return next, err
	}
	// A frame that is cut off may hold anything.
	s.suspect, s.budget = s.suspect || len(b) < signatureSize, s.budget-walked
	return offset + 1, nil
}

package packed

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/schema"
)

// contents is what a Writer remembers of a new table's files, to store equal ones once
// or else to tell what that would save.
type contents struct {
	holders *holders
	// The checksum of a large file costs a reading of its own. So it is taken only if
	// another has that length.
	largeLengths map[int64]bool
	sums         linkedSums
	// seen has the start of each hash, while it is small.
	seen map[uint64]struct{}
	// links has the view.Attr.Link of each file in seen that has one.
	links map[uint64]bool
}

func (c *contents) close() {
	if c.holders != nil {
		c.holders.close()
	}
	*c = contents{}
}

// mayBeShared is false for an external file, which its name already stores once.
func (p *Plan) mayBeShared(mode uint32, length int64) bool {
	return mode&syscall.S_IFMT == syscall.S_IFREG && length > 0 && !p.IsExternal(length) && p.Format != schema.HuggingFace
}

// findHolder makes an entry a duplicate, if an earlier one has its bytes.
func (w *Writer) findHolder(e *Entry) error {
	c, length := &w.contents, e.length()
	if c.holders == nil || !w.plan.mayBeShared(e.Attr.Mode, length) || e.Payload.Reader != nil && !c.largeLengths[length] {
		return nil
	}
	sum, err := c.sums.of(e.Payload, e.Attr.Link)
	if err != nil {
		return err
	}
	path, err := c.holders.find(identity{checksum.SHA256([]byte(sum)), length})
	if path != "" {
		e.sameAs = &sameAs{path, sum, e.Payload.ContentType}
	}
	if err != nil {
		w.err = err
	}
	return err
}

// remember notes an entry that has been added.
func (w *Writer) remember(e *Entry, sum [sha256.Size]byte) (err error) {
	c, length := &w.contents, e.length()
	switch {
	case e.sameAs != nil || !w.plan.mayBeShared(e.Attr.Mode, length):
		return nil
	case !w.plan.Dedupes():
		w.countRepeat(sum, length-e.Attr.Holes, e.Attr.Link)
		return nil
	case c.holders == nil:
		c.largeLengths, c.sums = map[int64]bool{}, linkedSums{}
		c.holders, err = newHolders(w.plan.TempDir)
		if err != nil {
			return err
		}
	}
	if e.Payload.Reader != nil {
		c.largeLengths[length] = true
	}
	return c.holders.add(identity{sum, length}, keyOf(e.Path).path)
}

func (w *Writer) countRepeat(sum [sha256.Size]byte, data int64, link uint64) {
	const few, many, small = 1 << 17, 1 << 20, 16 << 10
	c, start := &w.contents, binary.LittleEndian.Uint64(sum[:])
	if c.seen == nil {
		c.seen, c.links = map[uint64]struct{}{}, map[uint64]bool{}
	}
	switch _, seen := c.seen[start]; {
	case seen:
		w.summary.Repeated += data
		if c.links[link] {
			w.summary.Linked += data
		}
	case len(c.seen) < few, len(c.seen) < many && data > small:
		c.seen[start] = struct{}{}
	default:
		return
	}
	if link != 0 {
		c.links[link] = true
	}
}

// DedupeNotice is what the user is told if Dedupe would have saved over a tenth, or "".
func (s Summary) DedupeNotice() string {
	const perFile, perRow = 4096, 100 // about what a table takes besides its files
	whole := s.Bytes + perFile + perRow*s.Entries
	if s.Repeated <= whole/10 {
		return ""
	}
	repeats := "files that equal another"
	switch {
	case s.Linked == s.Repeated:
		repeats = "hard links, whose bytes are stored again under each name"
	case s.Linked > 0:
		repeats = "hard links and other files that equal another"
	}
	return fmt.Sprintf("about %.0f%% of this table is %s; %v stores each file once", 100*float64(s.Repeated)/float64(whole), repeats, setting.Dedupe)
}

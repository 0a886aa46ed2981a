package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
)

// Layout is a kind of table whose row groups [Salvage] can recognise. Any further
// columns after those of Schema are left out, since only the footer described them.
type Layout struct {
	// Schema is the one that the file was written with.
	Schema *Schema
	// Names is the column of file names. Either it comes first and is sorted, or
	// the schema has only Payload and then Names.
	Names *Node
	// Payload is the column of files' bytes. Its siblings "offset" and "size", if
	// it has them, locate self-references.
	Payload *Node
	// Keys are given to the new footer.
	Keys map[string]string
}

// Salvage is Open for a file whose end may be damaged or missing. It uses the
// footer if that can be proved right. Otherwise it reads the whole file, and makes
// a footer for each whole row group that [NewWriter] wrote, unencrypted, in one of
// the layouts; see [File.Incomplete]. It ignores options.NoVerify.
func Salvage(source io.ReaderAt, size int64, options ReaderOptions, layouts ...Layout) (*File, error) {
	options.NoVerify = false
	s := &salvage{source: source, size: size, options: options.withDefaults()}
	f, cause := Open(source, size, s.options)
	if cause == nil && f.endsItsOwnData() || size < int64(len(magic))+trailerSize {
		return f, cause
	}
	for _, attempt := range []func() (*File, error){s.repairMagic, s.findFooter} {
		if f, err := attempt(); f != nil || err != nil {
			return f, err
		}
	}
	if cause == nil {
		cause = fmt.Errorf("%s: it is cut off, and the footer at its end is that of a Parquet file stored inside it", s.options.Name)
	} else if errors.Is(cause, crypt.ErrWrongKey) || !errors.Is(cause, ErrCorrupt) && s.unverified == nil {
		return nil, cause
	}
	f, err := s.rebuild(layouts)
	if f == nil && err == nil {
		err = fmt.Errorf("%w. Nothing could be salvaged: without a footer, only whole row groups of an unencrypted table that parquetfs wrote can be saved", cause)
	}
	return f, err
}

// Incomplete returns an error that says what may be missing, if the file was
// salvaged without a sound footer.
func (f *File) Incomplete() error { return f.incomplete }

type salvage struct {
	source  io.ReaderAt
	size    int64
	options ReaderOptions
	// unverified is a footer that parses but does not match its digest.
	unverified *format.FileMetaData
}

// endsItsOwnData is false for the footer of a table that is only a value in this
// one, whose offsets count from elsewhere.
func (f *File) endsItsOwnData() bool {
	if !f.HasDigests() {
		return true
	}
	end := int64(len(magic))
	for _, group := range f.footer.RowGroups {
		for _, chunk := range group.Columns {
			end = max(end, deref(chunk.OffsetIndexOffset)+int64(deref(chunk.OffsetIndexLength)))
		}
	}
	return end == f.dataEnd
}

// newEnding is a file whose bytes from an offset on are replaced.
type newEnding struct {
	io.ReaderAt
	at     int64
	ending []byte
}

func (m newEnding) ReadAt(p []byte, offset int64) (int, error) {
	kept := max(0, min(int64(len(p)), m.at-offset))
	if kept > 0 {
		if err := readFull(m.ReaderAt, p[:kept], offset); err != nil {
			return 0, err
		}
	}
	if kept == int64(len(p)) {
		return len(p), nil
	}
	n, err := bytes.NewReader(m.ending).ReadAt(p[kept:], offset+kept-m.at)
	return int(kept) + n, err
}

// openWithEnding returns neither a file nor an error if that ending does not help.
func (s *salvage) openWithEnding(at int64, ending []byte) (*File, error) {
	f, err := Open(newEnding{s.source, at, ending}, at+int64(len(ending)), s.options)
	switch {
	case errors.Is(err, ErrCorrupt), err == nil && !f.endsItsOwnData():
		return nil, nil
	case err == nil:
		f.source.ReaderAt = s.source
	}
	return f, err
}

// repairMagic copes with a last magic number that is damaged or cut short.
func (s *salvage) repairMagic() (*File, error) {
	head, err := readAt(s.source, 0, int64(len(magic)))
	if err != nil || string(head) != magic && string(head) != magicEncrypted {
		return nil, err
	}
	ending, err := readAt(s.source, s.size-int64(len(magic)), int64(len(magic)))
	if err != nil || bytes.Equal(ending, head) {
		return nil, err
	}
	for left := range int64(len(magic)) + 1 {
		if f, err := s.openWithEnding(s.size-left, head); f != nil || err != nil {
			return f, err
		}
	}
	return nil, nil
}

// A footer of ours starts with its version and the header of a list, which holds
// the schema's root.
var footerStart, footerRoot = []byte("\x15\x04\x19"), []byte("\x48\x06schema")

// findFooter looks for a footer of ours without the help of its length.
func (s *salvage) findFooter() (*File, error) {
	const mostListHeader = 5
	for window := int64(1 << 19); ; window *= 16 {
		from := max(0, s.size-min(window, maxFooterSize))
		tail, err := readAt(s.source, from, s.size-from)
		if err != nil {
			return nil, err
		}
		// Footer keys come after the schema, and may hold anything.
		for end, tries := len(tail), 0; tries < 8; tries++ {
			end = bytes.LastIndex(tail[:end], footerRoot)
			if end < 0 {
				break
			}
			near := max(0, end-mostListHeader-len(footerStart))
			if at := bytes.Index(tail[near:end], footerStart); at >= 0 {
				if f, err := s.tryFooter(from+int64(near+at), tail[near+at:]); f != nil || err != nil {
					return f, err
				}
			}
		}
		if from == 0 || window >= maxFooterSize || s.unverified != nil {
			return nil, nil
		}
	}
}

// tryFooter accepts a footer whose digest is right in all but a few digits: the
// damage is then in the digest, since any other would change nearly all of them.
func (s *salvage) tryFooter(at int64, data []byte) (*File, error) {
	const mostWrongDigits = 16
	var parsed File
	length, err := thrift.Unmarshal(data, &parsed.footer)
	if err != nil || parsed.footer.EncryptionAlgorithm != nil {
		return nil, nil //nolint:nilerr // these bytes are no footer that can be used
	}
	footer, stated := slices.Clone(data[:length]), parsed.Value(footerDigestKey)
	wrong := len(blankDigest)
	if len(stated) == len(blankDigest) {
		position := bytes.LastIndex(footer, []byte(stated))
		digest := footerDigest(footer, position)
		for i := range len(digest) {
			if digest[i] == stated[i] {
				wrong--
			}
		}
		copy(footer[position:], digest)
	}
	if wrong <= mostWrongDigits {
		return s.openWithEnding(at, append(binary.LittleEndian.AppendUint32(footer, uint32(length)), magic...))
	}
	if s.unverified == nil {
		s.unverified = &parsed.footer
	}
	return nil, nil
}

package overlay

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// A segment is one file of a journal: a header, then frames. All integers are
// little-endian.
//
//	header  0 magic   8 version   12 flags   16 generation   24 follows
//	       32 salt   48 CRC of all that      52 synced       60 CRC of synced
//	frame   u32 length of the records, u32 length of the data,
//	        the records, protected; the data, protected in blocks of dataBlock bytes
//
// Only synced is ever written twice. It trails each fsync, and tells damage,
// which lies before it, from a tail that a crash tore, which lies after it.
const (
	magic         = "PQFSJRNL"
	formatVersion = 3

	fixedHeader = 48
	markOffset  = 52
	headerSize  = 64
	frameHeader = 8
	dataBlock   = 32 << 10
	maxRecords  = 16 << 20 // bytes in one frame

	flagEncrypted  = 1 << 0
	flagCheckpoint = 1 << 1

	// headroom is kept free of data, so that a full disk still has space to
	// record the removal of what filled it.
	headroom    = 64 << 10
	reserveStep = 256 << 10
)

// errTorn marks bytes that are not a whole, valid piece.
var errTorn = errors.New("torn")

// segmentInfo is a segment's place in its journal.
type segmentInfo struct {
	generation uint64
	// checkpoint says that this segment replaces all before it.
	checkpoint bool
	// follows is the length of the segment before. Of a checkpoint, it is the
	// first generation that it replaces.
	follows int64
}

// run is the data of one frame.
type run struct{ at, size int64 }

type segment struct {
	shared
	segmentInfo
	protector
	path string
	file sys.File

	// Guarded by Overlay.mu.
	end, reserved int64
	runs          []run

	// Guarded by Overlay.syncing.
	synced int64
	// failed is set for good by a failed fsync, after which the system may call
	// pages clean that never reached the disk.
	failed error
}

// createSegment starts a segment under a temporary name, until publish.
func createSegment(d sys.Disk, path string, l segmentInfo, secret []byte) (*segment, error) {
	var flags uint32
	if secret != nil {
		flags |= flagEncrypted
	}
	if l.checkpoint {
		flags |= flagCheckpoint
	}
	header := le.AppendUint32(le.AppendUint32([]byte(magic), formatVersion), flags)
	header = le.AppendUint64(le.AppendUint64(header, l.generation), uint64(l.follows))
	salt := make([]byte, fixedHeader-len(header))
	rand.Read(salt)
	header = append(header, salt...)

	s := &segment{segmentInfo: l, path: path, end: headerSize}
	var err error
	s.protector, err = newProtector(header, secret)
	if err != nil {
		return nil, err
	}
	s.file, err = d.Create(s.draft(), 0o600)
	if err != nil {
		return nil, err
	}
	s.closer = s.file
	if _, err := s.file.WriteAt(le.AppendUint32(header, checksum(0, header)), 0); err != nil {
		s.discard(d)
		return nil, err
	}
	return s, nil
}

func (s *segment) draft() string { return s.path + draftSuffix }

func (s *segment) discard(d sys.Disk) {
	s.drop()
	_ = d.Remove(s.draft())
}

// publish makes the segment durable under its name. After a failure it is
// discarded, though a crash may yet find it there if renamed is true.
func (s *segment) publish(d sys.Disk) (renamed bool, err error) {
	err = s.mark(s.end)
	if err == nil {
		err = s.file.Sync()
	}
	if err == nil {
		renamed = true
		err = d.Rename(s.draft(), s.path, true)
	}
	if err == nil {
		err = d.Sync(filepath.Dir(s.path))
	}
	if err != nil {
		s.discard(d)
	}
	return renamed, err
}

func (s *segment) mark(synced int64) error {
	field := le.AppendUint64(nil, uint64(synced))
	_, err := s.file.WriteAt(le.AppendUint32(field, checksum(0, field)), markOffset)
	if err == nil {
		s.synced = synced
	}
	return err
}

// sync makes everything before end durable.
func (s *segment) sync(end int64) error {
	if s.failed == nil && end > s.synced {
		s.failed = s.file.Sync()
		if s.failed == nil {
			return s.mark(end)
		}
	}
	return s.failed
}

// openSegment checks a header. The segment's end is the file's length, until a
// scan finds where the valid frames stop.
func openSegment(d sys.Disk, path string, secret []byte) (*segment, error) {
	f, err := d.Open(path)
	if err != nil {
		return nil, err
	}
	s := &segment{path: path, file: f}
	s.closer = f
	if err := s.readHeader(secret); err != nil {
		s.drop()
		return nil, err
	}
	return s, nil
}

func (s *segment) readHeader(secret []byte) error {
	info, err := s.file.File().Stat()
	if err != nil {
		return err
	}
	s.end = info.Size()
	h := make([]byte, headerSize)
	if err := s.readFull(h, 0); err != nil {
		return s.damaged(0, err)
	}
	if string(h[:len(magic)]) != magic {
		return s.damaged(0, errTorn)
	}
	if version := le.Uint32(h[8:]); version > formatVersion {
		return fmt.Errorf("%s is in journal format %d, and this parquetfs knows only up to format %d: commit it with a newer parquetfs",
			s.path, version, formatVersion)
	}
	s.synced = int64(le.Uint64(h[markOffset:]))
	if le.Uint32(h[fixedHeader:]) != checksum(0, h[:fixedHeader]) || s.synced < headerSize ||
		le.Uint32(h[markOffset+8:]) != checksum(0, h[markOffset:markOffset+8]) {
		return s.damaged(0, errTorn)
	}
	flags := le.Uint32(h[12:])
	s.segmentInfo = segmentInfo{le.Uint64(h[16:]), flags&flagCheckpoint != 0, int64(le.Uint64(h[24:]))}
	if encrypted := flags&flagEncrypted != 0; encrypted != (secret != nil) {
		return fmt.Errorf("only one of %s and its table is encrypted; give the same %v and %v as the mount that made the edits", s.path, setting.KeyFile, setting.FooterKey)
	}
	s.protector, err = newProtector(h[:fixedHeader], secret)
	return err
}

func (s *segment) damaged(at int64, err error) error {
	if !errors.Is(err, errTorn) {
		return err
	}
	if s.aead != nil {
		return corrupt.Errorf("%s is damaged at byte %d, or was written with another key", s.path, at)
	}
	return corrupt.Errorf("%s is damaged at byte %d", s.path, at)
}

func (s *segment) readFull(p []byte, at int64) error {
	_, err := s.file.ReadAt(p, at)
	if errors.Is(err, io.EOF) {
		return errTorn
	}
	return err
}

// stored is the length of size bytes of data once protected.
func (s *segment) stored(size int64) int64 {
	return size + (size+dataBlock-1)/dataBlock*s.overhead()
}

// append writes one frame, which a replay takes whole or not at all. It builds
// the frame in *scratch. After a failure the next frame takes its place.
func (s *segment) append(scratch *[]byte, records, data []byte) (run, error) {
	if len(records) > maxRecords {
		return run{}, fmt.Errorf("%s: an edit's records exceed %d bytes", s.path, maxRecords)
	}
	lengths := uint64(len(records)) | uint64(len(data))<<32
	frame := s.protect(le.AppendUint64((*scratch)[:0], lengths), records, labelOf(s.end, lengths))
	r := run{s.end + int64(len(frame)), int64(len(data))}
	for block := range slices.Chunk(data, dataBlock) {
		frame = s.protect(frame, block, labelOf(s.end+int64(len(frame)), 0))
	}
	*scratch = frame
	end := s.end + int64(len(frame))
	if s.generation > 0 && len(data) > 0 && end+headroom > s.reserved {
		if err := s.file.Reserve(s.end, end+reserveStep-s.end); err != nil {
			return run{}, err
		}
		s.reserved = end + reserveStep
	}
	if _, err := s.file.WriteAt(frame, s.end); err != nil {
		return run{}, err
	}
	s.advance(end, r)
	return r, nil
}

func (s *segment) advance(end int64, r run) {
	s.end = end
	if r.size > 0 {
		s.runs = append(s.runs, r)
	}
}

// read fills p from skip bytes into a run.
func (s *segment) read(r run, skip int64, p []byte) error {
	first := skip / dataBlock * dataBlock
	last := min(r.size, (skip+int64(len(p))+dataBlock-1)/dataBlock*dataBlock)
	at := r.at + s.stored(first)
	buffer := make([]byte, min(s.stored(last-first), s.stored(4*dataBlock)))
	skip -= first
	for end := r.at + s.stored(last); at < end; {
		part := buffer[:min(int64(len(buffer)), end-at)]
		if err := s.readFull(part, at); err != nil {
			return s.damaged(at, err)
		}
		for protected := range slices.Chunk(part, int(s.stored(dataBlock))) {
			block, ok := s.open(protected, labelOf(at, 0))
			if !ok {
				return s.damaged(at, errTorn)
			}
			p = p[copy(p, block[skip:]):]
			at, skip = at+int64(len(protected)), 0
		}
	}
	return nil
}

// scan visits the frames before limit, and leaves the segment's end after the
// last whole one.
func (s *segment) scan(limit int64, visit func(records []byte, data run) error) error {
	limit, s.end = min(limit, s.end), headerSize
	for {
		records, data, err := s.frame(limit)
		if errors.Is(err, errTorn) && s.end >= s.synced {
			return nil
		}
		if err != nil {
			return s.damaged(s.end, err)
		}
		if err := visit(records, data); err != nil {
			return err
		}
		s.advance(data.at+s.stored(data.size), data)
	}
}

// frame reads the frame at the segment's end.
func (s *segment) frame(limit int64) ([]byte, run, error) {
	var header [frameHeader]byte
	if err := s.readFull(header[:], s.end); err != nil {
		return nil, run{}, err
	}
	size := int64(le.Uint32(header[:]))
	data := run{s.end + frameHeader + size + s.overhead(), int64(le.Uint32(header[4:]))}
	if size > maxRecords || data.at+s.stored(data.size) > limit {
		return nil, run{}, errTorn
	}
	protected := make([]byte, size+s.overhead())
	if err := s.readFull(protected, s.end+frameHeader); err != nil {
		return nil, run{}, err
	}
	records, ok := s.open(protected, labelOf(s.end, le.Uint64(header[:])))
	if !ok {
		return nil, run{}, errTorn
	}
	// Data that was synced is checked when it is read, so that damage to it
	// costs one file and not the journal.
	for off := int64(0); s.end >= s.synced && off < data.size; off += dataBlock {
		var probe [1]byte
		if err := s.read(data, off, probe[:]); errors.Is(err, corrupt.Err) {
			return nil, run{}, errTorn
		} else if err != nil {
			return nil, run{}, err
		}
	}
	return records, data, nil
}

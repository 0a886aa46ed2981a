package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/codec/thrift"
)

const (
	magic         = "PQFSHIST"
	formatVersion = 1
	maxIndexSize  = 256 << 20
	maxFileSize   = 1 << 50
)

// index describes every version.
type index struct {
	// Files are those of the newest version, sorted by name.
	Files []file `thrift:"1"`
	// Versions are numbered without a gap, and end with the newest.
	Versions []version `thrift:"2"`
	Unknown  thrift.Unknown
}

// file is one of the table's own files.
type file struct {
	Name    string `thrift:"1,required"`
	Size    int64  `thrift:"2,required"`
	ModTime int64  `thrift:"3,required"` // in Unix nanoseconds, like every time here
	// Digest is the checksum of the list of its pieces, and names that list's file.
	Digest []byte `thrift:"4,required"`
	// Content is a copy of a card. People edit those by hand, which would otherwise cost
	// every older version its card.
	Content []byte `thrift:"5"`
	Unknown thrift.Unknown
}

type version struct {
	Number  int64  `thrift:"1,required"`
	Time    int64  `thrift:"2,required"`
	Message string `thrift:"3,required"`
	Size    int64  `thrift:"4,required"`

	// The rest says how it differs from the next version, and is empty in the newest.

	KeptSize   int64  `thrift:"5,required"`
	KeptDigest []byte `thrift:"6"`
	// Files are those that the next version lacks, or has otherwise.
	Files []oldFile `thrift:"7"`
	// Absent names the files that only the next version has.
	Absent []string `thrift:"8"`
	// Sources names the files of the next version that extents refer to.
	Sources []string `thrift:"9"`
	Unknown thrift.Unknown
}

// oldFile is a file of an older version. Its bytes are its Content, or else its extents.
type oldFile struct {
	File    file     `thrift:"1,required"`
	Extents []extent `thrift:"2"`
	Unknown thrift.Unknown
}

// extent is the next stretch of an oldFile.
type extent struct {
	Size int64 `thrift:"1,required"`
	// Source is a position in the version's Sources, or fromKept or fromNowhere.
	Source  int32 `thrift:"2,required"`
	Offset  int64 `thrift:"3,required"`
	Unknown thrift.Unknown
}

const (
	fromKept    = -1 // the version's file of kept bytes
	fromNowhere = -2 // the bytes were gone or damaged before they could be kept
)

// file returns nil for a name that the newest version lacks.
func (x *index) file(name string) *file {
	i, found := slices.BinarySearchFunc(x.Files, name, func(f file, name string) int { return strings.Compare(f.Name, name) })
	if !found {
		return nil
	}
	return &x.Files[i]
}

func (x *index) encode() []byte {
	data := binary.LittleEndian.AppendUint32([]byte(magic), formatVersion)
	data = append(data, thrift.Marshal(x)...)
	return append(data, digestOf(data)...)
}

type newerFormatError uint32

func (e newerFormatError) Is(target error) bool { return target == errors.ErrUnsupported }
func (e newerFormatError) Error() string {
	return fmt.Sprintf("it has format %d, and this parquetfs knows only %d; use a newer release", uint32(e), formatVersion)
}

// parseIndex returns an index in which every extent lies within what it refers to.
func parseIndex(data []byte) (*index, error) {
	const headerSize = len(magic) + 4
	if len(data) < headerSize+sumSize || string(data[:len(magic)]) != magic {
		return nil, errors.New("it is not the index of a history")
	}
	body, stored := data[:len(data)-sumSize], data[len(data)-sumSize:]
	if !bytes.Equal(digestOf(body), stored) {
		return nil, errChecksum
	}
	if format := binary.LittleEndian.Uint32(body[len(magic):]); format != formatVersion {
		return nil, newerFormatError(format)
	}
	x := new(index)
	if _, err := thrift.Unmarshal(body[headerSize:], x); err != nil {
		return nil, err
	}
	return x, x.validate()
}

func (x *index) validate() error {
	sizes := map[string]int64{} // of the files of one version after another, from the newest
	for i, f := range x.Files {
		if !f.isValid() || i > 0 && x.Files[i-1].Name >= f.Name {
			return errors.New("its list of files is not valid")
		}
		sizes[f.Name] = f.Size
	}
	if len(x.Versions) == 0 && len(x.Files) > 0 {
		return errors.New("it has files but no version")
	}
	for i, v := range slices.Backward(x.Versions) {
		isNewest := i == len(x.Versions)-1
		switch {
		case v.Number < 0, v.Number > maxFileSize, v.Number-int64(i) != x.Versions[0].Number,
			v.KeptSize < 0, v.KeptSize > maxFileSize, isNewest && len(v.Files)+len(v.Absent) > 0,
			slices.ContainsFunc(v.Files, func(f oldFile) bool { return !v.holds(&f, sizes) }):
			return fmt.Errorf("version %d is not valid", v.Number)
		}
		for _, name := range v.Absent {
			delete(sizes, name)
		}
		for _, f := range v.Files {
			sizes[f.File.Name] = f.File.Size
		}
	}
	return nil
}

// isValid keeps a name from leading out of the table, since revert writes to it.
func (f *file) isValid() bool {
	isLocal := f.Name == "" || fs.ValidPath(strings.ToValidUTF8(f.Name, "?"))
	return isLocal && isVersioned(f.Name) && f.Size >= 0 && f.Size <= maxFileSize && len(f.Digest) == sumSize &&
		(len(f.Content) == 0 || int64(len(f.Content)) == f.Size)
}

// holds reports whether a file's extents can be followed, given the sizes of the next version's files.
func (v *version) holds(f *oldFile, sizes map[string]int64) bool {
	left := f.File.Size - int64(len(f.File.Content))
	for _, e := range f.Extents {
		var room int64
		switch {
		case e.Source == fromKept:
			room = v.KeptSize
		case e.Source == fromNowhere:
			room = maxFileSize
		case e.Source >= 0 && int(e.Source) < len(v.Sources):
			room = sizes[v.Sources[e.Source]]
		}
		if e.Size < 1 || e.Size > left || e.Offset < 0 || e.Offset > room-e.Size {
			return false
		}
		left -= e.Size
	}
	return left == 0 && f.File.isValid()
}

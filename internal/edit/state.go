package edit

import (
	"bytes"
	"encoding/gob"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/view"
)

// stateVersion is the first byte of an encoded state. See released.go for 1 and 2.
const stateVersion = 3

var errUnknownState = errors.New("its waiting edits were journalled by another version of parquetfs; commit them with that version")

// state is what a version shows but its shards do not say. The zero value is that of
// a fresh mount.
//
// A journal holds it as a gob, which matches fields by name. So the names of the
// fields here and below are part of the journal's format.
type state struct {
	Tables []tableState
	Pins   []pin
	// Gone lists the directories that the tables' first names have, and the tree has not.
	Gone []string
	// Changed lists the shards that another writer has changed under these edits.
	Changed []string

	released *releasedState // what has yet to be converted
}

type tableState struct {
	Path   string
	Taken  []string // the names that other tables had in its directory
	Shards []shardState
	// IsNew is set if this mount made the table, which so has only pins.
	IsNew bool
	// NextNumber is for the next row that comes to the table.
	NextNumber int64
	// Touched is a roaring bitmap of the numbers of the rows that are pinned or gone,
	// and Reserved has the paths that their files had at first.
	Touched  []byte
	Reserved []string
	// Renamed has the names that its directories were given for those in Taken.
	Renamed []foreign.Renamed
	// FirstClasses has, by column, the classes that the rows were named by, if one has
	// been renamed since.
	FirstClasses map[string][]string
	// IgnoresCard is set if the rows were named by the classes in the shards.
	IgnoresCard bool
	// IsReplaced is set if the waiting edits were made to another writer's earlier version.
	IsReplaced bool
}

type shardState struct {
	Name    string
	Numbers runs
	// Mtime stands in for the file's own, which a commit changes.
	Mtime instant
	// IsRaw is set if the self-references are, since too few may be left to tell.
	IsRaw bool
}

// kind is what an entry is to the table.
type kind uint8

const (
	folderKind   kind = iota
	fileKind          // a value of a row, or a symbolic link that has a row
	sidecarKind       // another column of a file's row
	unstoredKind      // a file that no row holds
)

// address is where a table has a file.
type address struct {
	Table  string
	Row    int64 // its number
	Column string
	Nth    int // among the row's entries in that column
}

// pin fixes how one entry shows.
type pin struct {
	Path   string
	Kind   kind
	Attr   attributes
	Target string
	Xattrs []view.Xattr

	// HasRow is set if Address is that of its value or, for a sidecar, of its file.
	HasRow  bool
	Address address
	Sidecar int // which of the selection's it is
	// Content stands in for the row's bytes if HasContent.
	HasContent bool
	Content    []byte

	IsMadeUp, IsDisplaced bool
	// IsNew marks a file that this mount created, and that no column was set for.
	IsNew bool
	// Former is its last path, if this one may be that of its backup.
	Former string
}

type attributes struct {
	Mode, UID, GID, Links uint32
	Size                  int64
	Mtime                 instant
}

func attributesOf(a view.Attr) attributes {
	return attributes{Mode: a.Mode, UID: a.UID, GID: a.GID, Links: max(a.Links, 1), Size: a.Size, Mtime: instantOf(a.Mtime)}
}

func (a attributes) view() view.Attr {
	return view.Attr{Mode: a.Mode, UID: a.UID, GID: a.GID, Links: max(a.Links, 1), Size: a.Size, Mtime: a.Mtime.time()}
}

// instant is a time without a zone.
type instant struct{ Seconds, Nanoseconds int64 }

func instantOf(t time.Time) instant { return instant{t.Unix(), int64(t.Nanosecond())} }

func (i instant) time() time.Time { return time.Unix(i.Seconds, i.Nanoseconds) }

func (s *state) encode() ([]byte, error) {
	data := bytes.NewBuffer([]byte{stateVersion})
	err := gob.NewEncoder(data).Encode(s)
	return data.Bytes(), err
}

// decodeState trusts the data to be whole, which the journal has checked.
func decodeState(data []byte) (*state, error) {
	s := new(state)
	if len(data) == 0 {
		return s, nil
	}
	var err error
	if data[0] == stateVersion {
		err = gob.NewDecoder(bytes.NewReader(data[1:])).Decode(s)
	} else {
		s.released, err = decodeReleased(data)
	}
	if err != nil {
		return nil, errUnknownState
	}
	return s, nil
}

// Rebase returns the state for another writer's version, in which some files differ.
// They are named as in the source.
func Rebase(encoded []byte, changed []string) ([]byte, error) {
	s, err := decodeState(encoded)
	if err != nil {
		return nil, err
	}
	s.Changed = changed
	return s.encode()
}

// forget drops all that is known of a table's rows, which are named afresh.
func (s *state) forget(table string) {
	s.Tables = slices.DeleteFunc(s.Tables, func(t tableState) bool { return t.Path == table })
	s.Pins = slices.DeleteFunc(s.Pins, func(p pin) bool { return p.HasRow && p.Address.Table == table })
	s.Gone = slices.DeleteFunc(s.Gone, func(dir string) bool { return isWithin(dir, table) })
}

// isWithin reports whether a path is a directory's, or lies below it.
func isWithin(path, dir string) bool {
	return dir == "." || path == dir || strings.HasPrefix(path, dir) && path[len(dir)] == '/'
}

// below returns a path as it is from a directory that it is within.
func below(path, dir string) string {
	switch dir {
	case ".":
		return path
	case path:
		return "."
	}
	return path[len(dir)+1:]
}

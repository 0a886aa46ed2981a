package delta

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/store"
)

// action is one line of a commit, or one row of a checkpoint. It leaves out what
// we have no use for.
type action struct {
	Add      *addFile  `json:"add,omitempty"`
	Remove   *addFile  `json:"remove,omitempty"`
	CDC      *addFile  `json:"cdc,omitempty"`
	MetaData *metadata `json:"metaData,omitempty"`
	Protocol *protocol `json:"protocol,omitempty"`
	// These are only in a checkpoint.
	Sidecar            *struct{ Path string }            `json:"sidecar,omitempty"`
	CheckpointMetadata *struct{ Tags map[string]string } `json:"checkpointMetadata,omitempty"`
}

// file returns the data file that the action adds or removes, or nil.
func (a action) file() *addFile { return cmp.Or(a.Add, a.Remove) }

// addFile has the fields of an add, a remove and a cdc.
type addFile struct {
	Path                 string          `json:"path"`
	PartitionValues      partitionValues `json:"partitionValues"`
	Size                 int64           `json:"size"`
	DataChange           bool            `json:"dataChange"`
	ModificationTime     int64           `json:"modificationTime,omitempty"`
	DeletionTimestamp    int64           `json:"deletionTimestamp,omitempty"`
	ExtendedFileMetadata bool            `json:"extendedFileMetadata,omitempty"`
	DeletionVector       *vector         `json:"deletionVector,omitempty"`
	Stats                unread          `json:"stats,omitempty"`
}

// unread is text that we write, and that a reader need not hold in memory.
type unread string

func (*unread) UnmarshalJSON([]byte) error { return nil }

// partitionValues has "" for a null, which Delta takes to be the same.
type partitionValues map[string]string

func (p partitionValues) MarshalJSON() ([]byte, error) {
	values := map[string]*string{}
	for key, text := range p {
		values[key] = nil
		if text != "" {
			values[key] = &text
		}
	}
	return json.Marshal(values)
}

// fileKey is what a remove must share with the add that it undoes.
type fileKey struct {
	path   string
	vector vectorKey
}

// state is the outcome of the actions so far.
type state struct {
	files     map[fileKey]*addFile
	metadata  *metadata
	protocol  *protocol
	pathBytes lake.PathBytes // of the files
}

func (f *addFile) key() fileKey {
	key := fileKey{path: decodePath(f.Path, "./")}
	if f.DeletionVector != nil {
		key.vector = f.DeletionVector.key()
	}
	return key
}

var absoluteURI = regexp.MustCompile(`^(/|[A-Za-z][A-Za-z0-9+.-]*:/)`)

// decodePath reads a URI that may be relative to a folder. One with a stray %
// was never encoded.
func decodePath(uri, folder string) string {
	if strings.HasPrefix(uri, "http://") || strings.HasPrefix(uri, "https://") {
		return uri
	}
	isAbsolute := absoluteURI.MatchString(uri)
	uri = store.Unescape(uri)
	if isAbsolute {
		return lake.Respell(uri)
	}
	return folder + strings.TrimPrefix(uri, "./")
}

// eachAction passes on the lines of a JSON file of the log.
func eachAction(data []byte, use func(action) error) error {
	var number, actions int
	for line := range bytes.Lines(data) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var a action
		err := json.Unmarshal(line, &a)
		actions++
		if err == nil {
			err = use(a)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if actions == 0 {
		return errors.New("it is empty")
	}
	return nil
}

// commit applies the removes first, since a commit's actions have no order.
func (s *state) commit(data []byte) error {
	var rest []action
	err := eachAction(data, func(a action) error {
		if a.Remove != nil {
			s.forget(a.Remove.key())
			return lake.CheckFile(a.Remove.Path, 0)
		}
		if a.Add != nil || a.MetaData != nil || a.Protocol != nil {
			rest = append(rest, a)
		}
		if len(rest) > lake.MaxFiles {
			return lake.ErrTooManyFiles
		}
		return nil
	})
	for _, a := range rest {
		if err == nil {
			err = s.apply(a)
		}
	}
	return err
}

func (s *state) apply(a action) error {
	if a.MetaData != nil {
		s.metadata = a.MetaData
	}
	if a.Protocol != nil {
		s.protocol = a.Protocol
	}
	if a.Add == nil {
		return nil
	}
	if err := lake.CheckFile(a.Add.Path, len(s.files)); err != nil {
		return err
	}
	key := a.Add.key()
	s.forget(key)
	s.files[key] = a.Add
	return s.pathBytes.Add(a.Add.Path)
}

func (s *state) forget(key fileKey) {
	if old := s.files[key]; old != nil {
		s.pathBytes -= lake.PathBytes(len(old.Path))
		delete(s.files, key)
	}
}

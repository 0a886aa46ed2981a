package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// action is one line of a commit, or one row of a checkpoint. It leaves out what
// a reader has no use for.
type action struct {
	Add, Remove *addFile
	MetaData    *metadata
	Protocol    *protocol
	// These are only in a checkpoint.
	Sidecar            *struct{ Path string }
	CheckpointMetadata *struct{ Tags map[string]string }
}

type addFile struct {
	Path                   string
	PartitionValues        map[string]string
	Size, ModificationTime int64
	DeletionVector         *vector
}

// fileKey is what a remove must share with the add that it undoes.
type fileKey struct {
	path   string
	vector vectorKey
}

// state is the outcome of the actions so far.
type state struct {
	files    map[fileKey]*addFile
	metadata *metadata
	protocol *protocol
}

func (f *addFile) key() fileKey {
	key := fileKey{path: decodePath(f.Path, "./")}
	if f.DeletionVector != nil {
		key.vector = f.DeletionVector.vectorKey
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
	if decoded, err := url.PathUnescape(uri); err == nil {
		uri = decoded
	}
	if isAbsolute {
		return lake.Respell(uri)
	}
	return folder + strings.TrimPrefix(uri, "./")
}

// eachAction passes on the lines of a JSON file of the log.
func eachAction(data []byte, use func(action) error) error {
	var number, actions int
	for line := range bytes.Lines(data) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var a action
		err := json.Unmarshal(line, &a)
		if actions++; err == nil {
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
			delete(s.files, a.Remove.key())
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
	s.files[a.Add.key()] = a.Add
	return nil
}

package overlay

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/publish"
)

// head says what a journal's edits apply to. It is stored as JSON, the data of
// a segment's only frame, and is replaced whole.
type head struct {
	Base base       `json:"base"`
	Next *successor `json:"next,omitempty"`
}

// base is a version of the source.
type base struct {
	// First is the first generation of the journal that this version lacks.
	First    uint64           `json:"first"`
	State    []byte           `json:"state"`
	Identity publish.Identity `json:"identity"`
	// InRoot is the source's path in the folder that the identity is of, or "" if that is the source.
	InRoot string `json:"in_root,omitempty"`
}

// successor is a version that is written and synced, but may not be in place yet.
type successor struct {
	First uint64 `json:"first"`
	State []byte `json:"state"`
	publish.Change
	paths  []string        // as in view.Written
	intact map[string]bool // as in its snapshot
}

func (s *successor) writesAnything() bool { return len(s.Files)+len(s.Renamed)+len(s.Obsolete) > 0 }

func (o *Overlay) headPath() string { return filepath.Join(o.staging.dir, headName) }

// writeHead is durable when it succeeds. After a failure either head may be in
// force.
func (o *Overlay) writeHead(h head) error {
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	s, err := createSegment(o.disk, o.headPath(), segmentInfo{}, o.journal.secret)
	if err != nil {
		return err
	}
	if _, err := s.append(new([]byte), nil, data); err != nil {
		s.discard(o.disk)
		return err
	}
	if _, err := s.publish(o.disk); err != nil {
		return err
	}
	s.drop()
	return nil
}

func (o *Overlay) readHead() (h head, err error) {
	s, err := openSegment(o.disk, o.headPath(), o.journal.secret)
	if err != nil {
		return h, err
	}
	defer s.drop()
	var data []byte
	err = s.scan(s.end, func(_ []byte, r run) error {
		data = make([]byte, r.size)
		return s.read(r, 0, data)
	})
	if err == nil && (json.Unmarshal(data, &h) != nil || !h.valid()) {
		err = corrupt.Errorf("%s is malformed", s.path)
	}
	return h, err
}

// valid keeps recovery from renaming or removing anything but the source.
func (h head) valid() bool {
	if h.Base.InRoot != "" && !filepath.IsLocal(h.Base.InRoot) {
		return false
	}
	if h.Next == nil {
		return h.Base.First > 0
	}
	for _, f := range h.Next.Files {
		if !strings.HasPrefix(f.Draft, publish.DraftPrefix) || filepath.Base(f.Draft) != f.Draft || f.Name != "" && !filepath.IsLocal(f.Name) {
			return false
		}
	}
	for _, renamed := range h.Next.Renamed {
		if !filepath.IsLocal(renamed.From) || !filepath.IsLocal(renamed.To) {
			return false
		}
	}
	for _, name := range h.Next.Obsolete {
		if !filepath.IsLocal(name) {
			return false
		}
	}
	return h.Base.First > 0 && h.Next.First >= h.Base.First
}

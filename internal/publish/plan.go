package publish

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// maxMarker is far above the plan for the most shards that a source may have.
const maxMarker = 64 << 20

// plan is what a marker holds. Its JSON is a stored format.
type plan struct {
	Moves    []move   `json:"moves"`
	Obsolete []string `json:"obsolete,omitempty"`
	// Old has the version that the commit replaces, for the names that it touches.
	Old Identity `json:"old"`
	// Parking names a draft that exists until all shards are parked.
	Parking string `json:"parking,omitempty"`
}

// move gives a draft its name. With From, the draft is that shard, once it is parked.
type move struct {
	NewFile
	From string `json:"from,omitempty"`
}

func newPlan(base Identity, c Change) plan {
	p := plan{Old: Identity{}}
	for _, f := range c.Files {
		p.Moves = append(p.Moves, move{NewFile: f})
	}
	for _, r := range c.Renamed {
		p.Moves = append(p.Moves, move{NewFile{newDraftName(), r.To, base[r.From]}, r.From})
	}
	next := c.Apply(base)
	for _, name := range c.Obsolete {
		if _, retaken := next[name]; !retaken {
			p.Obsolete = append(p.Obsolete, name)
		}
	}
	for _, name := range p.names() {
		if fingerprint, existed := base[name]; existed {
			p.Old[name] = fingerprint
		}
	}
	return p
}

// names lists the files that a plan replaces, creates, renames or removes.
func (p plan) names() []string {
	names := slices.Clone(p.Obsolete)
	for _, m := range p.Moves {
		names = append(names, m.Name)
		if m.From != "" {
			names = append(names, m.From)
		}
	}
	return names
}

// touches reports whether a plan changes a slash-separated path, or anything in it.
func (p plan) touches(path string) bool {
	return path == "." || slices.ContainsFunc(p.names(), func(name string) bool { return strings.HasPrefix(name+"/", path+"/") })
}

var errDamagedPlan = errors.New("its plan is damaged")

// readPlan decodes a marker, which is a plan or holds one. It takes nothing on trust,
// since a marker may have come with a download.
func readPlan[M plan | claim](r io.Reader, marker *M, p *plan) error {
	data, err := io.ReadAll(io.LimitReader(r, maxMarker))
	if err != nil {
		return err
	}
	if json.Unmarshal(data, marker) != nil || p.Parking != "" && !isDraftName(p.Parking) ||
		slices.ContainsFunc(p.Moves, func(m move) bool { return !isDraftName(m.Draft) }) {
		return errDamagedPlan
	}
	for _, name := range p.names() {
		if !isTracked(name) {
			return fmt.Errorf("its plan names %q, which is neither a shard nor a card", name)
		}
	}
	return nil
}

func changedSince(location string) error {
	return fmt.Errorf("%s has been changed since, and must be moved away", store.Display(location))
}

// UnfinishedError is the error for a commit that is half in place, and cannot be finished.
type UnfinishedError struct {
	Folder string
	Cause  error
}

func (e *UnfinishedError) Error() string {
	return fmt.Sprintf("%s is half way through a commit, which cannot be finished: %v. Put that right and try again, "+
		"or restore the folder from a copy. %s lists the files that the commit changes",
		store.Display(e.Folder), e.Cause, store.Display(store.Join(e.Folder, store.MarkerName)))
}

// Is hides any cause but a lack of space: a missing draft is not a missing table.
func (e *UnfinishedError) Is(target error) bool {
	return sys.IsFull(target) && errors.Is(e.Cause, target)
}

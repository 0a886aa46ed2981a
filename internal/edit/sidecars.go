package edit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/naming"
)

// A sidecar changes a column only if it was written, moved beside another file, or
// removed while it lay beside its own. This file finds the row that each sidecar belongs
// to, and sidecarvalues.go sets the columns.

func (v *Version) sidecarPath(file string, number int) string {
	return naming.Stem(file) + "." + v.env.Selection.Sidecars[number].Extension
}

// sidecarShape finds the longest extension of a sidecar that a path ends in.
func (v *Version) sidecarShape(at string) (stem string, number int, found bool) {
	for i, s := range v.env.Selection.Sidecars {
		if rest, ends := strings.CutSuffix(at, "."+s.Extension); ends && (!found || len(rest) < len(stem)) {
			stem, number, found = rest, i, true
		}
	}
	return stem, number, found
}

func (v *Version) isJSON(number int) bool { return v.env.Selection.Sidecars[number].Column == "" }

func (r *resolution) applySidecars(sidecars []*file) error {
	sidecars = slices.DeleteFunc(sidecars, func(s *file) bool {
		isAway := s.hasMoved && s.old != nil && (s.path != s.old.Path || s.old.Kind == fileKind)
		return !s.isWritten() && !isAway
	})
	strays, err := r.attachBeside(sidecars)
	if err == nil {
		err = r.attachStrays(strays)
	}
	if err != nil {
		return err
	}
	for _, f := range r.files {
		for _, number := range slices.Sorted(maps.Keys(r.sidecarsOf[f])) {
			if err := cmp.Or(r.ctx.Err(), r.applySidecar(f, r.sidecarsOf[f][number])); err != nil {
				return err
			}
		}
	}
	return r.clearSidecars()
}

// hasRow reports whether a file is a row's own.
func (f *file) hasRow() bool {
	return f != nil && f.path != "" && (f.kind == fileKind || f.role.is(fileKind))
}

// fileOfSidecar returns the present file of the row that a sidecar came from, or nil.
func (r *resolution) fileOfSidecar(s *role) (*file, error) {
	if !s.is(sidecarKind) {
		return nil, nil
	}
	owner, err := r.ownerOf(s.entry)
	if err != nil {
		return nil, err
	}
	return owner.holder, nil
}

// attachBeside gives each sidecar to the file that it lies beside, and returns the others.
func (r *resolution) attachBeside(sidecars []*file) (strays []*file, err error) {
	byStem := map[string]*file{}
	for _, f := range slices.Backward(r.files) {
		if f.hasRow() {
			byStem[naming.Stem(f.path)] = f
		}
	}
	for _, s := range sidecars {
		stem, _, _ := r.sidecarShape(s.path)
		owner, err := r.fileOfSidecar(s.role)
		if err != nil {
			return nil, err
		}
		if owner == nil || !r.isBeside(s.role.entry, s.path, owner.role, owner.path) {
			owner = byStem[stem]
		}
		if owner == nil {
			owner, err = r.untouchedWithStem(stem)
		}
		if err != nil {
			return nil, err
		}
		if !r.attach(s, owner) {
			strays = append(strays, s)
		}
	}
	return strays, nil
}

func (r *resolution) untouchedWithStem(stem string) (*file, error) {
	e, err := r.fileWithStem(stem)
	if e == nil || e.isHidden || err != nil {
		return nil, err
	}
	if f := r.include(e); f.hasRow() && f.path == e.Path {
		return f, nil
	}
	return nil, nil
}

// attachStrays gives a sidecar that lies beside no file to the one that has left it behind.
func (r *resolution) attachStrays(strays []*file) error {
	leftFrom := map[string]*file{}
	for _, move := range r.edits.History {
		if f := r.byKey[move.File].role.holder; move.From != "" && f.hasRow() {
			leftFrom[naming.Stem(move.From)] = f
		}
	}
	for _, s := range strays {
		stem, number, _ := r.sidecarShape(s.path)
		owner, err := r.fileOfSidecar(s.role)
		if err != nil {
			return err
		}
		if !s.role.is(sidecarKind) || s.role.entry.Sidecar != number {
			owner = leftFrom[stem]
		}
		if !r.attach(s, owner) && s.isWritten() {
			r.problem(s.path, "is the sidecar of no file; put it beside one, or remove it")
		}
	}
	return nil
}

func (r *resolution) attach(s, owner *file) bool {
	_, number, _ := r.sidecarShape(s.path)
	if !owner.hasRow() || r.sidecarsOf[owner][number] != nil {
		return false
	}
	if r.sidecarsOf[owner] == nil {
		r.sidecarsOf[owner] = map[int]*file{}
	}
	r.sidecarsOf[owner][number] = s
	s.kind, s.sidecar, s.owner = sidecarKind, number, owner
	return true
}

// committedSidecar returns the sidecar that a file's row had at the last commit, or nil.
func (r *resolution) committedSidecar(f *file, number int) (*entry, error) {
	old := f.role.entry
	if !f.role.is(fileKind) {
		return nil, nil
	}
	entries, err := r.shownEntriesOf(r.ctx, r.tableAt[old.Address.Table], old.Address.Row)
	for _, e := range entries {
		if e.Kind == sidecarKind && e.Sidecar == number && e.Address == old.Address {
			return e, nil
		}
	}
	return nil, err
}

// clearSidecars makes a column null if its sidecar was taken from beside its file. To
// remove one that a moved file has left behind is only to tidy up.
func (r *resolution) clearSidecars() error {
	for _, s := range slices.Clone(r.roles) {
		f, err := r.fileOfSidecar(s)
		if err != nil {
			return err
		}
		if f == nil || r.sidecarsOf[f][s.entry.Sidecar] != nil || s.holder != nil && s.holder.kind != sidecarKind {
			continue
		}
		liesBeside := func(at string) bool { return r.isBeside(s.entry, at, f.role, f.path) }
		if s.wasBesideFile && !f.role.isFoundByBytes || slices.ContainsFunc(s.paths, liesBeside) {
			if err := r.clearSidecar(f, s.entry); err != nil {
				return err
			}
		}
	}
	return nil
}

package edit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// A sidecar changes a column only if it was written, moved beside another file, or
// removed while it lay beside its own.

const (
	// maxSidecarText bounds a sidecar that is read as text or JSON.
	maxSidecarText = 16 << 20
	// nameKey is the key of a JSON sidecar that has its file's path.
	nameKey = "file_name"
)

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

func (r *resolution) applySidecar(f, s *file) (err error) {
	s.row, err = r.rowFor(f)
	if err != nil {
		return err
	}
	s.slot = f.slot
	old, err := r.committedSidecar(f, s.sidecar)
	if err != nil {
		return err
	}
	if old != nil && s.old != nil && s.old.id == old.id && !s.isWritten() { // it has only moved
		return nil
	}
	if f.role.is(fileKind) {
		r.checkNamesHold(f.role.entry)
	}
	r.isGiven[f] = true
	bytes, err := r.contentOf(s)
	if err != nil {
		return err
	}
	if into := f.row.shard.sidecarColumn(s.sidecar); into != nil {
		return r.settle(s.path, r.setSidecarFile(f.row, into, old, bytes))
	}
	if bytes.size > maxSidecarText {
		r.problem(s.path, "is over the limit of %d MiB for a sidecar; shorten it", maxSidecarText>>20)
		return nil
	}
	text, err := io.ReadAll(bytes.reader())
	if err != nil {
		return err
	}
	if r.isJSON(s.sidecar) {
		return r.applyJSON(f, s, old, text)
	}
	return r.applyText(s, text)
}

func decode(text []byte) []byte {
	decoded, _ := io.ReadAll(celltext.Decode(bytes.NewReader(text))) // bytes in memory cannot fail
	return decoded
}

func (r *resolution) applyText(s *file, text []byte) error {
	changed, column := s.row, r.env.Selection.Sidecars[s.sidecar].Column
	// A value may itself end in a newline, which saving it unchanged must not cost.
	if node := changed.shard.layout.Sidecars[s.sidecar].Node; node != nil && !changed.isNew {
		stored, isNull, err := r.reader(changed.shard).Text(node, changed.index)
		if err == nil && !isNull && bytes.Equal(stored, text) {
			return nil
		}
	}
	if s.isWritten() || s.old.HasContent || s.old.Kind == fileKind {
		text = decode(text)
		if line, ends := bytes.CutSuffix(text, []byte("\n")); ends {
			text = bytes.TrimSuffix(line, []byte("\r"))
		}
	}
	field, cell, misfit := changed.shard.parseText(r.rulesOf(changed.shard), column, text)
	if misfit == nil {
		misfit = r.keepHiddenValues(changed, field, cell)
	}
	if misfit != nil {
		r.problem(s.path, "does not fit its column: %v; correct it", misfit)
		return nil
	}
	r.checkNumberHolds(s, field, text)
	r.set(changed, s.path, bySidecar, field, cell)
	return nil
}

// applyJSON sets the keys that differ from what the row's sidecar showed, which is not
// always what the row holds.
func (r *resolution) applyJSON(f, s *file, old *entry, text []byte) error {
	text = decode(text)
	var was, is map[string]json.RawMessage
	if !utf8.Valid(text) {
		r.problem(s.path, "is not UTF-8; save it as that")
		return nil
	}
	if err := json.Unmarshal(text, &is); err != nil || is == nil {
		r.problem(s.path, "is not one JSON object; correct it")
		return nil //nolint:nilerr // it is the user's to mend
	}
	r.checkKeysHold(s)
	if old != nil {
		shown, err := r.committedContent(old, "")
		if err != nil {
			return err
		}
		_ = json.NewDecoder(celltext.Decode(shown.reader())).Decode(&was) // with none, every key differs
	}
	r.noteMissingKeys(s, was, is)
	for _, key := range slices.Sorted(maps.Keys(is)) {
		if isSameJSON(was[key], is[key]) {
			continue
		}
		misfit := r.applyKey(f, s, key, is[key])
		// A copy of another row's sidecar describes that row's file too.
		if errors.Is(misfit, errFollowsFiles) && r.describesAnother(f, was, is) {
			continue
		}
		if misfit != nil {
			r.problem(s.path, "does not fit its row: %v; correct it", misfit)
		}
	}
	return nil
}

// noteMissingKeys tells of the values that stay although their keys were taken out. A
// sidecar may list only what is to change, so a missing key cannot mean a null.
func (r *resolution) noteMissingKeys(sidecar *file, was, is map[string]json.RawMessage) {
	var missing []string
	for _, key := range slices.Sorted(maps.Keys(was)) {
		if is[key] == nil && key != nameKey && string(was[key]) != "null" {
			missing = append(missing, key)
		}
	}
	if missing != nil {
		r.notice(sidecar.path, "has no key for %s, so the row keeps what it had there; to clear a column, set its key to null", strings.Join(missing, ", "))
	}
}

func (r *resolution) applyKey(f, s *file, key string, value json.RawMessage) error {
	in := f.row.shard
	if key == nameKey {
		return fmt.Errorf("%s %w", nameKey, errFollowsFiles)
	}
	if in.Schema().Root().Child(key) == nil && strings.TrimRight(key, "_") == nameKey {
		key = nameKey // the column of that name shows with an underscore
	}
	field, err := in.settable(key)
	if err != nil {
		return err
	}
	cell, err := r.rulesOf(in).ParseJSON(field, value)
	if err != nil {
		return err
	}
	if err := r.keepHiddenValues(f.row, field, cell); err != nil {
		return err
	}
	r.set(f.row, s.path, byJSON, field, cell)
	return nil
}

// describesAnother reports whether a JSON sidecar names a file that the table has, or
// the one that it lies beside under its new name. Any other name is an edit.
func (r *resolution) describesAnother(f *file, was, is map[string]json.RawMessage) bool {
	var name string
	if was == nil {
		return true
	}
	if isSameJSON(was[nameKey], is[nameKey]) || json.Unmarshal(is[nameKey], &name) != nil {
		return false
	}
	return path.Base(name) == path.Base(f.path) || slices.ContainsFunc(r.tables, func(t *table) bool {
		_, found, _ := t.find(path.Join(t.Path, name))
		return found || r.pins.covers(path.Join(t.Path, name))
	})
}

func isSameJSON(a, b json.RawMessage) bool {
	var first, second bytes.Buffer
	return json.Compact(&first, a) == nil && json.Compact(&second, b) == nil && bytes.Equal(first.Bytes(), second.Bytes())
}

// setSidecarFile gives a payload column that shows as a sidecar other bytes. Its stored
// name stays as it is, since the sidecar's was made up.
func (r *resolution) setSidecarFile(changed *row, into *column, old *entry, bytes *content) error {
	if into.Node.Parent().Parent() != nil {
		return refuse(syscall.EPERM, "the column %s is inside another", into.Node.Path())
	}
	what := fileChange{path: bytes.name, fileType: syscall.S_IFREG, isSidecar: true}
	if old != nil {
		committed, err := r.committedContent(old, "")
		if err == nil && bytes.isSameAs(committed) {
			return nil
		}
		what.from, what.isModified = bytes.name, true
	}
	if into.noBytes != "" {
		return refuse(syscall.EPERM, "%s", into.noBytes)
	}
	set, err := r.fieldsOf(changed, slot{column: into})
	if err != nil {
		return err
	}
	r.checkContent(changed.shard, into, bytes, true)
	if set.old != nil && set.old.stored == nil {
		set.fillGroup()
	}
	if (set.old == nil || set.old.stored == nil) && into.Path != nil && into.Path.Repetition == parquet.Required {
		set.set(into.Path, []byte{})
	}
	set.setContent(bytes)
	changed.files = append(changed.files, what)
	return set.err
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

func (r *resolution) clearSidecar(f *file, old *entry) error {
	if r.isJSON(old.Sidecar) {
		r.notice(f.path, "keeps its columns without its JSON sidecar; to clear them, set them to null there")
		return nil
	}
	r.checkNamesHold(f.role.entry)
	changed, err := r.rowFor(f)
	if err != nil {
		return err
	}
	const cannot = "cannot be removed: %v; put it back"
	into := changed.shard.sidecarColumn(old.Sidecar)
	if into == nil {
		field, misfit := changed.shard.settable(r.env.Selection.Sidecars[old.Sidecar].Column)
		var null celltext.Cell
		if misfit == nil {
			null, misfit = changed.shard.rules.Null(field)
		}
		if misfit != nil {
			r.problem(old.Path, cannot, misfit)
		} else {
			r.set(changed, old.Path, bySidecar, field, null)
		}
		return nil
	}
	if !into.canBeNull() {
		r.problem(old.Path, cannot, fmt.Errorf("the column %s cannot be null", into.Node.Path()))
		return nil
	}
	set, err := r.fieldsOf(changed, slot{column: into})
	if err != nil {
		return err
	}
	set.setNull()
	changed.files = append(changed.files, fileChange{from: old.Path, fileType: syscall.S_IFREG, isSidecar: true})
	return set.err
}

package edit

import (
	"bytes"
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

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

const (
	// maxSidecarText bounds a sidecar that is read as text or JSON.
	maxSidecarText = 16 << 20
	// nameKey is the key of a JSON sidecar that has its file's path.
	nameKey = "file_name"
)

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
		r.checkReappliedName(f.role.entry)
	}
	r.isGiven[f] = true
	bytes, err := r.contentOf(s)
	if err != nil {
		return err
	}
	if into := f.row.shard.sidecarColumn(s.sidecar); into != nil {
		return r.noteRefusal(s.path, r.setSidecarFile(f.row, into, old, bytes))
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

// decode removes a byte order mark, and turns UTF-16 into UTF-8.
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
	field, cell, invalid := changed.shard.parseText(r.rulesOf(changed.shard), column, text)
	if invalid == nil {
		invalid = r.keepHiddenValues(changed, field, cell)
	}
	if invalid != nil {
		r.problem(s.path, "does not fit its column: %v; correct it", invalid)
		return nil
	}
	r.checkReappliedClass(s, field, text)
	r.set(changed, s.path, bySidecar, field, cell)
	return nil
}

// applyJSON sets the keys that differ from what the row's sidecar showed, which is not
// always what the row holds.
func (r *resolution) applyJSON(f, s *file, old *entry, text []byte) error {
	text = decode(text)
	var was, is map[string]json.RawMessage
	if !utf8.Valid(text) {
		r.problem(s.path, "is not UTF-8; save it again in that encoding")
		return nil
	}
	if err := json.Unmarshal(text, &is); err != nil || is == nil {
		r.problem(s.path, "is not one JSON object; correct it")
		return nil //nolint:nilerr // it is the user's to mend
	}
	r.checkReappliedJSON(s)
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
		invalid := r.applyKey(f, s, key, is[key])
		// A copy of another row's sidecar describes that row's file too.
		if errors.Is(invalid, errFollowsFiles) && r.describesAnother(f, was, is) {
			continue
		}
		if invalid != nil {
			r.problem(s.path, "does not fit its row: %v; correct it", invalid)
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
	if into.whyNoBytes != "" {
		return refuse(syscall.EPERM, "%s", into.whyNoBytes)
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

func (r *resolution) clearSidecar(f *file, old *entry) error {
	if r.isJSON(old.Sidecar) {
		r.notice(f.path, "keeps its columns though its JSON sidecar was removed; to clear them, set them to null in the sidecar")
		return nil
	}
	r.checkReappliedName(f.role.entry)
	changed, err := r.rowFor(f)
	if err != nil {
		return err
	}
	const cannot = "cannot be removed: %v; put it back"
	into := changed.shard.sidecarColumn(old.Sidecar)
	if into == nil {
		field, invalid := changed.shard.settable(r.env.Selection.Sidecars[old.Sidecar].Column)
		var null celltext.Cell
		if invalid == nil {
			null, invalid = changed.shard.rules.Null(field)
		}
		if invalid != nil {
			r.problem(old.Path, cannot, invalid)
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

package foreign

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/parquet"
)

// maxCellText bounds a sidecar that is read as text or JSON.
const maxCellText = 16 << 20

// sidecarOf returns the node of a file's old sidecar, or 0.
func (r *revision) sidecarOf(f *fileEdit, number int) uint32 {
	if f.old != 0 {
		for _, i := range r.nodes[f.old].children {
			if r.nodes[i].number == number {
				return i
			}
		}
	}
	return 0
}

// filesOf returns the payload that a sidecar shows, or nil if it shows text.
func (e *shardEditor) filesOf(number int) *payload {
	c := e.shard.sidecars[number].payload
	if i := slices.IndexFunc(e.payloads, func(p *payload) bool { return c != nil && p.Node == c.Node }); i >= 0 {
		return e.payloads[i]
	}
	return nil
}

func (r *revision) applySidecar(f *fileEdit, number int) error {
	it, old, e := f.sidecars[number], r.sidecarOf(f, number), f.row.from
	if n := &r.nodes[old]; old != 0 && it.from == old && (it.put == nil || it.put.Content == nil) {
		if it.isUnstored = n.hasOwnContent(); it.isUnstored {
			it.valid = n.pin.Valid
		}
		return nil
	}
	value, err := r.contentOf(it)
	column := r.sidecars[number].Column
	if p := e.filesOf(number); err != nil {
		return err
	} else if p != nil {
		it.isUnstored = !r.setFile(f, it, p, value)
		return nil
	}
	if it.isUnstored = true; value.put.Attr.Size > maxCellText {
		r.remark(it.path, "did not change its row, because it is over the limit of %d MiB", maxCellText>>20)
		return nil
	}
	text, err := io.ReadAll(io.NewSectionReader(value.content, 0, value.put.Attr.Size))
	if err != nil {
		return err
	}
	if column == "" {
		return r.applyJSON(f, it, old, text)
	}
	if line, ends := bytes.CutSuffix(text, []byte("\n")); ends {
		text = bytes.TrimSuffix(line, []byte("\r"))
	}
	cell, misfit := e.parseColumn(r.classesOf(e), column, text)
	r.setCell(f, it, column, cell, misfit)
	return nil
}

// setFile gives a payload that is shown as a sidecar other bytes, or a null.
func (r *revision) setFile(f *fileEdit, by *item, p *payload, value outcome) bool {
	var misfit error
	switch {
	case p.Node.Parent().Parent() != nil:
		misfit = errors.New("it is inside another column")
	case value.put != nil:
		misfit = r.checkContent(f.row.from, p, by)
	case !p.canBeNull():
		misfit = errors.New("it cannot be null")
	}
	if !r.setCell(f, by, p.Node.Path(), nil, misfit) {
		return false
	}
	f.row.values[cell{f.row.row, p.number, 0}] = value
	for _, leaf := range p.Node.Columns() {
		switch {
		case slices.Contains(p.Fields(), leaf):
		case value.put == nil:
			f.row.leaves[leaf] = []parquet.Entry{{Def: nullLevel(p.Node)}}
		case leaf == p.Path:
			f.row.leaves[leaf] = []parquet.Entry{{Def: leaf.MaxDef(), Value: []byte(strings.ToValidUTF8(path.Base(by.path), "\uFFFD"))}}
		case r.sidecarOf(f, slices.IndexFunc(p.file.sidecars, func(c sidecarColumn) bool { return c.node == p.Node })) == 0:
			f.row.leaves[leaf] = []parquet.Entry{{Def: p.Node.MaxDef()}}
		}
	}
	return true
}

func (r *revision) clearSidecar(f *fileEdit, number int) {
	if p := f.row.from.filesOf(number); p != nil {
		r.setFile(f, f.item, p, outcome{})
		return
	}
	var cell celltext.Cell
	field, misfit := f.row.from.settable(r.sidecars[number].Column)
	if misfit == nil {
		cell, misfit = celltext.Null(field)
	}
	r.setCell(f, f.item, r.sidecars[number].Column, cell, misfit)
}

// applyJSON sets the keys that differ from what the row's sidecar showed, which is
// not always what the row holds.
func (r *revision) applyJSON(f *fileEdit, it *item, old uint32, text []byte) (err error) {
	var before []byte
	if n := &r.nodes[old]; old != 0 && n.pin != nil && n.pin.Valid != nil {
		before = n.pin.Valid
	} else if old != 0 {
		if before, err = r.readAll(n); err != nil {
			return err
		}
	}
	var was, is map[string]json.RawMessage
	if json.Unmarshal(bytes.TrimPrefix(text, byteOrderMark), &is) != nil || is == nil {
		r.remark(it.path, "did not change its row, because it is not one JSON object")
		it.valid = before
		return nil
	}
	_ = json.Unmarshal(bytes.TrimPrefix(before, byteOrderMark), &was) // with none, every key differs
	e := f.row.from
	for _, key := range slices.Sorted(maps.Keys(is)) {
		// A copy of another row's sidecar does not overrule the path.
		if old == 0 && (key == metadataKey || e.isInTemplate(key)) || sameJSON(was[key], is[key]) {
			continue
		}
		var cell celltext.Cell
		field, misfit := e.settable(key)
		if key == metadataKey {
			misfit = errors.New("that follows the file; rename it instead")
		} else if misfit == nil {
			cell, misfit = r.classesOf(e).ParseJSON(field, is[key])
		}
		r.setCell(f, it, key, cell, misfit)
	}
	return nil
}

var byteOrderMark = []byte("\uFEFF")

func sameJSON(a, b json.RawMessage) bool {
	var first, second bytes.Buffer
	return json.Compact(&first, a) == nil && json.Compact(&second, b) == nil && bytes.Equal(first.Bytes(), second.Bytes())
}

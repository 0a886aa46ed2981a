package foreign

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

const unknownExtension = ".bin"

// parseTemplate gives the extension its dot in "{row}{ext}", since {ext} has none.
func parseTemplate(text string) (*naming.Template, error) {
	if _, err := naming.ParseTemplate(text); err != nil {
		return nil, err
	}
	if stem, ends := strings.CutSuffix(text, "{ext}"); ends && stem != "" && !strings.ContainsAny(stem[len(stem)-1:], "./{") {
		text = stem + ".{ext}"
	}
	return naming.ParseTemplate(text)
}

// stemField is the one built-in field that gives way to a column.
const stemField = "stem"

func (s *shard) isBuiltIn(field string) bool {
	return field == "row" || field == "name" || field == "ext" || field == stemField && !s.hasStemColumn
}

// labeller works out the path of the slot that its reader stands at.
type labeller struct {
	*reader
	template  *naming.Template
	allowance *budget
	label     label
	// sniffed remembers extensions by the hash of the bytes that gave them, since
	// a dictionary can repeat a value a million times at no cost to the file.
	sniffed map[uint64]string
	head    []byte
	// guesses is set while looking for rivals, when no payload may be read.
	guesses bool
	keys    []uint64
}

func (t *table) labelGroup(g *group, rows *selection, allowance *budget) (labels, error) {
	l := labeller{reader: g.newReader(), template: t.template, allowance: allowance, sniffed: map[uint64]string{}}
	if err := g.survey(l.reader, rows, allowance); err != nil {
		return labels{}, err
	}
	var paths strings.Builder
	list, plain := make([]label, 0, min(len(g.slots), 1<<16)), t.plainNamesOf(l.reader, rows)
	for i := range g.slots {
		if g.slots[i].isNull() && !g.holdsTree {
			continue
		}
		if name := plain.of(g.rowOf(i)); name != nil {
			if paths.Cap() == 0 {
				paths.Grow(len(name) * cap(list))
			}
			paths.Write(name)
			list = append(list, label{slot: uint32(i), length: uint32(len(name)), kind: regular, claim: stored})
			if err := plain.spend(allowance, len(name)); err != nil {
				return labels{}, err
			}
			continue
		}
		l.moveTo(g, i)
		name, err := l.labelSlot()
		if err != nil {
			if err := allowance.spendFault(err); err != nil {
				return labels{}, err
			}
			name = l.labelDamaged(err)
		} else if doubt := rows.undecided[int64(g.slots[i].row)]; doubt != nil && name != "" {
			g.setMisnamed(i, doubt)
			g.undecided++
		}
		if name == "" {
			continue
		}
		if err := allowance.spendName(len(name)); err != nil {
			return labels{}, err
		}
		paths.WriteString(name)
		l.label.slot, l.label.length = uint32(i), uint32(len(name))
		list = append(list, l.label)
	}
	if err := allowance.spendName(plain.unspent); err != nil {
		return labels{}, err
	}
	if g.labelled = true; g.stale {
		g.saveIndex()
	}
	return labels{g, paths.String(), list}, nil
}

// labelDamaged lists a file whose name is lost, as one that cannot be read, so
// that no copy or backup takes it under the wrong name without an error.
func (l *labeller) labelDamaged(err error) string {
	l.group.setMisnamed(l.at, err)
	l.label = label{kind: regular, claim: madeUp, flags: numbered}
	return naming.RowName(l.file.firstRow+l.row) + unknownExtension
}

// labelSlot returns "" for a slot that stands for nothing.
func (l *labeller) labelSlot() (string, error) {
	l.label = label{kind: regular, claim: stored}
	if s := l.slot(); l.holdsTree && (s.isNull() || s.placement() == filevalue.Unreadable) {
		mode, err := l.field(l.mode)
		switch kind := (parquet.Entry{Value: mode}).Int() & syscall.S_IFMT; {
		case err != nil:
			return "", err
		case kind == syscall.S_IFDIR:
			l.label.kind = directory
		case kind == syscall.S_IFLNK:
			l.label.kind = symlink
		case s.isNull() && !l.guesses:
			return "", nil
		}
	}
	switch {
	case l.template != nil:
		return l.expand()
	}
	return l.name()
}

// name is the slot's path without a template.
func (l *labeller) name() (string, error) {
	dir, depth := "", 0
	for _, n := range l.names {
		if dir != "" && n.MaxRep() < len(l.lists) {
			break
		}
		name, err := l.storedName(n)
		switch {
		case err != nil:
			return "", err
		case name == "":
		case n.MaxRep() == len(l.lists):
			return naming.Join(dir, name), nil
		default:
			dir, depth = name, n.MaxRep()
		}
	}
	if dir == "" && l.URI != nil && !l.isMapValue() {
		if name, err := l.storedName(l.URI); name != "" || err != nil {
			return name, err
		}
	}
	if dir == "" {
		dir = naming.RowName(l.file.firstRow + l.row)
		l.label.flags |= numbered
	}
	return l.nameByPosition(dir, depth)
}

// nameByPosition adds a number or a key for each list or map below a depth.
func (l *labeller) nameByPosition(name string, depth int) (string, error) {
	l.label.claim = madeUp
	for ; depth < len(l.lists); depth++ {
		part := naming.RowName(int64(l.ordinals[depth+1]))
		l.label.claim = madeUp
		if pair := l.lists[depth]; celltext.HasScalarKey(pair) && !l.file.holdsPayload(pair.Children[0]) {
			key, err := l.text(pair.Children[0])
			if err != nil {
				return "", err
			}
			if part, l.label.claim = naming.SafeComponent(key), stored; part != key {
				l.label.flags |= altered
			}
		}
		name += "/" + part
	}
	if l.label.claim == stored || l.label.kind != regular {
		return name, nil
	}
	extension, err := l.extension()
	return name + extension, err
}

func (l *labeller) text(n *parquet.Node) (string, error) {
	value, err := l.field(n)
	if err != nil || len(value) == 0 {
		return "", err
	}
	// Only the shown name is charged in full, and it may be far shorter.
	if len(value) > view.MaxName {
		if err := l.allowance.spendName(len(value)); err != nil {
			return "", err
		}
	}
	if n.Type == parquet.ByteArray && n.Annotation != parquet.AsDecimal {
		return string(value), nil
	}
	return string(l.file.classes().AppendText(nil, n, value)), nil
}

// storedName returns the safe form of the name in a column, or "".
func (l *labeller) storedName(n *parquet.Node) (string, error) {
	name, err := l.text(n)
	if err != nil {
		return "", err
	}
	if n == l.path {
		raw, err := l.text(l.rawPath)
		if name = cmp.Or(raw, name); err != nil || isClean(name) || name == "." && l.label.kind == directory {
			return name, err
		}
	}
	if n == l.URI && !strings.Contains(name, ":") {
		if decoded, err := url.PathUnescape(name); err == nil {
			name = decoded
		}
	}
	if name == "" {
		return "", nil
	}
	safe := naming.Safe(name)
	if safe != name {
		l.label.flags |= altered
	}
	return safe, nil
}

// isClean reports whether a path can be shown as it is.
func isClean(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if !view.IsName(part) {
			return false
		}
	}
	return strings.Count(name, "/") < view.MaxDepth
}

// extension is for a value whose name gives none. An external one is not opened
// for it, since a name must not depend on what is there today.
func (l *labeller) extension() (string, error) {
	s := l.slot()
	switch {
	case l.guesses:
		return guessedExtension, nil
	case s.placement() == filevalue.Unreadable:
		return unknownExtension, nil
	}
	contentType, err := l.text(l.ContentType)
	if extension := naming.Extension(contentType); extension != "" || err != nil {
		return extension, err
	}
	if !s.isStored() {
		reference, err := l.text(cmp.Or(l.URI, l.Path))
		return cmp.Or(naming.Extension(naming.TypeByName(naming.Safe(reference))), unknownExtension), err
	}
	if s.extension == 0 {
		extension, err := l.sniff()
		if err != nil {
			return unknownExtension, l.allowance.spendFault(err)
		}
		l.group.setExtension(l.at, extension)
	}
	return l.group.extensions[s.extension-1], nil
}

func (l *labeller) sniff() (string, error) {
	const remembered = 1 << 16
	content, err := l.open()
	if err != nil {
		return "", err
	}
	size := int(min(content.Size(), naming.SniffSize))
	l.head = slices.Grow(l.head[:0], size)[:size]
	if size > 0 {
		if _, err := content.ReadAt(l.head, 0); err != nil {
			return "", err
		}
	}
	hash := xxhash.Sum64(l.head)
	extension, known := l.sniffed[hash]
	if !known {
		sniff := naming.Sniff
		if l.file.showsText(l.Column) {
			sniff = naming.SniffText
		}
		if _, extension = sniff(l.head); len(l.sniffed) < remembered {
			l.sniffed[hash] = extension
		}
	}
	return extension, nil
}

// expand is the slot's path under --name.
func (l *labeller) expand() (string, error) {
	var failure error
	name := l.template.Expand(func(field string) string {
		value, err := l.templateField(field)
		failure = cmp.Or(failure, err)
		return value
	})
	if name = naming.Safe(name); name == "" && failure == nil {
		return l.name()
	}
	l.label.flags |= templated
	return name, failure
}

func (l *labeller) templateField(field string) (string, error) {
	switch field {
	case "row":
		l.label.flags |= numbered
		return naming.RowName(l.file.firstRow + l.row), nil
	case "name":
		return l.name()
	case stemField:
		if l.file.isBuiltIn(field) {
			name, err := l.name()
			return naming.Stem(name), err
		}
	case "ext":
		// The name is only consulted, so its marks are not the label's.
		defer func(kept label) { l.label = kept }(l.label)
		name, err := l.name()
		extension := path.Ext(name)
		if err == nil && len(extension) < 2 {
			extension, err = l.extension()
		}
		return strings.TrimPrefix(extension, "."), err
	}
	value, err := l.text(l.fields[field])
	return naming.SafeComponent(value), err
}

package foreign

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/names"
	"github.com/parquetfs/parquetfs/internal/view"
)

const unknownExtension, waveExtension = ".bin", ".wav"

// labels holds the paths that a group's entries ask for.
type labels struct {
	group *group
	shard int
	list  []label
	// texts has each one's path and then its checksum, end to end. The list so has no
	// pointers for the collector to follow.
	texts string
	// misnamed holds the error of each slot whose name is damaged.
	misnamed map[uint32]error
}

type label struct {
	slot, pathLength, checksumLength uint32
	kind                             names.Kind
	priority                         names.Priority
	flags                            names.Flags
}

// flaw is the text of an error that some slot has, or "".
func (s labels) flaw() string {
	if len(s.misnamed) > 0 {
		return s.misnamed[slices.Min(slices.Collect(maps.Keys(s.misnamed)))].Error()
	}
	if err := s.group.unreadable; err != nil {
		return err.Error()
	}
	return ""
}

// labeller works out the path of the slot that its reader stands at.
type labeller struct {
	*reader
	template  *naming.Template
	allowance *budget
	numberOf  func(row int64) int64
	omitted   *roaring64.Bitmap
	label     label
	texts     []byte // of the group's labels
	// sniffed remembers extensions by the hash of the bytes that gave them, since
	// a dictionary can repeat a value a million times at no cost to the file.
	sniffed map[uint64]string
	head    []byte
}

func (l *labeller) labelGroup(g *group) (labels, error) {
	if err := g.survey(l.reader, l.allowance); err != nil {
		return labels{}, err
	}
	done := labels{group: g, list: make([]label, 0, min(len(g.slots), 1<<16))}
	l.texts = l.texts[:0]
	plain := l.plainNames(g)
	for i := range g.slots {
		isOmitted := l.omitted != nil && l.omitted.Contains(uint64(l.numberOf(g.rowOf(i))))
		if isOmitted || g.slots[i].isNull() && !g.HoldsTree {
			continue
		}
		var err error
		if name := plain.of(g.rowOf(i)); name != nil {
			l.texts = append(l.texts, name...)
			done.list = append(done.list, label{slot: uint32(i), pathLength: uint32(len(name)), kind: names.File, priority: names.Stored})
			err = plain.spend(l.allowance, len(name))
		} else {
			l.moveTo(g, i)
			err = l.addLabel(&done)
		}
		if err != nil {
			return labels{}, err
		}
	}
	g.labelled = true
	if g.stale {
		g.saveSlots()
	}
	done.texts = string(l.texts)
	return done, l.allowance.spendName(plain.unspent)
}

// addLabel adds that of the reader's slot, unless it stands for nothing.
func (l *labeller) addLabel(to *labels) error {
	name, err := l.labelSlot()
	if err != nil {
		if err := l.allowance.spendFault(err); err != nil {
			return err
		}
		if to.misnamed == nil {
			to.misnamed = map[uint32]error{}
		}
		to.misnamed[uint32(l.at)] = err
		name = l.labelDamaged()
	}
	if name == "" {
		return nil
	}
	if err := l.allowance.spendName(len(name)); err != nil {
		return err
	}
	checksum, err := l.checksum()
	if err != nil {
		return err
	}
	l.texts = append(append(l.texts, name...), checksum...)
	l.label.slot, l.label.pathLength, l.label.checksumLength = uint32(l.at), uint32(len(name)), uint32(len(checksum))
	to.list = append(to.list, l.label)
	return nil
}

// checksum is what goes into a file's inode number besides its path.
func (l *labeller) checksum() ([]byte, error) {
	if l.label.kind != names.File {
		return nil, nil
	}
	checksum, err := l.field(l.Checksum)
	if err != nil && !isLasting(err) {
		return nil, err
	}
	if len(checksum) > view.MaxName {
		return checksum, l.allowance.spendName(len(checksum))
	}
	return checksum, nil
}

func (l *labeller) rowName() string { return naming.RowName(l.numberOf(l.row)) }

// labelDamaged lists a file whose name is lost, as one that cannot be read, so
// that no copy or backup takes it under the wrong name without an error.
func (l *labeller) labelDamaged() string {
	l.label = label{kind: names.File, priority: names.MadeUp, flags: names.Numbered}
	return l.rowName() + unknownExtension
}

// labelSlot returns "" for a slot that stands for nothing.
func (l *labeller) labelSlot() (string, error) {
	l.label = label{kind: names.File, priority: names.Stored}
	if s := l.slot(); l.HoldsTree && (s.isNull() || s.placement() == filevalue.Unreadable) {
		mode, err := l.field(l.Mode)
		switch kind := (parquet.Entry{Value: mode}).Int() & syscall.S_IFMT; {
		case err != nil:
			return "", err
		case kind == syscall.S_IFDIR:
			l.label.kind = names.Directory
		case kind == syscall.S_IFLNK:
			l.label.kind = names.Symlink
		case s.isNull():
			return "", nil
		}
	}
	if l.template != nil {
		return l.expand()
	}
	return l.name()
}

// name is the slot's path without a template.
func (l *labeller) name() (string, error) {
	dir, depth := "", 0
	for _, n := range l.Names {
		if dir != "" && n.MaxRep() < len(l.Lists) {
			break
		}
		name, err := l.storedName(n)
		switch {
		case err != nil:
			return "", err
		case name == "":
		case n.MaxRep() == len(l.Lists):
			return naming.Join(dir, name), nil
		default:
			dir, depth = name, n.MaxRep()
		}
	}
	if dir == "" && l.URI != nil && !l.IsMapValue() {
		if name, err := l.storedName(l.URI); name != "" || err != nil {
			return name, err
		}
	}
	if dir == "" {
		dir = l.rowName()
		l.label.flags |= names.Numbered
	}
	return l.nameByPosition(dir, depth)
}

// nameByPosition adds a number or a key for each list or map below a depth.
func (l *labeller) nameByPosition(name string, depth int) (string, error) {
	l.label.priority = names.MadeUp
	for ; depth < len(l.Lists); depth++ {
		part := naming.RowName(int64(l.ordinals[depth+1]))
		l.label.priority = names.MadeUp
		if pair := l.Lists[depth]; celltext.HasScalarKey(pair) && !l.file.layout.HoldsPayload(pair.Children[0]) {
			key, err := l.text(pair.Children[0])
			if err != nil {
				return "", err
			}
			part, l.label.priority = naming.SafeComponent(key), names.Stored
			if part != key {
				l.label.flags |= names.Altered
			}
		} else {
			l.label.flags |= names.Positional
		}
		name += "/" + part
	}
	if l.label.priority == names.Stored || l.label.kind != names.File {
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
	return string(l.file.Classes().AppendText(nil, n, value)), nil
}

// storedName returns the safe form of the name in a column, or "".
func (l *labeller) storedName(n *parquet.Node) (string, error) {
	name, err := l.text(n)
	if err != nil {
		return "", err
	}
	if n == l.TreePath {
		raw, err := l.text(l.RawPath)
		name = cmp.Or(raw, name)
		if err != nil || isClean(name) || name == "." && l.label.kind == names.Directory {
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
		l.label.flags |= names.Altered
	}
	if safe != "" && l.IsAudio() && l.slot().isStored() && n.MaxRep() == len(l.Lists) {
		return naming.Safe(naming.Stem(safe) + waveExtension), nil // whatever it was decoded from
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
	if s.placement() == filevalue.Unreadable {
		return unknownExtension, nil
	}
	if l.IsAudio() && s.isStored() {
		return waveExtension, nil
	}
	contentType, err := l.text(l.ContentType)
	if extension := naming.Extension(contentType); extension != "" || err != nil {
		return extension, err
	}
	if !s.isStored() {
		reference, err := l.text(cmp.Or(l.URI, l.Path))
		return cmp.Or(naming.Extension(naming.TypeByName(naming.Safe(reference))), unknownExtension), err
	}
	s.needsExtension = true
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
		_, extension = sniff(l.head)
		if len(l.sniffed) < remembered {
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
	name = naming.Safe(name)
	if name == "" && failure == nil {
		return l.name()
	}
	l.label.flags |= names.Templated
	return name, failure
}

func (l *labeller) templateField(field string) (string, error) {
	switch field {
	case "row":
		l.label.flags |= names.Numbered
		return l.rowName(), nil
	case "name":
		return l.name()
	case "stem":
		if l.file.layout.IsBuiltIn(field) {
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
	value, err := l.text(l.Fields[field])
	return naming.SafeComponent(value), err
}

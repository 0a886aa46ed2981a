package foreign

import (
	"bytes"
	"path"
	"strings"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
)

// addRows adds the files of a table, and their sidecars.
func (d *dataset) addRows(p *part) error {
	filtered := *p.table
	filtered.env = d.env
	chosen, err := filtered.newSelections(p.newAllowance())
	if err != nil {
		return err
	}
	for _, column := range p.payloads {
		if p.folders != nil {
			d.nodes[d.folderAt(naming.Join(p.place, column.title), d.env.Options.Where != "")].fixed = true
		}
	}
	for i := range uint32(len(p.entries)) {
		e := &p.entries[i]
		if e.kind != regular {
			continue
		}
		g := p.groupOf(e)
		n := node{role: fileRole, part: p, entry: i, pin: d.pins.find(p.editors[g.file].stored, g.cellOf(int(e.slot)))}
		if n.pin != nil {
			d.addPinned(n)
			continue
		}
		rows, err := chosen.of(g)
		if err == nil {
			row := g.slots[e.slot].row
			n.hidden, err = rows.verdicts != nil && rows.verdicts[row] != shown, rows.undecided[int64(row)]
		}
		if err == nil {
			err = d.addUnpinned(n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *table) newAllowance() *budget {
	var files []*datafile.File
	for _, s := range t.shards {
		files = append(files, s.File)
	}
	return newBudget(t.name, files)
}

func (d *dataset) addPinned(n node) {
	n.path, n.hidden = n.pin.Path, n.pin.Hidden
	owner := d.add(n)
	for i := range n.pin.Sidecars {
		kept := &n.pin.Sidecars[i]
		d.add(node{path: kept.Path, role: sidecarRole, part: n.part, entry: n.entry, number: kept.Number, owner: owner, pin: kept})
	}
}

// addUnpinned gives a file the path that its row asks for. In the first version
// rows compete for paths as in any table. The losers are pinned ever after, so a
// later loser has lost only to a row that is shown elsewhere.
func (d *dataset) addUnpinned(n node) (err error) {
	p, isFirst := n.part, d.state == nil
	inTable, isDisplaced := p.path(n.entry), p.isDisplaced(n.entry)
	if isDisplaced && !isFirst {
		if inTable, err = p.wantedPath(n.entry); err != nil {
			return err
		}
	}
	n.path, n.unsteady = naming.Join(p.place, inTable), isDisplaced
	owner := d.add(n)
	for number := 0; number < len(d.sidecars) && !n.hidden; number++ {
		id := sidecarID{n.entry, number}
		if exists, err := p.exists(id); err != nil {
			return err
		} else if !exists {
			continue
		}
		s := node{path: d.sidecarPath(n.path, number), role: sidecarRole, part: p, entry: n.entry, number: number, owner: owner}
		if name, isContested := p.names[id]; isContested && isFirst {
			s.path, d.nodes[owner].unsteady = path.Join(path.Dir(n.path), name), true
		}
		if isDisplaced && !isFirst && d.sidecars[number].Column == "" {
			line, err := d.readAll(&s)
			if err != nil {
				return err
			}
			spell := func(path string) []byte { return celltext.AppendString(nil, []byte(path)) }
			s.pin = &pin{HasContent: true, Content: bytes.Replace(line, spell(p.path(n.entry)), spell(inTable), 1)}
		}
		d.add(s)
	}
	return nil
}

// wantedPath is the one that an entry would have without rivals.
func (t *table) wantedPath(i uint32) (string, error) {
	e := &t.entries[i]
	g := t.groupOf(e)
	l := labeller{reader: g.newReader(), template: t.template, allowance: t.newAllowance(), sniffed: map[uint64]string{}}
	l.moveTo(g, int(e.slot))
	name, err := l.labelSlot(nil)
	return naming.Join(t.path(g.folder), name), err
}

func (d *dataset) sidecarPath(file string, number int) string {
	return naming.Stem(file) + "." + d.sidecars[number].Extension
}

// sidecarShape finds the longest extension of a sidecar that a path ends in.
func (d *dataset) sidecarShape(path string) (stem string, number int, found bool) {
	for i, s := range d.sidecars {
		if rest, ends := strings.CutSuffix(path, "."+s.Extension); ends && (!found || len(rest) < len(stem)) {
			stem, number, found = rest, i, true
		}
	}
	return stem, number, found
}

func (d *dataset) add(n node) uint32 {
	parent := d.folderAt(path.Dir(n.path), n.hidden)
	i := uint32(len(d.nodes))
	d.nodes, d.byPath[n.path] = append(d.nodes, n), i
	if !n.hidden {
		d.nodes[parent].children = append(d.nodes[parent].children, i)
	}
	if n.role == sidecarRole {
		d.nodes[n.owner].children = append(d.nodes[n.owner].children, i)
	}
	if n.role == fileRole && d.byStem != nil {
		if first := d.byStem[naming.Stem(n.path)]; first == 0 || d.nodes[first].hidden {
			d.byStem[naming.Stem(n.path)] = i
		}
	}
	return i
}

// folderAt finds or adds a folder. It stays hidden only while all it holds is.
func (d *dataset) folderAt(at string, hidden bool) uint32 {
	i, found := d.byPath[at]
	switch {
	case !found:
		return d.add(node{path: at, hidden: hidden})
	case d.nodes[i].hidden && !hidden:
		parent := d.folderAt(path.Dir(at), false)
		d.nodes[i].hidden, d.nodes[parent].children = false, append(d.nodes[parent].children, i)
	}
	return i
}

// slotOf returns the row's side of a file or a sidecar.
func (n *node) slotOf() (*shardEditor, *group, int) {
	e := &n.part.entries[n.entry]
	g := n.part.groupOf(e)
	return n.part.editors[g.file], g, int(e.slot)
}

// home is the path that a file's columns were last made to agree with.
func (n *node) home() string {
	if n.pin != nil && n.pin.Home != "" {
		return n.pin.Home
	}
	return n.path
}

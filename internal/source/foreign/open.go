// Package foreign shows tables from other writers as a tree, and edits them.
//
// Such a table has no tree of its own: its names may be missing, repeated or
// unsafe, and it does not store its values' lengths. So [Open] does all that
// decides a name, in four steps, and leaves the rest until it is asked for.
//
//	select   rows that are deleted, or that --where rejects, are set aside
//	survey   the other rows of each payload column become slots, one per entry
//	label    each slot that is not null asks for a path
//	settle   the hierarchy gives every path to one entry, and renames the others
//
// Lengths are measured on the first stat. Where that means decoding, a row
// group's slots are kept in an index on disk for the next process. Sidecars are
// made from their rows when they are listed or read.
//
// [OpenIndexed] takes the same steps for a large table a few shards at a time, and
// saves the result as a name index, which this process and later ones search in place.
//
// [OpenEditable] adds the way back: a plan turns edits of the tree into changes
// to rows, and overrides carry whatever the table shows but cannot store.
package foreign

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/task"
)

// dirMode lets the owner write, so that a copy of a directory can be deleted.
const dirMode = 0o755

// table is a datafile.Tree. Once it is open, only the sizes in its slots change.
type table struct {
	hierarchy
	// indexed is nil unless it stands in for the hierarchy, the shards and the groups.
	indexed *indexed

	env  *datafile.Env
	name string // for messages

	shards   []*shard
	sidecars []Sidecar
	payloads []*payload
	groups   []*group
	template *naming.Template // nil without --name
	metadata *metadata        // nil without --metadata
	// folders holds the directory of each payload column, if there are several.
	folders map[string]uint32
	// hasTreeColumns is set if some file has the columns of our own tables.
	hasTreeColumns bool
	holders        *holders // nil unless it has a payload group like ours
	// repeatsDirectory is set if two rows stand for one directory.
	repeatsDirectory bool

	// mtime and fileMode go to whatever has none of its own.
	mtime    time.Time
	fileMode uint32
}

// Open loads the names of files that are merged in the order given.
func Open(env *datafile.Env, files []*datafile.File, at datafile.Place) (datafile.Tree, error) {
	t, err := open(env, files, at)
	switch {
	case err != nil:
		return nil, err
	case t.sidecars != nil:
		return withSidecars(t), nil
	}
	return t, nil
}

func newTable(env *datafile.Env, name string) *table {
	return &table{env: env, name: name, mtime: time.Unix(0, 0), fileMode: 0o444}
}

func tableName(first string, shards int) string {
	if shards > 1 {
		return fmt.Sprintf("%s (with %d more shards)", first, shards-1)
	}
	return first
}

func open(env *datafile.Env, files []*datafile.File, at datafile.Place) (*table, error) {
	t := newTable(env, "")
	if len(files) > 0 {
		t.name = tableName(files[0].Name(), len(files))
	}
	var err error
	if t.sidecars, err = ParseSidecars(env.Options.Sidecars); err != nil {
		return nil, err
	}
	if err := t.findPayloads(files); err != nil {
		return nil, err
	}
	allowance := newBudget(t.name, files)
	var rows int64
	for _, g := range t.groups {
		if err := allowance.spendEntries(g.Rows); err != nil {
			return nil, err
		}
		rows += g.Rows
	}
	t.hierarchy = newHierarchy(min(rows, allowance.size), at.Taken)
	if err := t.addEntries(allowance); err != nil {
		return nil, err
	}
	if env.Options.Metadata {
		var times []time.Time
		for _, s := range t.shards {
			times = append(times, s.modTime())
		}
		t.metadata = t.newMetadata(allowance.size, times)
		t.add(entry{kind: metadataFile, claim: madeUp}, metadataName)
		t.metadata.entries = len(t.entries)
	}
	t.settle(t.tableRow)
	if env.Options.Where != "" {
		t.hideRivals()
	}
	t.listChildren()
	if err := t.numberInodes(at.Path); err != nil {
		return nil, err
	}
	t.report()
	return t, nil
}

// workers is how many row groups are decoded at once.
func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// labelEach labels some groups in parallel.
func labelEach(groups []*group, chosen selections, label func(*group, *selection) (labels, error)) ([]labels, error) {
	labelled, failures := make([]labels, len(groups)), make([]error, len(groups))
	var jobs task.Group
	jobs.SetLimit(workers())
	for i, g := range groups {
		jobs.Go(func() error {
			var rows *selection
			if rows, failures[i] = chosen.of(g); failures[i] == nil {
				labelled[i], failures[i] = label(g, rows)
			}
			return nil
		})
	}
	// Each error but a panic is kept in its place, so that the first is always the same.
	return labelled, cmp.Or(jobs.Wait(), cmp.Or(failures...))
}

func (t *table) addBatch(groups []*group, chosen selections, allowance *budget) error {
	own, err := labelEach(groups, chosen, func(g *group, rows *selection) (labels, error) { return t.labelGroup(g, rows, allowance) })
	if err != nil {
		return err
	}
	rivals := make([]labels, len(groups))
	if t.env.Options.Where != "" {
		names := sync.OnceValue(func() *contested { return t.contestedBy(own) })
		rivals, err = labelEach(groups, chosen, func(g *group, rows *selection) (labels, error) { return t.labelRivals(g, rows, names, allowance) })
	}
	for i := 0; i < len(groups) && err == nil; i++ {
		err = t.addMerged(own[i], rivals[i], allowance)
	}
	return err
}

// addEntries labels row groups in parallel, but adds them in order.
func (t *table) addEntries(allowance *budget) error {
	t.addFolders()
	chosen, err := t.newSelections(allowance)
	if err != nil {
		return err
	}
	size := 4 * workers()
	if t.env.Options.Where != "" {
		size += len(t.groups) // rivals are found against all the shown names at once
	}
	for batch := range slices.Chunk(t.groups, size) {
		if err := t.addBatch(batch, chosen, allowance); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) hasFolders() bool {
	return slices.ContainsFunc(t.payloads, func(p *payload) bool { return p.title != t.payloads[0].title })
}

func (t *table) addFolders() {
	if !t.hasFolders() {
		return
	}
	t.folders = map[string]uint32{}
	for _, p := range t.payloads {
		p.folder = t.directoryAt(root, p.title, entry{})
		t.folders[p.title] = p.folder
	}
}

// numberInodes comes last, because a number depends on the settled path.
func (t *table) numberInodes(top string) error {
	var r *reader
	parent, prefix := uint32(root), naming.Join(top, "")
	t.entries[root].ino = naming.Ino(top, nil)
	for i := range t.entries[1:] {
		e := &t.entries[i+1]
		if e.flags&hidden != 0 {
			continue
		}
		if e.parent != parent {
			parent, prefix = e.parent, naming.Join(naming.Join(top, t.path(e.parent)), "")
		}
		var checksum []byte
		if g := t.groupOf(e); e.kind == regular && g.Checksum != nil {
			if r == nil || r.payload != g.payload {
				r = g.newReader()
			}
			r.moveTo(g, int(e.slot))
			var err error
			if checksum, err = r.field(g.Checksum); err != nil && !isLasting(err) {
				return err
			}
		}
		e.ino = naming.Ino(prefix+t.nameOf(e), checksum)
	}
	return nil
}

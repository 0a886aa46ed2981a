// Package foreign shows tables from other writers as a tree, and edits them.
//
// Such a table has no tree of its own: its names may be missing, repeated or
// unsafe, and it does not store its values' lengths. So [Open] does all that
// decides a name, in three steps, and leaves the rest until it is asked for.
//
//	survey   each row group of each payload column becomes slots, one per entry
//	label    each slot that is not null asks for a path
//	settle   the hierarchy gives every path to one entry, and renames the others
//
// Lengths are measured on the first stat. Where that means decoding, a row
// group's slots are kept in an index on disk for the next process.
//
// [OpenEditable] adds the way back: a plan turns edits of the tree into changes
// to rows, and overrides carry whatever the table shows but cannot store.
package foreign

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/task"
)

// dirMode lets the owner write, so that a copy of a directory can be deleted.
const dirMode = 0o755

// table is a datafile.Tree. Once it is open, only the sizes in its slots change.
type table struct {
	hierarchy
	env  *datafile.Env
	name string // for messages

	payloads []*payload
	groups   []*group
	template *naming.Template // nil without --name
	metadata *metadata        // nil without --metadata
	// folders holds the directory of each payload column, if there are several.
	folders map[string]uint32
	// hasTreeColumns is set if some file has the columns of our own tables.
	hasTreeColumns bool
	// repeatsDirectory is set if two rows stand for one directory.
	repeatsDirectory bool

	// mtime and fileMode go to whatever has none of its own.
	mtime      time.Time
	fileMode   uint32
	overrides  *overrides // nil unless the table was edited in this mount
	overrideOf map[uint32]*override
}

// Open loads the names of files that are merged in the order given.
func Open(env *datafile.Env, files []*datafile.File, at datafile.Place) (datafile.Tree, error) {
	return open(env, files, at, nil)
}

func open(env *datafile.Env, files []*datafile.File, at datafile.Place, kept *overrides) (*table, error) {
	t := &table{env: env, mtime: time.Unix(0, 0), fileMode: 0o444, overrides: kept, overrideOf: map[uint32]*override{}}
	if len(files) > 0 {
		t.name = files[0].Name()
	}
	if len(files) > 1 {
		t.name += fmt.Sprintf(" (with %d more shards)", len(files)-1)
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
		t.metadata = &metadata{table: t, owner: cache.NewOwner(), limit: allowance.metadataLimit()}
		t.metadata.entry = t.add(entry{kind: metadataFile, claim: madeUp}, metadataName)
	}
	t.settle(t.tableRow)
	if err := t.numberInodes(at.Path); err != nil {
		return nil, err
	}
	t.report()
	return t, nil
}

// workers is how many row groups are decoded at once.
func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// addEntries labels row groups in parallel, but adds them in order.
func (t *table) addEntries(allowance *budget) error {
	t.addFolders()
	for batch := range slices.Chunk(t.groups, 4*workers()) {
		labelled := make([]labels, len(batch))
		failures := make([]error, len(batch))
		var jobs task.Group
		jobs.SetLimit(workers())
		for i, g := range batch {
			jobs.Go(func() error {
				labelled[i], failures[i] = t.labelGroup(g, allowance)
				return nil
			})
		}
		if err := jobs.Wait(); err != nil { // a panic; other errors are taken in order
			return err
		}
		for i, g := range batch {
			if failures[i] != nil {
				return failures[i]
			}
			if err := t.addLabels(g, labelled[i], allowance); err != nil {
				return err
			}
		}
	}
	if t.overrides != nil {
		t.mtime = t.overrides.Mtime.time()
		for i := range t.overrides.Directories {
			kept := &t.overrides.Directories[i]
			t.overrideOf[t.directoryAt(root, kept.Path, entry{})] = kept
		}
	}
	return nil
}

func (t *table) addFolders() {
	if !slices.ContainsFunc(t.payloads, func(p *payload) bool { return p.title != t.payloads[0].title }) {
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

// report tells the user now what would otherwise surprise them later.
func (t *table) report() {
	const referencesToTry = 4
	var changed, misnamed, tried int
	for i := range t.entries {
		e := &t.entries[i]
		if e.flags&altered != 0 || e.flags&displaced != 0 && e.claim == stored {
			changed++
		}
		if g := t.groupOf(e); e.kind == regular && tried < referencesToTry && g.slots[e.slot].placement() == filevalue.External {
			_, _ = g.size(int(e.slot)) // says which flag to pass, if one is needed
			tried++
		}
	}
	for _, g := range t.groups {
		misnamed += len(g.misnamed)
	}
	if changed > 0 {
		t.env.NotifyOnce("changed names", fmt.Sprintf("%s: %s changed to be safe and unique", t.name, countNames(changed)))
	}
	if misnamed > 0 {
		t.env.NotifyOnce("damaged names", fmt.Sprintf("%s: %s not readable; those files are listed by row number, and reading them fails",
			t.name, countNames(misnamed)))
	}
	if t.metadata != nil {
		if e := &t.entries[t.metadata.entry]; e.flags&displaced != 0 {
			t.env.NotifyOnce("metadata name", fmt.Sprintf("%s has a file called %s, so --metadata writes %s", t.name, metadataName, t.nameOf(e)))
		}
	}
}

func countNames(n int) string {
	if n == 1 {
		return "1 name was"
	}
	return fmt.Sprintf("%d names were", n)
}

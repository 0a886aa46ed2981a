package foreign

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/view"
)

// revision works out what the edits of a dataset's tree mean for its rows.
//
// A commit may come between any two steps of a save, or between the moves of a
// file and of its sidecar. So nothing is given up early: a row waits under an
// editor's backup name, and a sidecar stays with its row wherever it is, until
// another file takes its place.
type revision struct {
	*dataset
	ctx   context.Context
	edits view.Edits

	touched    map[uint32]*item // nil for a node that is removed
	fileEdits  []*fileEdit
	fileEditOf map[uint32]*fileEdit
	loose      []*item
	folders    []*view.Put

	rows map[rowKey]*rowEdit
	// edited holds a shard's own rows that change or go, and arrivals its new ones.
	edited   map[*shardEditor][]int64
	arrivals map[*shardEditor][]*rowEdit
	classes  map[*shardEditor]celltext.Labels // where some are added
	remarks  []string
}

// item is a file of the edited tree.
type item struct {
	path string
	from uint32    // 0 if it is new
	put  *view.Put // nil if it is untouched
	// isUnstored is set if no column has its bytes. valid is as in a pin.
	isUnstored, isStray bool
	valid               []byte
}

// fileEdit is what becomes of a file that has a row, or is to get one.
type fileEdit struct {
	old  uint32 // 0 if it is new
	item *item  // nil if it is removed
	// home is where it last was under a name of the user's own.
	home     string
	placed   placement
	sidecars map[int]*item
	// cleared holds the numbers of the sidecars whose columns become null.
	cleared []int
	row     *rowEdit
}

func (d *dataset) revise(ctx context.Context, edits view.Edits) (*revision, error) {
	r := &revision{
		dataset: d, ctx: ctx, edits: edits, touched: map[uint32]*item{}, fileEditOf: map[uint32]*fileEdit{}, rows: map[rowKey]*rowEdit{},
		edited: map[*shardEditor][]int64{}, arrivals: map[*shardEditor][]*rowEdit{}, classes: map[*shardEditor]celltext.Labels{},
	}
	var free []*item
	for _, id := range edits.Removed {
		if _, err := d.nodeOf(id); err != nil {
			return nil, fmt.Errorf("%s: the edits remove an entry that it does not have: %w", d.name, err)
		}
		r.touched[indexOf(id)] = nil
	}
	for i := range edits.Put {
		it := &item{path: edits.Put[i].Path, put: &edits.Put[i]}
		if it.put.From != 0 {
			if _, err := d.nodeOf(it.put.From); err != nil {
				return nil, fmt.Errorf("%s: the edits change an entry that it does not have: %w", d.name, err)
			}
			it.from = indexOf(it.put.From)
			r.touched[it.from] = it
		}
		if it.put.Attr.Mode&syscall.S_IFMT == syscall.S_IFDIR {
			r.folders = append(r.folders, it.put)
		} else if d.nodes[it.from].role != fileRole {
			free = append(free, it)
		}
	}
	for i := range uint32(len(d.nodes)) {
		_, isTouched := r.touched[i]
		switch n := &d.nodes[i]; {
		case n.role == fileRole && (isTouched || n.home() != n.path):
			r.fileEdit(i)
		case n.role == sidecarRole && (isTouched || n.isStray()):
			r.fileEdit(n.owner)
		case n.role == looseRole && !isTouched:
			free = append(free, r.itemOf(i))
		}
	}
	r.bindSidecars(r.findRows(free))
	return r, r.editRows()
}

func (n *node) isStray() bool { return n.pin != nil && n.pin.Stray }

// itemOf returns nil for a node that is removed.
func (r *revision) itemOf(i uint32) *item {
	if it, isTouched := r.touched[i]; isTouched {
		return it
	}
	return &item{path: r.nodes[i].path, from: i}
}

func (r *revision) fileEdit(i uint32) *fileEdit {
	if r.fileEditOf[i] == nil {
		f := &fileEdit{old: i, item: r.itemOf(i), sidecars: map[int]*item{}}
		if f.home = cmp.Or(r.lastStop(i).Path, r.nodes[i].home()); f.item != nil && !naming.IsLitter(f.item.path) {
			f.home = f.item.path
		}
		r.fileEditOf[i], r.fileEdits = f, append(r.fileEdits, f)
	}
	return r.fileEditOf[i]
}

// lastStop is the last place that a node has left, not counting editors' names.
func (r *revision) lastStop(i uint32) view.Stop {
	for _, stop := range slices.Backward(r.edits.Trails[idOf(i)]) {
		if !naming.IsLitter(stop.Path) {
			return stop
		}
	}
	return view.Stop{}
}

// homeAt is where a file was at some time.
func (r *revision) homeAt(f *fileEdit, t time.Time) string {
	for _, stop := range r.edits.Trails[idOf(f.old)] {
		if stop.Until.After(t) && !naming.IsLitter(stop.Path) {
			return stop.Path
		}
	}
	return f.home
}

// findRows gives rows to files: the row of the file that had the name, or a new
// one. It returns those that get none.
func (r *revision) findRows(free []*item) (rest []*item) {
	vacant := map[string]*fileEdit{}
	for _, f := range r.fileEdits {
		if (f.item == nil || f.item.path != f.home) && (vacant[f.home] == nil || r.nodes[vacant[f.home].old].isAdded()) {
			vacant[f.home] = f
		}
	}
	for _, f := range r.fileEdits {
		// A program's temporary file is new even if a commit has given it a row.
		if n := &r.nodes[f.old]; f.item != nil && n.isAdded() && f.item.path != n.home() {
			if _, _, isSidecar := r.sidecarShape(f.item.path); isSidecar || vacant[f.item.path] != nil {
				free, f.item = append(free, f.item), nil
			}
		}
	}
	for _, it := range free {
		_, _, isSidecar := r.sidecarShape(it.path)
		switch heir := vacant[it.path]; {
		case heir != nil:
			if heir.item != nil {
				rest = append(rest, heir.item)
			}
			heir.item = it
		case isSidecar, naming.IsLitter(it.path), r.nodes[it.from].role == sidecarRole, it.put == nil:
			rest = append(rest, it)
		default:
			r.addRow(it)
		}
	}
	return rest
}

func (r *revision) addRow(it *item) {
	placed, err := r.place(nil, it.path)
	if err == nil {
		err = r.checkContent(placed.to, placed.payload, it)
	}
	if err != nil {
		r.remark(it.path, "is not stored, and lasts only until unmount: %v", err)
		r.loose = append(r.loose, it)
		return
	}
	r.fileEdits = append(r.fileEdits, &fileEdit{item: it, home: it.path, placed: placed, sidecars: map[int]*item{}})
}

// contentOf returns all of an item, whether or not it has changed.
func (r *revision) contentOf(it *item) (outcome, error) {
	put := it.put
	if put == nil {
		attr, err := r.Stat(r.ctx, idOf(it.from))
		if put = (&view.Put{Path: it.path, Attr: attr}); err != nil {
			return outcome{}, err
		}
	}
	switch {
	case put.Content != nil:
		return outcome{put, put.Content}, nil
	case it.from == 0:
		return outcome{put, io.NewSectionReader(nil, 0, 0)}, nil
	}
	return outcome{put, view.Content(r.ctx, r, idOf(it.from), put.Attr.Size)}, nil
}

// checkContent says why a column cannot take an item's bytes. One that cannot be
// read passes, and fails the commit.
func (r *revision) checkContent(e *shardEditor, p *payload, it *item) error {
	if reason := e.abilities[p.number].noBytes; reason != "" {
		return forbid("%s", reason)
	}
	if !p.holdsText() {
		return nil
	}
	if f, err := r.contentOf(it); err == nil {
		if valid, err := isUTF8(f); !valid && err == nil {
			return forbid("the column %s takes UTF-8 text", p.Node.Path())
		}
	}
	return nil
}

// remark notes something for the user, who hears it once the drafts are written.
func (r *revision) remark(path, format string, args ...any) {
	if r.env.Encrypted() { // notices go to a log
		path = "a file"
	}
	r.remarks = append(r.remarks, path+" "+fmt.Sprintf(format, args...))
}

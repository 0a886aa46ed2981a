package foreign

import (
	"cmp"
	"slices"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// candidate is a file that may be a sidecar, and the sidecar that it was or has
// replaced, if any.
type candidate struct {
	*item
	was uint32
}

// bindSidecars decides which row each sidecar belongs to. One that is still with
// its file stays there. Another goes to the file that it now lies beside or,
// failing that, stays with its row. What is left is loose.
func (r *revision) bindSidecars(free []*item) {
	moved := map[string]*fileEdit{}
	for _, f := range r.fileEdits {
		if stem := naming.Stem(f.home); f.item != nil && (moved[stem] == nil || f.old == r.byStem[stem]) {
			moved[stem] = f
		}
	}
	beside := func(c candidate) (*fileEdit, int) {
		stem, number, isSidecar := r.sidecarShape(c.path)
		if i := r.byStem[stem]; isSidecar && moved[stem] == nil && i != 0 && r.fileEditOf[i] == nil && !r.nodes[i].hidden {
			moved[stem] = r.fileEdit(i)
		}
		if !isSidecar || naming.IsLitter(c.path) {
			return nil, 0
		}
		return moved[stem], number
	}
	owner := func(c candidate) (*fileEdit, int) {
		if c.was == 0 {
			return nil, 0
		}
		return r.fileEditOf[r.nodes[c.was].owner], r.nodes[c.was].number
	}
	stays := func(c candidate) (*fileEdit, int) {
		if f, number := owner(c); f != nil && r.isInPlace(c.was, c.path, f.home) {
			return f, number
		}
		return nil, 0
	}
	left := r.candidates(free, func(c candidate) { beside(c) })
	for turn, rule := range []func(candidate) (*fileEdit, int){stays, beside, owner} {
		left = slices.DeleteFunc(left, func(c candidate) bool {
			f, number := rule(c)
			if f == nil || f.item == nil || f.sidecars[number] != nil {
				return false
			}
			f.sidecars[number], c.isStray = c.item, turn == 2
			if c.isStray && (c.put != nil || !r.nodes[c.from].isStray()) {
				r.remark(c.path, "is not beside its file; its row keeps the column, and the next mount shows the two together")
			}
			return true
		})
	}
	for _, c := range left {
		r.loose = append(r.loose, c.item)
		switch {
		case c.put == nil && r.nodes[c.from].role == looseRole:
		case naming.IsLitter(c.path):
			r.remark(c.path, "is an editor's or file manager's own, and lasts only until unmount")
		default:
			r.remark(c.path, "is the sidecar of no file, so it is not stored, and lasts only until unmount")
		}
	}
	r.clearSidecars()
}

// candidates adds to the free files the sidecars of every file that is edited.
// visit sees each, and may give more files one.
func (r *revision) candidates(free []*item, visit func(candidate)) (all []candidate) {
	vacated := map[string]uint32{}
	for i, it := range r.touched {
		if n := &r.nodes[i]; n.role == sidecarRole && (it == nil || naming.IsLitter(it.path)) {
			at := r.departure(i).Path
			vacated[at] = max(vacated[at], i)
		}
	}
	for _, it := range free {
		c := candidate{it, vacated[it.path]}
		if r.nodes[it.from].role == sidecarRole {
			c.was = it.from
		}
		visit(c)
		all = append(all, c)
	}
	for next := 0; next < len(r.fileEdits); next++ {
		if r.fileEdits[next].old == 0 {
			continue
		}
		for _, i := range r.nodes[r.fileEdits[next].old].children {
			if _, isTouched := r.touched[i]; !isTouched {
				all = append(all, candidate{r.itemOf(i), i})
				visit(all[len(all)-1])
			}
		}
	}
	// A new file comes before the backup of the one that it replaces.
	slices.SortStableFunc(all, func(a, b candidate) int { return litterRank(a.path) - litterRank(b.path) })
	return all
}

func litterRank(path string) int {
	if naming.IsLitter(path) {
		return 1
	}
	return 0
}

// departure is where and when a sidecar was last seen.
func (r *revision) departure(i uint32) view.Stop {
	stop := r.lastStop(i)
	stop.Path = cmp.Or(stop.Path, r.nodes[i].path)
	return stop
}

// isInPlace reports whether a sidecar at a path is with its file at another. That
// is beside it, or under the name that it was given when two wanted one.
func (r *revision) isInPlace(sidecar uint32, at, file string) bool {
	n := &r.nodes[sidecar]
	return at == r.sidecarPath(file, n.number) || at == n.path && !n.isStray() && file == r.nodes[n.owner].home()
}

// clearSidecars makes a column null if its sidecar was taken from beside its file.
// To remove one that a moved file has left behind is only to tidy up.
func (r *revision) clearSidecars() {
	for _, f := range r.fileEdits {
		if f.old == 0 || f.item == nil {
			continue
		}
		for _, i := range r.nodes[f.old].children {
			n, left := &r.nodes[i], r.departure(i)
			switch it := r.itemOf(i); {
			case f.sidecars[n.number] != nil:
			case r.sidecars[n.number].Column == "":
				r.remark(f.home, "keeps its columns without its JSON sidecar; set them to null there to clear them")
			case (it == nil || it.path != n.path) && r.isInPlace(i, left.Path, r.homeAt(f, left.Until)):
				f.cleared = append(f.cleared, n.number)
			default:
				r.remark(f.home, "keeps its %s, which was not beside it; the next mount shows the two together", r.sidecars[n.number].Column)
			}
		}
	}
}

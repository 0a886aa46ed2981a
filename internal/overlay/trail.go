package overlay

import (
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// A table gives the row of a file that was replaced to the file that replaced it,
// and finds that one at the end of the first one's trail. So the trail goes on
// wherever the new file goes, and whatever replaces it in turn.

// stop is a place that a node has left.
type stop struct {
	place
	until      time.Time
	generation uint64
}

const longestTrail = 16

func (n *node) pass(s stop) {
	n.trail = append(n.trail[max(0, len(n.trail)-longestTrail+1):], s)
}

// leave is for a node that is about to be detached.
func (n *node) leave(t time.Time, generation uint64) {
	first := n
	if n.pass(stop{n.at, t, generation}); n.replaces != nil {
		first = n.replaces
		first.pass(stop{n.at, t, generation})
	}
	if !first.inTable() || n.isDir() || naming.IsLitter(n.at.name) {
		return
	}
	if n.at.dir.lastLeft == nil {
		n.at.dir.lastLeft = map[string]*node{}
	}
	n.at.dir.lastLeft[n.at.name], first.vacancy = first, n.at
}

// arrive is for a node that has been created or attached.
func (n *node) arrive(t time.Time, generation uint64) {
	if !n.inTable() && !n.isDir() && n.replaces == nil {
		if old := n.at.dir.lastLeft[n.at.name]; old != nil && old.vacancy == n.at && (!old.linked() || naming.IsLitter(old.at.name)) {
			n.replaces = old
		}
	}
	if n.replaces != nil {
		n.replaces.pass(stop{n.at, t, generation})
		n.replaces.vacancy = place{}
	}
}

// inheritColumns lets a new file that is saved over another keep the columns that
// were set on that one and are not yet committed, as it keeps the rest of the row.
func inheritColumns(n, replaced *node) []step {
	xattrs := slices.Clone(n.xattrs)
	for _, x := range replaced.xattrs {
		if strings.HasPrefix(x.Name, view.ColumnXattr) && indexOf(xattrs, x.Name) < 0 {
			xattrs = append(xattrs, x)
		}
	}
	if n.inTable() || len(xattrs) == len(n.xattrs) || !xattrsFit(xattrs) {
		return nil
	}
	slices.SortFunc(xattrs, func(a, b view.Xattr) int { return strings.Compare(a.Name, b.Name) })
	return []step{{record{op: opXattrs, value: encodeXattrs(xattrs)}, n, nil}}
}

// needsHistory reports whether a checkpoint, which keeps only the outcome of the
// edits, would leave a recovery unable to tell whose row a file takes.
func (o *Overlay) needsHistory() bool {
	for _, n := range o.nodes {
		if old := n.replaces; old != nil && (old.annotated != 0 || slices.ContainsFunc(old.trail, func(s stop) bool {
			return s.place != old.home && !naming.IsLitter(s.name)
		})) {
			return true
		}
	}
	return false
}

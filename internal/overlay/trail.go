package overlay

import (
	"time"

	"github.com/parquetfs/parquetfs/internal/naming"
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

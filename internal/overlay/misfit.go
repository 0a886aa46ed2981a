package overlay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/view"
)

// A journal is never rewritten to give up an edit: later records undo it. So a replay on
// another writer's version has to get past a record that does not fit there, and judge by
// the outcome. It acts as if the table were still the old one. An entry that has gone gets a
// stand-in, and one that has come is hidden while one of ours has its name. What is left of
// those at the end is a misfit, and nothing is served or committed while there is one.

// The ways not to fit. Each continues a sentence that starts with the path.
const (
	isGone          = "is gone: the other writer removed or moved it"
	isTaken         = "is taken: the other writer has that name too"
	isRefilled      = "was removed, and the other writer has added to it"
	isPartlyWritten = "was changed only in part, and the rest may differ now"
)

// adaptStandIns gives a stand-in the kind that a step takes it for. Binding it did not say.
func adaptStandIns(s step) {
	if s.parent != nil && s.parent.isStandIn && s.parent.altered == 0 {
		s.parent.attr.Mode = syscall.S_IFDIR
	}
	if s.op == opAttr && s.n != nil && s.n.isStandIn && len(s.n.children) == 0 {
		s.n.attr.Mode = s.mode
	}
}

// makeFit takes the node at a step's place, and returns the one that is there afterwards.
func (o *Overlay) makeFit(s step, there *node) *node {
	at, arrives := place{s.parent, s.name}, s.op == opCreate || s.op == opAttach
	switch {
	case s.op == opBind && there == nil && s.parent.inTable() && s.parent.vacated[s.name] == nil:
		n := o.newNode(syscall.S_IFREG)
		n.isStandIn, n.home, n.frozen = true, at, at
		o.remember(n)
		at.fill(n)
		return n
	case there == nil || !arrives:
		return there
	case there.isStandIn && o.isIdle(there): // the step was made to the new version
		o.forgetStandIn(there)
		return nil
	case there.isStandIn || there.at != there.home || o.dirty(there.changed) || len(there.children) > 0 || there.of != nil || len(there.aliases) > 0:
		return there
	}
	// It is read from the table again once the name is free.
	o.contested = append(o.contested, at)
	o.discard(there)
	delete(at.dir.children, at.name)
	return nil
}

// isIdle reports whether no edit is left to a stand-in, or to anything in it.
func (o *Overlay) isIdle(n *node) bool {
	for _, child := range n.children {
		if !child.isStandIn || !o.isIdle(child) {
			return false
		}
	}
	return n.at == n.home && len(n.vacated) == 0 && (n.isDir() || n.altered == 0)
}

func (o *Overlay) forgetStandIn(n *node) {
	for _, child := range n.children {
		o.forgetStandIn(child)
	}
	if n.isDir() {
		n.at.dir.attr.Links = 1 // which stands for unknown
	}
	o.discard(n)
	delete(n.at.dir.children, n.at.name)
	n.left, n.at, n.home = n.at, place{}, place{}
}

func (o *Overlay) addMisfit(at, message string) {
	o.misfits = append(o.misfits, change.Problem{Path: at, Message: message})
}

func (o *Overlay) findTakenNames() {
	for _, at := range o.contested {
		// Later records may have moved or removed their entry itself.
		if ours := at.dir.children[at.name]; ours != nil && ours.home != at && at.dir.vacated[at.name] == nil {
			o.addMisfit(at.lastPath(), isTaken)
		}
	}
	o.contested = nil
}

// findGone drops the stand-ins that no edit needs, and notes the others.
func (o *Overlay) findGone() {
	for _, n := range slices.Collect(maps.Values(o.nodes)) {
		if n.isStandIn && n.linked() && o.isIdle(n) {
			o.forgetStandIn(n)
		}
	}
	for _, n := range o.nodes {
		holdsOthers := slices.ContainsFunc(slices.Collect(maps.Values(n.children)), func(child *node) bool { return !child.isStandIn })
		// A directory that holds only stand-ins leaves it to them.
		if n.isStandIn && (!n.isDir() || n.at != n.home || holdsOthers) {
			o.addMisfit(n.homePath(), isGone)
		}
	}
}

// findPartlyWritten is for edits that go to someone else's version.
func (o *Overlay) findPartlyWritten() {
	for _, n := range o.dirtyNodes() {
		if n.kind() == syscall.S_IFREG && n.rewritten != 0 && n.kept > 0 {
			o.addMisfit(n.at.path(), isPartlyWritten)
		}
	}
}

// sortedMisfits has one for each path.
func (o *Overlay) sortedMisfits() []change.Problem {
	sorted := slices.SortedStableFunc(slices.Values(o.misfits), func(a, b change.Problem) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(sorted, func(a, b change.Problem) bool { return a.Path == b.Path })
}

// misfitProblems is for Status.
func (o *Overlay) misfitProblems() []change.Problem {
	problems := o.sortedMisfits()
	for i := range problems {
		problems[i].Message += "; put the old version back"
	}
	return problems
}

// errMisfits names the first, and the ways out. On the journal's own version, one is damage.
func (o *Overlay) errMisfits(reapplies bool) error {
	misfits, name := o.sortedMisfits(), naming.ShellWord(o.name)
	first, others := misfits[0], ""
	if !reapplies {
		return o.unrecoverable(corrupt.Errorf("%s: an edit to %s does not fit the table", o.journal.dir, o.mention(first.Path)))
	}
	if len(misfits) > 1 || o.config.Secret != nil {
		others = fmt.Sprintf(" `parquetfs status %s` lists those that do not fit (%d).", name, len(misfits))
	}
	return fmt.Errorf("the edits cannot be applied to the new version of %s, because %s %s. They are all kept in %s.%s "+
		"To give up that one and store the rest, run %s and then %v. To keep it, put the old version back and commit",
		o.name, o.mention(first.Path), first.Message, o.staging.dir, others, o.discardCommand(first.Path), setting.Reapply.In("commit", name))
}

// discardMisfits takes no other path. Which edits go with that one would take a preview
// to tell, and a tree with a misfit has none.
func (o *Overlay) discardMisfits(ctx context.Context, paths []string) (Stale, error) {
	for _, at := range paths {
		if !slices.ContainsFunc(o.misfits, func(p change.Problem) bool { return p.Path == at }) {
			return Stale{}, fmt.Errorf("nothing was discarded: before %s, give up the edits that do not fit the new version; `parquetfs status %s` lists them",
				at, naming.ShellWord(o.name))
		}
	}
	return o.discardPaths(ctx, paths, &view.Preview{})
}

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

// Merging is replaying a journal on another writer's version of the table.
//
// A journal is never rewritten to give up an edit: later records undo it. So a record that
// does not fit the new version cannot end the replay, and only the outcome is judged. The
// replay acts as if the table were still the old one. An entry that the other writer has
// removed gets a placeholder, and one that they have added is hidden while one of ours has
// its name. Whichever of those is left at the end is a merge conflict, and nothing is served
// or committed while there is one.

// The kinds of merge conflict. Each continues a sentence that starts with the path.
const (
	isGone          = "is gone: the other writer removed or moved it"
	isTaken         = "is taken: the other writer has that name too"
	isRefilled      = "was removed, and the other writer has added to it"
	isPartlyWritten = "was changed only in part, and the other writer may have changed the rest"
)

// adaptPlaceholders gives a placeholder the kind that a step takes it for. Binding it did not say.
func adaptPlaceholders(s step) {
	if s.parent != nil && s.parent.isPlaceholder && s.parent.altered == 0 {
		s.parent.attr.Mode = syscall.S_IFDIR
	}
	if s.op == opAttr && s.n != nil && s.n.isPlaceholder && len(s.n.children) == 0 {
		s.n.attr.Mode = s.mode
	}
}

// makeFit takes the node at a step's place, and returns the one that is there afterwards.
func (o *Overlay) makeFit(s step, there *node) *node {
	at, arrives := place{s.parent, s.name}, s.op == opCreate || s.op == opAttach
	switch {
	case s.op == opBind && there == nil && s.parent.inTable() && s.parent.vacated[s.name] == nil:
		n := o.newNode(syscall.S_IFREG)
		n.isPlaceholder, n.home, n.frozen = true, at, at
		o.remember(n)
		at.fill(n)
		return n
	case there == nil || !arrives:
		return there
	case there.isPlaceholder && o.isIdle(there): // the step was made to the new version
		o.forgetPlaceholder(there)
		return nil
	case !o.isOnlyTheirs(there):
		return there
	}
	// The other writer's entry is hidden. It is read from the table again once the name is free.
	o.contested = append(o.contested, at)
	o.discard(there)
	delete(at.dir.children, at.name)
	return nil
}

// isOnlyTheirs reports whether a node is just what the table has, with no edit that depends on it.
func (o *Overlay) isOnlyTheirs(n *node) bool {
	hasLinks := n.of != nil || len(n.aliases) > 0
	return !n.isPlaceholder && n.at == n.home && !o.dirty(n.changed) && len(n.children) == 0 && !hasLinks
}

// isIdle reports whether no edit is left to a placeholder, or to anything in it.
func (o *Overlay) isIdle(n *node) bool {
	for _, child := range n.children {
		if !child.isPlaceholder || !o.isIdle(child) {
			return false
		}
	}
	return n.at == n.home && len(n.vacated) == 0 && (n.isDir() || n.altered == 0)
}

func (o *Overlay) forgetPlaceholder(n *node) {
	for _, child := range n.children {
		o.forgetPlaceholder(child)
	}
	if n.isDir() {
		n.at.dir.attr.Links = 1 // which stands for unknown
	}
	o.discard(n)
	delete(n.at.dir.children, n.at.name)
	n.left, n.at, n.home = n.at, place{}, place{}
}

func (o *Overlay) addMergeConflict(at, message string) {
	o.mergeConflicts = append(o.mergeConflicts, change.Problem{Path: at, Message: message})
}

func (o *Overlay) findTakenNames() {
	for _, at := range o.contested {
		// Later records may have moved or removed their entry itself.
		if ours := at.dir.children[at.name]; ours != nil && ours.home != at && at.dir.vacated[at.name] == nil {
			o.addMergeConflict(at.lastPath(), isTaken)
		}
	}
	o.contested = nil
}

// findGone drops the placeholders that no edit needs, and notes the others.
func (o *Overlay) findGone() {
	for _, n := range slices.Collect(maps.Values(o.nodes)) {
		if n.isPlaceholder && n.linked() && o.isIdle(n) {
			o.forgetPlaceholder(n)
		}
	}
	for _, n := range o.nodes {
		holdsOthers := slices.ContainsFunc(slices.Collect(maps.Values(n.children)), func(child *node) bool { return !child.isPlaceholder })
		// A directory that holds only placeholders leaves it to them.
		if n.isPlaceholder && (!n.isDir() || n.at != n.home || holdsOthers) {
			o.addMergeConflict(n.homePath(), isGone)
		}
	}
}

// findPartlyWritten is for edits that go to someone else's version.
func (o *Overlay) findPartlyWritten() {
	for _, n := range o.dirtyNodes() {
		if n.kind() == syscall.S_IFREG && n.rewritten != 0 && n.kept > 0 {
			o.addMergeConflict(n.at.path(), isPartlyWritten)
		}
	}
}

// sortedMergeConflicts has one for each path.
func (o *Overlay) sortedMergeConflicts() []change.Problem {
	sorted := slices.SortedStableFunc(slices.Values(o.mergeConflicts), func(a, b change.Problem) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(sorted, func(a, b change.Problem) bool { return a.Path == b.Path })
}

// mergeProblems is for Status.
func (o *Overlay) mergeProblems() []change.Problem {
	problems := o.sortedMergeConflicts()
	for i := range problems {
		problems[i].Message += "; put the old version back"
	}
	return problems
}

// errMergeConflicts names the first, and the ways out. On the journal's own version, one is damage.
func (o *Overlay) errMergeConflicts(reapplies bool) error {
	conflicts, name := o.sortedMergeConflicts(), naming.ShellWord(o.name)
	first, others := conflicts[0], ""
	if !reapplies {
		return o.unrecoverable(corrupt.Errorf("%s: an edit to %s does not fit the table", o.journal.dir, o.mention(first.Path)))
	}
	if len(conflicts) > 1 || o.config.Secret != nil {
		others = fmt.Sprintf(" `parquetfs status %s` lists every edit that does not fit (%d in all).", name, len(conflicts))
	}
	return fmt.Errorf("the edits cannot be applied to the new version of %s, because %s %s. They are all kept in %s.%s "+
		"To give up that one and store the rest, run %s and then %v. To keep it, put the old version back and commit",
		o.name, o.mention(first.Path), first.Message, o.staging.dir, others, o.discardCommand(first.Path), setting.Reapply.In("commit", name))
}

// discardMergeConflicts takes no other path. Which edits go with that one would take a preview
// to tell, and a tree with a merge conflict has none.
func (o *Overlay) discardMergeConflicts(ctx context.Context, paths []string) (Stale, error) {
	for _, at := range paths {
		if !slices.ContainsFunc(o.mergeConflicts, func(p change.Problem) bool { return p.Path == at }) {
			return Stale{}, fmt.Errorf("nothing was discarded: before %s, give up the edits that do not fit the new version; `parquetfs status %s` lists them",
				at, naming.ShellWord(o.name))
		}
	}
	return o.discardPaths(ctx, paths, &view.Preview{})
}

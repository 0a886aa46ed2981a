package overlay

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/view"
)

// A file with several names is one node, at whichever of them was loaded first. It
// has the attributes, the bytes and the ID that callers know. Each other name is an
// alias: a node that has only a place, and that never moves. Most are in the table
// alone, like any entry that nobody is editing.
//
// The file's node keeps a name for as long as the file has one. When its own is
// removed, it first swaps places with an alias. Nobody can tell, since
// the rows of hard links are alike.

// maxLinks is that of ext4.
const maxLinks = 65000

// file returns the node that has the attributes and the bytes of n.
func (n *node) file() *node {
	if n.of != nil {
		return n.of
	}
	return n
}

func (n *node) hasOtherNames() bool { return !n.isDir() && n.file().attr.Links > 1 }

func link(file *node, p place, number uint64, t time.Time) step {
	return step{record{op: opLink, name: p.name, offset: int64(number), time: t}, file, p.dir}
}

func unlink(file *node, p place, t time.Time) step {
	return step{record{op: opUnlink, name: p.name, time: t}, file, p.dir}
}

// leaving and arriving are detach and attach for a name that may be one of several.
func leaving(n *node, t time.Time) step {
	if n.hasOtherNames() {
		return unlink(n.file(), n.at, t)
	}
	return detach(n, t)
}

func arriving(n *node, p place, t time.Time) step {
	if n.hasOtherNames() {
		return link(n.file(), p, n.file().attr.Link, t)
	}
	return attach(n, p, t)
}

// Link gives a file or a symbolic link a further name. It counts as a Lookup.
func (o *Overlay) Link(id, dir view.ID, name string) (a Attr, err error) {
	err = o.editNode(id, func(file *node) error {
		p, taken, err := o.find(dir, name)
		defer o.release(taken)
		switch {
		case err != nil:
			return err
		case taken != nil:
			return syscall.EEXIST
		case file.isDir():
			return syscall.EPERM
		case !file.linked():
			return syscall.ENOENT
		case file.attr.Links >= maxLinks:
			return syscall.EMLINK
		case p.dir.depth() >= view.MaxDepth:
			return syscall.ENAMETOOLONG
		}
		if err := o.allow(view.Link, file, p); err != nil {
			return err
		}
		// By chance alone, since the table's numbers are not all in memory.
		if err := o.perform(nil, link(file, p, 1+rand.Uint64N(math.MaxInt64), now())); err != nil {
			return err
		}
		file.lookups++
		a = file.stat()
		return nil
	})
	return a, err
}

func (o *Overlay) newAlias(file *node, p place) *node {
	alias := o.newNode(file.kind())
	alias.of = file
	if file.aliases == nil {
		file.aliases = map[*node]struct{}{}
	}
	file.aliases[alias] = struct{}{}
	o.remember(alias)
	p.fill(alias)
	return alias
}

func (o *Overlay) addName(file *node, p place, r record, generation uint64) {
	if file.attr.Link == 0 {
		file.attr.Link, o.byLink[uint64(r.offset)] = uint64(r.offset), file
	}
	file.attr.Links++
	alias := o.newAlias(file, p)
	alias.touch(generation)
	p.dir.count(alias, +1, r.time, generation)
}

func (o *Overlay) dropName(file, name *node, t time.Time, generation uint64) {
	if name == file {
		name = file.anyAlias()
		swapNames(file, name)
	}
	file.attr.Links--
	delete(file.aliases, name)
	o.takeOut(name, t, generation)
	o.discard(name)
}

func (n *node) anyAlias() *node {
	for alias := range n.aliases {
		return alias
	}
	return nil
}

// swapNames has a file and one of its aliases change places. An alias that is in the table also
// gives the file its row, which then need not move.
func swapNames(file, alias *node) {
	if alias.inTable() {
		file.home, alias.home = alias.home, file.home
		file.frozen, alias.frozen = alias.frozen, file.frozen
		file.row, alias.row = alias.row, file.row
	}
	theirs := alias.at
	file.at.fill(alias)
	theirs.fill(file)
	for _, n := range []*node{file, alias} {
		if n.at == n.home {
			delete(n.home.dir.vacated, n.home.name)
		} else if n.inTable() {
			n.vacate()
		}
	}
}

// loadOtherName makes sure that each name, unless nil, can be removed: a file with other names
// needs one of them in memory to swap with. The caller releases
// the nodes that it has visited. A file whose other names are lost to damage is left
// with one.
func (o *Overlay) loadOtherName(names ...*node) (visited []*node, err error) {
	for _, n := range names {
		if n == nil || n.of != nil || !n.hasOtherNames() || len(n.aliases) > 0 {
			continue
		}
		table, row, err := o.locate(n)
		if err != nil {
			return visited, err
		}
		a := o.ask(question{table: table, topic: aboutLinks, row: row})
		if a.err != nil {
			return visited, a.err
		}
		// Start at a random name. If we took the one that `rm` removes next, removing all
		// the names would search once for each.
		first := rand.New(rand.NewPCG(uint64(n.attr.Links), 0)).IntN(max(len(a.paths), 1))
		for i := 0; i < len(a.paths) && len(n.aliases) == 0; i++ {
			last, err := o.atHome(a.paths[(first+i)%len(a.paths)])
			visited = append(visited, last)
			if err != nil && !errors.Is(err, corrupt.Err) {
				return visited, err
			}
		}
		if len(n.aliases) == 0 {
			n.attr.Links = 1
		}
	}
	return visited, nil
}

// atHome loads the entry that has a path in the table, wherever it is now. It returns
// the last node that it has reached.
func (o *Overlay) atHome(path string) (n *node, err error) {
	n = o.nodes[view.Root]
	for name := range strings.SplitSeq(path, "/") {
		next := n.vacated[name]
		if next == nil {
			next, err = o.child(place{n, name})
		}
		if next == nil {
			break
		}
		n = next
	}
	return n, err
}

func (o *Overlay) releaseAll(nodes []*node) {
	for _, n := range nodes {
		o.release(n)
	}
}

// eachName visits the hard links of an entry, but for those whose names are lost.
func eachName(ctx context.Context, table view.Namer, row view.ID, visit func(row view.ID, path string)) error {
	rows, err := table.Names(ctx, row)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if path, err := table.Path(ctx, row); err == nil {
			visit(row, path)
		} else if !errors.Is(err, corrupt.Err) {
			return err
		}
	}
	return nil
}

// linkedPut is the Put of a file that has other names.
type linkedPut struct {
	index   int
	added   []string // the names that the table lacks
	altered bool     // the table's other rows for it are out of date
}

func (n *node) newNames() (paths []string) {
	for alias := range n.aliases {
		if !alias.inTable() {
			paths = append(paths, alias.at.path())
		}
	}
	slices.Sort(paths)
	return paths
}

// putLinks repeats each linkedPut for the other names that need it.
func (s *snapshot) putLinks(ctx context.Context, table view.Table) error {
	carried := map[view.ID]int{}
	for i, put := range s.Put {
		if _, edited := s.edited[put.From]; put.Attr.Link != 0 && !edited {
			carried[put.From] = i
		}
	}
	for _, linked := range s.linked {
		put := s.Put[linked.index]
		for _, path := range linked.added {
			put.Path = path
			s.Put = append(s.Put, put)
		}
		if !linked.altered {
			continue
		}
		err := eachName(ctx, table, put.From, func(row view.ID, path string) {
			if _, edited := s.edited[row]; edited {
				return
			}
			s.Removed = append(s.Removed, row)
			if i, moved := carried[row]; moved {
				put.Path = s.Put[i].Path
				s.Put[i] = put
			} else {
				put.Path = path
				s.Put = append(s.Put, put)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/view"
)

// snapshot is the edits that one commit stores. freeze takes what is in memory.
// complete adds what is in the table afterwards, with the tree unlocked, since
// that may be much, and a steady writer could bring new questions for ever.
type snapshot struct {
	view.Edits
	first  uint64 // the first generation that it lacks
	unread []int  // the Puts that keep the extended attributes of their rows
	moved  []int  // the Puts of the table's directories that have left home
	// edited has the rows that have been removed or have a Put, and says of each
	// whether it is still at home.
	edited map[view.ID]bool
	linked []linkedPut
	// intact has the paths of the Puts that are as the table has them, as after a Discard.
	intact map[string]bool
}

// freeze takes the edits so far, and sends later ones to another segment.
func (o *Overlay) freeze(a *attempt) (*snapshot, error) {
	s, err := o.snapshot(a.ctx, a.watch)
	if err != nil {
		return nil, err
	}
	for n := range o.removed {
		n.frozen = place{}
	}
	for _, n := range o.nodes {
		n.frozen, n.frozenKept, n.frozenData = n.at, n.attr.Size, n.data()
	}
	o.journal.frozen, o.attempt = true, a
	return s, nil
}

// snapshot takes the edits so far. watch gives the reader of each edited file.
func (o *Overlay) snapshot(ctx context.Context, watch func(*node, *content) io.ReaderAt) (*snapshot, error) {
	dirty := o.dirtyNodes()
	for _, n := range slices.AppendSeq(slices.Clip(dirty), maps.Keys(o.removed)) {
		if _, _, err := o.locate(n); isFailure(err) {
			return nil, err
		}
		if n.damage != nil && n.linked() && n.restoredAt == 0 {
			return nil, fmt.Errorf("a file was damaged after it was edited (%w); remove it or replace all of it", corrupt.WithoutRestore(n.damage))
		}
	}
	if err := o.unanswered(); err != nil {
		return nil, err
	}
	s := &snapshot{first: o.journal.next, edited: map[view.ID]bool{}, intact: map[string]bool{}}
	for n := range o.removed {
		if n.row != 0 {
			s.Removed, s.edited[n.row] = append(s.Removed, n.row), false
		}
	}
	slices.Sort(s.Removed)
	s.History = o.steps(ctx)
	dirty = slices.DeleteFunc(dirty, func(n *node) bool { return n.of != nil || n.damage != nil })
	// In the order of creation, which a table may keep for new rows.
	slices.SortFunc(dirty, func(a, b *node) int { return cmp.Compare(a.id, b.id) })
	s.Put = make([]view.Put, len(dirty))
	for i, n := range dirty {
		put := view.Put{File: view.FileKey(n.id), Path: n.at.path(), From: n.row, Attr: n.attr, Target: n.target, Xattrs: n.xattrs}
		if n.inTable() {
			s.edited[n.row] = n.at == n.home
			if n.restoredAt != 0 && !o.dirty(n.altered) && n.homePath() == put.Path {
				s.intact[put.Path] = true
			}
			if n.annotated == 0 {
				s.unread = append(s.unread, i)
			}
			if n.isDir() && n.at != n.home {
				s.moved = append(s.moved, i)
			}
		}
		if n.kind() == syscall.S_IFREG && o.dirty(n.rewritten) {
			c := n.content()
			c.ctx, c.table, c.row = ctx, o.table, n.row
			put.Content, put.Unchanged = watch(n, c), c.unchanged()
		}
		if n.hasOtherNames() {
			s.linked = append(s.linked, linkedPut{i, n.newNames(), n.inTable() && o.dirty(n.altered)})
		} else {
			put.Attr.Link = 0
		}
		s.Put[i] = put
	}
	return s, nil
}

// thaw lets the last segment go on after a commit has come to nothing. On a
// full disk there may be no space to start another.
func (o *Overlay) thaw() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.journal.frozen = false
}

func (s *snapshot) complete(ctx context.Context, table view.Table) (err error) {
	for _, i := range s.moved {
		if err := s.carry(ctx, table, s.Put[i].From, s.Put[i].Path); errors.Is(err, corrupt.Err) {
			return fmt.Errorf("a renamed directory holds damage (%w); remove the damaged files, or give it its old name back", corrupt.WithoutRestore(err))
		} else if err != nil {
			return err
		}
	}
	for _, i := range s.unread {
		put := &s.Put[i]
		put.Xattrs, err = table.Xattrs(ctx, put.From)
		if errors.Is(err, corrupt.Err) {
			put.Xattrs, put.XattrsLost = nil, true
		} else if err != nil {
			return err
		}
	}
	for i, put := range s.Put {
		if put.Attr.Mode&syscall.S_IFMT == syscall.S_IFLNK && put.Target == "" {
			s.Put[i].Target, err = table.Readlink(ctx, put.From)
			if err != nil {
				return err
			}
		}
	}
	return s.putLinks(ctx, table)
}

// carry puts the entries that have gone along with a directory to its new path.
func (s *snapshot) carry(ctx context.Context, table view.Tree, dir view.ID, to string) (err error) {
	listErr := table.List(ctx, dir, 0, func(e view.Entry) bool {
		atHome, edited := s.edited[e.ID]
		if edited && !atHome {
			return true
		}
		put := view.Put{Path: path.Join(to, e.Name), From: e.ID}
		err = ctx.Err()
		if err == nil && !edited {
			put.Attr, err = table.Stat(ctx, e.ID)
			s.unread, s.Put = append(s.unread, len(s.Put)), append(s.Put, put)
		}
		if err == nil && e.Type == syscall.S_IFDIR {
			err = s.carry(ctx, table, e.ID, put.Path)
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	return unlessComplete(listErr)
}

// Package treediff finds what differs between two trees.
//
// It walks both, and forgets each file that has the same path, content and columns in
// each. The rest are then matched with each other, by content and by position, which
// finds renames and tells a row that has merely got another number from one that has
// changed. So memory grows with the differences, and not with the trees.
package treediff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Source is a tree that knows its stored checksums, and which modes are its own. If it
// has the method Rows of a source.Source, the columns of its files are compared too.
type Source interface {
	view.Tree
	Checksum(context.Context, view.ID) (string, error)
	StoresMode(view.ID) bool
}

// side is one of the two trees.
type side struct {
	Source
	rows source.RowReader // may be nil
	// differing holds, in the order of the walk, what the other tree lacks or has otherwise.
	differing []*entry
	ranks     map[string]int // by series
}

func newSide(tree Source) *side {
	s := &side{Source: tree, ranks: map[string]int{}}
	if table, ok := tree.(interface{ Rows() source.RowReader }); ok {
		s.rows = table.Rows()
	}
	return s
}

type comparison struct {
	change.Set
	before, after *side
	problem       func(error)
	hasProblems   bool
	left, right   []byte
}

// Compare returns the changes from before to after, in the order of their paths. problem
// hears of each entry that could not be compared, which is then left out.
func Compare(ctx context.Context, before, after Source, problem func(error)) (change.Set, error) {
	const bufferSize = 256 << 10
	c := comparison{before: newSide(before), after: newSide(after), problem: problem, left: make([]byte, bufferSize), right: make([]byte, bufferSize)}
	c.directory(ctx, ".", view.Root, view.Root)
	c.match(ctx)
	for _, was := range c.before.differing {
		if was.partner == nil {
			c.Changes = append(c.Changes, change.Change{Kind: change.Removed, Path: was.path, Type: was.kind})
		}
	}
	for _, is := range c.after.differing {
		if is.partner == nil {
			c.Changes = append(c.Changes, change.Change{Kind: change.Added, Path: is.path, Type: is.kind, Cells: newCells(is)})
			continue
		}
		same, err := c.sameContent(ctx, is.partner, is)
		if err == nil {
			err = c.report(ctx, is.partner, is, same)
		}
		c.note(ctx, is.path, err)
	}
	if c.before.rows != nil && c.after.rows != nil && !c.hasProblems { // or the walk may have missed rows that have files
		c.note(ctx, ".", c.compareFileless(ctx))
	}
	slices.SortStableFunc(c.Changes, func(a, b change.Change) int { return comparePaths(a.Path, b.Path) })
	return c.Set, ctx.Err()
}

// comparePaths puts what a directory holds right after it.
func comparePaths(a, b string) int {
	return strings.Compare(strings.ReplaceAll(a, "/", "\x00"), strings.ReplaceAll(b, "/", "\x00"))
}

// note passes on an error that may be nil.
func (c *comparison) note(ctx context.Context, name string, err error) {
	if err != nil && ctx.Err() == nil {
		c.hasProblems = true
		c.problem(fmt.Errorf("%s: %w", name, err))
	}
}

// directory compares two listings. An ID of 0 stands for an empty one.
func (c *comparison) directory(ctx context.Context, name string, before, after view.ID) {
	was, errBefore := list(ctx, c.before, before)
	is, errAfter := list(ctx, c.after, after)
	c.note(ctx, name, cmp.Or(errBefore, errAfter))
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(names)
	for _, child := range slices.Compact(names) {
		if ctx.Err() != nil {
			return
		}
		old, now := was[child], is[child]
		// A name that a short listing lacks may be there all the same.
		if old.ID == 0 && !view.IsComplete(errBefore) || now.ID == 0 && !view.IsComplete(errAfter) {
			continue
		}
		child = path.Join(name, child)
		c.note(ctx, child, c.visit(ctx, child, old, now))
		if old.Type == syscall.S_IFDIR || now.Type == syscall.S_IFDIR {
			c.directory(ctx, child, directoryID(old), directoryID(now))
		}
	}
}

func directoryID(e view.Entry) view.ID {
	if e.Type != syscall.S_IFDIR {
		return 0
	}
	return e.ID
}

func list(ctx context.Context, tree view.Tree, dir view.ID) (map[string]view.Entry, error) {
	entries := map[string]view.Entry{}
	if dir == 0 {
		return entries, nil
	}
	err := tree.List(ctx, dir, 0, func(e view.Entry) bool {
		entries[e.Name] = e
		return true
	})
	return entries, err
}

// visit compares what has one name. The zero Entry stands for nothing.
func (c *comparison) visit(ctx context.Context, name string, old, now view.Entry) error {
	was, errBefore := c.before.load(ctx, name, old)
	is, errAfter := c.after.load(ctx, name, now)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return err
	}
	if c.before.rows != nil && c.after.rows != nil { // the cells say what their sidecars would
		was, is = unlessSidecar(was), unlessSidecar(is)
	}
	if was != nil && is != nil && was.kind == is.kind {
		same, err := c.sameContent(ctx, was, is)
		if err != nil {
			return err
		}
		mayBeAnotherRow := (was.Numbered || is.Numbered) && changedCells(was, is) != nil
		if same && !mayBeAnotherRow {
			return c.report(ctx, was, is, true)
		}
	}
	if was != nil {
		c.before.differing = append(c.before.differing, was)
	}
	if is != nil {
		c.after.differing = append(c.after.differing, is)
	}
	return nil
}

func unlessSidecar(e *entry) *entry {
	if e != nil && e.IsSidecar {
		return nil
	}
	return e
}

// load gives nil for the zero Entry.
func (s *side) load(ctx context.Context, name string, listed view.Entry) (e *entry, err error) {
	if listed.ID == 0 {
		return nil, nil
	}
	e = &entry{tree: s.Source, id: listed.ID, path: name, kind: listed.Type}
	e.attr, err = s.Stat(ctx, e.id)
	if err == nil && s.rows != nil && e.kind == syscall.S_IFREG {
		e.Row, err = s.rows.Read(ctx, e.id)
	}
	// A directory may have been extracted from a table.
	if e.Numbered || s.rows == nil && rowNumber.MatchString(name) {
		series := e.series()
		e.rank = s.ranks[series]
		s.ranks[series]++
	}
	return e, err
}

// report adds the changes, if any, that made one entry of the other.
func (c *comparison) report(ctx context.Context, was, is *entry, hasSameContent bool) error {
	c.compareColumns(was, is)
	cells := changedCells(was, is)
	add := func(kind change.Kind, from string) {
		c.Changes = append(c.Changes, change.Change{Kind: kind, Path: is.path, From: from, Type: is.kind, Cells: cells})
		cells = nil
	}
	if !sameName(was, is) {
		add(change.Renamed, was.path)
	}
	if !hasSameContent {
		add(change.Modified, "")
		return nil
	}
	same, err := sameAttributes(ctx, was, is)
	if err == nil && !same {
		add(change.Attributes, "")
	}
	if cells != nil {
		add(change.Columns, "")
	}
	return err
}

// compareColumns adds, once, each column that only one of two rows has, and each class that was renamed.
func (c *comparison) compareColumns(was, is *entry) {
	if !was.IsValue || !is.IsValue {
		return
	}
	add := func(kind change.Kind, with, without *entry) {
		for _, cell := range with.Cells {
			column := change.TableChange{Kind: kind, Of: change.Column, Name: cell.Column}
			if _, has := without.cell(cell.Column); !has && !slices.Contains(c.Table, column) {
				c.Table = append(c.Table, column)
			}
		}
	}
	add(change.Removed, was, is)
	add(change.Added, is, was)
	for _, now := range is.Cells {
		old, _ := was.cell(now.Column)
		if class := renamedClass(old, now); class != nil && !slices.Contains(c.Table, *class) {
			c.Table = append(c.Table, *class)
		}
	}
}

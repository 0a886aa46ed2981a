package packed

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/naming"
)

// sortKey is a row's path and raw_path. raw is empty for a name that is UTF-8.
type sortKey struct{ path, raw string }

func keyOf(exact string) sortKey {
	if utf8.ValidString(exact) {
		return sortKey{path: exact}
	}
	return sortKey{naming.Escape(exact), exact}
}

func (k sortKey) exact() string { return cmp.Or(k.raw, k.path) }

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(strings.Compare(k.path, other.path), strings.Compare(k.raw, other.raw))
}

// Item is an entry of a tree that is walked. Node is the walker's own handle.
type Item[Node any] struct {
	Path  string
	IsDir bool
	Node  Node
}

// Walk visits a tree in the order of a table's rows, holding only the
// directories on the way to one entry. list returns what is in a directory.
func Walk[Node any](root Node, list func(dir Item[Node]) ([]Item[Node], error), visit func(Item[Node]) error) error {
	top := Item[Node]{Path: ".", IsDir: true, Node: root}
	return walk([]Item[Node]{top}, []Item[Node]{top}, list, visit)
}

// walk takes several directories because names that differ can be escaped
// alike, and then what is in them interleaves.
func walk[Node any](dirs, items []Item[Node], list func(Item[Node]) ([]Item[Node], error), visit func(Item[Node]) error) error {
	for _, dir := range dirs {
		children, err := list(dir)
		if err != nil {
			return err
		}
		items = append(items, children...)
	}
	// A directory is a step twice: as itself, and later as what is in it.
	type step struct {
		key     sortKey
		item    int
		descend bool
	}
	steps := make([]step, 0, len(items))
	for i, item := range items {
		key := keyOf(item.Path)
		steps = append(steps, step{key: key, item: i})
		if item.IsDir && item.Path != "." {
			steps = append(steps, step{key: sortKey{path: key.path + "/"}, item: i, descend: true})
		}
	}
	slices.SortFunc(steps, func(a, b step) int { return a.key.compare(b.key) })
	var alike []Item[Node]
	for i, s := range steps {
		if !s.descend {
			if err := visit(items[s.item]); err != nil {
				return err
			}
			continue
		}
		alike = append(alike, items[s.item])
		if i+1 < len(steps) && steps[i+1].key == s.key {
			continue
		}
		if err := walk(alike, nil, list, visit); err != nil {
			return err
		}
		alike = nil
	}
	return nil
}

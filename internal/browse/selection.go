package browse

import (
	"context"
	"slices"
	"sort"

	"github.com/parquetfs/parquetfs/internal/view"
)

// Selection is the rows of a Query, each at a position from 0.
type Selection struct {
	problems
	browser *Browser
	query   Query
	index   *index

	kept      []int32 // rows of the index, in its order
	order     []int32 // the same, by position
	positions []int32 // of each row of the index, plus 1; 0 if it is left out
	files     int
	inFolders []int32 // files in each of the index's folders
	sortable  []string
}

func (b *Browser) newSelection(ctx context.Context, q scopedQuery) (*Selection, error) {
	condition, err := parseWhere(q.Where)
	if err != nil {
		return nil, err
	}
	x, err := b.index(ctx, scope{q.Folder, q.limit})
	if err != nil {
		return nil, err
	}
	s := &Selection{browser: b, query: q.Query, index: x, kept: make([]int32, x.rows()), sortable: b.scalarsOf(x)}
	s.messages = x.Problems()
	for row := range s.kept {
		s.kept[row] = int32(row)
	}
	if err := s.filter(ctx, condition); err != nil {
		return nil, err
	}
	if err := s.search(ctx); err != nil {
		return nil, err
	}
	if err := s.sort(ctx); err != nil {
		return nil, err
	}
	s.count()
	return s, nil
}

// scalarsOf names the scalar columns that any shard has.
func (b *Browser) scalarsOf(x *index) (paths []string) {
	seen := map[string]bool{}
	for _, f := range x.schemas {
		for _, leaf := range b.columnsOf(f).scalars() {
			if !seen[leaf.Path()] {
				seen[leaf.Path()] = true
				paths = append(paths, leaf.Path())
			}
		}
	}
	return paths
}

func (s *Selection) count() {
	x := s.index
	s.positions, s.inFolders = make([]int32, x.rows()), make([]int32, len(x.folders))
	for position, row := range s.order {
		s.positions[row] = int32(position) + 1
		for _, f := range x.filesOf(row) {
			s.files++
			i := sort.Search(len(x.folders), func(i int) bool { return x.folders[i].end > f.walkOrder })
			if i < len(x.folders) && x.folders[i].first <= f.walkOrder {
				s.inFolders[i]++
			}
		}
	}
}

func (s *Selection) weight() int { return s.index.weight() }

// Len is the number of positions. A file that comes from no row has one too.
func (s *Selection) Len() int { return len(s.order) }

// IsPartial reports whether the selection has only its first rows, and perhaps only some of their files.
func (s *Selection) IsPartial() bool { return s.index.isPartial }

// Sortable lists the columns that a Query of this folder can sort by.
func (s *Selection) Sortable() []string { return s.sortable }

// Files returns the files that the row at a position has in the folder.
func (s *Selection) Files(position int) []view.ID { return idsOf(s.index.filesOf(s.order[position])) }

func idsOf(files []file) []view.ID {
	ids := make([]view.ID, len(files))
	for i, f := range files {
		ids[i] = f.id
	}
	return ids
}

// Position finds the row of a file.
func (s *Selection) Position(ctx context.Context, id view.ID) (int, bool) {
	origin, _ := s.browser.tree.Origin(ctx, id) // the index has a file without an origin too
	row, found := s.index.find(id, origin)
	if !found {
		return 0, false
	}
	return int(s.positions[row]) - 1, s.positions[row] > 0
}

// AllFiles returns every file of a file's row, outside the folder too: each payload
// column has a folder of its own. It may have to index the whole table.
func (s *Selection) AllFiles(ctx context.Context, id view.ID) ([]view.ID, error) {
	origin, _ := s.browser.tree.Origin(ctx, id)
	x := s.index
	row, found := x.find(id, origin)
	isWithinTable := tableOf(id) == tableOf(s.query.Folder) && s.query.Folder != tableOf(id)
	if origin.File != nil && (isWithinTable || !found || x.isPartial) && len(s.browser.payloadsOf(origin.File)) > 1 {
		var err error
		x, err = s.browser.index(ctx, scope{tableOf(id), maxFiles})
		if err != nil {
			return nil, err
		}
		row, found = x.find(id, origin)
	}
	if !found {
		return []view.ID{id}, nil
	}
	return idsOf(x.filesOf(row)), nil
}

// Folder is a folder in that of a Query.
type Folder struct {
	ID view.ID
	// Files counts those of the selection that are in or below it.
	Files int
}

// Folders lists the subfolders, apart from those in which a filter leaves nothing.
// It returns at most limit of them, and how many there are.
func (s *Selection) Folders(limit int) (folders []Folder, count int) {
	for i, f := range s.index.folders {
		if s.inFolders[i] == 0 && s.query.IsFiltered() {
			continue
		}
		if count < limit {
			folders = append(folders, Folder{f.id, int(s.inFolders[i])})
		}
		count++
	}
	return folders, count
}

// keepOnly narrows the selection to the rows of the index that are marked.
func (s *Selection) keepOnly(marked []bool) {
	s.kept = slices.DeleteFunc(s.kept, func(row int32) bool { return !marked[row] })
}

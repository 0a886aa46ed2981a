// Package browse finds, sorts and counts the rows in a folder of a source.
//
// A tree knows files, and a person who looks at a dataset wants rows. So a folder
// is walked once, to the bottom, into an index that groups its files by the row that
// they come from. A [Query] picks and orders some of those rows, which gives a
// [Selection], and an [Overview] counts the values in that. Each of the three steps
// is remembered, and none reads a payload, except to search a column of text.
package browse

import (
	"context"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Browser answers for one version of a source. It is safe for concurrent use.
type Browser struct {
	tree *source.Source
	stop context.CancelFunc

	indexes    *memo[scope, *index]
	selections *memo[scopedQuery, *Selection]
	overviews  *memo[Query, *Overview]
}

// Query picks rows that have a file in or below a folder.
type Query struct {
	Folder view.ID
	// Where is a condition, as package where reads it.
	Where string
	// Search is looked for in names and in text columns, in any letter case.
	Search string
	// Sort is a column's dotted path, or ByName. Without it, rows are in the order of the tree.
	Sort       string
	Descending bool
}

// IsFiltered reports whether the query may leave rows out.
func (q Query) IsFiltered() bool { return q.Where != "" || q.Search != "" }

// QueryError says what is wrong with a Query.
type QueryError struct{ error }

// scope is the first files of a folder.
type scope struct {
	folder view.ID
	limit  int
}

type scopedQuery struct {
	Query
	limit int
}

const (
	// maxFiles is the most that a folder may have, to be counted.
	maxFiles = 10_000_000
	// firstFiles are few enough to be indexed and counted while a page waits.
	firstFiles = 512
)

// New returns a Browser, which must be closed before the source is.
func New(tree *source.Source) *Browser {
	ctx, stop := context.WithCancel(context.Background())
	return &Browser{
		tree: tree, stop: stop,
		indexes: newMemo[scope, *index](ctx), selections: newMemo[scopedQuery, *Selection](ctx), overviews: newMemo[Query, *Overview](ctx),
	}
}

// Close stops the work that is under way.
func (b *Browser) Close() { b.stop() }

// Select returns all the rows of a query.
func (b *Browser) Select(ctx context.Context, q Query) (*Selection, error) {
	return b.selection(ctx, scopedQuery{q, maxFiles})
}

// SelectFirst is Select for a caller that needs only the first rows. In a large folder
// it may return a partial Selection, which has more than that many.
func (b *Browser) SelectFirst(ctx context.Context, q Query, rows int) (*Selection, error) {
	files := firstFiles
	for files <= 2*rows { // in a few large steps, which neighbouring pages share
		files *= 8
	}
	return b.selectEnough(ctx, q, files, func(first *Selection) bool {
		// Only all of a subfolder tells that it has no match.
		return first.Len() > rows && (!q.IsFiltered() || len(first.index.folders) == 0)
	})
}

// Around is Select for a caller that needs only a file's row and its neighbours.
func (b *Browser) Around(ctx context.Context, q Query, id view.ID) (*Selection, error) {
	return b.selectEnough(ctx, q, firstFiles, func(first *Selection) bool {
		position, found := first.Position(ctx, id)
		return found && position+1 < first.Len()
	})
}

// selectEnough tries the first files of the folder, and takes all if those will not do.
func (b *Browser) selectEnough(ctx context.Context, q Query, files int, isEnough func(*Selection) bool) (*Selection, error) {
	if whole, ok := b.selections.peek(scopedQuery{q, maxFiles}); ok {
		return whole, nil
	}
	if q.Sort == "" && files <= 64*firstFiles {
		// After an error too, since a later shard may have the column that these lack.
		first, err := b.selection(ctx, scopedQuery{q, files})
		if err == nil && (!first.IsPartial() || isEnough(first)) {
			return first, nil
		}
	}
	return b.Select(ctx, q)
}

func (b *Browser) selection(ctx context.Context, q scopedQuery) (*Selection, error) {
	return b.selections.get(ctx, q, func(ctx context.Context) (*Selection, error) { return b.newSelection(ctx, q) })
}

func (b *Browser) index(ctx context.Context, s scope) (*index, error) {
	return b.indexes.get(ctx, s, func(ctx context.Context) (*index, error) { return b.newIndex(ctx, s) })
}

// tableOf returns the directory of the table that an entry is in.
func tableOf(id view.ID) view.ID { return id>>datafile.IDBits<<datafile.IDBits | view.Root }

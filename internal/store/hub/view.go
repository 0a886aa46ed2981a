package hub

import (
	"context"
	"slices"
	"strings"
)

// view is the version of a repository that a store shows. It is a commit, unless one of
// ours has landed on top of another writer's. A mount's tree must not change under its
// user, so the view is then the commit that was opened, with only our own changes.
type view struct {
	Commit  string
	Changed map[string]*hubFile `json:",omitempty"` // by path; nil for a file that was removed
}

// listView returns the files below a folder, sorted.
func (c *client) listView(ctx context.Context, v view, folder string) ([]hubFile, error) {
	var ours []hubFile
	for name, file := range v.Changed {
		if file != nil && strings.HasPrefix(name, asPrefix(folder)) {
			ours = append(ours, *file)
		}
	}
	files, err := c.listCommit(ctx, v.Commit, folder)
	if err != nil && (ours == nil || !isMissingEntry(err)) {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f hubFile) bool {
		_, changed := v.Changed[f.Path]
		return changed
	})
	files = append(files, ours...)
	sortFiles(files)
	return files, nil
}

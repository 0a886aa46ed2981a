package edit

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
)

// Edits can be applied to a version that another writer has made since. An edit whose
// meaning depends on the version that it was made to is then a problem.

const makeAgain = "and another writer has changed the table since; make this edit again after the commit"

// checkReappliedName keeps edits away from names that may now be those of other rows.
func (c *Changes) checkReappliedName(e *entry) {
	if e.IsMadeUp && c.tableAt[e.Address.Table].IsReplaced {
		c.problem(e.Path, "has a name that was made up, "+makeAgain)
	}
}

// checkReappliedPaths finds the names that are taken by rows which the tree does not show.
func (r *resolution) checkReappliedPaths() error {
	for _, f := range r.files {
		if t := r.tableAround(f.path); f.path == "" || t == nil || !t.IsReplaced {
			continue
		}
		there, err := r.holder(f.path)
		if err != nil {
			return err
		}
		if there != nil && there.isHidden {
			r.problem(f.path, "is taken by a row of the other writer's that %v leaves out; rename it", setting.Where)
		}
	}
	return nil
}

// checkReappliedClass is for the text that a file gives a column. A number may now be another class's.
func (c *Changes) checkReappliedClass(f *file, field *parquet.Node, text []byte) {
	classes, value := f.row.shard.rules.Labels[field], string(bytes.TrimSpace(text))
	_, err := strconv.Atoi(value)
	if f.row.shard.table.IsReplaced && err == nil && len(classes) > 0 && !slices.Contains(classes, value) {
		c.problem(f.path, "gives %s a class by its number, "+makeAgain, field.Name)
	}
}

// checkReappliedJSON is for a JSON sidecar, whose untouched keys would undo the other writer's changes.
func (c *Changes) checkReappliedJSON(sidecar *file) {
	if sidecar.row.shard.table.IsReplaced && !sidecar.row.isNew {
		c.problem(sidecar.path, "has a value for every column, "+makeAgain)
	}
}

// WrittenPaths lists the files that a mount has touched, and whose rows are in some shards.
// It goes by the state of the version that has those, and leaves out names that were made up.
func WrittenPaths(encoded []byte, shards []string) (paths []string, _ error) {
	s, err := decodeState(encoded)
	if err != nil {
		return nil, err
	}
	numbers := map[string]runs{} // by table
	for _, t := range s.Tables {
		for _, known := range t.Shards {
			if slices.Contains(shards, known.Name) {
				numbers[t.Path] = append(numbers[t.Path], known.Numbers...)
			}
		}
	}
	for _, p := range s.Pins {
		if p.HasRow && p.Kind != folderKind && !p.IsMadeUp && numbers[p.Address.Table].has(p.Address.Row) {
			paths = append(paths, p.Path)
		}
	}
	slices.Sort(paths)
	return paths, nil
}

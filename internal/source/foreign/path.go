package foreign

import "github.com/parquetfs/parquetfs/internal/view"

// Path implements datafile.Tree.
func (t *table) Path(id view.ID) (string, error) {
	if _, err := t.entryOf(id); err != nil {
		return "", err
	}
	return t.path(indexOf(id)), nil
}

package packed

import "github.com/parquetfs/parquetfs/internal/view"

// Path returns where an entry is.
func (t *Table) Path(id view.ID) (string, error) {
	r := t.reader()
	path := r.key(r.row(id)).exact()
	return path, r.release()
}

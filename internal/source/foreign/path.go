package foreign

import (
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Path returns where an entry is.
func (t *table) Path(id view.ID) (string, error) {
	if t.indexed != nil {
		if _, err := t.indexed.names.entryOf(id); err != nil {
			return "", err
		}
		return t.indexed.names.path(indexOf(id))
	}
	if _, err := t.entryOf(id); err != nil {
		return "", err
	}
	return t.path(indexOf(id)), nil
}

// Path returns where an entry or a sidecar is.
func (t *sidecarTree) Path(id view.ID) (string, error) {
	if sidecar, ok := t.sidecarOf(id); ok {
		return naming.Join(t.path(t.entries[sidecar.entry].parent), t.sidecarName(sidecar)), nil
	}
	return t.table.Path(id)
}

package job

import (
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/store"
)

// TableReport describes the Delta or Iceberg table that a file belongs to.
type TableReport struct {
	Location string `json:"location"`
	Format   string `json:"format"` // delta or iceberg, or hudi or paimon beside an error
	// Version is the one that is shown.
	Version string `json:"version"`
	// Versions is given with the table's first file only.
	Versions []lake.Version `json:"versions,omitempty"`
}

func (r *FileReport) describeTable(t *catalog.Lake, isFirst bool) {
	r.Table = &TableReport{Location: store.Display(t.Location), Format: strings.ToLower(string(t.Format))}
	if t.Err != nil {
		return
	}
	r.Table.Version = t.Version
	if isFirst {
		var err error
		r.Table.Versions, err = t.Versions()
		r.failed(err)
	}
}

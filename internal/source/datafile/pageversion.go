package datafile

import (
	"fmt"

	"github.com/parquetfs/parquetfs/internal/setting"
)

// NotePageVersion warns, once, of pages that are going to be written but that not
// every reader can decrypt.
func (e *Env) NotePageVersion(version int, encrypted bool) {
	if version == 2 && encrypted {
		e.NotifyOnce("encrypted V2", fmt.Sprintf("warning: parquet-java, and so Spark, cannot read encrypted V2 pages as parquetfs and Arrow write them; "+
			"%v writes a table that it can", setting.PageVersion.To("1").In("convert")))
	}
}

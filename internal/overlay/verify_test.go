package overlay_test

import (
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func init() {
	overlay.Verify = func(t *testing.T, tables *source.Source) {
		_, err := job.Verify(t.Context(), tables, func(problem error) { t.Error(problem) }, nil)
		testutil.Check(t, err)
	}
}

package delta

import (
	"testing"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestOnlyLivePathsCountTowardsTheirLimit(t *testing.T) {
	s := &state{files: map[fileKey]*addFile{}, pathBytes: lake.MaxPathBytes - 4}
	for _, commit := range []string{
		`{"add":{"path":"abcd"}}`,
		`{"add":{"path":"abcd"}}`,
		`{"add":{"path":"efgh"}}` + "\n" + `{"remove":{"path":"abcd"}}`,
	} {
		testutil.Check(t, s.commit([]byte(commit)))
	}
	testutil.WantError(t, s.commit([]byte(`{"add":{"path":"i"}}`)), "limit of 2 GiB")
}

package interop

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/curatetest"
)

func TestDatasetsLoadsWhatFileToolsHaveEdited(t *testing.T) {
	t.Parallel()
	testutil.NeedFUSE(t)
	output := runScript(t, clitest.New(t), testutil.Python(t), nil, "curate.py", testutil.Testdata())
	cases := parse[map[string]struct{ Got, Want json.RawMessage }](t, output)
	if len(cases) != 11 {
		t.Errorf("%d cases ran", len(cases))
	}
	for name, c := range cases {
		if string(c.Got) != string(c.Want) {
			t.Errorf("%s:\n got %s\nwant %s", name, c.Got, c.Want)
		}
	}
}

func TestDatasetsIteratesOverRandomEdits(t *testing.T) {
	t.Parallel()
	var folders []string
	var want []int
	for seed := range testutil.Repeats[uint64](2, 10) {
		folder, rows := curatetest.EditAtRandom(t, 100+seed)
		folders, want = append(folders, folder), append(want, rows)
	}
	output := runScript(t, clitest.New(t), testutil.Python(t), nil, "iterate.py", folders...)
	if got := parse[[]int](t, output); !slices.Equal(got, want) {
		t.Errorf("datasets decoded %d rows, want %d", got, want)
	}
}

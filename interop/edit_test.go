package interop

import (
	"encoding/json"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestOtherReadersSeeABulkEditAsDatasetsWouldMakeIt(t *testing.T) {
	t.Parallel()
	output := runScript(t, clitest.New(t), testutil.Python(t), nil, "bulk.py", testutil.Testdata())
	cases := parse[map[string]struct{ Got, Want json.RawMessage }](t, output)
	if len(cases) != 10 {
		t.Errorf("%d cases ran", len(cases))
	}
	for name, c := range cases {
		if string(c.Got) != string(c.Want) {
			t.Errorf("%s:\n got %s\nwant %s", name, c.Got, c.Want)
		}
	}
}

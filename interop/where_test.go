package interop

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/where"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// keptRows returns the numbers of the rows that a condition keeps.
func keptRows(file *parquet.File, text string) (rows []string, err error) {
	condition, err := where.Parse(text)
	if err != nil {
		return nil, err
	}
	features, _ := card.FooterFeatures(file.Value(card.FooterKey))
	filters, err := condition.BindShards(where.Shard{File: file, Classes: celltext.LabelsOf(file.Schema(), features)})
	if err != nil {
		return nil, err
	}
	cursor := filters[0].Cursor()
	for row := range file.Rows() {
		if testutil.Must(cursor.Keeps(row)) {
			rows = append(rows, strconv.FormatInt(row, 10))
		}
	}
	return rows, nil
}

func TestWhereSelectsWhatDuckDBDoes(t *testing.T) {
	cli := clitest.New(t)
	cases := parse[map[string][]string](t, runScript(t, cli, testutil.Python(t), nil, "where.py", "t.parquet", "1", "800"))
	data := testutil.Must(os.ReadFile(cli.Path("t.parquet")))
	file, partial := testutil.Must(parquet.Open(bytes.NewReader(data), int64(len(data)), parquet.ReaderOptions{})), 0
	for condition, want := range cases {
		if got, err := keptRows(file, condition); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %v\ngot  %s\nwant %s", condition, err, got, want)
		}
		if len(want) > 0 && int64(len(want)) < file.Rows() {
			partial++
		}
		if len(condition)%64 == 0 { // a few go through the command too
			if got := strings.Fields(cli.Must("ls", "--where="+condition, "t.parquet").Stdout); !slices.Equal(got, want) {
				t.Errorf("%s: ls gives %s, want %s", condition, got, want)
			}
		}
	}
	if partial < len(cases)/2 {
		t.Errorf("only %d conditions tell rows apart", partial)
	}
}

package interop

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xitongsys/parquet-go/writer"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

type xitongsysRow struct {
	Name  string   `parquet:"name=name, type=BYTE_ARRAY, convertedtype=UTF8"`
	Data  *string  `parquet:"name=data, type=BYTE_ARRAY, repetitiontype=OPTIONAL"`
	Parts []string `parquet:"name=parts, type=MAP, convertedtype=LIST, valuetype=BYTE_ARRAY"`
}

func writeWithXitongsys(t *testing.T, path string, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	out := testutil.Must(os.Create(path))
	defer out.Close()
	w := testutil.Must(writer.NewParquetWriterFromWriter(out, new(xitongsysRow), 1))
	w.PageSize = 100 << seed
	for i := range 300 {
		row := xitongsysRow{Name: fmt.Sprintf("r%03d", i)}
		if random.IntN(4) > 0 {
			row.Data = new(strings.Repeat(row.Name, 1+random.IntN(20)))
		}
		for part := range random.IntN(1 + int(seed)) {
			row.Parts = append(row.Parts, fmt.Sprint(row.Name, " part ", part))
		}
		testutil.Check(t, w.Write(row))
		if i == 200 {
			testutil.Check(t, w.Flush(true))
		}
	}
	testutil.Check(t, w.WriteStop())
}

func TestXitongsysTablesReadAsPyarrowReadsThem(t *testing.T) {
	python, cli := testutil.Python(t), clitest.New(t)
	for seed := range uint64(3) {
		table := cli.Path(fmt.Sprint(seed, ".parquet"))
		writeWithXitongsys(t, table, seed+1)
		want := map[string]map[string]string{"data": {}, "parts": {}}
		for _, row := range parse[[]xitongsysRow](t, runScript(t, cli, python, nil, "xitongsys.py", table)) {
			if row.Data != nil {
				want["data"][row.Name] = *row.Data
			}
			for i, part := range row.Parts {
				want["parts"][fmt.Sprintf("%s/%06d", row.Name, i)] = part
			}
		}
		for column, files := range want {
			out, count := cli.Path(fmt.Sprint(seed, column)), 0
			cli.Must("extract", "--column", column, table, out)
			testutil.Check(t, filepath.WalkDir(out, func(path string, e fs.DirEntry, err error) error {
				if err == nil && !e.IsDir() {
					count++
					name := strings.TrimSuffix(testutil.Must(filepath.Rel(out, path)), ".txt")
					if got := string(testutil.Must(os.ReadFile(path))); got != files[name] {
						t.Fatalf("seed %d: %s holds %q, not %q", seed, name, got, files[name])
					}
				}
				return err
			}))
			if count != len(files) || count < 100 {
				t.Errorf("seed %d: %s has %d files, and pyarrow reads %d", seed, column, count, len(files))
			}
		}
		if said := cli.Must("verify", table).Stderr; !strings.Contains(said, "offset index is wrong") {
			t.Errorf("verify says %q", said)
		}
	}
}

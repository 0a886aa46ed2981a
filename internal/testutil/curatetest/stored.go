package curatetest

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/option"
)

// StoredRows reads a dataset's shards cell by cell, in order. A row is its split and its
// columns, with a file as its stored name, a colon, and what spell makes of its bytes.
func StoredRows(t testing.TB, folder string, spell func(bytes []byte) string) (rows []string) {
	t.Helper()
	s := testutil.Must(source.List([]string{folder}, option.Read{CacheDir: filepath.Join(filepath.Dir(folder), "cache")}))
	defer s.Close()
	for _, file := range testutil.Must(s.Files()) {
		split, _, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file.Location), ".parquet"), "-")
		cells := celltext.NewReader(file.File, file.Classes(), nil)
		text := func(field *parquet.Node, row int64) string {
			value, isNull, err := cells.Text(field, row)
			testutil.Check(t, err)
			if isNull {
				return "null"
			}
			return string(value)
		}
		for row := range file.Rows() {
			parts := []string{split}
			for _, field := range file.Schema().Root().Children {
				if bytes := field.Child("bytes"); bytes == nil {
					parts = append(parts, text(field, row))
				} else if stored := testutil.Must(file.Cursor(bytes).Row(row))[0]; stored.Def < bytes.MaxDef() {
					parts = append(parts, "null")
				} else {
					parts = append(parts, text(field.Child("path"), row)+":"+spell(stored.Value))
				}
			}
			rows = append(rows, strings.Join(parts, "|"))
		}
	}
	return rows
}

// Status is what `status --json` prints.
type Status struct {
	Changes []struct {
		Change, Path, From string
		Columns            map[string]struct{ Old, New json.RawMessage }
	}
	Problems []struct{ Path, Message string }
}

// StatusOf also checks the exit status.
func StatusOf(t testing.TB, cli *clitest.CLI, target string) (s Status) {
	t.Helper()
	result := cli.Run("status", "--json", target)
	if err := json.NewDecoder(strings.NewReader(result.Stdout)).Decode(&s); err != nil || (result.Status == 1) != (len(s.Problems) > 0) {
		t.Fatalf("status exited %d (%v):\n%s%s", result.Status, err, result.Stdout, result.Stderr)
	}
	return s
}

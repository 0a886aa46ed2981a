package edit_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/option"
	"github.com/parquetfs/parquetfs/parquet"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// storedRows reads a dataset's shards cell by cell, in order. A row is its split and its
// columns, with a file as its stored name, a colon, and what spell makes of its bytes.
func storedRows(t testing.TB, folder string, spell func(bytes []byte) string) (rows []string) {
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

// dataset is a copy of one in testdata/edits, in the folder repo.
type dataset struct {
	*clitest.CLI
	t *testing.T
	// known names the bytes that it had at first, in the order of their rows.
	known  map[uint32]string
	before []string
}

func newDataset(t *testing.T, name string) *dataset {
	d := &dataset{CLI: clitest.New(t), t: t, known: map[uint32]string{}}
	testutil.Check(t, os.CopyFS(d.Path("repo"), os.DirFS(testutil.Testdata("edits", name))))
	d.Env = append(d.Env, "TOP="+d.Dir, "SAVED="+testutil.Testdata("edits", "sidecars"), "COLUMN=user.parquetfs.column")
	storedRows(t, d.Path("repo"), func(bytes []byte) string {
		sum := crc32.ChecksumIEEE(bytes)
		d.known[sum] = cmp.Or(d.known[sum], fmt.Sprint("#", len(d.known)))
		return ""
	})
	d.before = d.rows()
	return d
}

// rows gives bytes that the dataset had at first by their number, short ones as they are,
// and any others as "new".
func (d *dataset) rows() []string {
	d.t.Helper()
	return storedRows(d.t, d.Path("repo"), func(bytes []byte) string {
		if known := d.known[crc32.ChecksumIEEE(bytes)]; known != "" {
			return known
		}
		if len(bytes) < 12 {
			return strings.TrimSpace(string(bytes))
		}
		return "new"
	})
}

// wantRows checks the rows that are not as at first, in order, and then those that are gone.
// A row that has kept its place among the others is given as "OLD => NEW", by its old name.
func (d *dataset) wantRows(want ...string) {
	d.t.Helper()
	rows := slices.Clone(d.before)
	for _, change := range want {
		name, now, _ := strings.Cut(change, " => ")
		at := slices.IndexFunc(rows, func(row string) bool { return strings.HasPrefix(row, name) })
		switch split, _, _ := strings.Cut(now, "|"); {
		case name == "new":
			end := slices.IndexFunc(rows, func(row string) bool { return strings.Split(row, "|")[0] > split })
			if end < 0 {
				end = len(rows)
			}
			rows = slices.Insert(rows, end, now)
		case at < 0:
			d.t.Fatalf("there is no row %s", name)
		case now == "gone":
			rows = slices.Delete(rows, at, at+1)
		default:
			rows[at] = now
		}
	}
	if got := d.rows(); !slices.Equal(got, rows) {
		d.t.Errorf("the rows are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(rows, "\n"))
	}
}

func (d *dataset) card() string {
	text, _ := os.ReadFile(d.Path("repo", "README.md")) // some have none
	return string(text)
}

func (d *dataset) shards() string {
	var names []string
	for _, e := range testutil.Must(os.ReadDir(d.Path("repo", "data"))) {
		names = append(names, e.Name())
	}
	return strings.Join(names, " ")
}

// status is what `status --json` prints.
type status struct {
	Changes []struct {
		Change, Path, From string
		Columns            map[string]struct{ Old, New json.RawMessage }
	}
	Problems []struct{ Path, Message string }
}

func statusOf(t testing.TB, cli *clitest.CLI, target string) (s status) {
	t.Helper()
	result := cli.Run("status", "--json", target)
	if err := json.NewDecoder(strings.NewReader(result.Stdout)).Decode(&s); err != nil || (result.Status == 1) != (len(s.Problems) > 0) {
		t.Fatalf("status exited %d (%v):\n%s%s", result.Status, err, result.Stdout, result.Stderr)
	}
	return s
}

func wantParts(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

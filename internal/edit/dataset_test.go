package edit_test

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/curatetest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// dataset is a copy of one in testdata/edits, in the folder repo.
type dataset struct {
	*clitest.CLI
	t *testing.T
	// known names the bytes that it had at first, in the order of their rows.
	known  map[uint32]string
	before []string
}

func newDataset(t *testing.T, name string) *dataset { return copyDataset(t, "repo", "edits", name) }

// copyDataset copies a folder of testdata that is to be repo, or has it.
func copyDataset(t *testing.T, to string, from ...string) *dataset {
	d := &dataset{CLI: clitest.New(t), t: t, known: map[uint32]string{}}
	testutil.Check(t, os.CopyFS(d.Path(to), os.DirFS(testutil.Testdata(from...))))
	d.Env = append(d.Env, "TOP="+d.Dir, "SAVED="+testutil.Testdata("edits", "sidecars"), "COLUMN=user.parquetfs.column")
	curatetest.StoredRows(t, d.Path("repo"), func(bytes []byte) string {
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
	return curatetest.StoredRows(d.t, d.Path("repo"), func(bytes []byte) string {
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

func TestRandomEditsAgreeWithAModel(t *testing.T) {
	t.Parallel()
	for seed := range testutil.Repeats[uint64](4, 60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			curatetest.EditAtRandom(t, seed)
		})
	}
}

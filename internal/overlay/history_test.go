package overlay

import (
	"os"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
	"github.com/parquetfs/parquetfs/internal/view"
)

func TestAColumnThatWasSetOutlivesSavingByRename(t *testing.T) {
	s, _ := startPlain(t)
	s.writeFile("f", "old")
	s.writeFile("saved", "new")
	s.do(edittest.Op{Kind: edittest.SetXattr, Path: "f", Name: view.ColumnXattr + "score", Data: []byte("1")},
		edittest.Op{Kind: edittest.SetXattr, Path: "f", Name: "user.other", Data: []byte("2")},
		edittest.Op{Kind: edittest.Rename, Path: "saved", Name: "f"})
	if got := testutil.Must(s.Xattrs(t.Context(), s.stat("f").ID)); len(got) != 1 || string(got[0].Value) != "1" {
		t.Errorf("the new file has %q", got)
	}
}

func TestARowIsFoundAgainAfterCompactionAndACrash(t *testing.T) {
	folder := t.TempDir() + "/repo"
	testutil.Check(t, os.CopyFS(folder, os.DirFS(testutil.Testdata("troubles", "hub-repo"))))
	s := openDataset(t, folder, quickDisk{})
	const from, to = "data/train/cat/train_00003.jpg", "data/train/dog/train_00003.jpg"
	s.do(edittest.Op{Kind: edittest.Rename, Path: from, Name: to}, edittest.Op{Kind: edittest.Unlink, Path: to})
	s.writeFile(to, "new bytes")
	s.slack = 0
	for range 20 {
		s.do(edittest.Op{Kind: edittest.Write, Path: to, Data: []byte(strings.Repeat("x", 1000))})
	}
	testutil.Check(t, s.compact())
	s.kill()
	openDataset(t, folder, quickDisk{}).close()
	rows, _ := readSamples(t, folder)
	for key, row := range rows {
		if strings.HasSuffix(key, "train_00003.jpg") && row.label == "dog" && len(row.bytes) == 1000 && row.caption == "a photo of a cat, no. 3" && row.score != "" {
			return
		}
	}
	t.Error("the row has lost its other columns")
}

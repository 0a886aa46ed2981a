package job_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

func TestPackHubLeavesNoMediaOut(t *testing.T) {
	for _, c := range []struct{ files, name, want string }{
		{"cat.png|kite.png|train station.png|test tube.png", "{name}", "train/cat.png train/kite.png train/test tube.png train/train station.png"},
		{"control/0.png|test/1.png", "{label}/{name}", "train/control/0.png train/test/1.png"},
		{"train_1.png|test_1.png", "{name}", "test/test_1.png train/train_1.png"},
		{"bus/0.png|train/1.png", "{label}/{name}", "train/bus/0.png train/train/1.png"},
		{"test/bus/0.png|test/train/1.png|train/test/2.png", "{label}/{name}", "test/bus/0.png test/train/1.png train/test/2.png"},
		{"my_test_set/train/0.png|my_test_set/val/1.png", "{name}", "train/0.png validation/1.png"},
		{"train/0.png|test/1.png|cover.png", "", "cover.png is in no split"},
		{"train/0.png|test/1.png|more/2.png|more/3.png|more/4.png", "", "more/2.png (and 2 more) is in no split"},
		{"test/0.png|test/1.png|cover.png", "", "cover.png is in no split"},
		{"train_0.png|test_1.png|cover.png", "", "cover.png is in no split"},
		{"train-0.tar|test-0.tar|extra.tar", "", "extra.tar is in no split"},
		{"train/train/0.png|train/test/1.png|train/cover.png", "{name}", "train/0.png train/1.png train/cover.png"},
		{"__background__/0.png|cat/1.avif|__MACOSX/cat/._1.png", "{label}/{name}", "train/__background__/0.png train/cat/1.avif"},
		{"0.mp4|1.mp4|2.webm", "{name}", "train/0.mp4 train/1.mp4 train/2.webm"},
		{"0.png|1.png|2.wav", "", "2.wav is not among the image files"},
		{"0.png|more.tar.gz", "", "more.tar.gz is an archive"},
		{"all.zip", "", "all.zip is an archive"},
	} {
		files := map[string][]byte{}
		for name := range strings.SplitSeq(c.files, "|") {
			files[name] = []byte(name)
		}
		r := newHubRun(t)
		if err := r.pack(packDir(t, files)); err != nil || c.name == "" {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: got %v, want %s", c.files, err, c.want)
			}
			continue
		}
		shown := hubFiles(t, filepath.Join(r.out, "data"), option.Read{Name: c.name})
		if got := strings.Join(slices.Sorted(maps.Keys(shown)), " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.files, got, c.want)
		}
	}
}

func TestPackHubTakesLinkedFoldersAndFilesWithoutMetadata(t *testing.T) {
	dir := packDir(t, map[string][]byte{"train/a.png": {1}, "train/metadata.csv": []byte("file_name,n\na.png,1\n")})
	testutil.Check(t, os.Symlink(packDir(t, map[string][]byte{"b.png": {2}}), filepath.Join(dir, "test")))
	r := newHubRun(t)
	testutil.Check(t, r.pack(dir))
	if got := r.rows("test"); got != `{"file_name":"b.png","n":null}`+"\n" {
		t.Errorf("got %s", got)
	}
	testutil.Check(t, os.Symlink("..", filepath.Join(dir, "train", "loop")))
	if err := newHubRun(t).pack(dir); err == nil || !strings.Contains(err.Error(), "a folder that it is in") {
		t.Errorf("got %v", err)
	}
}

func TestPackHubKeepsValuesAsTheyWereWritten(t *testing.T) {
	for cells, want := range map[string]string{
		"1234567890123456789|":   `1234567890123456789 null`,
		"007|12":                 `"007" "12"`,
		"NA|DE":                  `"NA" "DE"`,
		"NA|None":                `"NA" "None"`,
		"NA|3":                   `null 3`,
		"9007199254740993|0.5":   `"9007199254740993" "0.5"`,
		"18446744073709551615|1": `"18446744073709551615" "1"`,
	} {
		first, second, _ := strings.Cut(cells, "|")
		r := newHubRun(t)
		testutil.Check(t, r.pack(hubDir(t, "metadata.csv", "file_name,x\na.jpg,"+first+"\nb.jpg,"+second+"\n")))
		first, second, _ = strings.Cut(want, " ")
		if got := r.rows("train"); got != `{"file_name":"a.jpg","x":`+first+"}\n"+`{"file_name":"b.jpg","x":`+second+"}\n" {
			t.Errorf("%s: got %s", cells, got)
		}
	}
	r := newHubRun(t)
	testutil.Check(t, r.pack(hubDir(t, "metadata.jsonl", `{"file_name":"a.jpg","x":1}`+"\n"+`{"file_name":"b.jpg","x":18446744073709551615}`)))
	if got := r.rows("train"); !strings.Contains(got, `"x":"1"`) || !strings.Contains(got, `"x":"18446744073709551615"`) {
		t.Errorf("got %s", got)
	}
}

func TestPackHubOnTroublesomeFolders(t *testing.T) {
	for folder, rows := range map[string]int{"split-word-in-name": 5, "class-called-train": 6, "csv-long-ids": 3, "other-unicode-form": 1} {
		r := newHubRun(t)
		testutil.Check(t, r.pack(testutil.Testdata("troubles", folder)))
		if got := r.rows("train"); strings.Count(got, "\n") != rows {
			t.Errorf("%s: got %s", folder, got)
		}
	}
	if err := newHubRun(t).pack(testutil.Testdata("troubles", "images-in-zip")); err == nil || !strings.Contains(err.Error(), "images.zip is an archive") {
		t.Errorf("got %v", err)
	}
}

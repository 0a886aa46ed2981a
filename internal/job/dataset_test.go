package job_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// hubRun is a job in the hub format, unless its options say otherwise.
type hubRun struct {
	job.Options
	t       *testing.T
	out     string
	notices []string
}

func newHubRun(t *testing.T) *hubRun {
	r := &hubRun{t: t, out: filepath.Join(t.TempDir(), "out")}
	r.Write.Format, r.Read.CacheDir = job.Hub, t.TempDir()
	r.Read.Notify = func(message string) { r.notices = append(r.notices, message) }
	r.Problem = func(err error) { r.notices = append(r.notices, err.Error()) }
	return r
}

func (r *hubRun) pack(dir string) error {
	_, err := job.Pack(r.t.Context(), dir, r.out, r.Options)
	return err
}

func (r *hubRun) convert(from string) (job.Summary, error) {
	return job.Convert(r.t.Context(), []string{from}, r.out, r.Options)
}

func (r *hubRun) wantNotice(want string) {
	r.t.Helper()
	if got := strings.Join(r.notices, "\n"); !strings.Contains(got, want) {
		r.t.Errorf("got the notices %q, want %q", got, want)
	}
}

// hubFiles reads every file that a source shows.
func hubFiles(t *testing.T, location string, read option.Read) map[string]string {
	read.CacheDir = t.TempDir()
	s := testutil.Must(source.Open([]string{location}, read))
	defer s.Close()
	files := map[string]string{}
	testutil.Check(t, view.Walk(t.Context(), s, view.Root, ".", func(name string, e view.Entry) error {
		attr, err := s.Stat(t.Context(), e.ID)
		if err == nil && attr.Mode&0o170000 == 0o100000 {
			var content bytes.Buffer
			_, err = content.ReadFrom(view.Content(t.Context(), s, e.ID, attr.Size))
			files[name] = content.String()
		}
		return err
	}))
	return files
}

func (r *hubRun) rows(split string) string {
	return hubFiles(r.t, filepath.Join(r.out, "data", split+"-00000-of-00001.parquet"), option.Read{Metadata: true})["metadata.jsonl"]
}

func hubDir(t *testing.T, namesAndContents ...string) string {
	files := map[string][]byte{"a.jpg": []byte("A"), "b.jpg": []byte("B")}
	for i := 0; i < len(namesAndContents); i += 2 {
		files[namesAndContents[i]] = []byte(namesAndContents[i+1])
	}
	return packDir(t, files)
}

func TestMetadataAsPeopleSaveIt(t *testing.T) {
	const want = `{"file_name":"b.jpg","the_text":"é; 1,2","score":0.5}` + "\n" + `{"file_name":"a.jpg","the_text":null,"score":2.0}` + "\n"
	for name, content := range map[string]string{
		"clean.csv":       "file_name,the_text,score\nb.jpg,\"é; 1,2\",0.5\na.jpg,,2\n",
		"spreadsheet.csv": "\ufeffMy \"pets\";;\r\n;;\r\nFile Name;The Text;Score;\r\nb.jpg;\"é; 1,2\";0,5;\r\n;;;\r\n\r\n.\\a.jpg;;2;",
		"typed.csv":       "file_name, the_text, score\nb.jpg, \"é; 1,2\", 0.5\na.jpg , , 2\n",
		"mac.csv":         "file_name,the_text,score\rb.jpg,\"é; 1,2\",0.5\ra.jpg,,2\r",
		"mac.jsonl":       `{"file_name":"b.jpg","the_text":"é; 1,2","score":0.5}` + "\r" + `{"score":2,"file_name":"a.jpg"}`,
		"tabs.csv":        "file_name\tthe_text\tscore\nb.jpg\té; 1,2\t0.5\na.jpg\t\t2\n",
		"windows.jsonl":   "\ufeff" + `{"file_name":"b.jpg","the_text":"é; 1,2","score":0.5}` + "\r\n\r\n" + `{"score":2,"file_name":"a.jpg"}`,
	} {
		r := newHubRun(t)
		testutil.Check(t, r.pack(hubDir(t, "metadata"+filepath.Ext(name), content)))
		if got := r.rows("train"); got != want {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestMetadataThatIsRefusedOrRemarkedOn(t *testing.T) {
	for _, c := range []struct{ extension, content, want string }{
		{"csv", "title\nfile_name,x\na.jpg,\"1\n2\"\nc.jpg,3\n", `line 5: the file "c.jpg" is missing`},
		{"csv", "file_name\n../a.jpg\n", "line 2: the file \"../a.jpg\" is outside"},
		{"csv", "file_name,x\n,1\n", "line 2: the row names no file"},
		{"csv", "name,x\na.jpg,1\n", "a header with a column file_name"},
		{"csv", "file_name,x\na.jpg,1,2\n", "line 2: it has 3 cells"},
		{"csv", "file_name,x\na.jpg,\"1\nb.jpg,2\n", "line 2: extraneous or missing \""},
		{"csv", "file_name,x\na.jpg,caf\xe9\n", "line 2: it is not UTF-8"},
		{"csv", "file_name,x,x\na.jpg,1,2\n", `two columns would be called "x"`},
		{"csv", "file_name;x\na.jpg;1.234\n", "decimal mark or groups thousands"},
		{"csv", "file_name,x\na.jpg,\"0,5\"\n", `line 2: the column "x" stays text`},
		{"csv", "file_name,x\na.jpg,1\rb.jpg,2\r", "carriage return alone"},
		{"jsonl", `{"file_name":"a.jpg","x":9007199254740993}` + "\n" + `{"file_name":"b.jpg","x":0.5}`, "line 1: 9007199254740993 would lose digits"},
		{"csv", "file_name,x\na.jpg, cat\n", "keeps the spaces"},
		{"csv", "file_name\na.jpg\n", `left out "b.jpg": only the files that the metadata names`},
		{"jsonl", `{"file_name":"a.jpg","x":NaN}` + "\n" + `{"file_name":"b.jpg","x":"NaN"}`, `line 2: "x" is text here and a number earlier`},
		{"jsonl", `[{"file_name":"a.jpg"}]`, "one JSON object on each line"},
		{"jsonl", strings.Repeat("[", 99) + strings.Repeat("]", 99), "nested deeper"},
		{"parquet", "", "save it as metadata.jsonl"},
	} {
		r := newHubRun(t)
		if err := r.pack(hubDir(t, "metadata."+c.extension, c.content)); err != nil {
			r.notices = []string{err.Error()}
			if left := testutil.Must(os.ReadDir(filepath.Dir(r.out))); len(left) > 0 {
				t.Errorf("%v was left behind", left)
			}
		}
		r.wantNotice(c.want)
	}
}

func FuzzMetadata(f *testing.F) {
	f.Add("t\nFile Name;x;;y_file_name\na.jpg;0,5;NA;b.jpg\n", "csv")
	f.Add(`{"file_names":["a.jpg",null],"x":[{"y":{}},{"z":[[-Infinity],[]]}],"d":"2020-01-01"}`, "jsonl")
	f.Fuzz(func(t *testing.T, content, extension string) {
		if extension != "csv" {
			extension = "jsonl"
		}
		r := newHubRun(t)
		if err := r.pack(hubDir(t, "metadata."+extension, content)); err == nil {
			r.out += "2"
			testutil.Must(r.convert(strings.TrimSuffix(r.out, "2")))
		}
	})
}

func TestPackHubTakesSidecars(t *testing.T) {
	r := newHubRun(t)
	r.Read.Sidecars = []string{"txt=caption", "mask.jpg=mask", "json"}
	testutil.Check(t, r.pack(hubDir(t, "a.txt", "one\n\n", "a.mask.jpg", "M", "b.json", `{"file_name":"b.jpg","n":1}`, "notes.md", "")))
	files := hubFiles(t, r.out, option.Read{Metadata: true})
	if files["data/train/mask/a.mask.jpg"] != "M" || files["data/train/image/b.jpg"] != "B" || len(files) != 4 ||
		!strings.Contains(files["data/train/metadata.jsonl"], `"caption":"one\n","n":null`) ||
		!strings.Contains(files["data/train/metadata.jsonl"], `"caption":null,"n":1`) {
		t.Errorf("got %q", files)
	}
	r.wantNotice(`left out "notes.md": only image files become rows`)
}

func TestPackHubSplitFoldersAreNoClassesAndShareMetadata(t *testing.T) {
	dir := packDir(t, map[string][]byte{"train/a.png": {1}, "test/b.png": {2}})
	r := newHubRun(t)
	r.out, r.Force = filepath.Join(dir, "train", "out"), true
	testutil.Check(t, r.pack(dir))
	if got := r.rows("test"); got != `{"file_name":"b.png"}`+"\n" {
		t.Errorf("got %s", got)
	}
	testutil.Check(t, os.WriteFile(filepath.Join(dir, "stray.png"), nil, 0o666))
	testutil.Check(t, os.WriteFile(filepath.Join(dir, "metadata.csv"), []byte("file_name,n\ntest/b.png,1\ntrain/a.png,2\n"), 0o666))
	testutil.Check(t, r.pack(dir))
	if got := r.rows("train"); got != `{"file_name":"a.png","n":2}`+"\n" || len(r.notices) != 1 {
		t.Errorf("got %s and %q", got, r.notices)
	}
	r.wantNotice("stray.png")
}

func TestPackHubJoinsAStemsMembers(t *testing.T) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range []string{"a.jpg", "b.txt", "._a.jpg", "b.jpg", "a.txt"} {
		testutil.Check(t, w.WriteHeader(&tar.Header{Name: name, Size: 5}))
		testutil.Must(w.Write([]byte(name[:5])))
	}
	testutil.Check(t, w.Close())
	dir := packDir(t, map[string][]byte{"whole/val-0.tar": archive.Bytes(), "cut.tar": archive.Bytes()[:1024+514]})
	r := newHubRun(t)
	if err := r.pack(filepath.Join(dir, "cut.tar")); err == nil || !strings.Contains(err.Error(), "nor a whole") {
		t.Errorf("got %v", err)
	}
	testutil.Check(t, r.pack(filepath.Join(dir, "whole")))
	if got := r.rows("validation"); strings.Count(got, "\n") != 2 || !strings.HasPrefix(got, `{"file_name":"a.jpg","txt":"a.txt","__key__":"a","__url__":"val-0.tar"}`) {
		t.Errorf("got %s", got)
	}
}

func TestHubShardsStayUnderTheirSize(t *testing.T) {
	files := map[string][]byte{"large.png": packNoise(99, packed.MaxLoaded+1)}
	for i := range 40 {
		files[fmt.Sprintf("%d.png", i)] = packNoise(i, 200_000)
	}
	r := newHubRun(t)
	r.Write.ShardSize = 3 << 20
	testutil.Check(t, r.pack(packDir(t, files)))
	shards := testutil.Must(filepath.Glob(r.out + "/data/train-0000?-of-00004.parquet"))
	for _, shard := range shards {
		if size := testutil.Must(os.Stat(shard)).Size(); size > r.Write.ShardSize {
			t.Errorf("%s has %d bytes", shard, size)
		}
	}
	got := hubFiles(t, r.out, option.Read{})
	for name, content := range files {
		if got["data/train/"+name] != string(content) || len(shards) != 4 {
			t.Fatalf("%s differs, in %d shards", name, len(shards))
		}
	}
}

func TestForceReplacesOnlyAnUnchangedHubOutput(t *testing.T) {
	dir := hubDir(t)
	for _, name := range []string{"", "README.md", "notes.txt", "data/train-00000-of-00001.parquet", "data/test-00000-of-00001.parquet"} {
		r := newHubRun(t)
		testutil.Check(t, r.pack(dir))
		if err := r.pack(dir); !errors.Is(err, fs.ErrExist) {
			t.Errorf("without force: %v", err)
		}
		r.Force = true
		if name == "" {
			testutil.Check(t, r.pack(dir))
			testutil.Must(r.convert(r.out))
			testutil.Check(t, r.pack(dir))
			continue
		}
		path := filepath.Join(r.out, name)
		old, _ := os.ReadFile(path)
		testutil.Check(t, os.WriteFile(path, append(old, "mine"...), 0o666))
		if err := r.pack(dir); !errors.Is(err, fs.ErrExist) || !bytes.HasSuffix(testutil.Must(os.ReadFile(path)), []byte("mine")) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestConvertHubEmbedsReferences(t *testing.T) {
	own := runPack(t, convertDir(t), job.Options{Write: option.Write{Format: "file", SelfRefThreshold: new(int64(100))}}).out
	for _, from := range []string{own, testutil.Testdata("tables", "hf_sidecar")} {
		r := newHubRun(t)
		testutil.Must(r.convert(from))
		contents := map[string]int{}
		for _, content := range hubFiles(t, from, option.Read{}) {
			contents[content]++
		}
		for _, content := range hubFiles(t, r.out, option.Read{}) {
			contents[content]--
		}
		for content, missing := range contents {
			if missing != 0 || len(contents) < 2 {
				t.Errorf("%s: %d of %.20q are missing", from, missing, content)
			}
		}
	}
}

func TestConvertHubAndEncryption(t *testing.T) {
	r := newHubRun(t)
	r.Read.KeyFile = sourcetest.WriteKeyFile(t)
	secret := runPack(t, hubDir(t), job.Options{Read: option.Read{KeyFile: r.Read.KeyFile}, Write: option.Write{FooterKey: "kf"}}).out
	if _, err := r.convert(secret); err == nil || !strings.Contains(err.Error(), "option Decrypt") {
		t.Errorf("got %v", err)
	}
	r.Write.FooterKey = "kf"
	if err := r.pack(hubDir(t)); err == nil || !strings.Contains(err.Error(), "cannot be encrypted") {
		t.Errorf("got %v", err)
	}
	r.Write.FooterKey, r.Write.Decrypt = "", true
	testutil.Must(r.convert(secret))
}

func TestOtherFormatsPointToHub(t *testing.T) {
	for from, want := range map[string]string{
		"hub-repo": "the splits train, test are merged", "image-and-mask.parquet": "one row for each file, which made 3 more rows",
	} {
		r := newHubRun(t)
		r.Write.Format = "portable"
		testutil.Must(r.convert(testutil.Testdata("troubles", from)))
		r.wantNotice(want)
	}
	r := newHubRun(t)
	r.Write.Format = "huggingface"
	testutil.Check(t, r.pack(hubDir(t, "train/c.jpg", "", "x/val/metadata.csv", "file_name")))
	r.wantNotice("the splits train, validation are merged")
	r.wantNotice(`cannot decode: 1, such as "x/val/metadata.csv"`)
}

func TestConvertKeepsTheSourcesFeature(t *testing.T) {
	r := newHubRun(t)
	r.Write.Format, r.Read.Columns = "huggingface", []string{"audio"}
	testutil.Must(r.convert(testutil.Testdata("tables", "hf_image_and_audio.parquet")))
	s := testutil.Must(source.Open([]string{r.out}, option.Read{CacheDir: t.TempDir()}))
	defer s.Close()
	if got := testutil.Must(s.Files())[0].Value(packed.HuggingFaceKey); !strings.Contains(got, `"audio":{"sampling_rate":`) {
		t.Errorf("got %s", got)
	}
}

func TestConvertSalvages(t *testing.T) {
	files := map[string][]byte{"a": packNoise(1, 5000), "b": packNoise(2, 5000), "c": packNoise(3, 5000)}
	from := runPack(t, packDir(t, files), job.Options{Write: option.Write{PageSize: 1024}}).out
	stored := testutil.Must(os.ReadFile(from))
	stored[bytes.Index(stored, files["b"][:50])+9]++
	testutil.Check(t, os.WriteFile(from, stored, 0o666))
	for _, format := range []string{"portable", job.Hub} {
		r := newHubRun(t)
		r.Write.Format = format
		if _, err := r.convert(from); err == nil || strings.Count(err.Error(), "option Salvage") != 1 {
			t.Errorf("%s: got %v", format, err)
		}
		r.Read.Salvage = true
		summary := testutil.Must(r.convert(from))
		var got []string
		for name, content := range hubFiles(t, r.out, option.Read{}) {
			name = filepath.Base(name)
			if content == string(files[name[:1]]) {
				got = append(got, name)
			}
		}
		if summary.Failed != 1 || len(r.notices) != 1 || len(got) != 2 {
			t.Errorf("%s: saved %q, with %d faults: %q", format, got, summary.Failed, r.notices)
		}
	}
}

func TestFilteredRowsAreNotMissed(t *testing.T) {
	r := newHubRun(t)
	r.Write.Format, r.Read.Where = "huggingface", "label = 'cat'"
	summary := testutil.Must(r.convert(testutil.Testdata("troubles", "hub-repo", "data", "test-00000-of-00001.parquet")))
	if summary.Entries != 2 || r.notices != nil {
		t.Errorf("got %d entries and %q", summary.Entries, r.notices)
	}
}

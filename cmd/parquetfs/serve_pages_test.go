package main

import (
	"archive/zip"
	"bytes"
	"fmt"
	"html"
	pictures "image"
	"image/jpeg"
	"image/png"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
)

// visit asks as a browser does.
func visit(t *testing.T, target string) answer {
	t.Helper()
	return ask(t, "GET", target, "", "Accept: text/html")
}

// all returns the first group of each match in the body.
func (a answer) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(a.body, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

func (a answer) cards() []string { return a.all(`class="name">([^<]*)<`) }

func (a answer) follow(t *testing.T, rel string) answer {
	t.Helper()
	target := testutil.Must(a.Request.URL.Parse(a.all(`rel="` + rel + `" href="([^"]*)"`)[0]))
	return visit(t, target.String()).want(t, 200)
}

// writeTextTable writes a table whose columns are all text, but for content.
func writeTextTable(t *testing.T, name string, columns []string, rows int, cell func(row int, column string) string) {
	var fields []*parquet.Node
	for _, column := range columns {
		fields = append(fields, &parquet.Node{Name: column, Type: parquet.ByteArray, Annotation: parquet.AsString})
	}
	fields[slices.Index(columns, "content")].Annotation = parquet.Unannotated
	schema := testutil.Must(parquet.NewSchema(fields...))
	var table bytes.Buffer
	w := testutil.Must(parquet.NewWriter(&table, schema, parquet.WriterOptions{}))
	for row := range rows {
		for _, column := range schema.Columns() {
			testutil.Check(t, w.Append(column, parquet.Entry{Value: []byte(cell(row, column.Name))}))
		}
	}
	testutil.Check(t, w.Close())
	write(t, name, table.Bytes())
}

func numbered(prefix string) func(int, string) string {
	return func(row int, column string) string {
		if column == "path" {
			return fmt.Sprintf("%s%d.txt", prefix, row)
		}
		return fmt.Sprint(prefix, row%4)
	}
}

func TestServePagesThroughALargeFolder(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	writeTextTable(t, cli.Path("t.parquet"), []string{"path", "content", "kind"}, 5000, numbered("a"))
	top := cli.Serve("t.parquet").URL

	first := visit(t, top).want(t, 200, "Counting…", `rel="next"`)
	counted := visit(t, top+"?wait").want(t, 200, "5,000 files", `<data value="1250">`, ">209</a>")
	if !slices.Equal(first.cards(), counted.cards()) || len(first.cards()) != 24 {
		t.Errorf("the first page has %q before the count, and %q after", first.cards(), counted.cards())
	}
	page := visit(t, top+"?page=999").want(t, 200, "4,993–5,000 of 5,000")
	for range 100 {
		page = page.follow(t, "prev")
	}
	if got := page.cards()[0]; got != "a2592.txt" {
		t.Errorf("page 109 starts with %s", got)
	}
	row := visit(t, top+"?where=kind+%3D+'a1'&row=a4001.txt").want(t, 200, "1,001 of 1,250")
	row.follow(t, "next").want(t, 200, "<bdi>a4005.txt").follow(t, "up").want(t, 200, "985–1,008 of 1,250")
	visit(t, top+"?where=kind+%3D+'a1'&row=a0.txt").want(t, 200, "Outside the filter")
	visit(t, top+"?row=b.txt").want(t, 404, "<code>b.txt</code>")
	visit(t, top+"?sort=kinds").want(t, 400, "to sort by; choose one of file_name, path, kind")
}

func TestServeFiltersEverythingBelowAFolder(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	writeTextTable(t, cli.Path("d", "part-0.parquet"), []string{"path", "content", "kind"}, 600, numbered("a"))
	writeTextTable(t, cli.Path("d", "part-1.parquet"), []string{"path", "content", "kind", "extra"}, 100, numbered("b"))
	top := cli.Serve("--name", "{kind}/{name}", "d").URL
	filter := "?where=" + url.QueryEscape("extra = 'b1'")

	if folders := visit(t, top+filter).want(t, 200).all(`</svg><bdi>(\w+)</bdi><data value="25"`); !slices.Equal(folders, []string{"b1"}) {
		t.Errorf("the folders are %q", folders)
	}
	visit(t, top+"a1/"+filter).want(t, 200, "Nothing in or below this folder matches")
	visit(t, top+"?where=nope").want(t, 400, "there is no column")
	ask(t, "GET", top+"?where=nope", "").want(t, 400, "there is no column")
	if got := visit(t, top+"?q=B99").want(t, 200).cards(); !slices.Equal(got, []string{"b99.txt"}) {
		t.Errorf("the search finds %q", got)
	}
	if got := ask(t, "GET", top+"b1"+filter, "").want(t, 301).Header.Get("Location"); !strings.HasSuffix(got, "/b1/"+filter) {
		t.Errorf("without its slash, the URL leads to %s", got)
	}

	cli.Must("extract", "--name", "{kind}/{name}", "--where", "extra = 'b1'", "d", "want")
	cli.Shell(testutil.Need(t, "wget") + ` --no-proxy -q -r -nH --cut-dirs 1 -P got '` + top + filter + `' && rm got/index.html*`)
	if compared := cli.Finish(cli.Program("diff", "-r", "want", "got")); compared.Status != 0 {
		t.Errorf("wget: %s", compared.Stdout)
	}
}

func TestServeZipsASelection(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	flags := []string{"--name", "{label}/{name}", "--sidecar", "txt=caption", "--metadata", testutil.Testdata("troubles", "hub-repo")}
	body := ask(t, "GET", cli.Serve(flags...).URL+"data/train/?format=zip&where=score+>+0.5", "").want(t, 200).body
	archive := testutil.Must(zip.NewReader(strings.NewReader(body), int64(len(body))))
	testutil.Check(t, os.CopyFS(cli.Path("got"), archive))
	cli.Must(slices.Concat([]string{"extract", "--where", "score > 0.5"}, flags, []string{"want"})...)
	cli.Shell("sort -o got/metadata.jsonl got/metadata.jsonl && sort -o want/data/train/metadata.jsonl want/data/train/metadata.jsonl")
	if compared := cli.Finish(cli.Program("diff", "-r", "want/data/train", "got")); compared.Status != 0 || len(archive.File) < 10 {
		t.Errorf("%d files: %s", len(archive.File), compared.Stdout)
	}

	big := noise(1, 3<<20)
	write(t, cli.Path("src", "big.bin"), big)
	write(t, cli.Path("src", "metadata.jsonl"), "mine")
	cli.Must("pack", "src", "t.parquet")
	body = ask(t, "GET", cli.Serve("t.parquet").URL+"?format=zip&q=meta", "").want(t, 200).body
	archive = testutil.Must(zip.NewReader(strings.NewReader(body), int64(len(body))))
	if string(testutil.Must(fs.ReadFile(archive, "metadata.jsonl"))) != "mine" || len(archive.File) != 2 || archive.File[1].Name != "metadata~0.jsonl" {
		t.Error("a stored metadata.jsonl did not keep its name")
	}
	damage(t, cli.Path("t.parquet"), big[len(big)-5000:])
	if a := ask(t, "GET", cli.Serve("t.parquet").URL+"?format=zip", ""); a.broken == nil {
		t.Errorf("a damaged table gave %d and a zip of %d bytes", a.StatusCode, len(a.body))
	}
}

func TestServeShowsANewVersion(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	columns := []string{"path", "content"}
	writeTextTable(t, cli.Path("d", "part-0.parquet"), columns, 1, numbered("a"))
	top := cli.Serve("d").URL
	shows := func(want ...string) {
		t.Helper()
		// On a busy machine the files may not be looked at again for a second.
		for deadline := time.Now().Add(time.Minute); !slices.Equal(visit(t, top+"?wait").want(t, 200).cards(), want); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the page has %q, want %q", visit(t, top).cards(), want)
			}
		}
	}
	shows("a0.txt")
	writeTextTable(t, cli.Path("new"), columns, 1, numbered("b"))
	testutil.Check(t, os.Rename(cli.Path("new"), cli.Path("d", "part-0.parquet")))
	shows("b0.txt")
	writeTextTable(t, cli.Path("d", "part-0.parquet"), columns, 2, numbered("c"))
	shows("c0.txt", "c1.txt")
	writeTextTable(t, cli.Path("d", "more", "part-0.parquet"), columns, 1, numbered("d"))
	shows("c0.txt", "c1.txt", "d0.txt")
}

func TestServeCountsAHubTableWithoutItsPayloads(t *testing.T) {
	hub, cli := hubtest.Start(t), clitest.New(t)
	push := func(prefix string) int64 {
		writeTextTable(t, cli.Path("t.parquet"), []string{"path", "content", "kind"}, 40, func(row int, column string) string {
			if column == "content" {
				return string(noise(row, 400_000))
			}
			return strings.Replace(numbered(prefix)(row, column), ".txt", ".jpg", 1)
		})
		table := read(t, cli.Path("t.parquet"))
		hub.Push("main", map[string][]byte{"data/train-00000-of-00001.parquet": table})
		return int64(len(table))
	}
	size := push("a")
	top := cli.Serve(hubtest.URI).URL
	visit(t, top+"?wait").want(t, 200, "40 files", `<bdi>a3</bdi><data value="10">`)
	if fetched := hub.Traffic().Bytes; fetched > size/20 {
		t.Errorf("fetched %d of %d bytes", fetched, size)
	} else {
		t.Logf("fetched %d of %d bytes", fetched, size)
	}
	push("b")
	ask(t, "GET", top+"?wait", "", "Accept: text/html", "Cache-Control: max-age=0").want(t, 200, "<bdi>b3</bdi>")
}

func TestServeKeepsThumbnailsOfAnEncryptedTableOffTheDisk(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	var picture bytes.Buffer
	testutil.Check(t, png.Encode(&picture, pictures.NewGray(pictures.Rect(0, 0, 960, 600))))
	write(t, cli.Path("src", "a.png"), picture.Bytes())
	write(t, cli.Path("keys"), "k=000102030405060708090a0b0c0d0e0f\n")
	testutil.Check(t, os.Chmod(cli.Path("keys"), 0o600))
	testutil.Check(t, os.Mkdir(cli.Path("d"), 0o755))
	cli.Must("pack", "--keys", "keys", "--footer-key", "k", "src", "d/t.parquet")
	top := cli.Serve("--keys", "keys", "--cache-dir", "cache", "d").URL

	small := ask(t, "GET", top+"t/a.png?thumbnail=small", "").want(t, 200)
	config, err := jpeg.DecodeConfig(strings.NewReader(small.body))
	if err != nil || config.Width != 480 || config.Height != 300 || small.Header.Get("Cache-Control") != "no-store" {
		t.Errorf("got %d × %d (%v) and %v", config.Width, config.Height, err, small.Header)
	}
	ask(t, "GET", top+"t/a.png?thumbnail=small", "", "If-None-Match: "+small.Header.Get("ETag")).want(t, 304)
	ask(t, "GET", top+"t/a.png?thumbnail=huge", "").want(t, 400)
	_ = filepath.WalkDir(cli.Path("cache"), func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			t.Errorf("%s was written", name)
		}
		return nil
	})
}

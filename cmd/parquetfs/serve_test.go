package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

type answer struct {
	*http.Response
	body   string
	broken error // of reading the body
}

// ask takes headers as "Name: value".
func ask(t *testing.T, method, target, body string, headers ...string) answer {
	t.Helper()
	request := testutil.Must(http.NewRequest(method, target, strings.NewReader(body)))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return answer{Response: &http.Response{}, broken: err}
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return answer{response, string(data), err}
}

func (a answer) want(t *testing.T, status int, parts ...string) answer {
	t.Helper()
	if a.StatusCode != status || a.broken != nil {
		t.Fatalf("got %d and %.200q (%v), want %d", a.StatusCode, a.body, a.broken, status)
	}
	contains(t, a.body, parts...)
	return a
}

func TestServeGivesRangesValidatorsAndTypes(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	picture := noise(1, 300_000)
	write(t, cli.Path("src", "a.png"), picture)
	write(t, cli.Path("src", "note"), "héllo")
	cli.Must("pack", "src", "t.parquet")
	top := cli.Serve("t.parquet").URL

	whole := ask(t, "GET", top+"a.png", "").want(t, 200)
	if whole.body != string(picture) || whole.Header.Get("Content-Type") != "image/png" {
		t.Errorf("got %d bytes and %v", len(whole.body), whole.Header)
	}
	tag := whole.Header.Get("ETag")
	if part := ask(t, "GET", top+"a.png", "", "Range: bytes=200000-200009", "If-Range: "+tag).want(t, 206); part.body != string(picture[200000:200010]) {
		t.Errorf("the range is %q", part.body)
	}
	ask(t, "GET", top+"a.png", "", "Range: bytes=0-1,5-6").want(t, 206, "Content-Range: bytes 5-6/300000")
	ask(t, "GET", top+"a.png", "", "Range: bytes=300000-").want(t, 416)
	ask(t, "GET", top+"a.png", "", "If-None-Match: "+tag).want(t, 304)
	ask(t, "GET", top+"a.png", "", "If-Modified-Since: "+whole.Header.Get("Last-Modified")).want(t, 304)
	if head := ask(t, "HEAD", top+"note", "").want(t, 200); head.ContentLength != 6 || head.Header.Get("Content-Type") != "text/plain; charset=utf-8" {
		t.Errorf("got %v", head.Header)
	}
	ask(t, "PROPFIND", top+"note", `<propfind xmlns="DAV:"><prop><getetag/><x xmlns="a&quot;b"/></prop></propfind>`, "Depth: 0").
		want(t, 207, "<D:getcontentlength>6<", `<x xmlns="a&#34;b"/></D:prop><D:status>HTTP/1.1 404`)

	// The same name, size and time, with other bytes.
	was := testutil.Must(os.Stat(cli.Path("src", "a.png")))
	write(t, cli.Path("src", "a.png"), noise(2, len(picture)))
	setTime(t, cli.Path("src", "a.png"), was.ModTime())
	cli.Must("pack", "src", "u.parquet")
	ask(t, "GET", cli.Serve("u.parquet").URL+"a.png", "", "If-None-Match: "+tag).want(t, 200)
}

func TestServeRefuses(t *testing.T) {
	t.Parallel() // it waits for the server to give up on slow clients
	cli := clitest.New(t)
	write(t, cli.Path("secret"), "outside")
	write(t, cli.Path("src", "d", "f"), "inside")
	for name, target := range map[string]string{"in": "d/f", "abs": cli.Path("secret"), "up": "../secret", "loop": "loop", "d/top": ".."} {
		testutil.Check(t, os.Symlink(target, cli.Path("src", name)))
	}
	cli.Must("pack", "src", "t.parquet")
	server := cli.Serve("t.parquet")
	top := server.URL
	u := testutil.Must(url.Parse(top))
	if u.Hostname() != "127.0.0.1" || len(u.Path) < 26 || strings.HasSuffix(cli.Serve("t.parquet").URL, u.Path) {
		t.Errorf("the URL is %s", top)
	}
	for _, path := range []string{"", "/", "/d/f", u.Path[:10] + "/d/f", "/x" + u.Path + "d/f"} {
		for _, method := range []string{"GET", "PROPFIND"} {
			if a := ask(t, method, "http://"+u.Host+path, "", "Depth: 1").want(t, 404); strings.Contains(a.body, u.Path[10:]) {
				t.Errorf("%s gives the token away", path)
			}
		}
	}
	if a := ask(t, "OPTIONS", "http://"+u.Host+"/", "").want(t, 200); a.Header.Get("DAV") != "1" || a.body != "" {
		t.Errorf("Windows, which asks this first, gets %v", a.Header)
	}
	ask(t, "GET", top+"in", "", "Host: localhost:1").want(t, 200, "inside")
	ask(t, "GET", top+"in", "", "Host: rebound.example").want(t, 421)
	for _, path := range []string{"abs", "up", "loop", "../secret", "%2e%2e/secret", "d/top/up", "d/f/x", "nope"} {
		ask(t, "GET", top+path, "").want(t, 404)
	}
	if listed := ask(t, "PROPFIND", top, "", "Depth: 1").want(t, 207, "/in<", "/d/<").body; strings.Count(listed, "<D:href>") != 3 {
		t.Errorf("listed %s", listed)
	}
	for _, method := range []string{"PUT", "DELETE", "MKCOL", "MOVE", "PROPPATCH", "LOCK", "POST"} {
		ask(t, method, top+"d/f", "").want(t, 405)
	}
	ask(t, "PROPFIND", top, "").want(t, 403, "propfind-finite-depth")
	ask(t, "PROPFIND", top, "", "Depth: infinity").want(t, 403, "propfind-finite-depth")
	ask(t, "PROPFIND", top, strings.Repeat(" ", 70_000), "Depth: 0").want(t, 413)
	ask(t, "PROPFIND", top, "<a", "Depth: 0").want(t, 400)
	if a := ask(t, "GET", top, "", "X: "+strings.Repeat("x", 80_000)); a.StatusCode != 431 && a.broken == nil {
		t.Errorf("long headers got %d", a.StatusCode)
	}
	ask(t, "GET", top+"?page=x", "", "Accept: text/html").want(t, 400)

	var slow sync.WaitGroup
	for _, part := range []string{"GET / HT", "PROPFIND " + u.Path + " HTTP/1.1\r\nHost: localhost\r\nDepth: 0\r\nContent-Length: 9\r\n\r\n<"} {
		slow.Go(func() {
			conn := testutil.Must(net.Dial("tcp", u.Host))
			defer conn.Close()
			testutil.Must(io.WriteString(conn, part))
			if said, _ := io.ReadAll(conn); bytes.HasPrefix(said, []byte("HTTP/1.1 2")) {
				t.Errorf("half a request got %s", said)
			}
		})
	}
	slow.Wait()
	if r := server.Stop(syscall.SIGTERM); r.Status != 0 || r.Stdout != top+"\n" {
		t.Errorf("got %+v", r)
	}
}

func TestServeNeverPassesDamageForAWholeFile(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	early, late := noise(1, 50_000), noise(2, 3<<20)
	write(t, cli.Path("src", "early.bin"), early)
	write(t, cli.Path("src", "late.bin"), late)
	cli.Must("pack", "src", "t.parquet")
	damage(t, cli.Path("t.parquet"), early[100:])
	damage(t, cli.Path("t.parquet"), late[len(late)-5000:])
	server := cli.Serve("t.parquet")
	ask(t, "GET", server.URL+"early.bin", "").want(t, 500, "t.parquet")
	for _, header := range []string{"Accept: */*", "Range: bytes=1-", "Range: bytes=0-9,1000000-"} {
		if a := ask(t, "GET", server.URL+"late.bin", "", header); a.broken == nil {
			t.Errorf("with %s, got %d and %d bytes", header, a.StatusCode, len(a.body))
		}
	}
	contains(t, server.Stop(syscall.SIGINT).Stderr, "t.parquet")
}

func TestRcloneCopiesAServedTree(t *testing.T) {
	t.Parallel()
	rclone := testutil.Need(t, "rclone")
	cli := clitest.New(t)
	names := []string{
		"plain", "a b+c", "100%", "%41", "q?x=1&y#z", "é/日本語/😀", `quote"'<b>`, `back\slash`, " lead", "trail ", "dot.", "semi;colon:", "~$!*()[]", "...",
	}
	for i, name := range names {
		write(t, cli.Path("src", name), noise(i, i*9000))
	}
	for i := range 200 {
		write(t, cli.Path("src", "many", fmt.Sprint(i)), fmt.Sprint(i))
	}
	testutil.Check(t, os.Mkdir(cli.Path("src", "empty"), 0o755))
	cli.Must("pack", "src", "t.parquet")
	for i, table := range []string{"t.parquet", testutil.Testdata("tables", "pyarrow_awkward_names.parquet")} {
		top, mount := cli.Serve(table).URL, cli.Mount(table)
		for _, backend := range []string{"webdav", "http"}[:2-i] { // rclone's http skips a folder called C:
			out := fmt.Sprint(backend, i)
			copied := cli.Finish(cli.Program(rclone, "copy", "--config", os.DevNull, "--create-empty-src-dirs", "--no-unicode-normalization",
				"--"+backend+"-url", top, ":"+backend+":", out))
			if compared := cli.Finish(cli.Program("diff", "-r", mount.Dir, out)); copied.Status != 0 || compared.Status != 0 {
				t.Errorf("%s by %s: %s%s", table, backend, copied.Stderr, compared.Stdout)
			}
		}
	}
}

func TestFFprobeSeeksInAServedVideo(t *testing.T) {
	t.Parallel()
	ffmpeg, ffprobe := testutil.Need(t, "ffmpeg"), testutil.Need(t, "ffprobe")
	cli := clitest.New(t)
	testutil.Check(t, os.Mkdir(cli.Path("src"), 0o755))
	cli.Shell(ffmpeg + " -v error -f lavfi -i testsrc=duration=20:rate=10 -c:v mjpeg -q:v 2 src/v.mp4")
	cli.Must("pack", "src", "t.parquet")
	probe := func(input string) string {
		return cli.Shell(ffprobe + " -v error -read_intervals 15%+#2 -show_entries packet=pts_time,data_hash -show_data_hash sha256 -of csv " + input).Stdout
	}
	if got := probe(cli.Serve("t.parquet").URL + "v.mp4"); got != probe("src/v.mp4") || !strings.HasPrefix(got, "packet,15.0") {
		t.Errorf("got %s", got)
	}
}

func TestTheFsspecRecipeReadsEveryFile(t *testing.T) {
	t.Parallel()
	python := testutil.Python(t)
	cli := clitest.New(t)
	_, recipe, _ := strings.Cut(string(read(t, testutil.Testdata("..", "docs", "reference", "serving.md"))), "```python\n")
	recipe, _, _ = strings.Cut(recipe, "```")
	testutil.Check(t, os.Symlink(testutil.Testdata("troubles", "hub-repo"), cli.Path("pets")))
	write(t, cli.Path("recipe.py"), recipe+"    print(label, __import__('hashlib').md5(data).hexdigest())\n")
	got := cli.Shell(fmt.Sprintf("PATH=%s:$PATH %s recipe.py | sort", filepath.Dir(clitest.Binary(t)), python)).Stdout
	cli.Must("extract", "--name", "{label}/{name}", "pets", "out")
	want := cli.Shell(`cd out/data/train && for f in */*; do echo "${f%/*} $(md5sum <"$f" | cut -c-32)"; done | sort`).Stdout
	if got != want || got == "" {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

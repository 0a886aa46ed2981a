package interop

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// browser is headless Chromium, which can reach loopback only.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testutil.Need(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WindowSize(1200, 800))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, giveUp := context.WithTimeout(context.Background(), 8*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stop(); giveUp() })
	b := browser{t, ctx}
	testutil.Check(t, chromedp.Do(ctx))
	return b
}

// turn does something that loads a page.
func (b browser) turn(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, giveUp := context.WithTimeout(b.ctx, time.Minute)
	defer giveUp()
	_, err := chromedp.RunResponse(ctx, steps...)
	testutil.Check(b.t, err)
}

// each maps a script over the elements that a selector finds, called e.
func (b browser) each(selector, script string) []string {
	b.t.Helper()
	texts, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](
		fmt.Sprintf("Promise.all([...document.querySelectorAll(%q)].map(async e => String(await (%s))))", selector, script), chromedp.EvalAwaitPromise))
	testutil.Check(b.t, err)
	return texts
}

// want checks what a script gives for each element that a selector finds.
func (b browser) want(selector, script string, want ...string) {
	b.t.Helper()
	if got := b.each(selector, script); !slices.Equal(got, want) {
		b.t.Fatalf("%s at %s: %s gives %q, want %q", selector, b.each("html", "location.href"), script, got, want)
	}
}

// await waits until a script is true.
func (b browser) await(script string) {
	b.t.Helper()
	b.each("html", fmt.Sprintf("new Promise(done => { const look = () => %s ? done() : setTimeout(look, 20); look() })", script))
}

// press types into an element, and waits for the page that that loads.
func (b browser) press(selector, keys string) {
	b.t.Helper()
	b.want("html", fmt.Sprintf("(e.querySelector(%q).focus(), document.activeElement.matches(%[1]q))", selector), "true")
	b.turn(chromedp.KeyEvent(keys))
}

// shoot saves a picture for a person to look at, if $SCREENSHOTS names a folder.
func (b browser) shoot(name string) {
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		testutil.Check(b.t, os.WriteFile(filepath.Join(dir, name+".png"), testutil.Must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot())), 0o644))
	}
}

func TestAHostileTableRunsNothingInABrowser(t *testing.T) {
	var reached atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	defer elsewhere.Close()
	script := `document.documentElement.setAttribute('ran',1)`
	markup := `"'></pre></dd><img src=x onerror="` + script + `"><script>` + script + `</script><img src="` + elsewhere.URL + `">`
	svg := `<svg xmlns="http://www.w3.org/2000/svg" onload="` + script + `"><script>` + script + `</script><image href="` + elsewhere.URL + `"/></svg>`
	name := `"><img src=x onerror="` + script + `">`
	files := [][2]string{{"a.html", "<html>" + markup}, {"b.svg", svg}, {"c.txt", markup}, {"javascript:" + script, "x"}, {name, "x"}, {name + "d/e", "x"}}

	cli := clitest.New(t)
	column := func(name string, annotation parquet.Annotation) *parquet.Node {
		return &parquet.Node{Name: name, Type: parquet.ByteArray, Annotation: annotation}
	}
	schema := testutil.Must(parquet.NewSchema(column("path", parquet.AsString), column("content", parquet.Unannotated), column("<script>", parquet.AsString)))
	out := testutil.Must(os.Create(cli.Path("t.parquet")))
	w := testutil.Must(parquet.NewWriter(out, schema, parquet.WriterOptions{}))
	for _, file := range files {
		for i, value := range []string{file[0], file[1], markup} {
			testutil.Check(t, w.Append(schema.Columns()[i], parquet.Entry{Value: []byte(value)}))
		}
	}
	testutil.Check(t, w.Close())
	testutil.Check(t, out.Close())

	b, top := newBrowser(t), cli.Serve("t.parquet").URL
	b.turn(chromedp.Navigate(top))
	b.shoot("hostile")
	if names := b.each(".card h2", "e.textContent"); len(names) != len(files) || !slices.Contains(names, name) || !slices.Contains(b.each("pre", "e.textContent"), markup) {
		t.Errorf("the page shows %q", names)
	}
	pages := append(b.each(".card h2 a, .facet a", "e.href"), top+"?where="+url.QueryEscape(markup), top+url.PathEscape(markup))
	for _, file := range files {
		pages = append(pages, top+url.PathEscape(file[0]))
	}
	for _, page := range pages {
		if !strings.HasPrefix(page, top) {
			t.Fatalf("a link leads to %s", page)
		}
		b.turn(chromedp.Navigate(page))
		if ran, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`String(document.documentElement.hasAttribute("ran"))`)); ran != "false" {
			t.Errorf("%s: ran is %q", page, ran)
		}
		if len(b.each(".top", "1")) > 0 && len(b.each("script:not([type=module]), [onerror]", "1")) > 0 {
			t.Errorf("%s holds the table's markup", page)
		}
	}
	if reached.Load() > 0 {
		t.Error("a page loaded something from elsewhere")
	}
}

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

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/parquet"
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
	ctx, giveUp := context.WithTimeout(context.Background(), 3*time.Minute)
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
	_, err := chromedp.RunResponse(b.ctx, steps...)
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

// shoot saves a picture for a person to look at, if $SCREENSHOTS names a folder.
func (b browser) shoot(name string) {
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		testutil.Check(b.t, os.WriteFile(filepath.Join(dir, name+".png"), testutil.Must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot())), 0o644))
	}
}

func TestABrowserShowsFiltersAndPagesADataset(t *testing.T) {
	// The command is built first, so that this does not count against the browser's time.
	top := clitest.New(t).Serve(testutil.Testdata("troubles", "hub-repo")).URL
	b := newBrowser(t)
	want := func(step, start, count int) {
		t.Helper()
		var cards []string
		for i := start; len(cards) < count; i += step {
			cards = append(cards, fmt.Sprintf("train_%05d %s true", i, []string{"cat", "dog", "bird"}[i%3]))
		}
		got := b.each("li", `(i => (i.loading = "eager", i.decode()).then(() =>
			[e.querySelector("span").textContent.split(".")[0], e.querySelector("dd").textContent, i.naturalWidth > 0].join(" ")))(e.querySelector("img"))`)
		if !slices.Equal(got, cards) {
			t.Fatalf("the page shows %q, want %q", got, cards)
		}
	}
	// By keyboard alone.
	press := func(selector, keys string) {
		b.turn(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(keys+"\r"))
	}
	b.turn(chromedp.Navigate(top))
	press(`a[href$="/data/"]`, "")
	press(`a[href$="/train/"]`, "")
	want(1, 0, 24)
	b.shoot("grid")
	press("a[rel=next]", "")
	want(1, 24, 6)
	press("a[rel=prev]", "")
	press("#where", "label = 'dog'")
	want(3, 1, 10)

	testutil.Check(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 700)))
	if got := b.each("html", "e.scrollWidth"); got[0] != "360" {
		t.Errorf("on a phone, the page is %s wide", got)
	}
	b.shoot("phone")
	b.turn(chromedp.Navigate(top + "data/train/?where=" + url.QueryEscape("lable = 1")))
	if got := b.each("[role=alert]", "e.textContent"); len(got) != 1 || !strings.Contains(got[0], "lable") {
		t.Errorf("a typo gives %q", got)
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
	if names := b.each("li span", "e.textContent"); len(names) != len(files) || !slices.Contains(names, name) || !slices.Contains(b.each("pre", "e.textContent"), markup) {
		t.Errorf("the page shows %q", names)
	}
	for _, page := range append(b.each("li > a", "e.href"), top, top+"?where="+url.QueryEscape(markup)) {
		if !strings.HasPrefix(page, top) {
			t.Fatalf("a link leads to %s", page)
		}
		b.turn(chromedp.Navigate(page))
		if ran, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`String(document.documentElement.hasAttribute("ran"))`)); ran != "false" {
			t.Errorf("%s: ran is %q", page, ran)
		}
		if strings.HasSuffix(page, "/") && len(b.each("script, [onerror]", "1")) > 0 {
			t.Errorf("%s holds the table's markup", page)
		}
	}
	if reached.Load() > 0 {
		t.Error("a page loaded something from elsewhere")
	}
}

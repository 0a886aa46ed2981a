package interop

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// writeGallery writes the datasets balloons, segments and media.
func writeGallery(t *testing.T, cli *clitest.CLI, rows string) {
	video := cli.Shell(testutil.Need(t, "ffmpeg") + " -v error -f lavfi -i testsrc=duration=2:rate=5:size=64x48 -c:v libvpx -f webm -").Stdout
	runScript(t, cli, testutil.Python(t), []byte(video), "gallery.py", ".", rows, "64")
}

const (
	text = "e.textContent"
	// decoded gives a picture's size, once it has loaded.
	decoded = `(e.loading = "eager", e.decode().then(() => e.naturalWidth + "x" + e.naturalHeight))`
)

// One browser serves all of these, since starting it is most of their cost.
func TestThePagesInABrowser(t *testing.T) {
	cli := clitest.New(t)
	writeGallery(t, cli, "300")
	pets, segments, media := cli.Serve(testutil.Testdata("troubles", "hub-repo")).URL, cli.Serve("segments/t.parquet").URL, cli.Serve("media/t.parquet").URL
	editable := cli.Serve("--rw", "--history", "balloons").URL
	shared := newBrowser(t)
	run := func(name string, test func(browser)) {
		t.Run(name, func(t *testing.T) { test(browser{t, shared.ctx}) })
	}
	run("by keyboard", func(b browser) { browseByKeyboard(b, pets) })
	run("masks, boxes and late counts", func(b browser) { browseSegments(b, segments) })
	run("each kind of media", func(b browser) { browseMedia(b, media) })
	run("editing", func(b browser) { editByKeyboard(b, cli, editable) })
	run("on a phone", func(b browser) {
		testutil.Check(b.t, chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 700)))
		for _, page := range []string{
			pets + "?where=lable+%3D+1", pets + "nothing", segments + "?sort=label", segments + "?row=image/IMG_0002.jpg", editable, editable + "?changes",
		} {
			b.turn(chromedp.Navigate(page))
			b.want("html", "e.scrollWidth <= 360", "true")
		}
	})
}

func browseByKeyboard(b browser, top string) {
	const names, stem = ".card .name", `e.textContent.split(".")[0]`
	b.turn(chromedp.Navigate(top))
	b.press(`.folders a[href$="/data/"]`, kb.Enter)
	b.press(`.folders a[href$="/train/"]`, kb.Enter)
	b.want(".total, .range", text, "30 files", "1–24 of 30")
	b.want(".card:nth-child(2) :is(.name, .tag)", stem, "train_00001", "dog")
	b.shoot("grid")
	b.press(".card h2 a", kb.ArrowRight)
	b.want(".range, [aria-current=page], .card:first-child .name", stem, "25–30 of 30", "train_00024", "2")
	b.press(".card h2 a", kb.ArrowLeft)

	b.press(`[data-column=label] a[href*=dog]`, kb.Enter)
	b.want("#where", "e.value", "label = 'dog'")
	b.want(".total", text, "10 files")
	b.press("#where", kb.End+" and score > 2"+kb.Enter)
	b.want(".total", text, "0 files")
	b.each("html", "void setTimeout(() => history.back())")
	b.awaitPage(`document.querySelector(".total")?.textContent == "10 files" && document.querySelector("#where").value == "label = 'dog'"`)

	b.press("#sort", "f") // file_name
	b.press("#order", "d")
	b.want("html", "document.activeElement.id", "order")
	b.press(".card h2 a", kb.Enter)
	b.want("h1 > bdi, .range", stem, "train_00028", "1 of 10 label = 'dog'")
	b.shoot("row")
	b.press("a[rel=up]", kb.ArrowRight)
	b.want("h1 > bdi", stem, "train_00025")
	b.press("a[rel=up]", kb.Escape)
	b.want(".card:target .name", stem, "train_00025")

	b.press("[data-column=label] [aria-current]", kb.Enter)
	// chromedp types a key's character even if the page has taken the key.
	b.press(".card h2 a", "/"+kb.Backspace+"NO. 17"+kb.Enter)
	b.want(names, stem, "train_00017")

	b.turn(chromedp.Navigate(top + "data/gone.png"))
	b.want(".failure :is(h2, code)", text, "Not found", "data/gone.png")
	b.press(".failure a", kb.Enter)
	b.want("html", "location.href", top)
}

// awaitPage is await across a change of page.
func (b browser) awaitPage(script string) {
	b.t.Helper()
	for {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script))
		if holds {
			return
		}
		testutil.Check(b.t, chromedp.Do(b.ctx, chromedp.Sleep(50*time.Millisecond)))
	}
}

func browseSegments(b browser, top string) {
	b.turn(chromedp.Navigate(top))
	b.await(`!document.querySelector("[data-counted]")`)
	b.want(".total", text, "600 files in 300 rows")
	b.want("#row-3 img", decoded, "64x48", "64x48")
	b.shoot("segments")

	b.press("#row-3 h2 a", kb.Enter)
	// The middle of each box is on its balloon, whose class has a colour of its own, and a corner is on none.
	const colours = `(async () => {
		await e.decode();
		const canvas = new OffscreenCanvas(e.naturalWidth, e.naturalHeight).getContext("2d"), scale = e.naturalWidth / 1000;
		canvas.drawImage(e, 0, 0);
		const at = (x, y) => canvas.getImageData(x * scale, y * scale, 1, 1).data.join();
		const middles = [...document.querySelectorAll(".boxes rect")].map(r => r.getBBox()).map(r => at(r.x + r.width / 2, r.y + r.height / 2));
		return new Set(middles.filter(c => c.endsWith(",255"))).size + " " + at(0, 700);
	})()`
	b.want(".layer", colours, "3 0,0,0,0")
	b.want(".boxes text", text, "balloon", "balloon", "balloon")
	asCOCO := b.each(".boxes", "e.innerHTML")
	b.press("#boxes", "c")
	if asYOLO := b.each(".boxes", "e.innerHTML"); asYOLO[0] == asCOCO[0] {
		b.t.Error("the convention changes nothing")
	}
	b.press("#masks", "b")
	b.want(".layer", "1")
	b.want(".mask img", decoded, "64x48")
}

func browseMedia(b browser, top string) {
	b.turn(chromedp.Navigate(top))
	b.each("img", `e.loading = "eager"`)
	b.await(`document.querySelectorAll(".blank.problem").length == 2`)
	if reasons := strings.Join(b.each(".blank.problem", text), "\n"); !strings.Contains(reasons, "cannot be decoded") || !strings.Contains(reasons, "9000 × 9000") {
		b.t.Errorf("the pictures that cannot be shown say %q", reasons)
	}
	b.want(".card img", decoded, "64x48", "64x48", "64x48", "16x12", "64x48", "40x30")
	b.want("#row-1 .note", text, "12 more columns")
	b.shoot("media")

	open := func(row string) {
		b.turn(chromedp.Navigate(top))
		b.press("#row-"+row+" h2 a", kb.Enter)
	}
	open("1")
	b.want("figure img", decoded, "64x48")
	b.want(".columns dl", `e.children.length + " " + e.textContent.includes("The end.")`, "18 true")
	open("9")
	b.await(`document.querySelector("audio").currentTime > 0`)
	b.press("figcaption a", kb.Enter)
	b.awaitPage(`document.querySelector("video")?.duration == 3`) // the browser's own player
	open("10")
	b.await(`document.querySelector("video").videoWidth == 64`)
	for row, want := range map[string]string{"11": "# Grüße\n\n日本語 too.\n", "12": "print('héllo')\n"} {
		open(row)
		b.want("pre", text, want)
		b.press("figcaption a", kb.Enter)
		b.want("pre", text, want)
	}
}

func editByKeyboard(b browser, cli *clitest.CLI, top string) {
	b.turn(chromedp.Navigate(top + "data/train/?where=label+%3D+'glacier'"))
	names := b.each(".card .name", text)
	b.each("#row-1 h2 a", "e.focus()")
	testutil.Check(b.t, chromedp.Do(b.ctx, chromedp.KeyEvent("x")))
	// Enter ticks, and is cancelled so that it does not send the form. KeyEvent would type it even so.
	b.want("#row-2 .tick input", `e.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true, cancelable: true}))`, "false")
	b.want("output", "e.value", "2 selected")
	b.press("#value", "desert"+kb.Enter)
	b.want(".card ins", text, "desert", "desert")

	b.press("#row-3 h2 a", kb.Enter)
	b.each("details", "e.open = true")
	b.each("textarea", "e.select()")
	b.press("[value=caption] + textarea", "Grüße!"+kb.Tab+kb.Enter)
	b.want("ins", text, "Grüße!")
	b.press("a[rel=up]", kb.ArrowRight)
	b.press("[value=delete]", kb.Enter)
	b.press("#review", kb.Enter)
	b.want(".changes .kind", text, "edited", "edited", "edited", "deleted")
	b.shoot("changes")
	b.press("li:nth-child(2) [value=undo]", kb.Enter)
	b.press("[name=message]", "Relabel"+kb.Enter)
	b.want("[role=status]", text, "Committed")
	if log := cli.Must("log", "balloons").Stdout; !strings.Contains(log, "Relabel") {
		b.t.Errorf("the log lacks the message: %s", log)
	}

	list := func(condition string) string {
		return cli.Must("ls", "--where", condition, "balloons", "data/train").Stdout
	}
	if got := list("label = 'desert' and caption like '%glacier%'") + list("caption = 'Grüße!'"); got != names[0]+"\n"+names[2]+"\n" {
		b.t.Errorf("the changed rows are %q, of %q", got, names)
	}
	if all := strings.Fields(list("true")); len(all) != 299 || slices.Contains(all, names[3]) {
		b.t.Errorf("%d rows are left", len(all))
	}
}

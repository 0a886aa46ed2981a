package serve

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/naming"
)

var (
	//go:embed web/*.html
	templateFiles embed.FS
	//go:embed web/style.css
	style string
	//go:embed web/script.js
	script string
)

// The style and the script are inside each page, so that every path is left to the
// tree. The policy names them by their hashes, so no script of a table can pass for ours.
var pagePolicy = sync.OnceValue(func() string {
	return "default-src 'none'; script-src " + hashSource(script) + "; style-src " + hashSource(style) + "; " +
		"img-src 'self' data:; media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
})

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
		"number": number,
		"count":  count,
	}).ParseFS(templateFiles, "web/*.html"))
})

// frame is what every page has around it.
type frame struct {
	Title    string
	Above    []link
	State    state
	Problems []string
	Editing  *editing // nil if the source is read-only
}

type link struct{ Name, Href string }

// frameFor links to each folder above a path, and keeps the state.
func (x *exchange) frameFor(name string) frame {
	f := frame{Title: x.name, State: x.state, Editing: x.editing()}
	at := "."
	for part := range strings.SplitSeq(name, "/") {
		if part == "." || part == "" {
			continue
		}
		f.Above = append(f.Above, link{f.Title, x.href(at, true) + x.state.String()})
		f.Title, at = shown(part), naming.Join(at, part)
	}
	return f
}

func render[Page any](x *exchange, status int, name string, page Page) error {
	var out bytes.Buffer
	if err := templates().ExecuteTemplate(&out, name, page); err != nil {
		return err
	}
	x.Header().Set("Content-Type", htmlType)
	x.Header().Set("Content-Security-Policy", pagePolicy())
	x.Header().Set("Referrer-Policy", "same-origin") // under no-referrer, a form would not say where it is from
	x.WriteHeader(status)
	_, err := x.Write(out.Bytes())
	return err
}

type failurePage struct {
	frame
	Heading, Path, Reason string
	Back                  link
}

func (x *exchange) sendFailure(refused refusal) error {
	name := path.Clean("/" + naming.Join(strings.Trim(x.path, "/"), x.request.URL.Query().Get("row")))[1:]
	p := failurePage{frame: x.frameFor(name), Heading: "This cannot be shown", Path: shown(name), Reason: shown(refused.reason)}
	p.Back = link{x.name, x.href(".", true)}
	switch {
	case x.request.Method == http.MethodPost:
		p.Heading, p.Path, p.Back = "This could not be done", "", link{"the page", x.request.URL.RequestURI()}
	case refused.status == http.StatusNotFound:
		p.Heading, p.Reason = "Not found", x.name+" has no file or folder at this path."
	}
	return render(x, refused.status, "failure.html", p)
}

func shown(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}

// number puts a comma between thousands.
func number(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// count gives "1 row" or "1,000 rows".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

package serve

import (
	"cmp"
	_ "embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/parquetfs/parquetfs/internal/view"
)

const (
	pageSize = 24
	// maxPassedOver bounds the entries that a filter rejects for one page.
	maxPassedOver = 200_000
	// maxTrail is how many pages back Previous can go.
	maxTrail = 100
)

//go:embed page.html
var pageText string

var pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(pageText)) })

// page is part of a directory, for a browser.
type page struct {
	Title          string
	Above          []link
	Where, Problem string
	Cards          []card
	Previous, Next string
}

type link struct{ Name, Href string }

// sendPage shows a directory from the last position in the query's from, whose
// others are those of the pages before.
func (x *exchange) sendPage(dir entry) error {
	query := x.request.URL.Query()
	p := page{Title: x.name, Where: strings.TrimSpace(query.Get("where"))}
	for at := dir.path; at != "."; at = path.Dir(at) {
		above := link{x.name, x.href(path.Dir(at), true) + pageQuery(p.Where, nil)}
		if path.Dir(at) != "." {
			above.Name = shown(path.Base(path.Dir(at)))
		}
		p.Title, p.Above = shown(path.Base(dir.path)), slices.Insert(p.Above, 0, above)
	}
	trail := strings.Fields(query.Get("from"))
	var from uint64
	if len(trail) > 0 {
		var err error
		if from, err = strconv.ParseUint(trail[len(trail)-1], 10, 62); err != nil {
			return refusal{http.StatusBadRequest, "from is not a position in a listing"}
		}
		p.Previous = x.href(dir.path, true) + pageQuery(p.Where, trail[:len(trail)-1])
	}
	next, err := x.fill(&p, dir, from)
	if next != 0 {
		p.Next = x.href(dir.path, true) + pageQuery(p.Where, append(trail, strconv.FormatUint(next, 10)))
	}
	x.Header().Set("Content-Security-Policy", "default-src 'none'; img-src 'self' data:; media-src 'self'; style-src 'unsafe-inline'; "+
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	if refused, ok := errors.AsType[refusal](err); ok {
		p.Problem = refused.reason
		x.WriteHeader(refused.status)
	} else if err != nil {
		p.Problem = "This listing is incomplete: " + err.Error()
		x.WriteHeader(http.StatusInternalServerError)
	}
	return pageTemplate().Execute(x, p)
}

func pageQuery(where string, trail []string) string {
	query := url.Values{}
	if where != "" {
		query.Set("where", where)
	}
	if len(trail) > 0 {
		query.Set("from", strings.Join(trail[max(0, len(trail)-maxTrail):], " "))
	}
	return strings.TrimSuffix("?"+query.Encode(), "?")
}

// fill returns where the next page starts, or 0. It looks at no more of the
// directory than it takes, so a page costs the same in a directory of any size.
func (x *exchange) fill(p *page, dir entry, from uint64) (next uint64, err error) {
	filter, err := x.newFilter(p.Where)
	if err != nil {
		return 0, err
	}
	var stopped error
	passedOver := 0
	err = x.tree.List(x.ctx, dir.id, from, func(e view.Entry) bool {
		child, found := x.child(dir, e)
		keep := p.Where == "" || child.isDir()
		if !keep && found {
			keep, stopped = filter(child)
		}
		if keep && len(p.Cards) == pageSize || passedOver == maxPassedOver {
			next = from
			return false
		}
		if from = e.Next; keep {
			p.Cards = append(p.Cards, x.card(child, found, p.Where))
		} else {
			passedOver++
		}
		stopped = cmp.Or(stopped, x.ctx.Err())
		return stopped == nil
	})
	return next, cmp.Or(stopped, err)
}

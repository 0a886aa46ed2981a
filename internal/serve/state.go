package serve

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/browse"
)

// state is what a person has chosen. All of it is in the URL.
type state struct {
	Where, Search string
	Sort, Order   string
	Masks, Boxes  string // how they are drawn
}

func (s *state) fields() map[string]*string {
	return map[string]*string{"where": &s.Where, "q": &s.Search, "sort": &s.Sort, "order": &s.Order, "masks": &s.Masks, "boxes": &s.Boxes}
}

func parseState(query url.Values) (s state) {
	for name, field := range s.fields() {
		*field = query.Get(name)
	}
	s.Where, s.Search = strings.TrimSpace(s.Where), strings.TrimSpace(s.Search)
	return s
}

func (s state) query(dir entry) browse.Query {
	return browse.Query{Folder: dir.id, Where: s.Where, Search: s.Search, Sort: s.Sort, Descending: s.Order == "desc"}
}

func (s state) values() url.Values {
	query := url.Values{}
	for name, field := range s.fields() {
		if *field != "" {
			query.Set(name, *field)
		}
	}
	return query
}

// String gives a URL's query, with its question mark.
func (s state) String() string { return encodeQuery(s.values()) }

// with is String with one more parameter.
func (s state) with(name, value string) string {
	query := s.values()
	query.Set(name, value)
	return encodeQuery(query)
}

func (s state) atPage(number int) string {
	if number == 1 {
		return s.String()
	}
	return s.with("page", strconv.Itoa(number))
}

func (s state) unfiltered() state {
	s.Where, s.Search = "", ""
	return s
}

func encodeQuery(query url.Values) string { return strings.TrimSuffix("?"+query.Encode(), "?") }

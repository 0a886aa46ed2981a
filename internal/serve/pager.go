package serve

import "github.com/parquetfs/parquetfs/internal/browse"

// pager says which rows a page has, and links to the others.
type pager struct {
	First, Last    int // rows, from 1
	Total          int // 0 until it is known
	Previous, Next string
	Pages          []pageLink
}

// pageLink without a Number is a gap.
type pageLink struct {
	Number    int
	Href      string
	IsCurrent bool
}

// newPager takes a page past the end for the last one.
func (x *exchange) newPager(dir entry, selection *browse.Selection, current int) *pager {
	last := max(1, (selection.Len()+pageSize-1)/pageSize)
	current = min(current, last)
	p := &pager{First: (current-1)*pageSize + 1, Last: min(current*pageSize, selection.Len()), Total: selection.Len()}
	if selection.IsPartial() {
		last, p.Total = current+1, 0
	}
	href := func(number int) string { return x.href(dir.path, true) + x.state.atPage(number) }
	if current > 1 {
		p.Previous = href(current - 1)
	}
	if current < last {
		p.Next = href(current + 1)
	}
	latest := 0
	for _, number := range []int{1, current - 2, current - 1, current, current + 1, current + 2, last} {
		if number <= latest || number > last {
			continue
		}
		if number > latest+1 {
			p.Pages = append(p.Pages, pageLink{})
		}
		p.Pages = append(p.Pages, pageLink{number, href(number), number == current})
		latest = number
	}
	if selection.IsPartial() {
		p.Pages = append(p.Pages, pageLink{})
	}
	return p
}

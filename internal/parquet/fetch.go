package parquet

// wholeFetchSize is the largest block that a remote source fetches whole rather
// than in the parts that are read.
const wholeFetchSize = 1280 << 10

func (f *File) willReadSmall(offset, size int64) {
	if size <= wholeFetchSize {
		f.willRead(offset, size)
	}
}

// Small pages keep an edit small, but a request to a server costs more than their bytes. So
// a page is fetched along with its neighbours, in a group of about this size.
const (
	fetchGroupSize  = 480 << 10
	fetchGroupPages = 8
)

// byteRange is a part of a file.
type byteRange struct{ offset, size int64 }

// groupForFetching gives each of a chunk's pages the range that is fetched with it.
func groupForFetching(pages []*page) {
	most := pagesPerGroup(pages)
	for len(pages) > 0 && most > 1 {
		n := 1
		for n < min(most, len(pages)) && rangeOf(pages[:n+1]).size <= wholeFetchSize {
			n++
		}
		if n > 1 {
			for _, p := range pages[:n] {
				p.fetchGroup = rangeOf(pages[:n])
			}
		}
		pages = pages[n:]
	}
}

// pagesPerGroup goes by the mean size of the pages, but for the large ones that no group has.
func pagesPerGroup(pages []*page) int {
	var count, size int64
	for _, p := range pages {
		if p.size <= wholeFetchSize {
			count, size = count+1, size+p.size
		}
	}
	return int(min(fetchGroupSize*count/max(size, 1), fetchGroupPages))
}

func rangeOf(pages []*page) byteRange {
	first, last := pages[0], pages[len(pages)-1]
	return byteRange{first.offset, last.offset + last.size - first.offset}
}

// willReadPage lets a remote source fetch a page in one request.
func (f *File) willReadPage(p *page) {
	remote, ok := f.source.ReaderAt.(interface {
		WillReadAmong(offset, size, groupOffset, groupSize int64)
	})
	if group := p.fetchGroup; ok && group.size > 0 && f.checkRange(group.offset, group.size) == nil {
		remote.WillReadAmong(p.offset, p.size, group.offset, group.size)
		return
	}
	f.willReadSmall(p.offset, p.size)
}

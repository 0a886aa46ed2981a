package parquet

import "slices"

// wholeFetchSize is the largest block that a remote source fetches whole rather
// than in the parts that are read.
const wholeFetchSize = 1280 << 10

func (f *File) willReadSmall(offset, size int64) {
	if size <= wholeFetchSize {
		f.willRead(offset, size)
	}
}

// Small pages keep an edit small, but a request to a server costs more than their bytes. So
// a page is fetched along with its neighbours, in a group of about this size at most.
const (
	fetchGroupSize  = 480 << 10
	fetchGroupPages = 8
)

// byteRange is a part of a file.
type byteRange struct{ offset, size int64 }

// groupForFetching gives each of a chunk's pages the range that is fetched with it.
func groupForFetching(pages []*page) {
	if len(pages) == 0 {
		return
	}
	meanSize := max(rangeOf(pages).size/int64(len(pages)), 1)
	count := int(min(fetchGroupSize/meanSize, fetchGroupPages))
	if count < 2 {
		return
	}
	for group := range slices.Chunk(pages, count) {
		if whole := rangeOf(group); whole.size <= wholeFetchSize {
			for _, p := range group {
				p.fetchGroup = whole
			}
		}
	}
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

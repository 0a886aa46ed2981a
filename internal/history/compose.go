package history

import (
	"cmp"
	"maps"
	"sort"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// origin is where bytes are read from. With no field set, they are lost.
type origin struct {
	isFile  bool
	name    string   // of a file of a later version
	kept    *version // whose kept bytes they are
	content []byte
}

func (o *origin) isLost() bool { return !o.isFile && o.kept == nil && o.content == nil }

// span is a stretch of a file, and where in an origin it lies.
type span struct {
	start, end int64
	from       *origin
	offset     int64
}

// recipe makes a file of an older version from a later one.
type recipe struct {
	*file
	spans []span
}

// from returns the spans that end after an offset.
func (r *recipe) from(off int64) []span {
	return r.spans[sort.Search(len(r.spans), func(i int) bool { return r.spans[i].end > off }):]
}

// delta leads from a later version back to an older one. It has a recipe for each file
// that differs, and nil for each that the older one lacks.
type delta map[string]*recipe

// delta leads back from the next version.
func (v *version) delta() delta {
	origins := []origin{{}, {kept: v}} // by an extent's Source, less fromNowhere
	for _, name := range v.Sources {
		origins = append(origins, origin{isFile: true, name: name})
	}
	d := delta{}
	for _, name := range v.Absent {
		d[name] = nil
	}
	for i := range v.Files {
		old := &v.Files[i]
		r := &recipe{file: &old.File, spans: make([]span, 0, len(old.Extents))}
		if len(r.Content) > 0 {
			r.spans = append(r.spans, span{end: r.Size, from: &origin{content: r.Content}})
		}
		var start int64
		for _, e := range old.Extents {
			r.spans = append(r.spans, span{start, start + e.Size, &origins[e.Source-fromNowhere], e.Offset})
			start += e.Size
		}
		d[r.Name] = r
	}
	return d
}

// maxSpans bounds a delta, which a false index could double with each version.
const maxSpans = 1 << 21

var errTooScattered = corrupt.Errorf("the version is made of more byte ranges than the limit of %d; choose a newer one", maxSpans)

// composeAll leads to the first of some versions from the one after the last. By taking
// halves, it copies a span once for each doubling of their number, and not once for each.
func composeAll(versions []version) (delta, error) {
	switch len(versions) {
	case 0:
		return delta{}, nil
	case 1:
		return versions[0].delta(), nil
	}
	older, errOlder := composeAll(versions[:len(versions)/2])
	newer, errNewer := composeAll(versions[len(versions)/2:])
	if err := cmp.Or(errOlder, errNewer); err != nil {
		return nil, err
	}
	return compose(older, newer)
}

// compose joins two deltas, of which newer ends at the version where older starts.
func compose(older, newer delta) (delta, error) {
	joined := maps.Clone(newer)
	count := 0
	for name, r := range older {
		if r == nil {
			joined[name] = nil
			continue
		}
		spans := make([]span, 0, 2*len(r.spans))
		for _, s := range r.spans {
			if between := newer[s.from.name]; s.from.isFile && between != nil {
				spans = appendThrough(spans, s, between)
			} else {
				spans = append(spans, s)
			}
			if count+len(spans) > maxSpans {
				return nil, errTooScattered
			}
		}
		count += len(spans)
		joined[name] = &recipe{r.file, spans}
	}
	return joined, nil
}

// appendThrough appends a span that lies in a file which has a recipe of its own.
func appendThrough(spans []span, s span, between *recipe) []span {
	shift, end := s.start-s.offset, s.offset+s.end-s.start
	for _, part := range between.from(s.offset) {
		if part.start >= end {
			break
		}
		start := max(part.start, s.offset)
		spans = append(spans, span{start + shift, min(part.end, end) + shift, part.from, part.offset + start - part.start})
	}
	return spans
}

package edit

import (
	"bytes"
	"context"
	"encoding/gob"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/source/datafile"
)

// Journals of formats 1 and 2 have other states, which are converted here. In those, a
// file has the path that its row asks for unless it is listed. State 1 is for one file,
// and 2 for a dataset. The names of the fields are those of their gobs.

// ReleasedState is that of such a journal whose mount had not yet committed.
func ReleasedState() []byte { return []byte{2} }

type releasedState struct {
	// Times has shards by their names, and directories by their paths and a slash.
	Times                 map[string]instant
	Raw                   map[string]bool
	Files, Folders, Loose []releasedPin
}

type releasedPin struct {
	Path       string
	Attributes *attributes // nil if they are the table's
	HasContent bool
	Content    []byte

	Shard string
	Cell  struct {
		Row          int64
		Payload, Nth int
	}
	Home          string
	Hidden, Added bool
	Sidecars      []releasedPin
	Number        int // of a sidecar
}

func decodeReleased(data []byte) (*releasedState, error) {
	old, gobs := new(releasedState), gob.NewDecoder(bytes.NewReader(data[1:]))
	switch {
	case data[0] == 2 && len(data) == 1:
		return old, nil
	case data[0] == 2:
		return old, gobs.Decode(old)
	case data[0] != 1:
		return nil, errUnknownState
	}
	var first struct {
		Mtime             instant
		Raw               bool
		Rows, Directories []releasedPin
	}
	err := gobs.Decode(&first)
	old.Times, old.Raw = map[string]instant{"": first.Mtime}, map[string]bool{"": first.Raw}
	old.Files, old.Folders = first.Rows, first.Directories
	return old, err
}

// convert reads what the old state leaves to the table from a fresh version.
func (old *releasedState) convert(env *datafile.Env, source Source) (*state, error) {
	s := new(state)
	(&Version{source: source}).adoptCatalog(s)
	for i := range s.Tables {
		t := &s.Tables[i]
		t.IgnoresCard = true
		for k := range t.Shards {
			t.Shards[k].Mtime, t.Shards[k].IsRaw = old.Times[t.Shards[k].Name], old.Raw[t.Shards[k].Name]
		}
	}
	fresh, err := open(env, source, s, nil, nil)
	if err != nil {
		return nil, err
	}
	fresh.files = nil // the catalog's shards are opened again with the new state
	defer fresh.Close()
	pinned := map[string]pin{}
	for _, p := range s.Pins {
		pinned[p.Path] = p
	}
	for _, p := range old.Folders {
		if _, isPinned := pinned[p.Path]; !isPinned {
			pinned[p.Path] = fresh.newFolder(p.Path)
		}
		pinned[p.Path] = p.over(pinned[p.Path])
	}
	for _, p := range old.Loose {
		pinned[p.Path] = p.over(pin{Kind: unstoredKind})
	}
	for _, t := range fresh.tables {
		pins, touched, err := old.convertRows(fresh, t)
		if err != nil {
			return nil, err
		}
		for _, p := range pins {
			pinned[p.Path] = p
			if p.Kind != folderKind {
				t.Reserved = append(t.Reserved, below(p.Path, t.Path))
			}
		}
		t.Touched, err = touched.ToBytes()
		if err != nil {
			return nil, err
		}
	}
	s.Pins = fresh.withParents(slices.Collect(maps.Values(pinned)), s.Tables)
	return s, nil
}

// over returns a pin with what the old one fixes.
func (old releasedPin) over(p pin) pin {
	p.Path = old.Path
	if a := old.Attributes; a != nil {
		p.Attr.Mode, p.Attr.UID, p.Attr.GID, p.Attr.Mtime = a.Mode, a.UID, a.GID, a.Mtime
	}
	if old.HasContent {
		p.HasContent, p.Content, p.Attr.Size = true, old.Content, int64(len(old.Content))
	}
	return p
}

// convertRows pins all the files of each row that has an old pin.
func (old *releasedState) convertRows(fresh *Version, t *table) (pins []pin, touched *roaring64.Bitmap, err error) {
	touched = roaring64.New()
	byAddress := map[address]releasedPin{}
	for _, p := range old.Files {
		at := slices.IndexFunc(t.shards, func(s *shard) bool { return s.name == p.Shard })
		if at < 0 || p.Hidden {
			continue
		}
		s := t.shards[at]
		if p.Cell.Row < 0 || p.Cell.Row >= s.Rows() || p.Cell.Payload < 0 || p.Cell.Payload >= s.shows {
			return nil, nil, fresh.errNoSuchRow()
		}
		number := s.numbers[0].First + p.Cell.Row
		byAddress[address{t.Path, number, s.columns[p.Cell.Payload].Node.Path(), p.Cell.Nth}] = p
		touched.Add(uint64(number))
	}
	for _, number := range touched.ToArray() {
		entries, err := fresh.entriesOf(t, int64(number))
		if err != nil {
			return nil, nil, err
		}
		for _, e := range entries {
			p, isShown, err := convertEntry(fresh, e, byAddress)
			if err != nil {
				return nil, nil, err
			}
			if isShown {
				pins = append(pins, p)
			}
		}
	}
	return pins, touched, nil
}

func convertEntry(fresh *Version, e *entry, byAddress map[address]releasedPin) (p pin, isShown bool, err error) {
	old, isListed := byAddress[e.Address]
	if e.Kind == sidecarKind {
		at := slices.IndexFunc(old.Sidecars, func(s releasedPin) bool { return s.Number == e.Sidecar })
		if at < 0 {
			return p, false, nil
		}
		old = old.Sidecars[at]
		if old.HasContent {
			return old.over(e.pin), true, nil
		}
	}
	p, err = fresh.pinOf(context.Background(), e)
	if err != nil || !isListed {
		return p, true, err
	}
	// The fresh name says whether the row has one of its own.
	p.IsDisplaced = withoutMark(old.Path) != old.Path
	p.IsMadeUp = p.IsDisplaced || e.IsMadeUp && !e.IsDisplaced
	p.IsNew, p.Former = old.Added && len(old.Sidecars) == 0, old.Home
	return old.over(p), true, nil
}

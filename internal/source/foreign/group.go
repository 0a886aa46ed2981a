package foreign

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/parquet"
)

// group is one row group of a payload column.
type group struct {
	*payload
	parquet.RowGroup
	ordinal int    // in its file
	id      uint32 // in its table, from 1
	// isHidden is set if its rows are rejected ones, which only hold their names.
	isHidden bool

	// slots covers only the rows that are shown.
	slots      []slot
	extensions []string
	// misnamed holds the error of each slot whose name is damaged, or of which
	// --where cannot tell that it belongs. undecided counts the latter.
	misnamed  map[int]error
	undecided int
	// unmeasured counts the values in the file that nobody has tried to measure.
	unmeasured atomic.Int64
	// indexPath is "" unless the slots are worth keeping on disk.
	indexPath string
	// labelled is set once the extensions are complete, and stale while the slots
	// hold costly facts that the index lacks.
	labelled, stale bool
	// saved is nil unless the slots wait in a name index until they are wanted.
	saved *savedSlots
}

type savedSlots struct {
	from       *indexed
	shard      int
	restoring  sync.Mutex
	isRestored atomic.Bool
}

// slot is one entry of a payload column: a value, a null, or an empty list.
type slot struct {
	// size is the length plus sizeBias, or one of the two states below that.
	size      atomic.Int64
	row, nth  uint32 // in the row group, and in the row
	rep       uint8
	place     uint8 // 0 for a null, else the filevalue.Placement plus 1
	extension uint8 // 0 until sniffed, else the index in extensions plus 1
}

const (
	untried = iota
	unmeasurable
	sizeBias
)

func (s *slot) isNull() bool { return s.place == 0 }

func (s *slot) placement() filevalue.Placement { return filevalue.Placement(s.place) - 1 }

// isStored reports whether the bytes are in the Parquet file.
func (s *slot) isStored() bool {
	return s.placement() == filevalue.Inline || s.placement() == filevalue.SelfReference
}

// rowOf counts from the start of the file.
func (g *group) rowOf(i int) int64 { return g.FirstRow + int64(g.slots[i].row) }

// slotsOf returns the slots of a row of the file.
func (p *payload) slotsOf(row int64) []slot {
	g := p.groups[p.file.RowGroupOf(row)]
	start := func(row int64) int { return sort.Search(len(g.slots), func(i int) bool { return g.rowOf(i) >= row }) }
	return g.slots[start(row):start(row+1)]
}

// survey finds the slots. The budget has been charged one for each row.
func (g *group) survey(r *reader, rows *selection, allowance *budget) error {
	g.indexPath = g.findIndex(rows)
	if g.loadIndex(rows) {
		if err := allowance.spendEntries(int64(len(g.slots)) - rows.count); err != nil {
			return err
		}
	} else {
		g.slots = make([]slot, 0, min(rows.count, g.file.Object.Info().Size))
		isInline := r.inlineTest(g)
		for row := range rows.with(shown) {
			if isInline(g.FirstRow + row) {
				g.slots = append(g.slots, slot{row: uint32(row), place: uint8(filevalue.Inline) + 1})
			} else if err := g.surveyRow(r, row, allowance); err != nil {
				return err
			}
		}
		g.stale = g.indexPath != "" && (g.Inline.MaxRep() > 0 || g.file.Cursor(g.Inline).Nullness(g.FirstRow) == parquet.MaybeNull)
	}
	g.countUnmeasured()
	return nil
}

func (g *group) countUnmeasured() {
	var count int64
	for i := range g.slots {
		if s := &g.slots[i]; s.isStored() && s.size.Load() == untried {
			count++
		}
	}
	g.unmeasured.Store(count)
}

func (g *group) hasSlots() bool { return g.saved == nil || g.saved.isRestored.Load() }

// restore takes the slots from the group's own index, which has sizes too, or else
// from the table's.
func (g *group) restore() error {
	if g.hasSlots() {
		return nil
	}
	g.saved.restoring.Lock()
	defer g.saved.restoring.Unlock()
	if g.hasSlots() {
		return nil
	}
	rows, err := g.file.selectRows(g.RowGroup, nil, nil)
	if err != nil {
		return err
	}
	if g.indexPath = g.findIndex(rows); !g.loadIndex(rows) {
		data, err := g.saved.from.names.slots(g.id)
		if err != nil {
			return err
		}
		if !g.setSlots(data, rows) {
			return errBadIndex
		}
	}
	g.countUnmeasured()
	g.labelled = true
	g.saved.isRestored.Store(true)
	g.saved.from.charge(g)
	return nil
}

func (g *group) surveyRow(r *reader, row int64, allowance *budget) error {
	var values []filevalue.Value
	var err error
	shape := []parquet.Entry{{}}
	if len(g.lists) > 0 {
		shape, err = r.shape(g.FirstRow + row)
		if err := allowance.spendList(len(shape)); err != nil {
			return err
		}
	}
	if err == nil {
		values, _, err = r.valuesOf(g.FirstRow + row)
	}
	if err != nil {
		// One error stands for a list whose length is unknown.
		values, shape = []filevalue.Value{{Placement: filevalue.Unreadable, Err: err}}, []parquet.Entry{{}}
	}
	first := len(g.slots)
	for nth, e := range shape {
		g.slots = append(g.slots, slot{row: uint32(row), nth: uint32(nth), rep: uint8(e.Rep)})
	}
	for _, v := range values {
		g.slots[first+min(v.Entry, len(shape)-1)].place = uint8(v.Placement) + 1
		if v.Placement == filevalue.Unreadable {
			g.indexPath = ""
			if err := allowance.spendFault(v.Err); err != nil {
				return err
			}
		}
	}
	return nil
}

// size returns a value's length, which costs opening its page the first time.
func (g *group) size(i int) (int64, error) {
	s := &g.slots[i]
	if size := s.size.Load(); size >= sizeBias && g.misnamed[i] == nil {
		return size - sizeBias, nil
	}
	if s.isStored() && g.ordinal > 0 && g.followsMeasured() {
		g.measureAhead()
	}
	r := g.takeReader(i)
	defer g.readers.Put(r)
	content, err := r.open()
	if err != nil {
		return 0, err
	}
	return content.Size(), nil
}

// measured notes the outcome of opening a value, and keeps the index once the
// last one is in, since a short command may end at any time.
func (g *group) measured(i int, content content) {
	s, size := &g.slots[i], int64(unmeasurable)
	if content != nil {
		size = content.Size() + sizeBias
	}
	if !s.size.CompareAndSwap(untried, size) {
		s.size.CompareAndSwap(unmeasurable, size)
	} else if s.isStored() && g.unmeasured.Add(-1) == 0 && g.labelled {
		g.saveIndex()
	}
}

// followsMeasured recognises a walk that has come to the start of this group.
func (g *group) followsMeasured() bool {
	before := g.groups[g.ordinal-1]
	return g.unmeasured.Load() > 0 && before.hasSlots() && before.unmeasured.Load() == 0
}

// measureAhead measures this group and the next few at once. It stops at one so
// large that its pages would be evicted before they are read.
func (g *group) measureAhead() {
	const largest = 128 << 20
	var jobs task.Group
	for _, next := range g.groups[g.ordinal:min(len(g.groups), g.ordinal+workers())] {
		if info, ok := next.inlineChunk(); !ok || info.PlainSize > largest {
			break
		}
		jobs.Go(next.measureAll)
	}
	_ = jobs.Wait() // each value's own stat reports its error
}

func (g *group) measureAll() error {
	if err := g.restore(); err != nil {
		return err
	}
	r := g.newReader()
	for i := range g.slots {
		if s := &g.slots[i]; s.isStored() && s.size.Load() == untried {
			r.moveTo(g, i)
			if _, err := r.open(); err != nil && !isLasting(err) {
				return err
			}
		}
	}
	return nil
}

func (g *group) inlineChunk() (parquet.ChunkInfo, bool) {
	if g.Inline == nil {
		return parquet.ChunkInfo{}, false
	}
	chunk, err := g.file.Chunk(g.ordinal, g.Inline)
	if err != nil {
		return parquet.ChunkInfo{}, false
	}
	return chunk.Info(), true
}

func (g *group) setExtension(i int, extension string) {
	at := slices.Index(g.extensions, extension)
	if at < 0 {
		at, g.extensions = len(g.extensions), append(g.extensions, extension)
	}
	g.slots[i].extension, g.stale = uint8(at+1), true
}

func (g *group) setMisnamed(i int, err error) {
	if g.misnamed == nil {
		g.misnamed = map[int]error{}
	}
	g.misnamed[i] = err
}

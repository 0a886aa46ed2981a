package foreign

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/names"
	"github.com/parquetfs/parquetfs/internal/task"
)

// group is one row group of a payload column.
type group struct {
	*payload
	parquet.RowGroup
	ordinal int // in its file

	// slots leaves out deleted rows.
	slots      []slot
	extensions []string
	// unreadable is the error of the first slot that the survey could not read.
	unreadable error
	// unmeasured counts the values in the file that nobody has tried to measure.
	unmeasured atomic.Int64
	// cachePath is "" unless the slots are worth keeping on disk.
	cachePath string
	// labelled is set once the extensions are complete, and stale while the slots
	// hold costly facts that are not on disk.
	labelled, stale bool

	// A group that is read, and not indexed, gets its slots when they are first wanted.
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
	// needsExtension is set if its name does.
	needsExtension bool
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

// slotOf returns the slot of one entry in a row of the file.
func (g *group) slotOf(row int64, nth uint32) (int, bool) {
	i := int(row - g.FirstRow)
	if i >= len(g.slots) || g.rowOf(i) != row || g.slots[i].nth != 0 {
		i = sort.Search(len(g.slots), func(i int) bool { return g.rowOf(i) >= row })
	}
	i += int(nth)
	return i, i < len(g.slots) && g.rowOf(i) == row
}

// liveRows yields the rows of a row group that are not deleted, counted in the file.
func liveRows(file *datafile.File, rows parquet.RowGroup) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for row := rows.FirstRow; row < rows.FirstRow+rows.Rows; row++ {
			isDeleted := file.Deleted != nil && file.Deleted.Contains(uint64(row))
			if !isDeleted && !yield(row) {
				return
			}
		}
	}
}

func (g *group) countLive() int64 {
	gone := g.file.Deleted
	if gone == nil || g.Rows == 0 {
		return g.Rows
	}
	count := gone.Rank(uint64(g.FirstRow + g.Rows - 1))
	if g.FirstRow > 0 {
		count -= gone.Rank(uint64(g.FirstRow - 1))
	}
	return g.Rows - int64(count)
}

// survey finds the slots. The budget has been charged one for each row.
func (g *group) survey(r *reader, allowance *budget) error {
	defer g.countUnmeasured()
	r.forgetSurvey()
	g.cachePath = g.findCachePath()
	if g.loadSlots() {
		return allowance.spendEntries(int64(len(g.slots)) - g.countLive())
	}
	g.slots = make([]slot, 0, min(g.countLive(), 1<<16)) // only the footer vouches for more
	isInline := r.inlineTest(g)
	for row := range liveRows(g.file.File, g.RowGroup) {
		if isInline(row) {
			g.slots = append(g.slots, slot{row: uint32(row - g.FirstRow), place: uint8(filevalue.Inline) + 1})
		} else if err := g.surveyRow(r, row-g.FirstRow, allowance); err != nil {
			return err
		}
	}
	g.stale = g.cachePath != "" && (g.Inline.MaxRep() > 0 || g.file.Cursor(g.Inline).Nullability(g.FirstRow) == parquet.MaybeNull)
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

// restore gives the group its slots, once.
func (g *group) restore() error {
	if g.isRestored.Load() {
		return nil
	}
	g.restoring.Lock()
	defer g.restoring.Unlock()
	if g.isRestored.Load() {
		return nil
	}
	s := g.file
	var err error
	if s.savedSlots != nil {
		err = g.restoreSaved()
	} else {
		err = g.survey(g.newReader(), newBudget(s.Name(), s.Object.Info().Size, true))
	}
	if err != nil {
		return err
	}
	g.takeStoredLengths()
	g.labelled = true
	g.isRestored.Store(true)
	s.grow(readersCost + int64(len(s.Schema().Columns()))*describedChunkCost + int64(cap(g.slots))*slotCost)
	return nil
}

// restoreSaved prefers the group's own file, which has more sizes, to the name index.
func (g *group) restoreSaved() error {
	defer g.countUnmeasured()
	g.cachePath = g.findCachePath()
	if g.loadSlots() {
		return nil
	}
	data, err := g.file.savedSlots(g.number*len(g.groups) + g.ordinal)
	if err != nil {
		return err
	}
	if !g.setSlots(data) {
		return fmt.Errorf("%s: %w", g.file.Name(), names.ErrDamaged)
	}
	for i := range g.slots {
		if g.slots[i].placement() == filevalue.Unreadable {
			g.cachePath = ""
		}
	}
	return nil
}

func (g *group) surveyRow(r *reader, row int64, allowance *budget) error {
	var values []filevalue.Value
	var err error
	shape := []parquet.Entry{{}}
	if len(g.Lists) > 0 {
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
			g.cachePath, g.unreadable = "", cmp.Or(g.unreadable, v.Err)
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
	if size := s.size.Load(); size >= sizeBias {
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

// measured notes the outcome of opening a value, and saves the slots once the
// last one is in, since a short command may end at any time.
func (g *group) measured(i int, content content) {
	s, size := &g.slots[i], int64(unmeasurable)
	if content != nil {
		size = content.Size() + sizeBias
	}
	if !s.size.CompareAndSwap(untried, size) {
		s.size.CompareAndSwap(unmeasurable, size)
	} else if s.isStored() && g.unmeasured.Add(-1) == 0 && g.labelled {
		g.saveSlots()
	}
}

// followsMeasured recognises a walk that has come to the start of this group.
func (g *group) followsMeasured() bool {
	before := g.groups[g.ordinal-1]
	return g.unmeasured.Load() > 0 && before.isRestored.Load() && before.unmeasured.Load() == 0
}

// measureAhead measures this group and the next few at once. It stops at one so
// large that its pages would be evicted before they are read.
func (g *group) measureAhead() {
	const largest = 128 << 20
	var jobs task.Group
	for _, next := range g.groups[g.ordinal:min(len(g.groups), g.ordinal+cores())] {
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

// storedLengths returns the length of each row's bytes, if the footer has them.
func (g *group) storedLengths() []int64 {
	if g.Inline == nil || g.Inline.MaxRep() > 0 || !g.file.HasDigests() {
		return nil
	}
	chunk, err := g.file.Chunk(g.ordinal, g.Inline)
	if err != nil {
		return nil
	}
	if lengths := chunk.Lengths(); int64(len(lengths)) == g.Rows {
		return lengths
	}
	return nil
}

func (g *group) takeStoredLengths() {
	lengths := g.storedLengths()
	if lengths == nil || g.file.decodes(g.Column) {
		return
	}
	for i := range g.slots {
		if s := &g.slots[i]; s.placement() == filevalue.Inline && lengths[s.row] != parquet.NullLength {
			s.size.Store(lengths[s.row] + sizeBias)
		}
	}
	g.countUnmeasured()
}

func (g *group) setExtension(i int, extension string) {
	at := slices.Index(g.extensions, extension)
	if at < 0 {
		at, g.extensions = len(g.extensions), append(g.extensions, extension)
	}
	g.slots[i].extension, g.stale = uint8(at+1), true
}

package foreign

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/names"
)

// indexer fills a name index. It labels row groups in parallel, but adds them in order,
// and holds only a few shards at a time.
type indexer struct {
	*Table
	past      Past
	mayKeep   bool
	to        *names.Builder
	allowance *budget
	// folders holds the directory of each payload column, if there are several.
	folders map[string]uint32
	record  []byte

	found  report
	faults map[uint32]error
	// sample is the first row group with slots, of each payload column. The guesses are
	// judged on it.
	sample []*group
}

func (t *Table) newIndexer(past Past, mayKeep bool) *indexer {
	return &indexer{Table: t, past: past, mayKeep: mayKeep, folders: map[string]uint32{}, faults: map[uint32]error{}}
}

func (x *indexer) fill(to *names.Builder) (names.Result, error) {
	x.to, x.allowance = to, x.newBudget(to.InMemory())
	if err := x.allowance.spendEntries(x.outline.Values); err != nil {
		return names.Result{}, err
	}
	to.Grow(x.outline.Values)
	for _, dir := range x.past.Renamed {
		to.AddRenamedDirectory(dir.Wanted, dir.Given)
	}
	if len(x.outline.Titles) > 1 {
		for _, title := range x.outline.Titles {
			x.folders[title] = to.AddDirectory(title)
		}
	}
	if err := x.scan(x.addShards); err != nil {
		return names.Result{}, err
	}
	if x.env.Options.Metadata {
		to.Add(names.Root, metadataName, &names.Entry{Kind: names.Generated, Priority: names.MadeUp})
	}
	if err := x.settle(); err != nil {
		return names.Result{}, err
	}
	// An index has no room for errors.
	keep := x.mayKeep && x.found.Flaw == ""
	return names.Result{Meta: encode(&meta{x.outline, x.found}), Keep: keep}, nil
}

// settle gives the entries their names, and reports on those.
func (x *indexer) settle() error {
	wanted := map[uint32]string{} // by the directories that will give way to other tables
	for _, name := range x.at.Taken {
		if number, found := x.to.TopDirectory(name); found {
			wanted[number] = name
		}
	}
	return x.to.Settle(x.at.Taken, x.past.Reserved, func(number uint32, e *names.Entry) {
		x.found.Tally.count(number, e)
		if e.IsDir() && wanted[number] != "" {
			x.found.Renamed = append(x.found.Renamed, Renamed{wanted[number], strings.Clone(e.Name)})
		}
	})
}

// workers is how many row groups are read at once.
func (t *Table) workers() int {
	if t.isRemote {
		return 8
	}
	return cores()
}

// scan gives an Opener for reading every shard once. No page of a large table is wanted
// twice, so its cache need only hold the row groups in hand.
func (t *Table) scan(read func(*datafile.Opener) error) error {
	if !t.outline.isLarge() {
		return read(t.env.Opener)
	}
	const leastCache, expansion = 4 << 20, 16
	opener, done := t.env.ForScan(min(t.env.Cache().Limit()/2, leastCache+int64(t.workers()+1)*expansion*t.outline.GroupSize))
	defer done() //nolint:errcheck // its file was only scratch
	return read(opener)
}

func (x *indexer) addShards(opener *datafile.Opener) error {
	for batch, err := range inOrder(x.workers(), x.batches(opener)) {
		if err != nil {
			return err
		}
		for _, labelled := range batch {
			if err := x.addGroup(labelled); err != nil {
				return err
			}
		}
	}
	if x.sample != nil && !x.outline.HasTreeColumns {
		x.found.Guesses = judgeGuesses(x.sample)
	}
	return nil
}

// batches yields the jobs that label the table, as it reads each shard's footer.
func (x *indexer) batches(opener *datafile.Opener) iter.Seq[func() ([]labels, error)] {
	return func(yield func(func() ([]labels, error)) bool) {
		nth := -1
		for file, err := range x.footers(opener) {
			nth++
			var s *shard
			if err == nil {
				s, err = x.newShard(file)
			}
			if err == nil && file.Rows() != x.outline.Shards[nth].Rows {
				err = x.mismatch(nth)
			}
			if err != nil {
				yield(func() ([]labels, error) { return nil, err })
				return
			}
			if progress := x.env.Options.Progress; progress != nil && x.outline.isLarge() {
				progress(nth+1, len(x.sources))
			}
			for groups := range s.batches() {
				x.fetchIfDense(groups)
				shard := nth
				if !yield(func() ([]labels, error) { return x.labelAll(shard, groups) }) {
					return
				}
			}
		}
	}
}

// batches yields a few row groups at a time, enough to be worth a goroutine.
func (s *shard) batches() iter.Seq[[]*group] {
	const batchRows, batchSize = 8192, 4 << 20
	return func(yield func([]*group) bool) {
		for _, p := range s.payloads {
			var start int
			var rows, size int64
			for i, g := range p.groups {
				chunk, _ := g.inlineChunk()
				rows += g.Rows
				size += chunk.Size
				if rows < batchRows && size < batchSize && i < len(p.groups)-1 {
					continue
				}
				if !yield(p.groups[start : i+1]) {
					return
				}
				start, rows, size = i+1, 0, 0
			}
		}
	}
}

// fetchIfDense asks for some row groups in one request if they are so small that reading
// their names would fetch them whole. Labellers side by side do not look like one scan.
func (x *indexer) fetchIfDense(groups []*group) {
	const denseGroup = 128 << 10
	if !x.isRemote || !x.outline.isLarge() || len(groups) < 2 {
		return
	}
	first, hasFirst := groups[0].inlineChunk()
	last, hasLast := groups[len(groups)-1].inlineChunk()
	if size := last.Offset + last.Size - first.Offset; hasFirst && hasLast && size <= int64(len(groups))*denseGroup {
		groups[0].file.Object.WillRead(first.Offset, size)
	}
}

// labelAll takes some groups of one payload column. It runs beside the rest of the indexer.
func (x *indexer) labelAll(shard int, groups []*group) ([]labels, error) {
	l := labeller{
		reader: groups[0].newReader(), template: x.env.Selection.Name, allowance: x.allowance, omitted: x.past.Omitted,
		numberOf: func(row int64) int64 { return x.firstRows.numberOf(shard, row) }, sniffed: map[uint64]string{},
	}
	batch := make([]labels, 0, len(groups))
	for _, g := range groups {
		labelled, err := l.labelGroup(g)
		if err != nil {
			return nil, err
		}
		labelled.shard = shard
		batch = append(batch, labelled)
	}
	return batch, nil
}

func (x *indexer) addGroup(labelled labels) error {
	g := labelled.group
	if g.ordinal == 0 {
		x.found.Sections = append(x.found.Sections, section{Shard: labelled.shard, First: x.to.Len(), Advice: g.adviceOnRepeats()})
	}
	if err := x.addLabels(labelled); err != nil {
		return err
	}
	x.found.Sections[len(x.found.Sections)-1].End = x.to.Len()
	x.record = g.appendSurvey(x.record[:0])
	x.to.Attach(x.record)
	isSample := x.sample == nil && len(g.slots) > 0 || x.sample != nil && x.sample[0].file == g.file && x.sample[0].ordinal == g.ordinal
	if isSample {
		x.sample = append(x.sample, g)
	} else {
		g.slots = nil
	}
	return x.to.Err()
}

func (x *indexer) addLabels(labelled labels) error {
	g := labelled.group
	column := uint32(slices.Index(x.outline.Columns, g.id))
	rowDirectory, itsRow := uint32(names.Root), int64(-1)
	folder, texts := x.folders[g.Title], labelled.texts
	e := names.Entry{Column: column}
	for _, l := range labelled.list {
		s, path := &g.slots[l.slot], texts[:l.pathLength]
		e.Checksum = texts[l.pathLength:][:l.checksumLength]
		texts = texts[l.pathLength:][l.checksumLength:]
		e.Kind, e.Priority, e.Flags = l.kind, l.priority, l.flags
		e.Row, e.Nth = x.firstRows.numberOf(labelled.shard, g.rowOf(int(l.slot))), s.nth
		if s.placement() == filevalue.External {
			e.Flags |= names.External
		}
		top, before := folder, x.to.Len()
		if l.flags&(names.Numbered|names.Templated) == names.Numbered && strings.Contains(path, "/") {
			first, rest, _ := strings.Cut(path, "/")
			if itsRow != e.Row {
				rowDirectory, itsRow = x.to.AddRowDirectory(top, first, e.Row), e.Row
			}
			top, path = rowDirectory, rest
		}
		number := x.to.Add(top, path, &e)
		if labelled.misnamed != nil && labelled.misnamed[l.slot] != nil {
			x.faults[number] = labelled.misnamed[l.slot]
		}
		if added := x.to.Len() - before; added > 1 {
			if err := x.allowance.spendEntries(int64(added - 1)); err != nil {
				return err
			}
		}
	}
	x.found.Flaw = cmp.Or(x.found.Flaw, labelled.flaw())
	x.found.RepeatsDirectory = x.to.RepeatsDirectory()
	return nil
}

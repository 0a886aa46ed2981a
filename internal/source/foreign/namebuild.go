package foreign

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/maphash"
	"iter"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
)

// errNoIndex leaves a table to the hierarchy in memory, which also has the words
// for whatever is wrong with it.
var errNoIndex = errors.New("the table cannot have a name index")

// builder writes a name index. It holds a few shards at a time, and of the entries
// only the directories that a later path may lead through.
type builder struct {
	summary
	*indexed
	out       blockWriter
	allowance *budget
	// quiet keeps notices for the summary.
	quiet *datafile.Env

	round
	// asked holds the entries under the names that they ask for, if some cannot keep
	// them. families holds their numbers by directory, and sorting is for each step's own use.
	asked, families, slots, sorting, starts spill
	siblings                                siblings // the last, which are not yet in families
	record, text                            []byte
	slotsSize                               int64
	slotStarts                              []int64

	directories map[contest]place
	// described holds the row of each directory that has one.
	described map[uint32]savedEntry
	// titles holds each payload column's directory.
	titles        map[string]place
	hasStemColumn bool
	// advice is what to say if the names of a group mostly repeat.
	advice []groupAdvice
	// sample is the first group with slots, on which the guesses are judged.
	sample *group
}

// place is a directory's entry, and its number among the directories.
type place struct{ entry, folder uint32 }

type groupAdvice struct {
	first uint32
	text  string
}

// batch is some labelled groups of one shard.
type batch struct {
	shard  *table
	labels []labels
	// checksums follows the labels of each group that has any.
	checksums [][][]byte
}

func (t *indexed) build(to medium, newScratch func() (medium, error)) error {
	b := &builder{
		summary: summary{Key: t.file.key}, indexed: t, out: blockWriter{to: to, seed: t.file.seed(), next: firstEntryBlock}, round: round{seed: maphash.MakeSeed()},
		allowance: newIndexBudget(t.name, t.size), directories: map[contest]place{}, described: map[uint32]savedEntry{},
	}
	b.quiet = t.env.Diverted(func(topic, message string) { b.Notices = append(b.Notices, savedNotice{topic, []byte(message)}) })
	for _, s := range b.spills() {
		var err error
		if s.file, err = newScratch(); err != nil {
			return errNoIndex
		}
		defer s.file.Close()
	}
	if err := b.addShards(); isLasting(err) {
		return errNoIndex
	} else if err != nil {
		return err
	}
	b.directories = nil
	if !b.settle() {
		return errNoIndex
	}
	b.writeSlots()
	b.writeChildren()
	start := b.out.offset()
	text, _ := json.Marshal(&b.summary) // plain data cannot fail
	b.out.write(text)
	b.out.endBlock()
	b.out.rewind(0)
	b.out.write(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(start)), uint64(start)+uint64(len(text))))
	if b.out.endBlock(); b.cannotWrite() {
		return errNoIndex
	}
	return nil
}

func (b *builder) writeSlots() {
	first := b.out.offset()
	for chunk := range b.slots.chunks(0) {
		b.out.write(chunk)
	}
	b.SlotStarts = b.out.offset()
	for _, start := range append(b.slotStarts, b.slotsSize) {
		b.out.write(binary.LittleEndian.AppendUint64(b.record[:0], uint64(first+start)))
	}
}

func (b *builder) spills() []*spill {
	return []*spill{&b.asked, &b.families, &b.slots, &b.sorting, &b.starts}
}

func (b *builder) cannotWrite() bool {
	return b.out.err != nil || slices.ContainsFunc(b.spills(), func(s *spill) bool { return s.err != nil })
}

func (b *builder) addShards() error {
	b.add(place{}, &savedEntry{}, "")
	labellers, readers := workers(), 1
	if store.IsRemote(b.sources[0].Location) {
		labellers, readers = 8, 16
	}
	largest, _ := Largest(b.sources)
	f, err := b.sources[largest].Read(b.env)
	if err != nil {
		return err
	}
	// No page is wanted twice, so the cache need only hold the row groups in hand.
	const leastCache, expansion = 4 << 20, 16
	groupSize := f.Object.Info().Size / int64(max(1, len(f.RowGroups())))
	scan, done := b.env.ForScan(min(b.env.Cache().Limit()/2, leastCache+int64(labellers+1)*expansion*groupSize))
	defer done() //nolint:errcheck // its file was only scratch
	for labelled, err := range inOrder(labellers, b.batches(scan, readers)) {
		if err == nil {
			err = b.addBatch(labelled)
		}
		if err != nil {
			return err
		}
	}
	if b.titles == nil {
		return errNoIndex
	}
	if b.env.Options.Metadata {
		b.add(place{}, &savedEntry{entry: entry{kind: metadataFile, claim: madeUp}}, metadataName)
	}
	return nil
}

// batches yields the jobs that label the table, as it reads each shard's footer.
func (b *builder) batches(scan *datafile.Env, readers int) iter.Seq[func() (batch, error)] {
	const batchRows = 8192
	footers := func(yield func(func() (*datafile.File, error)) bool) {
		for _, s := range b.sources {
			if !yield(func() (*datafile.File, error) { return s.Read(scan) }) {
				return
			}
		}
	}
	return func(yield func(func() (batch, error)) bool) {
		for f, err := range inOrder(readers, footers) {
			var t *table
			if err == nil {
				t, err = b.addShard(f)
			}
			if err != nil {
				yield(func() (batch, error) { return batch{}, err })
				return
			}
			for rest := t.groups; len(rest) > 0; {
				count := 0
				for rows := int64(0); count < len(rest) && rows < batchRows; count++ {
					rows += rest[count].Rows
				}
				groups := rest[:count]
				fetchIfDense(groups)
				if rest = rest[count:]; !yield(func() (batch, error) { return b.label(t, groups) }) {
					return
				}
			}
		}
	}
}

// fetchIfDense asks for some row groups in one request if they are so small that reading
// their names would fetch them whole. Labellers side by side do not look like one scan.
func fetchIfDense(groups []*group) {
	const denseGroup = 128 << 10
	f := groups[0].file
	if !store.IsRemote(f.Location) {
		return
	}
	first, hasFirst := groups[0].inlineChunk()
	last, hasLast := groups[len(groups)-1].inlineChunk()
	if size := last.Offset + last.Size - first.Offset; hasFirst && hasLast && len(groups) > 1 && size <= int64(len(groups))*denseGroup {
		f.Object.WillRead(first.Offset, size)
	}
}

// addShard goes by what the first shard says of the whole table, and gives up if a
// later one says otherwise.
func (b *builder) addShard(f *datafile.File) (*table, error) {
	at := shardSummary{GroupsBefore: b.Groups, Rows: f.Rows(), Deleted: countDeleted(f)}
	hasStemColumn, o := f.Schema().Find(stemField) != nil, b.env.Options
	if len(b.Shards) == 0 {
		b.hasStemColumn = hasStemColumn
	} else {
		last := b.Shards[len(b.Shards)-1]
		at.FirstRow = last.FirstRow + last.Rows
	}
	if b.Shards = append(b.Shards, at); o.Progress != nil {
		o.Progress(len(b.Shards), len(b.sources))
	}
	if f.Encrypted() || hasStemColumn != b.hasStemColumn && strings.Contains(o.Name, stemField) {
		return nil, errNoIndex
	}
	t, err := shardTable(b.quiet, f, at)
	if err != nil && (f.Rows() > 0 || len(t.payloads) > 0 || len(o.Columns) > 0) {
		return nil, errNoIndex
	}
	if b.titles == nil && len(t.payloads) > 0 {
		b.titles = map[string]place{}
		for _, p := range t.payloads {
			if b.titles[p.title] = (place{}); t.hasFolders() {
				b.titles[p.title] = b.directoryAt(place{}, p.title, &savedEntry{})
			}
		}
	}
	for _, p := range t.payloads {
		if _, known := b.titles[p.title]; !known {
			return nil, errNoIndex
		}
		b.advice = append(b.advice, groupAdvice{b.Groups + 1, p.adviceOnRepeats()})
		b.Groups += uint32(len(p.groups))
		if err := b.allowance.spendEntries(f.Rows()); err != nil {
			return nil, err
		}
	}
	b.HasTreeColumns = b.HasTreeColumns || t.hasTreeColumns
	return t, nil
}

// label runs beside the rest of the builder.
func (b *builder) label(t *table, groups []*group) (batch, error) {
	done := batch{shard: t}
	for _, g := range groups {
		rows, err := g.file.selectRows(g.RowGroup, nil, b.allowance)
		if err != nil {
			return batch{}, err
		}
		labelled, err := t.labelGroup(g, rows, b.allowance)
		if err != nil {
			return batch{}, err
		}
		// An index has no room for errors.
		isDamaged := len(g.misnamed) > 0
		for i := range g.slots {
			isDamaged = isDamaged || g.slots[i].placement() == filevalue.Unreadable
		}
		if isDamaged {
			return batch{}, errNoIndex
		}
		checksums, err := labelled.checksums()
		if err != nil {
			return batch{}, err
		}
		done.labels, done.checksums = append(done.labels, labelled), append(done.checksums, checksums)
	}
	return done, nil
}

// checksums returns what goes into each entry's inode number besides its path.
func (s labels) checksums() ([][]byte, error) {
	g := s.group
	if g.Checksum == nil {
		return nil, nil
	}
	r, checksums := g.newReader(), make([][]byte, len(s.list))
	for i, l := range s.list {
		if l.kind != regular {
			continue
		}
		r.moveTo(g, int(l.slot))
		var err error
		if checksums[i], err = r.field(g.Checksum); err != nil && !isLasting(err) {
			return nil, err
		}
		if len(checksums[i]) > maxChecksum {
			return nil, errNoIndex
		}
	}
	return checksums, nil
}

func (b *builder) addBatch(done batch) error {
	for i, labelled := range done.labels {
		g := labelled.group
		if err := b.addLabels(labelled, done.checksums[i]); err != nil {
			return err
		}
		// Sizes are left out, since which are known depends on what was read before.
		b.record = append(b.record[:0], '\n')
		for i := range g.slots {
			b.record = append(b.record, g.slots[i].rep, g.slots[i].place, 0, untried)
		}
		b.slotStarts, b.slotsSize = append(b.slotStarts, b.slotsSize), b.slotsSize+int64(len(b.record))
		b.slots.add(0, b.record)
		b.judge(done.shard, g)
	}
	if b.cannotWrite() {
		return errNoIndex
	}
	return nil
}

// judge lets go of a group's slots, unless the notices about guesses need them.
func (b *builder) judge(t *table, g *group) {
	if b.sample == nil && len(g.slots) > 0 {
		b.sample = g
	}
	if b.sample == nil || b.sample.file != g.file || b.sample.ordinal != g.ordinal {
		g.slots = nil
	} else if g.number == len(t.payloads)-1 {
		if !b.HasTreeColumns {
			t.reportGuesses(b.sample)
		}
		b.sample = &group{payload: new(payload)} // of no shard, so as to hold on to none
	}
}

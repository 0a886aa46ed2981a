package packed

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Plan returns how the table was written, but for its encryption.
func (t *Table) Plan() (Plan, error) {
	first := t.shards[0]
	options, err := schema.OptionsOf(first.File.File)
	return Plan{Options: options, HasLinks: t.hasSharing, Extras: t.extras(), Features: first.Value(HuggingFaceKey)}, err
}

// merge writes the shards that the edits change, copying what it can as stored.
// It returns the names of the old shards that the new ones do not replace.
func (t *Table) merge(ctx context.Context, edits view.Edits, plan Plan, create view.Create) (total Summary, obsolete []string, err error) {
	plan.ctx, plan.recoverRow = ctx, t.recoverRow
	plan.HasLinks = t.hasSharing || slices.ContainsFunc(edits.Put, func(p view.Put) bool { return p.Attr.Link != 0 })
	c, err := t.locate(edits)
	if err == nil {
		err = t.share(ctx, &c, &plan)
	}
	if err != nil {
		return total, nil, err
	}
	runs := t.runsToRewrite(c)
	if plan.Shares() != t.hasSharing { // all shards have the same columns
		runs = [][]*shard{t.shards}
	}
	for _, run := range runs {
		summary, err := t.rewrite(ctx, run, c, plan, create)
		if err != nil {
			return total, nil, err
		}
		total.SelfRefs += summary.SelfRefs
		total.Add(summary.Cost)
		total.Names = append(total.Names, summary.Names...)
		for _, p := range run {
			// The old version must stay readable once this file has lost its name.
			if err := store.KeepReadable(p.Object); err != nil {
				return total, nil, err
			}
			if plan.ShardSize > 0 {
				obsolete = append(obsolete, store.Base(p.Location))
			}
		}
	}
	return total, slices.DeleteFunc(obsolete, func(name string) bool { return slices.Contains(total.Names, name) }), nil
}

// cursors is what the rows of one old shard are copied through. A page is copied
// whole only if all its rows come through the same cursor.
type cursors struct {
	columns    []*parquet.Cursor // by the new schema, and nil where the old one has no column
	values     *filevalue.Cursor
	isVersion2 bool
}

// copyTo takes rows by their number in their own file.
func (c *cursors) copyTo(to *parquet.Writer, column *parquet.Node, first, rows int64) (err error) {
	if from := c.columns[column.Index()]; from != nil {
		return to.Column(column).CopyRows(from, first, rows)
	}
	for ; rows > 0 && err == nil; rows-- {
		err = to.Column(column).Append(parquet.Entry{})
	}
	return err
}

// oldRow is a row that an entry takes cells from.
type oldRow struct {
	from           *cursors
	row            int64 // in its own file
	sameAttributes bool  // is set if nothing but its payload changes
	sameXattrs     bool  // is set if they are lost, and must stay so
	isNull         bool  // is set if it is known to have no payload
	length, weight int64
	sum            [sha256.Size]byte
}

type merger struct {
	ctx     context.Context
	writer  *Writer
	reader  *reader
	cursors map[*shard]*cursors
	buffer  []byte
}

func (t *Table) rewrite(ctx context.Context, run []*shard, c changes, plan Plan, create view.Create) (Summary, error) {
	w, err := NewWriter(plan, create)
	defer w.Abort()
	if err != nil {
		return Summary{}, err
	}
	w.start, w.end = run[0].Value(startKey), run[len(run)-1].Value(endKey)
	w.salt = w.start + w.end + run[0].Object.Info().Version
	m := merger{ctx: ctx, writer: w, reader: &reader{table: t}, cursors: map[*shard]*cursors{}}
	for _, p := range run {
		for _, g := range p.groups {
			if own := c.within(g.firstRow, g.rows); own.empty() && plan.ShardSize == 0 {
				err = m.copyGroup(g)
			} else {
				err = m.mergeGroup(g, own)
			}
			if err != nil {
				return Summary{}, err
			}
		}
	}
	return w.Close()
}

func (m *merger) cursorsOf(p *shard) *cursors {
	if m.cursors[p] == nil {
		s := &cursors{values: p.Values.Cursor(p.payload), isVersion2: p.Value(schema.VersionKey) == "2"}
		for _, column := range p.Schema().Columns() {
			s.columns = append(s.columns, p.Cursor(column))
		}
		gained := make([]*parquet.Cursor, len(m.writer.schema.Columns())-len(s.columns))
		s.columns = slices.Insert(s.columns, schema.ColumnCount, gained...)
		m.cursors[p] = s
	}
	return m.cursors[p]
}

// copyRows takes rows by their number in the table.
func (m *merger) copyRows(p *shard, first, end int64) error {
	w, from := m.writer, m.cursorsOf(p)
	w.isVersion2 = w.isVersion2 || from.isVersion2
	for _, column := range w.schema.Columns() {
		if i := column.Index(); i < schema.URIColumn || i >= schema.ColumnCount {
			if err := from.copyTo(w.file, column, first-p.firstRow, end-first); err != nil {
				return err
			}
		}
	}
	if err := w.values.CopyRows(from.values, first-p.firstRow, end-first); err != nil {
		return err
	}
	return m.ctx.Err()
}

// copyGroup keeps a row group as it is, and reads none of its rows.
func (m *merger) copyGroup(g *group) error {
	if err := m.writer.endRowGroup(); err != nil {
		return err
	}
	if err := m.copyRows(g.shard, g.firstRow, g.firstRow+g.rows); err != nil {
		return err
	}
	return m.writer.endRowGroup()
}

func (m *merger) mergeGroup(g *group, c changes) error {
	for row, end := g.firstRow, g.firstRow+g.rows; row < end || len(c.inserts) > 0; {
		var err error
		switch {
		case len(c.inserts) > 0 && c.inserts[0].before <= row:
			err = m.insert(c.inserts[0])
			c.inserts = c.inserts[1:]
		case len(c.dropped) > 0 && c.dropped[0] <= row:
			row = c.dropped[0] + 1
			c.dropped = c.dropped[1:]
		default:
			stop := end
			if len(c.inserts) > 0 {
				stop = min(stop, c.inserts[0].before)
			}
			if len(c.dropped) > 0 {
				stop = min(stop, c.dropped[0])
			}
			row, err = m.keep(g.shard, row, stop)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keep copies rows, and stops early at the end of a new row group.
func (m *merger) keep(p *shard, first, stop int64) (next int64, err error) {
	w, r := m.writer, m.reader
	key, lost := r.name(first)
	path := key.exact()
	if lost != nil { // it only has to tell shards apart
		path = fmt.Sprint(lost.min, "\x00", first)
	}
	if err := w.beginRow(path); err != nil {
		return 0, err
	}
	if w.name == "" {
		w.name = digest(path)
	}
	if w.plan.Encryption != nil {
		stop = first + 1 // any row may fill the row group
	}
	ends := false
	for next = first; next < stop && !ends && r.err == nil; next++ {
		_, weight, sum := m.payload(next)
		ends = w.countRow(weight, sum)
	}
	if r.err != nil {
		return 0, r.err
	}
	if err := m.copyRows(p, first, next); err != nil {
		return 0, err
	}
	if ends || w.file.Full() {
		err = w.endRowGroup()
	}
	return next, err
}

func (m *merger) payload(row int64) (length, weight int64, sum [sha256.Size]byte) {
	r, sum := m.reader, notAnAnchor
	// Weight and hash only decide where row groups end, so what is lost can be done without.
	if r.shownKind(row) == syscall.S_IFREG {
		_ = r.try(func() { length = r.length(row) })
		_ = r.try(func() {
			if stored := r.cell(schema.ChecksumColumn, row).Value; stored != nil {
				weight, sum = length, checksum.SHA256(stored)
			}
		})
	}
	return length, weight, sum
}

func (m *merger) oldRow(row int64) *oldRow {
	p := m.reader.table.shardOf(row)
	old := &oldRow{from: m.cursorsOf(p), row: row - p.firstRow}
	old.length, old.weight, old.sum = m.payload(row)
	return old
}

// revise lets the writer copy the frames of a large file that an edit left alone.
func (m *merger) revise(put *view.Put, row int64) io.ReaderAt {
	var old content
	if len(put.Unchanged) == 0 || put.From == 0 || m.reader.try(func() { old = m.reader.open(row) }) != nil || old.external != nil {
		return put.Content
	}
	revision := &block.Revision{ReaderAt: put.Content, Old: old.blob}
	for _, r := range put.Unchanged {
		revision.Unchanged = append(revision.Unchanged, block.Range(r))
	}
	return revision
}

// noteRepair tells the user of a directory that gets attributes in place of lost ones.
func (m *merger) noteRepair(put *view.Put) {
	if _, damage := m.reader.stat(put.From); damage != nil || put.XattrsLost {
		m.reader.table.env.NotifyOnce("repair", "a directory whose attributes were lost to damage has been edited, and now has those that the mount showed")
	}
}

func (m *merger) insert(in insert) (err error) {
	t, put := m.reader.table, in.put
	var was *oldRow
	if in.was >= 0 {
		was = m.oldRow(in.was)
	}
	if put == nil {
		// Its path only has to tell shards apart.
		put = &view.Put{Path: cmp.Or(in.key.exact(), fmt.Sprint("\x00", in.was)), From: idOf(in.was), Attr: view.Attr{Mode: syscall.S_IFREG}}
		was.sameAttributes = true
	}
	e := Entry{Path: put.Path, Attr: put.Attr, Target: put.Target, Xattrs: put.Xattrs, sameAs: in.sameAs}
	if was != nil && put.Attr.Mode&syscall.S_IFMT != syscall.S_IFDIR {
		was.sameXattrs = put.XattrsLost
	} else if was != nil && put.From != 0 {
		m.noteRepair(put)
	}
	switch {
	case in.takesBytesOf != nil:
		m.takeBytes(&e, in.was, *in.takesBytesOf)
	case put.Content == nil && put.From != 0:
		e.copyFrom = was
	case put.Content != nil && in.sameAs != nil:
		e.Payload.Reader, e.Payload.Size = put.Content, put.Attr.Size
	case put.Content != nil:
		e.Payload, err = Load(put.Path, put.Content, put.Attr.Size, &m.buffer)
		if err != nil {
			return t.explainDamage(put, err)
		}
		if e.Payload.Reader != nil {
			e.Payload.Reader = m.revise(put, in.was)
		}
	}
	if m.reader.err != nil {
		return m.reader.err
	}
	t.setColumns(&e, was)
	sum, err := m.writer.add(&e, was)
	switch {
	case err != nil:
		return t.explainDamage(put, err)
	case in.wantChecksum != "" && sum != checksum.SHA256([]byte(in.wantChecksum)):
		return fmt.Errorf("%s: a file was not stored with the checksum that its duplicates have; commit with %v", t.shards[0].Name(), setting.Dedupe.To("false"))
	}
	return m.ctx.Err()
}

// takeBytes gives a duplicate the bytes of its holder. They are copied as stored, unless
// the holder's content type, or the damage that hides its checksum, would come with them.
func (m *merger) takeBytes(e *Entry, row, holder int64) {
	r := m.reader
	var bytes *content
	var own string
	isChecksumLost := r.try(func() { r.checksum(holder) }) != nil
	damage := r.try(func() {
		own = string(r.contentType(row))
		// A sparse file might not get the same checksum again, which the other duplicates have.
		if (isChecksumLost || own != string(r.contentType(holder))) && checksum.Holes(r.checksum(row)) == 0 {
			bytes = r.verified(row)
		}
	})
	if bytes == nil || damage != nil {
		e.copyFrom = m.oldRow(holder)
		return
	}
	e.Payload = filevalue.Payload{Reader: io.NewSectionReader(bytes, 0, bytes.Size()), Size: bytes.Size(), ContentType: own}
}

// explainDamage names an edited file whose old bytes are damaged, unless names are secret.
func (t *Table) explainDamage(put *view.Put, err error) error {
	if !errors.Is(err, corrupt.Err) {
		return err
	}
	name := put.Path
	if t.env.Encrypted() {
		name = "a file"
	}
	return fmt.Errorf("%s was edited, but the rest of it is damaged (%w); remove it or replace all of it", name, corrupt.WithoutRestore(err))
}

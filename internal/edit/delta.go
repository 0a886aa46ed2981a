package edit

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/catalog/delta"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

// A Delta table's shards are edited as the table shows them. No file there is ever
// replaced: one that changes gets a successor under a new name, and rows that come to a
// partition get a file of their own. Each is written under the table's schema first, and
// package delta then copies its pages into a data file.

// checkDeltaShard refuses what would not survive that copy.
func (f *shardFile) checkDeltaShard() error {
	switch {
	case f.listed.Lake == nil:
		return nil
	case f.Encrypted():
		return fmt.Errorf("%s: an encrypted data file of a Delta table cannot be edited; change the table with its own engine", f.Name())
	case !f.staysStandard() || f.options.WritesExternal():
		return fmt.Errorf("%s: a Delta table cannot be edited with self-references or external files; "+
			"leave out any flag that asks for them, or `parquetfs convert` the table", f.Name())
	}
	return nil
}

// newDeltaColumns returns those that a bulk edit adds. It has given them to every shard.
func (v *Version) newDeltaColumns() []*parquet.Node {
	if reshaped := v.tables[0].shards[0].reshaped; reshaped != nil {
		return reshaped.added
	}
	return nil
}

// planDelta is plan for a Delta table.
func (p *plan) planDelta(edited map[*shard][]*row, arrivals map[string][]*row, newDirs []string) error {
	if err := p.delta().Delta.CheckNewColumns(p.newDeltaColumns()); err != nil {
		return fmt.Errorf("%s: %w", p.source.Name, err)
	}
	for _, t := range p.tables {
		for _, s := range t.shards {
			p.followDataFile(s, edited[s])
		}
		p.addDataFiles(t.Path, arrivals[t.Path])
	}
	for _, dir := range newDirs {
		p.addDataFiles(dir, arrivals[dir])
	}
	if len(p.outputs) == 0 { // the next rows need a model
		p.outputs = []*output{{dir: ".", name: catalog.DeltaLog, like: p.dropped[0]}}
	}
	return nil
}

func (p *plan) followDataFile(s *shard, edited []*row) {
	out := p.follow(s, edited)
	if out.isWritten && s.Deleted != nil {
		for deleted := s.Deleted.Iterator(); deleted.HasNext(); {
			edited = append(edited, &row{storedRow: storedRow{s, int64(deleted.Next())}, isRemoved: true})
		}
		out = p.follow(s, edited)
	}
	switch {
	case !out.isWritten:
	case out.rows == 0:
		p.dropped = append(p.dropped, s)
		return
	default:
		// Rows are numbered through the files in path order, so the name keeps its start.
		stem, _, _ := strings.Cut(path.Base(s.name), ".")
		out.name = path.Join(p.folderBeside(s), dataFileName(stem))
	}
	p.outputs = append(p.outputs, out)
}

func dataFileName(stem string) string {
	return fmt.Sprintf("%.100s.%s.parquet", stem, strings.ToLower(rand.Text()))
}

// folderBeside returns that of a data file, unless it lies outside the table.
func (v *Version) folderBeside(s *shard) string {
	if isInTable(s) {
		return path.Dir(s.name)
	}
	return s.table.Path
}

func isInTable(s *shard) bool { return filepath.IsLocal(s.name) && !store.IsRemote(s.listed.File.Path) }

// newDataFile names one for rows that come to a directory. It sorts after those of
// engines, which start with part-0, and after our earlier ones.
func (v *Version) newDataFile(dir string, nth int) string {
	if t := v.tableAt[dir]; t != nil {
		dir = v.folderBeside(t.shards[len(t.shards)-1])
	}
	return path.Join(dir, dataFileName(fmt.Sprintf("part-t%d-%05d", time.Now().UnixMilli(), nth)))
}

func (p *plan) addDataFiles(dir string, arrivals []*row) {
	var outputs []*output
	for _, r := range arrivals {
		limit := cmp.Or(r.shard.options.ShardSize, defaultShardSize)
		at := slices.IndexFunc(outputs, func(out *output) bool {
			return out.size+r.size() <= limit && r.shard.hasColumnsOf(out.like.shardFile) && isSamePartition(r, out.arrivals[0])
		})
		if at < 0 {
			at = len(outputs)
			outputs = append(outputs, &output{dir: dir, name: p.newDataFile(dir, at), like: r.shard, isWritten: true})
		}
		out := outputs[at]
		out.arrivals = append(out.arrivals, r)
		out.rows++
		out.size += r.size()
	}
	p.outputs = append(p.outputs, outputs...)
}

func isSamePartition(a, b *row) bool {
	return slices.EqualFunc(a.partition, b.partition, func(a, b lake.Value) bool { return a.Valid == b.Valid && a.Text == b.Text })
}

// deltaCommit writes the drafts of one commit.
type deltaCommit struct {
	*plan
	transaction *delta.Transaction
	create      view.Create
	written     view.Written
}

// writeDelta is write for a Delta table. The last draft has the actions for its log.
func (p *plan) writeDelta(create view.Create) (view.Written, error) {
	transaction, err := p.delta().Delta.Begin()
	if err != nil {
		return view.Written{}, err
	}
	c := &deltaCommit{plan: p, transaction: transaction, create: create}
	for _, step := range []func() error{c.addColumns, c.removeFiles, c.addFiles, c.addChangeFeed} {
		if err := step(); err != nil {
			return c.written, err
		}
	}
	actions, err := transaction.Actions()
	if err != nil || actions == nil {
		return c.written, err
	}
	return c.written, writeFile(create, catalog.DeltaLog, actions)
}

func (c *deltaCommit) addColumns() error { return c.transaction.AddColumns(c.newDeltaColumns()) }

func (c *deltaCommit) removeFiles() error {
	replaced := slices.Clone(c.dropped)
	for _, out := range c.outputs {
		if out.isWritten && out.old != nil {
			replaced = append(replaced, out.old)
		}
	}
	for _, s := range replaced {
		if err := c.transaction.Remove(s.listed.File); err != nil {
			return err
		}
		if isInTable(s) {
			c.written.Obsolete = append(c.written.Obsolete, s.name)
		}
	}
	return nil
}

func (c *deltaCommit) addFiles() error {
	for _, out := range c.outputs {
		if !out.isWritten {
			continue
		}
		partition := out.like.partition()
		if out.old == nil {
			partition = out.arrivals[0].partition
		}
		if err := c.writeDataFile(out, partition, c.transaction.Add); err != nil {
			return err
		}
	}
	return nil
}

func (c *deltaCommit) writeDataFile(out *output, partition []lake.Value, add func(io.Writer, delta.NewFile) error) error {
	if out.like.listed.Lake.Fingerprint != c.delta().Fingerprint {
		return fmt.Errorf("%w: its schema has changed", store.ErrConflict)
	}
	tempDir := publish.TempDirFor(c.delta().Location)
	temp, err := os.CreateTemp(tempDir, ".parquetfs-rows-")
	if err != nil {
		return err
	}
	if os.Remove(temp.Name()) != nil { // Windows keeps an open file's name
		defer os.Remove(temp.Name())
	}
	defer temp.Close()
	cost, err := c.writeShard(out, temp)
	if err != nil {
		return err
	}
	c.written.Add(cost)
	rows, err := parquet.Open(temp, out.size, parquet.ReaderOptions{Name: out.name, Cache: out.like.Cache(), Local: true})
	if err != nil {
		return err
	}
	draft, err := c.create()
	if err != nil {
		return err
	}
	options := parquet.WriterOptions{Context: c.ctx, TempDir: tempDir}
	if err := add(draft, delta.NewFile{Path: out.name, Partition: partition, Rows: rows, Options: options}); err != nil {
		return err
	}
	return draft.Finish(out.name)
}

// feedFile is what the rows in one file of the change feed have in common.
type feedFile struct {
	like      *shard
	kind      delta.ChangeType
	partition string
}

// addChangeFeed says which rows have changed, since the files that were rewritten have
// others too. Of a commit that only adds rows, readers take the data files themselves.
func (c *deltaCommit) addChangeFeed() error {
	changes := func(r *row) bool { return !r.isNew && (r.leavesShard() || r.hasNewValues()) }
	if !c.delta().Delta.HasChangeFeed() || !slices.ContainsFunc(c.rows, changes) {
		return nil
	}
	var files []feedFile
	rows := map[feedFile][]*row{}
	note := func(r *row, kind delta.ChangeType) {
		file := feedFile{r.shard, kind, fmt.Sprintf("%#v", r.partition)}
		if rows[file] == nil {
			files = append(files, file)
		}
		rows[file] = append(rows[file], r)
	}
	for _, r := range c.rows {
		switch before := (&row{storedRow: r.storedRow, partition: r.shard.partition()}); {
		case r.isNew && !r.isRemoved:
			note(r, delta.Inserted)
		case changes(r) && r.isRemoved:
			note(before, delta.Deleted)
		case changes(r):
			note(before, delta.BeforeUpdate)
			note(r, delta.AfterUpdate)
		}
	}
	for _, file := range files {
		slices.SortStableFunc(rows[file], func(a, b *row) int { return cmp.Compare(a.index, b.index) })
		partition := rows[file][0].partition
		name := path.Join(delta.ChangeFolder, c.delta().Directory(partition), dataFileName("cdc"))
		add := func(out io.Writer, f delta.NewFile) error { return c.transaction.AddChanges(out, f, file.kind) }
		if err := c.writeDataFile(&output{name: name, like: file.like, arrivals: rows[file]}, partition, add); err != nil {
			return err
		}
	}
	return nil
}

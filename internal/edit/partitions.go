package edit

import (
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// Each partition of a Delta table is a table here. Its columns are edited like any other,
// but a row is always stored in the partition that its values name.

// delta returns nil unless the source is a Delta table.
func (v *Version) delta() *catalog.Lake { return v.source.Catalog.Delta() }

func (v *Version) isPartitioned() bool {
	return v.delta() != nil && len(v.delta().Delta.Partitions) > 0
}

// partitionAround returns the directory of the partition that a path is in, and its table
// or else a model for one. from is the table that the row is in, or nil.
func (v *Version) partitionAround(at string, from *table) (dir string, model *table, err error) {
	names := strings.Split(path.Dir(at), "/")
	dir = path.Join(names[:min(len(names), len(v.delta().Delta.Partitions))]...)
	if t := v.tableAt[dir]; t != nil && dir != "." {
		return dir, t, nil
	}
	if _, err := v.delta().ParseDirectory(dir); err != nil {
		return "", nil, refuse(syscall.EPERM, "%v", err)
	}
	if from == nil {
		from = v.tables[0]
	}
	return dir, from, nil
}

// partitionIn returns the values that a directory stands for. The top has only nulls.
func (v *Version) partitionIn(dir string) ([]lake.Value, error) {
	if dir == "." {
		return make([]lake.Value, len(v.delta().Delta.Partitions)), nil
	}
	if t := v.tableAt[dir]; t != nil { // a long value is cut short in its name
		return t.shards[0].partition(), nil
	}
	return v.delta().ParseDirectory(dir)
}

func (f *shardFile) partition() (values []lake.Value) {
	for _, p := range f.listed.File.Partition {
		values = append(values, p.Value)
	}
	return values
}

// followPartitions makes each row's directory and its partition columns agree.
func (c *Changes) followPartitions() error {
	if !c.isPartitioned() {
		return nil
	}
	for _, r := range c.rows {
		if r.isRemoved {
			continue
		}
		if err := c.followPartition(r); err != nil {
			return err
		}
	}
	return nil
}

// followPartition gives a row that has come to a folder that folder's values, and sends
// one whose values were set to their partition.
func (c *Changes) followPartition(r *row) (err error) {
	isPlaced := r.arrives() && r.to.dir != "."
	r.partition = r.shard.partition()
	if r.arrives() {
		r.partition, err = c.partitionIn(r.to.dir)
		if err != nil {
			return err
		}
	}
	for i, column := range c.delta().Delta.Partitions {
		field, inFolder := r.shard.Schema().Root().Child(column.Name), r.partition[i]
		entry, isSet := r.newEntries()[field]
		if !isSet {
			if err := c.setPartition(r, field, column.Field, inFolder); err != nil {
				return err
			}
			continue
		}
		value := lake.Value{}
		if entry[0].Def == field.MaxDef() {
			value = lake.Value{Text: column.Spell(entry[0].Value), Valid: true}
		}
		_, spellingErr := column.Parse(value.Text)
		switch {
		case value.Valid && spellingErr != nil:
			c.problem(r.path(), "has the %s %s, which a Delta partition cannot have; give it another", column.Name, value.Text)
		case value.Valid && value.Text == "":
			c.problem(r.path(), "has an empty %s, which Delta would take for a null in a partition column; give it a value, or a null", column.Name)
		case isPlaced && (value.Valid != inFolder.Valid || value.Text != inFolder.Text):
			c.problem(r.path(), "is in the folder %s, but its %s is set to something else; move it, or change that value", r.to.dir, column.Name)
		default:
			r.partition[i] = value
		}
	}
	dir := c.delta().Directory(r.partition)
	if dir == r.to.dir {
		return nil
	}
	r.to.dir = dir
	if r.isNew {
		return nil
	}
	if err := c.checkMove(r.shard, c.reader(r.shard), r.index, r.to); err != nil {
		c.problem(r.path(), "cannot go to %s: %v", dir, err)
	}
	return nil
}

func (c *Changes) setPartition(r *row, field *parquet.Node, column lake.Field, value lake.Value) error {
	if !r.arrives() || r.isNew && !value.Valid {
		return nil
	}
	entries := []parquet.Entry{{}}
	if value.Valid {
		stored, err := column.Parse(value.Text)
		if err != nil {
			return err
		}
		entries[0] = parquet.Entry{Def: field.MaxDef(), Value: stored}
	}
	c.setCell(r, field, celltext.Cell{field: entries})
	if r.cells.has(field) {
		r.setLeaf(field, entries) // it follows from where the file is
	}
	return nil
}

// checkDeltaRows notes the changes that the table's own rules forbid.
func (c *Changes) checkDeltaRows() {
	if c.delta() == nil {
		return
	}
	required := map[*shardFile][]*parquet.Node{}
	for _, r := range c.rows {
		if !r.isNew && (r.leavesShard() || r.hasNewValues()) && c.delta().Delta.IsAppendOnly() {
			c.problem(r.path(), "is in a table that has delta.appendOnly set, so its row can be neither changed nor removed; undo the edit")
			continue
		}
		if r.isRemoved {
			continue
		}
		if _, isKnown := required[r.shard.shardFile]; !isKnown {
			required[r.shard.shardFile] = lake.RequiredIn(r.shard.Schema().Root(), c.delta().Fields)
		}
		if i := slices.IndexFunc(required[r.shard.shardFile], r.makesNull); i >= 0 {
			column := strings.Join(celltext.FieldPath(required[r.shard.shardFile][i]), ".")
			c.problem(r.path(), "has no value for %s, which the table says is NOT NULL; give it one, or undo the edit", column)
		}
	}
}

// makesNull reports whether a row's changes leave an optional node null where its parent is not.
func (r *row) makesNull(n *parquet.Node) bool {
	leaf, present := n.Columns()[0], r.present()
	entries := r.newEntries()[leaf]
	if r.isNew && !slices.Contains(present, leaf) {
		entries = absentEntries(leaf, present)
	}
	for at, bytes := range r.contents {
		if bytes == nil && slices.Contains(at.column.Column.Fields(), leaf) {
			entries = append(slices.Clip(entries), parquet.Entry{Def: at.column.nullLevel()})
		}
	}
	return slices.ContainsFunc(entries, func(e parquet.Entry) bool { return e.Def == n.MaxDef()-1 })
}

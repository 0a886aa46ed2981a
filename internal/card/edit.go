package card

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Edit is what a commit does to a dataset. It is plain data, so that it can be stored,
// and applied again to another writer's description. A shard is named by its
// slash-separated path from the top of the repository.
type Edit struct {
	Shards []ShardEdit
	// Kept has the rows of every other shard of the repository. A split with a shard of
	// UnknownRows keeps its recorded count, plus the rows that it gains.
	Kept map[string]int64
	// Columns are changed first, in order, and then Classes. An edit that several shards
	// of a config ask for is made once.
	Columns []ColumnEdit
	Classes []ClassEdit
}

// UnknownRows stands for the rows of a shard whose footer was not read.
const UnknownRows = -1

// ShardEdit is a shard that is written, renamed or removed.
type ShardEdit struct {
	// Old is "" for a new shard, and New for one that is removed.
	Old, New      string
	OldRows, Rows int64
	// Bytes is how much its uncompressed values grow, and Stored how much its file does.
	Bytes, Stored int64
	// A new shard joins the splits of the old shard Like. With a Split, it joins the
	// split of that name instead, which may be new, in Like's config.
	Like, Split string
}

// ClassEdit gives a ClassLabel a new list of names.
type ClassEdit struct {
	Shard string   // any of the config's, by its old name
	Path  []string // as for Features.Classes
	Names []string
}

// ColumnEdit renames a top-level column, drops it (New is ""), or adds it at the end
// (Old is "").
type ColumnEdit struct {
	Shard    string // any of the config's, by its old name
	Old, New string
	// Feature is the type of a new column as a footer spells it, such as
	// {"dtype": "float64", "_type": "Value"}.
	Feature string
}

// Apply returns the new text of each file that an edit changes. It also corrects
// counts that were out of date.
func (d *Dataset) Apply(e Edit) (changed map[string][]byte, err error) {
	if d == nil {
		return nil, nil
	}
	u := newUpdate(d, e)
	if err := u.run(); err != nil {
		return nil, err
	}
	changed = map[string][]byte{}
	for _, draft := range u.draft.documents() {
		old := &document{name: Name} // one that was made to hold configs
		for _, doc := range d.documents() {
			if doc.name == draft.name {
				old = doc
			}
		}
		text, err := old.patched(draft.top)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", draft.name, err)
		}
		if text != old.text {
			changed[draft.name] = []byte(text)
		}
	}
	return changed, nil
}

// update applies an Edit to the trees of a draft.
type update struct {
	Edit
	old, draft           *Dataset
	oldShards, newShards []string
	byOld, byNew         map[string]ShardEdit
	rows                 map[string]int64 // of each of newShards
}

func newUpdate(d *Dataset, e Edit) *update {
	u := &update{Edit: e, old: d, byOld: map[string]ShardEdit{}, byNew: map[string]ShardEdit{}, rows: map[string]int64{}}
	u.draft = &Dataset{d.readme.draft(), d.override.draft(), d.legacy.draft()}
	maps.Copy(u.rows, e.Kept)
	u.oldShards = slices.Collect(maps.Keys(e.Kept))
	for _, shard := range e.Shards {
		if shard.Old != "" {
			u.oldShards, u.byOld[shard.Old] = append(u.oldShards, shard.Old), shard
		}
		if shard.New != "" {
			u.rows[shard.New], u.byNew[shard.New] = shard.Rows, shard
		}
	}
	u.newShards = slices.Sorted(maps.Keys(u.rows))
	return u
}

func (u *update) run() error {
	before, err := u.old.Configs(u.oldShards)
	if err != nil {
		return err
	}
	if err := u.followShards(before); err != nil {
		return err
	}
	after, err := u.draft.Configs(u.newShards)
	if err != nil {
		return err
	}
	for _, config := range before {
		now := configNamed(after, config.Name)
		for _, doc := range u.draft.documents() {
			if err := u.updateConfig(doc, config, now); err != nil {
				return fmt.Errorf("%s: %w", doc.name, err)
			}
		}
	}
	return nil
}

// configNamed returns a config without splits if there is none of that name.
func configNamed(configs []Config, name string) Config {
	for _, config := range configs {
		if config.Name == name {
			return config
		}
	}
	return Config{Name: name}
}

// updateConfig changes what a document says of a config's rows and columns.
func (u *update) updateConfig(doc *document, before, after Config) error {
	info := doc.infos()[before.Name]
	switch {
	case before.size() == 0: // it has not been downloaded
		return nil
	case after.size() == 0:
		removeValue(doc.top, info)
		removeValue(doc.get("dataset_info"), info)
		return nil
	}
	// The new shard would take a missing one's name, and replace it in an upload.
	for _, split := range missingSplits(info, before) {
		if len(after.files(split)) > 0 {
			return fmt.Errorf("the shards of its split %s are missing, and must be fetched before that split can take rows", split)
		}
	}
	u.updateCounts(info, before, after)
	declared := declarationIn(doc.get("configs"), before.Name)
	var errs []error
	isMade := map[ColumnEdit]bool{}
	for _, column := range u.Columns {
		key := ColumnEdit{Old: column.Old, New: column.New}
		if !isMade[key] && before.Has(column.Shard) {
			isMade[key] = true
			errs = append(errs, column.apply(child(info, "features")), column.applyToConfig(declared))
		}
	}
	for _, class := range u.Classes {
		if before.Has(class.Shard) {
			errs = append(errs, class.apply(child(info, "features")), class.apply(child(declared, "features")))
		}
	}
	return errors.Join(errs...)
}

// sizeChange is how a list of shards changes.
type sizeChange struct {
	rows, bytes, stored int64
	isEdited            bool
}

func (u *update) sizeChangeOf(before, after []string) (g sizeChange) {
	for _, name := range before {
		if shard, isEdited := u.byOld[name]; isEdited {
			g = sizeChange{g.rows + shard.Rows - shard.OldRows, g.bytes + shard.Bytes, g.stored + shard.Stored, true}
		}
	}
	for _, name := range after {
		if shard, isEdited := u.byNew[name]; isEdited && shard.Old == "" {
			g = sizeChange{g.rows + shard.Rows, g.bytes + shard.Bytes, g.stored + shard.Stored, true}
		}
	}
	return g
}

func (u *update) updateCounts(info *yaml.Node, before, after Config) {
	var total sizeChange
	splits, records := child(info, "splits"), splitRecords(info)
	for _, split := range before.Splits {
		if len(split.Files) > 0 && len(after.files(split.Name)) == 0 {
			total.bytes -= numberOf(child(records[split.Name], "num_bytes"))
			total.stored += u.sizeChangeOf(split.Files, nil).stored
			total.isEdited = true
			removeValue(splits, records[split.Name])
		}
	}
	hasFilters := child(u.old.declaration(before.Name), "filters") != nil
	for _, split := range after.Splits {
		g := u.sizeChangeOf(before.files(split.Name), split.Files)
		total = sizeChange{0, total.bytes + g.bytes, total.stored + g.stored, total.isEdited || g.isEdited}
		if splits == nil || hasFilters || len(split.Files) == 0 {
			continue
		}
		record := records[split.Name]
		if record == nil {
			record = addSplitRecord(splits, split.Name)
		}
		rows, isKnown := sumRows(split.Files, u.rows)
		if !isKnown {
			rows = numberOf(child(record, "num_examples")) + g.rows
		}
		if numberOf(child(record, "num_examples")) != rows {
			set(record, "num_examples", number(rows))
		}
		grow(child(record, "num_bytes"), g.bytes)
	}
	if !total.isEdited {
		return
	}
	grow(child(info, "dataset_size"), total.bytes)
	grow(child(info, "download_size"), total.stored)
	grow(child(info, "size_in_bytes"), total.bytes+total.stored)
	// These are by URL, and `datasets` does without them.
	if child(info, "download_checksums") != nil {
		removeKey(info, "download_checksums")
	}
	// Only `datasets` can count what a config's filters leave.
	if hasFilters {
		removeKey(info, "splits")
	}
}

func grow(size *yaml.Node, by int64) { setNumber(size, max(0, numberOf(size)+by)) }

func addSplitRecord(splits *yaml.Node, name string) *yaml.Node {
	record := put(put(mapping("name", text(name)), "num_bytes", number(0)), "num_examples", number(0))
	if splits.Kind == yaml.MappingNode {
		put(splits, name, record)
	} else {
		splits.Content = append(splits.Content, record)
	}
	return record
}

package source

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/recipe"
	"github.com/parquetfs/parquetfs/internal/source/shard"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
	"github.com/parquetfs/parquetfs/parquet"
)

// Writable is a source that is opened for editing, across all its versions.
type Writable struct {
	env        *shard.Env
	location   string
	flags      recipe.Recipe
	encryption *parquet.Encryption // nil for a plain table
}

// state is what a journal keeps for a table. It is part of the journal's format.
type state struct {
	Recipe     recipe.Recipe `json:"write"`
	Columns    []string      `json:"columns,omitempty"`
	NameColumn string        `json:"name_column,omitempty"`
	Name       string        `json:"name,omitempty"`
	SelfRefs   string        `json:"self_refs,omitempty"`
	Pins       []byte        `json:"pins,omitempty"`
}

func (s state) encode() []byte {
	encoded, _ := json.Marshal(s) // plain data cannot fail
	return encoded
}

// OpenWritable finds the keys of a source, which need not exist.
func OpenWritable(location string, r option.Read, w option.Write) (*Writable, error) {
	if err := errors.Join(CheckRead(r), CheckWrite(w)); err != nil {
		return nil, err
	}
	// What a commit decodes, it gives new checksums, so it must check the old.
	r.NoVerify = false
	env, err := shard.NewEnv(r)
	if err != nil {
		return nil, err
	}
	source := &Writable{env: env, location: location, flags: recipe.Of(w)}
	if err := source.findEncryption(w); err != nil {
		return nil, errors.Join(err, env.Close())
	}
	return source, nil
}

// arrange returns nil for a source that is yet to be created.
func (w *Writable) arrange() (l *layout, isFolder bool, err error) {
	l, err = arrange(w.env.Store, []string{w.location})
	switch {
	case errors.Is(err, errNoTables):
		return nil, true, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, false, nil
	case err != nil:
		return nil, false, err
	case !l.single && !l.isOwnShards():
		return nil, true, w.notEditable()
	}
	return l, !l.single, nil
}

func (w *Writable) notEditable() error {
	return fmt.Errorf("%s: --rw takes one Parquet file, or a folder that `pack --shard-size` made; "+
		"mount one of its files, or `parquetfs convert` it first", store.Display(w.location))
}

func (w *Writable) findEncryption(flags option.Write) error {
	l, _, err := w.arrange()
	if err != nil {
		return err
	}
	var old *parquet.Encryption
	if l != nil {
		file, err := l.folders[0].members[0].Load(w.env)
		if err != nil {
			return err
		}
		defer file.Close()
		if old, err = file.Encryption(); err != nil {
			return fmt.Errorf("--rw needs every key, since a commit encrypts the whole file again: %w", err)
		}
	}
	if w.encryption, err = recipe.Encryption(old, flags, w.env.Options.AADPrefix, w.env.Keys); err != nil || l == nil {
		return err
	}
	if !isSameEncryption(old, w.encryption) {
		return fmt.Errorf("%s: --rw keeps a table's encryption as it is; leave out the flags that would change it, "+
			"or use `parquetfs convert`", store.Display(w.location))
	}
	w.encryption = old
	return nil
}

// isSameEncryption lets the flags that created a table be given again.
func isSameEncryption(old, asked *parquet.Encryption) bool {
	if old == nil || asked == nil {
		return old == asked
	}
	for path, key := range asked.ColumnKeys {
		matches := false
		for oldPath, oldKey := range old.ColumnKeys {
			matches = matches || strings.HasPrefix(oldPath+".", path+".") && bytes.Equal(key.Bytes, oldKey.Bytes)
		}
		if !matches {
			return false
		}
	}
	return bytes.Equal(old.FooterKey.Bytes, asked.FooterKey.Bytes) && old.CTR == asked.CTR &&
		(old.PlaintextFooter || !asked.PlaintextFooter) && old.SupplyAADPrefix == asked.SupplyAADPrefix
}

// Secret is nil for a plain table. It takes every key of the table to compute,
// since staged edits hold what any column would.
func (w *Writable) Secret() []byte {
	if w.encryption == nil {
		return nil
	}
	// A set, because a new table's flags may name a group for its columns.
	keys := map[string]bool{string(w.encryption.FooterKey.Bytes): true}
	for _, key := range w.encryption.ColumnKeys {
		if key.Bytes != nil {
			keys[string(key.Bytes)] = true
		}
	}
	sum := sha256.Sum256([]byte("parquetfs staging\x00" + strings.Join(slices.Sorted(maps.Keys(keys)), "")))
	return sum[:]
}

// Store reaches the source.
func (w *Writable) Store() *store.Store { return w.env.Store }

// Close makes every version unreadable.
func (w *Writable) Close() error { return w.env.Close() }

// Open is a view.Opener.
func (w *Writable) Open(encoded []byte) (view.Table, error) {
	o := w.env.Options
	st := state{Columns: o.Columns, NameColumn: o.NameColumn, Name: o.Name, SelfRefs: o.SelfRefs}
	if encoded != nil {
		// The edits name files as those options did, so they win over the flags.
		st = state{}
		if err := json.Unmarshal(encoded, &st); err != nil {
			return nil, corrupt.Errorf("%s: the options in its journal are not valid: %w", store.Display(w.location), err)
		}
		st.SelfRefs = cmp.Or(o.SelfRefs, st.SelfRefs)
	}
	st.Recipe = w.flags.Over(st.Recipe)
	o.Columns, o.NameColumn, o.Name, o.SelfRefs = st.Columns, st.NameColumn, st.Name, st.SelfRefs
	env, err := w.env.With(o)
	if err != nil {
		return nil, err
	}
	l, isFolder, err := w.arrange()
	if err != nil {
		return nil, err
	}
	v := &version{Source: &Source{env: env, layout: l, ownTop: true}, state: st, sharded: isFolder}
	if l == nil {
		v.layout = new(layout)
		v.layout.newFolder(".")
		v.sharded = isFolder || st.Recipe.ShardSize > 0
		v.editable, err = w.blank(v)
	} else {
		v.editable, err = w.existing(v)
	}
	if err != nil {
		return nil, errors.Join(err, v.Close())
	}
	v.layout.folders[0].table.Store(new(shard.Tree(v.editable)))
	return v, nil
}

const defaultShardSize = 256 << 20

func (w *Writable) complete(plan packed.Plan, v *version) (packed.Plan, error) {
	wasHuggingFace := plan.Recipe.Format == recipe.HuggingFace
	plan.Recipe = v.state.Recipe.Over(plan.Recipe)
	plan.Encryption, plan.TempDir = w.encryption, store.TempDirFor(w.location)
	var problem string
	switch isHuggingFace := plan.Recipe.Format == recipe.HuggingFace; {
	case isHuggingFace && v.sharded:
		problem = "a folder of shards in the huggingface format cannot be edited"
	case isHuggingFace && !wasHuggingFace && v.Exists():
		problem = "--rw cannot change it to the huggingface format"
	case !v.sharded && v.state.Recipe.ShardSize > 0:
		problem = "--rw cannot cut one file into shards"
	case v.sharded:
		plan.Recipe.ShardSize = cmp.Or(plan.Recipe.ShardSize, defaultShardSize)
	default:
		plan.Recipe.ShardSize = 0
	}
	if problem != "" {
		return plan, fmt.Errorf("%s: %s; use `parquetfs convert`", store.Display(w.location), problem)
	}
	return plan, plan.Recipe.Validate()
}

func (w *Writable) blank(v *version) (shard.Editable, error) {
	plan, err := w.complete(packed.Plan{}, v)
	if err != nil {
		return nil, err
	}
	return packed.Blank(v.env, plan)
}

func (w *Writable) existing(v *version) (shard.Editable, error) {
	files, err := v.loadAll(v.layout.members())
	if err != nil {
		return nil, err
	}
	if !v.sharded {
		if err := store.Pin(files[0].Object); err != nil {
			return nil, err
		}
	}
	if !v.isPacked(files) {
		if v.sharded {
			return nil, w.notEditable()
		}
		return w.othersTable(v, files[0])
	}
	own, err := packed.Open(v.env, files, shard.Place{Path: "."})
	if err != nil {
		return nil, err
	}
	plan, err := own.Plan()
	if err == nil {
		plan, err = w.complete(plan, v)
	}
	if err != nil {
		return nil, err
	}
	return own.Edit(plan)
}

func (w *Writable) othersTable(v *version, file *shard.File) (shard.Editable, error) {
	if packed.IsTree(file) {
		return nil, fmt.Errorf("%s: a packed tree is edited whole and under its own names; mount the folder of a shard, "+
			"and leave out --column, --name-column, --name and --metadata", file.Name())
	}
	recorded, err := recipe.Recorded(file.File)
	if err != nil {
		return nil, err
	}
	if asked := v.state.Recipe; asked.ShardSize > 0 || asked.Format != "" && asked.Format != recorded.Format {
		return nil, fmt.Errorf("%s: --rw keeps this table's schema, so --format and --shard-size do not apply; "+
			"leave them out, or use `parquetfs convert`", file.Name())
	}
	return foreign.OpenEditable(v.env, file, v.state.Recipe.Over(recorded), v.state.Pins)
}

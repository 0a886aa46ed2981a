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
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/edit"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// Writable is a source that is opened for editing, across all its versions.
type Writable struct {
	env        *datafile.Env
	location   string
	flags      schema.Options
	encryption *parquet.Encryption // nil for a plain table
	// root is the dataset that the source is a part of, and inRoot its path there, or "".
	root, inRoot string
	isDelta      bool
	// lastWriter is the last version of another writer's table that wrote a successor.
	lastWriter atomic.Pointer[edit.Version]
}

// state is what a journal keeps for a table. It is part of the journal's format.
type state struct {
	Write      schema.Options `json:"write"`
	Columns    []string       `json:"columns,omitempty"`
	NameColumn string         `json:"name_column,omitempty"`
	Name       string         `json:"name,omitempty"`
	SelfRefs   string         `json:"self_refs,omitempty"`
	Where      string         `json:"where,omitempty"`
	Sidecars   []string       `json:"sidecars,omitempty"`
	// Pins is the state of the editor of another writer's table.
	Pins []byte `json:"pins,omitempty"`
}

// OpenWritable finds the keys of a source, which need not exist.
func OpenWritable(location string, r option.Read, w option.Write) (*Writable, error) {
	if err := errors.Join(CheckRead(r), CheckWrite(w)); err != nil {
		return nil, err
	}
	// What a commit decodes, it gives new checksums, so it must check the old.
	r.NoVerify = false
	env, err := datafile.NewEnv(r)
	if err != nil {
		return nil, err
	}
	if err := env.Store.PrepareToWrite(location, w); err != nil {
		return nil, errors.Join(err, env.Close())
	}
	writable := &Writable{env: env, location: location, flags: schema.Options(w)}
	if err := writable.survey(w); err != nil {
		return nil, errors.Join(err, env.Close())
	}
	return writable, nil
}

// survey finds out what must be known before the lock is taken.
func (w *Writable) survey(flags option.Write) error {
	if err := catalog.CheckUnshared(w.env.Store, w.location); err != nil {
		return err
	}
	c, _, err := w.list()
	if err != nil {
		return err
	}
	if err := w.findEncryption(c, flags); err != nil || c == nil {
		return err
	}
	warnOfFlaws(c, w.env.Notify)
	w.isDelta = c.Delta() != nil
	if first, _ := c.Shards()[0].Load(w.env.Opener); packed.IsTree(first) { // it has been loaded
		return nil
	}
	return w.findRoot(c)
}

// list returns nil for a source that is yet to be created.
func (w *Writable) list() (c *catalog.Catalog, isFolder bool, err error) {
	c, err = catalog.List(w.env, []string{w.location})
	if err == nil && !c.IsOneFile {
		if shared := c.CheckUnshared(w.env.Store); shared != nil {
			return nil, true, shared
		}
	}
	switch {
	case w.env.Options.Snapshot != "":
		return nil, false, fmt.Errorf("an older version cannot be edited; leave out %v, or make that version the newest with `parquetfs revert`", setting.Snapshot)
	case errors.Is(err, catalog.ErrNoTables):
		return nil, true, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, false, nil
	case err != nil:
		return nil, false, err
	}
	if c.Delta() != nil {
		err = c.AddBlankShard()
	}
	return c, !c.IsOneFile, err
}

// NewCommitter returns what puts the source's new versions in place.
func (w *Writable) NewCommitter(c publish.Config) (publish.Committer, error) {
	if w.isDelta {
		return catalog.NewDeltaCommitter(w.env, c), nil
	}
	return publish.NewCommitter(c)
}

func (w *Writable) findEncryption(c *catalog.Catalog, flags option.Write) (err error) {
	var old *parquet.Encryption
	if c != nil {
		file, err := c.Shards()[0].Load(w.env.Opener)
		if err != nil {
			return err
		}
		defer file.Close()
		old, err = file.Encryption()
		if err != nil {
			return fmt.Errorf("%v needs every key, since a commit encrypts the whole file again: %w", setting.Writable, err)
		}
	}
	w.encryption, err = schema.Encryption(old, flags, w.env.Options.AADPrefix, w.env.Keys)
	if err != nil || c == nil {
		return err
	}
	if !isSameEncryption(old, w.encryption) {
		return fmt.Errorf("%s: %v keeps a table's encryption as it is; leave out the options that would change it, "+
			"or use `parquetfs convert`", store.Display(w.location), setting.Writable)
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
	st := state{Columns: o.Columns, NameColumn: o.NameColumn, Name: o.Name, SelfRefs: o.SelfRefs, Where: o.Where, Sidecars: o.Sidecars}
	if encoded != nil {
		// The edits name files as those options did, so they win over the flags.
		journalled, err := w.decodeState(encoded)
		if err != nil {
			return nil, err
		}
		w.noteOverruled(st, journalled)
		st = journalled
		st.SelfRefs = cmp.Or(o.SelfRefs, st.SelfRefs)
	}
	st.Write = w.flags.Over(st.Write)
	o.Columns, o.NameColumn, o.Name, o.SelfRefs = st.Columns, st.NameColumn, st.Name, st.SelfRefs
	o.Where, o.Sidecars = st.Where, st.Sidecars
	env, err := w.env.With(o)
	if err != nil {
		return nil, err
	}
	c, isFolder, err := w.list()
	if err != nil {
		return nil, err
	}
	open, exists := w.existing, c != nil
	if !exists {
		c, open = catalog.Empty(), w.blank
		isFolder = isFolder || st.Write.ShardSize > 0
	}
	v := &version{Source: newSource(env, c, w.location), state: st, sharded: isFolder, writable: w, exists: exists}
	v.externals = publish.NewExternals(env.Store, w.location, isFolder)
	var tree datafile.Tree
	tree, v.editor, err = open(v)
	if err != nil {
		return nil, errors.Join(err, v.Close())
	}
	v.tables[0].tree.Store(&tree)
	return v, nil
}

func (w *Writable) decodeState(encoded []byte) (st state, err error) {
	if err := json.Unmarshal(encoded, &st); err != nil {
		return st, corrupt.Errorf("%s: the options in its journal are not valid: %w", store.Display(w.location), err)
	}
	if st.Pins == nil {
		st.Pins = edit.ReleasedState()
	}
	return st, nil
}

// noteOverruled tells a user who has asked for another tree than the journal's.
func (w *Writable) noteOverruled(asked, journalled state) {
	describe := func(st state) string {
		return fmt.Sprintf("%q", []string{st.Name, st.Where, st.NameColumn, strings.Join(st.Sidecars, ","), strings.Join(st.Columns, ",")})
	}
	if describe(asked) != describe(journalled) && describe(asked) != describe(state{}) {
		w.env.NotifyOnce("overruled", store.Display(w.location)+" has edits waiting that were made under other flags for choosing and naming, "+
			"and those apply instead; commit or discard the edits to use your own")
	}
}

// Rebase returns the state for another writer's version, in which some files differ.
func (w *Writable) Rebase(encoded []byte, changed []string) ([]byte, error) {
	st, err := w.decodeState(encoded)
	if err != nil {
		return nil, err
	}
	st.Pins, err = edit.Rebase(st.Pins, changed)
	if err != nil {
		return nil, err
	}
	return json.Marshal(st)
}

const defaultShardSize = 256 << 20

func (w *Writable) complete(plan packed.Plan, v *version) (packed.Plan, error) {
	wasHuggingFace, mayRefer := plan.Format == schema.HuggingFace, plan.MayHoldExternal()
	plan.Options = v.state.Write.Over(plan.Options)
	// Never is worth storing only in a table that may keep external files from before.
	if !mayRefer && !plan.WritesExternal() {
		plan.ExternalThreshold = nil
	}
	plan.Encryption, plan.TempDir, plan.Externals = w.encryption, publish.TempDirFor(w.location), v.externals
	var problem string
	switch isHuggingFace := plan.Format == schema.HuggingFace; {
	case isHuggingFace && v.sharded:
		problem = "a folder of shards in the huggingface format cannot be edited"
	case isHuggingFace && !wasHuggingFace && v.Exists():
		problem = "an edit cannot change it to the huggingface format"
	case !v.sharded && v.state.Write.ShardSize > 0:
		problem = "an edit cannot cut one file into shards"
	case v.sharded:
		plan.ShardSize = cmp.Or(plan.ShardSize, defaultShardSize)
	default:
		plan.ShardSize = 0
	}
	if problem != "" {
		return plan, fmt.Errorf("%s: %s; use `parquetfs convert`", store.Display(w.location), problem)
	}
	v.env.NotePageVersion(plan.PageVersion, plan.Encryption != nil)
	return plan, cmp.Or(plan.Validate(), v.checkExternal(plan.Options))
}

func (w *Writable) blank(v *version) (datafile.Tree, view.Editor, error) {
	if v.state.Where != "" || v.state.Sidecars != nil {
		return nil, nil, fmt.Errorf("%s does not exist, and a new table has no columns for %v or %v; check the path", store.Display(w.location), setting.Where, setting.Sidecars)
	}
	plan, err := w.complete(packed.Plan{}, v)
	if err != nil {
		return nil, nil, err
	}
	return packed.Blank(v.env, plan)
}

func (w *Writable) existing(v *version) (_ datafile.Tree, _ view.Editor, err error) {
	var files []*datafile.File
	if v.catalog.IsOneTable() {
		files, err = v.loadAll(v.catalog.Shards())
	}
	if err == nil && !v.sharded {
		err = store.KeepReadable(files[0].Object)
	}
	if err != nil {
		return nil, nil, err
	}
	if files == nil || !v.isPacked(files) {
		v.foreign, err = w.openForeign(v)
		return v.foreign, v.foreign, err
	}
	own, err := packed.Open(v.env, files, datafile.Place{Path: "."})
	if err != nil {
		return nil, nil, err
	}
	plan, err := own.Plan()
	if err == nil {
		plan, err = w.complete(plan, v)
	}
	if err != nil {
		return nil, nil, err
	}
	editor, err := own.Edit(plan)
	return own, editor, err
}

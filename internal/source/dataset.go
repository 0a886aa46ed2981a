package source

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/edit"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
)

// openForeign opens other writers' shards as one tree, which has the catalog's
// directories in it.
func (w *Writable) openForeign(v *version) (*edit.Version, error) {
	if o := v.env.Options; o.Metadata || o.Decode != "" {
		return nil, fmt.Errorf("a table that is shown with %v or %v cannot be edited; leave those out, or use %v and %v", setting.Metadata, setting.Decode, setting.Sidecars.To("json"), setting.Decode.To("base64").In("convert"))
	}
	from := edit.Source{
		Name: store.Display(w.location), Catalog: v.catalog, Shards: shardsIn(w.location, v.catalog),
		InRoot: w.inRoot, Options: v.optionsFor, Externals: v.externals,
	}
	if w.inRoot != "" {
		from.Others = w.otherShards
	}
	if err := w.checkTracked(from); err != nil {
		return nil, err
	}
	// The editor closes the shards that it opens, and may hand them on to the next version.
	v.catalog, v.ownTop = catalog.Empty(), true
	return edit.Open(v.env, from, v.state.Pins, w.lastWriter.Load())
}

// shardsIn returns the shards of a source by their names in its folder, or by "".
func shardsIn(location string, c *catalog.Catalog) map[string]*catalog.Shard {
	if c.Delta() != nil {
		return c.DeltaShards()
	}
	shards := map[string]*catalog.Shard{}
	folder := strings.TrimSuffix(store.Join(location, "_"), "_")
	for _, shard := range c.Shards() {
		name := ""
		if !c.IsOneFile {
			name = filepath.ToSlash(strings.TrimPrefix(shard.Location, folder))
		}
		shards[name] = shard
	}
	return shards
}

// checkTracked refuses a shard that a commit would not notice a change to.
func (w *Writable) checkTracked(from edit.Source) error {
	if from.Catalog.IsOneFile || len(from.Catalog.Lakes) > 0 {
		return nil
	}
	tracked, err := publish.Tracked(w.location, slices.Collect(maps.Keys(from.Shards)))
	for name, shard := range from.Shards {
		if _, found := slices.BinarySearch(tracked, name); !found && err == nil {
			return fmt.Errorf("%s: %v edits only files named *.parquet, outside linked folders and those that start with _; "+
				"rename or move it", store.Display(shard.Location), setting.Writable)
		}
	}
	return err
}

// findRoot finds the dataset that a source is a part of. Its card must follow the edits,
// and so must the classes in its other shards.
func (w *Writable) findRoot(c *catalog.Catalog) error {
	shards := shardsIn(w.location, c)
	for _, name := range slices.Sorted(maps.Keys(shards)) {
		m, err := shards[name].Membership()
		if err != nil {
			return fmt.Errorf("the dataset's card is needed, since a commit updates it: %w", err)
		}
		if m.Dataset == nil || len(m.Name) <= len(name) {
			continue
		}
		w.root, w.inRoot = m.Root, strings.TrimSuffix(strings.TrimSuffix(m.Name, name), "/")
		if store.IsRemote(w.location) {
			return nil
		}
		root, rootErr := store.Resolve(m.Root)
		source, sourceErr := store.Resolve(w.location)
		if rootErr == nil && sourceErr == nil && filepath.Join(root, w.inRoot) != source {
			return fmt.Errorf("%s is a link out of the dataset %s, whose card a commit has to update; mount that folder", w.location, m.Root)
		}
		return cmp.Or(rootErr, sourceErr)
	}
	return nil
}

// InRoot is the source's path in the dataset that it is a part of, or "".
func (w *Writable) InRoot() string { return w.inRoot }

// otherShards lists those of the dataset that lie outside the source.
func (w *Writable) otherShards() (map[string]*catalog.Shard, error) {
	c, err := catalog.List(w.env, []string{w.root})
	if err != nil {
		return nil, err
	}
	others := shardsIn(w.root, c)
	for name, shard := range others {
		m, err := shard.Membership()
		if err != nil {
			return nil, err
		}
		if m.Dataset == nil || m.Name != name || strings.HasPrefix(name+"/", path.Clean(w.inRoot)+"/") {
			delete(others, name)
		}
	}
	return others, nil
}

// optionsFor gives the options for writing another writer's file again.
func (v *version) optionsFor(file *datafile.File) (schema.Options, error) {
	if err := v.checkForeign(file); err != nil {
		return schema.Options{}, fmt.Errorf("%s: %w", file.Name(), err)
	}
	stored, err := schema.OptionsOf(file.File)
	if asked := v.state.Write.Format; err == nil && asked != "" && asked != stored.Format {
		err = fmt.Errorf("%s: %v keeps this table's schema, so %v does not apply; leave it out, or use `parquetfs convert`", file.Name(), setting.Writable, setting.Format)
	}
	options := v.state.Write.Over(stored)
	v.env.NotePageVersion(options.PageVersion, file.Encrypted())
	return options, cmp.Or(err, v.checkExternal(options))
}

func (v *version) checkForeign(file *datafile.File) error {
	selects := v.sharded || v.state.Where != "" || v.state.Sidecars != nil
	encryption, err := file.Encryption()
	switch {
	case packed.IsTree(file), schema.HasTreeColumns(file.Schema()) && (selects || file.HasDigests()):
		return fmt.Errorf("a packed table can be edited only by itself, with all of its files under their stored names; mount just that file, or the folder of its shards, "+
			"and leave out %v, %v, %v, %v and %v", setting.Columns, setting.NameColumn, setting.Name, setting.Where, setting.Sidecars)
	case err != nil || !isSameEncryption(v.writable.encryption, encryption):
		return fmt.Errorf("%v needs every shard to be encrypted like the first, and all their keys; mount this one alone", setting.Writable)
	case v.state.Write.ShardSize > 0 && !v.sharded:
		return fmt.Errorf("%v cannot cut one file into shards, so %v does not apply; leave it out, or use `parquetfs convert`", setting.Writable, setting.ShardSize)
	case v.state.Write.Dedupes():
		return fmt.Errorf("%v keeps this table's schema, which has no place for duplicates; leave out %v, or use `parquetfs convert`", setting.Writable, setting.Dedupe)
	}
	return nil
}

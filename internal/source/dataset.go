package source

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

// dataset opens other writers' shards as one tree, which has the catalog's
// directories in it.
func (w *Writable) dataset(v *version) (datafile.Tree, view.Editor, error) {
	d := foreign.Dataset{Name: store.Display(w.location), State: v.state.Overrides, Options: v.optionsFor, Externals: v.externals}
	var tracked []string
	if v.sharded {
		if store.IsRemote(w.location) {
			return nil, nil, fmt.Errorf("%s: a folder of shards is edited only on disk; download it first", d.Name)
		}
		var err error
		if tracked, err = publish.Tracked(w.location); err != nil {
			return nil, nil, err
		}
		if slices.Contains(tracked, card.Name) {
			d.Folder = w.location
		}
	}
	for _, dir := range v.catalog.Directories {
		own := foreign.Directory{Place: datafile.Place{Path: dir.Path, Taken: dir.Names}, ModTime: dir.ModTime}
		for _, shard := range dir.Shards {
			file, name, err := w.storedShard(v, shard)
			if err != nil {
				return nil, nil, err
			}
			if _, found := slices.BinarySearch(tracked, name); v.sharded && !found {
				return nil, nil, fmt.Errorf("%s: --rw edits only files named *.parquet, outside linked folders and those that start with _; "+
					"rename or move it", file.Name())
			}
			own.Files, own.Names = append(own.Files, file), append(own.Names, name)
		}
		d.Directories = append(d.Directories, own)
	}
	flat := catalog.Empty()
	flat.Directories[0].Shards = v.catalog.Shards()
	v.catalog, v.ownTop = flat, true
	return foreign.OpenDataset(v.env, d)
}

// storedShard returns a shard without its partition values, which a commit must not
// write into it, and its name in the folder.
func (w *Writable) storedShard(v *version, shard *catalog.Shard) (file *datafile.File, name string, err error) {
	inTable, err := v.load(v.env, shard)
	if err == nil {
		file, err = shard.Load(v.env)
	}
	if err != nil || !v.sharded {
		return file, "", err
	}
	if inTable.Added != nil && foreign.StandsForColumns(v.env.Options) {
		return nil, "", fmt.Errorf("%s: --rw cannot follow partition values through --where, --sidecar or --name; "+
			"mount one partition's folder, or leave those out", file.Name())
	}
	encryption, err := file.Encryption()
	if err != nil || !isSameEncryption(w.encryption, encryption) {
		return nil, "", fmt.Errorf("%s: --rw needs every shard to be encrypted like the first, and all their keys; mount this one alone", file.Name())
	}
	name, err = filepath.Rel(w.location, shard.Location)
	return file, filepath.ToSlash(name), err
}

// optionsFor gives the options for writing another writer's file again.
func (v *version) optionsFor(file *datafile.File) (schema.Options, error) {
	stored, err := schema.OptionsOf(file.File)
	if asked := v.state.Write; err == nil && (asked.ShardSize > 0 || asked.Format != "" && asked.Format != stored.Format) {
		err = fmt.Errorf("%s: --rw keeps this table's schema, so --format and --shard-size do not apply; "+
			"leave them out, or use `parquetfs convert`", file.Name())
	}
	if err == nil && v.state.Write.Dedupes() {
		err = fmt.Errorf("%s: --rw keeps this table's schema, which has no place for duplicates; leave out --dedupe, or use `parquetfs convert`", file.Name())
	}
	options := v.state.Write.Over(stored)
	v.env.NotePageVersion(options.PageVersion, file.Encrypted())
	return options, cmp.Or(err, v.checkExternal(options))
}

// noteCardAbove warns of a card that counts a source's rows, but that its commits
// cannot reach.
func (w *Writable) noteCardAbove(first *datafile.File) {
	if store.IsRemote(w.location) {
		return
	}
	if top := foreign.CardAbove(w.location, first.Location); top != "" {
		w.env.NotifyOnce("card", fmt.Sprintf("warning: %s records the rows and classes of %s, and will not follow these edits; mount %s instead",
			filepath.Join(top, card.Name), w.location, top))
	}
}

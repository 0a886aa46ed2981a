package source

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

func (w *Writable) dataset(*version) (datafile.Tree, view.Editor, error) {
	return nil, nil, fmt.Errorf("%s: another writer's table cannot be edited", store.Display(w.location))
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
	if inTable.Added != nil {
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

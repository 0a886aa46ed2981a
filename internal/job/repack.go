package job

import (
	"context"
	"fmt"
	"maps"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
)

// replaced is the table of ours that a pack is about to replace. It has no files if there
// is none, or if it cannot be read, which is a good reason to pack it again.
type replaced struct {
	files   []*datafile.File
	options schema.Options
}

func (j Options) openReplaced(env *datafile.Env, out string) (old replaced, err error) {
	if !j.Force {
		return old, nil
	}
	c, err := catalog.List(env, []string{out})
	if err != nil || !c.IsOneTable() {
		return old, nil //nolint:nilerr // the output will say if it cannot be written
	}
	for _, shard := range c.Shards() {
		f, err := shard.Load(env.Opener)
		switch {
		case err == nil:
			old.files = append(old.files, f)
		case j.Write.FooterKey == "" && isEncrypted(shard):
			return old, keysNeeded(out, err)
		}
	}
	if len(old.files) == 0 {
		return old, nil
	}
	first := old.files[0]
	old.options, err = schema.OptionsOf(first.File)
	if err != nil || !packed.IsTree(first) && old.options.Format != schema.HuggingFace {
		return replaced{}, nil //nolint:nilerr // there is nothing to take from it
	}
	if c.IsOneFile {
		old.options.ShardSize = 0
	}
	return old, nil
}

func isEncrypted(shard *catalog.Shard) bool {
	object, err := shard.Object()
	if err != nil {
		return false
	}
	magic := make([]byte, 4)
	_, _ = object.ReadAt(magic, 0)
	return string(magic) == "PARE"
}

func keysNeeded(out string, cause error) error {
	return fmt.Errorf("%s was left as it is, since it is encrypted and its keys are needed to keep it so: %w; "+
		"to replace it with a table that is not encrypted, remove it first", store.Display(out), cause)
}

// encryption returns that of the old table, for those of its columns that the new one has.
func (old replaced) encryption(plan *packed.Plan, out string) (*parquet.Encryption, error) {
	if len(old.files) == 0 || !old.files[0].Encrypted() {
		return nil, nil
	}
	f := old.files[0]
	encryption, err := f.Encryption()
	if err == nil {
		err = checkKeyMaterial(f, encryption)
	}
	if err != nil {
		return nil, keysNeeded(out, err)
	}
	columns, _, err := plan.Schema()
	if err != nil {
		return nil, err
	}
	// Leaving out a key would leave that column's successor unprotected.
	if (plan.Format == schema.HuggingFace) != (old.options.Format == schema.HuggingFace) && len(encryption.ColumnKeys) > 0 {
		return nil, fmt.Errorf("%s has keys for columns that the new format lacks; name the keys for the new table, starting with %v", store.Display(out), setting.FooterKey)
	}
	encryption.ColumnKeys = maps.Clone(encryption.ColumnKeys)
	maps.DeleteFunc(encryption.ColumnKeys, func(path string, _ parquet.Key) bool { return columns.Find(path) == nil })
	return encryption, nil
}

// predecessor returns nil unless the old table's pages can be copied. Those of a remote
// one would have to be downloaded, which takes longer than compressing them.
func (old replaced) predecessor(ctx context.Context, env *datafile.Env, plan packed.Plan) *packed.Predecessor {
	if len(old.files) == 0 || store.IsRemote(old.files[0].Location) {
		return nil
	}
	for _, f := range old.files {
		if !packed.IsTree(f) {
			return nil
		}
	}
	table, err := packed.Open(env, old.files, datafile.Place{Path: "."})
	if err != nil {
		return nil
	}
	return table.Predecessor(ctx, plan)
}

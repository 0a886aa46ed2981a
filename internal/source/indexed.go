package source

import (
	"cmp"
	"errors"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/task"
)

// Another writer's table gets a name index from this many rows, or shards.
const (
	indexedRows   = 100_000
	indexedShards = 32
)

// openIndexed returns nil for a table that has no name index and gets none.
func (s *Source) openIndexed(d *catalog.Directory, at datafile.Place) (datafile.Tree, error) {
	if !foreign.CanIndex(s.env.Options) {
		return nil, nil
	}
	shards, errs := make([]foreign.Shard, len(d.Shards)), make([]error, len(d.Shards))
	var group task.Group
	group.SetLimit(s.shardsAtOnce())
	for i, shard := range d.Shards {
		group.Go(func() error {
			object, err := shard.Object()
			if errs[i] = err; err == nil {
				read := func(env *datafile.Env) (*datafile.File, error) { return s.load(env, shard.Borrow()) }
				shards[i] = foreign.Shard{Location: shard.Location, Info: object.Info(), Adaptation: shard.Adaptation(), Read: read}
			}
			return nil
		})
	}
	if err := cmp.Or(group.Wait(), cmp.Or(errs...)); err != nil {
		return nil, err
	}
	return foreign.OpenIndexed(s.env, shards, at, func() (bool, error) { return s.deservesIndex(d, shards) })
}

// deservesIndex judges a table by its largest shard, so as not to hold every footer.
func (s *Source) deservesIndex(d *catalog.Directory, shards []foreign.Shard) (bool, error) {
	largest, size := foreign.Largest(shards)
	var file *datafile.File
	err := task.Catch(func() (err error) {
		file, err = s.load(s.env, d.Shards[largest])
		return err
	})
	switch {
	case errors.Is(err, corrupt.Err): // an earlier shard may be damaged too, and is then the one to name
		return false, nil
	case err != nil:
		return false, err
	case schema.SameAs(file.Schema()) != nil: // a duplicate may need any shard
		return false, nil
	case s.env.Encrypted() || packed.IsTree(file) && !d.IsLake() && !s.readsRows():
		return false, nil
	}
	return len(shards) >= indexedShards || float64(file.Rows())*float64(size) >= indexedRows*float64(shards[largest].Info.Size), nil
}

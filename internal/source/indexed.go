package source

import (
	"cmp"
	"errors"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/task"
)

// open opens a directory's table. It holds the footers of one that is ours or small. Those
// of another writer's large table are read when they are wanted.
func (s *Source) open(d *catalog.Directory) (datafile.Tree, error) {
	at := datafile.Place{Path: d.Path, Taken: d.Names}
	shards, err := s.foreignShards(d.Shards)
	if err != nil {
		return nil, err
	}
	if !foreign.HasIndex(s.env, shards, at) {
		files, err := s.loadUnlessLarge(d, shards)
		if err != nil {
			return nil, err
		}
		if files != nil && len(d.Names) == 0 && !d.IsLake() && s.isPacked(files) {
			return packed.Open(s.env, files, at)
		}
	}
	return foreign.Open(s.env, shards, at, foreign.Past{})
}

// foreignShards opens some shards, and reads no footer. One that has been loaded by the
// time it is read is not read again.
func (s *Source) foreignShards(all []*catalog.Shard) ([]foreign.Shard, error) {
	shards, errs := make([]foreign.Shard, len(all)), make([]error, len(all))
	var group task.Group
	group.SetLimit(s.shardsAtOnce())
	for i, shard := range all {
		group.Go(func() error {
			object, err := shard.Object()
			errs[i] = err
			if err == nil {
				read := func(opener *datafile.Opener) (*datafile.File, error) { return s.load(opener, shard.Borrow()) }
				shards[i] = foreign.Shard{Location: shard.Location, Info: object.Info(), Adaptation: shard.Adaptation(), Read: read}
			}
			return nil
		})
	}
	// Each error but a panic is kept in its place, so that the first is always the same.
	return shards, cmp.Or(group.Wait(), cmp.Or(errs...))
}

// loadUnlessLarge judges a table by its largest shard, and returns nil for a large one of
// another writer's.
func (s *Source) loadUnlessLarge(d *catalog.Directory, shards []foreign.Shard) ([]*datafile.File, error) {
	var largest int
	var size int64
	for i, shard := range shards {
		size += shard.Info.Size
		if shard.Info.Size > shards[largest].Info.Size {
			largest = i
		}
	}
	var file *datafile.File
	err := task.Catch(func() (err error) {
		file, err = s.load(s.env.Opener, d.Shards[largest])
		return err
	})
	switch {
	case errors.Is(err, corrupt.Err): // an earlier shard may be damaged too, and is then the one to name
		return s.loadAll(d.Shards)
	case err != nil:
		return nil, err
	case packed.IsTree(file) && !s.readsRows():
		return s.loadAll(d.Shards)
	}
	const manyRows = 1 << 40
	rows := min(float64(file.Rows())*float64(size)/float64(shards[largest].Info.Size), manyRows)
	if foreign.IsLarge(int64(rows), len(shards)) {
		return nil, nil
	}
	return s.loadAll(d.Shards)
}

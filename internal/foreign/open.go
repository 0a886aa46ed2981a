// Package foreign shows tables from other writers as a tree, and edits them.
package foreign

import (
	"errors"

	"github.com/parquetfs/parquetfs/internal/shard"
)

// Open loads the names of files that are merged in the order given.
func Open(env *shard.Env, files []*shard.File, at shard.Place) (shard.Tree, error) {
	return nil, errors.ErrUnsupported
}

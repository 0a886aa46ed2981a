package foreign

import (
	"errors"

	"github.com/parquetfs/parquetfs/internal/recipe"
	"github.com/parquetfs/parquetfs/internal/shard"
)

// OpenEditable opens one file for editing.
func OpenEditable(env *shard.Env, file *shard.File, how recipe.Recipe, pins []byte) (shard.Editable, error) {
	return nil, errors.ErrUnsupported
}

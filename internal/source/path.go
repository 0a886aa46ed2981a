package source

import (
	"context"
	"errors"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Path returns where an entry is.
func (s *Source) Path(ctx context.Context, id view.ID) (string, error) {
	if s.needsAwait(ctx) {
		return await(ctx, func(ctx context.Context) (string, error) { return s.Path(ctx, id) })
	}
	d, local := s.split(id)
	if local == view.Root {
		return d.Path, nil
	}
	t, _ := s.inTable(id)
	paths, ok := t.(interface{ Path(view.ID) (string, error) })
	if !ok {
		return "", errors.ErrUnsupported
	}
	path, err := paths.Path(local)
	return naming.Join(d.Path, path), err
}

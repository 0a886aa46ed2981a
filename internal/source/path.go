package source

import (
	"context"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Path implements view.Namer.
func (s *Source) Path(ctx context.Context, id view.ID) (string, error) {
	if s.needsAwait(ctx) {
		return await(ctx, func(ctx context.Context) (string, error) { return s.Path(ctx, id) })
	}
	d, local := s.split(id)
	if local == view.Root {
		return d.Path, nil
	}
	t, _ := s.inTable(id)
	path, err := t.Path(local)
	return naming.Join(d.Path, path), err
}

// linker is a table that may have hard links.
type linker interface {
	Names(view.ID) ([]view.ID, error)
}

// Names implements view.Namer.
func (s *Source) Names(ctx context.Context, id view.ID) ([]view.ID, error) {
	if s.needsAwait(ctx) {
		return await(ctx, func(ctx context.Context) ([]view.ID, error) { return s.Names(ctx, id) })
	}
	t, local := s.inTable(id)
	links, ok := t.(linker)
	if !ok {
		return nil, nil
	}
	own, err := links.Names(local)
	d, _ := s.split(id)
	if d.Number == 0 {
		return own, err
	}
	ids := make([]view.ID, len(own))
	for i, local := range own {
		ids[i] = idIn(d, local)
	}
	return ids, err
}

package history

import (
	"context"
	"errors"
	"io/fs"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/store"
)

// opener opens a file as it is on disk.
type opener func(path string) (store.Object, error)

func (h *History) piecesOf(f *file) (pieces, error) {
	if ps, isUnsaved := h.unsaved[string(f.Digest)]; isUnsaved {
		return ps, nil
	}
	name := sumsName(f.Digest)
	data, err := readSmall(h.store, h.path(name), maxListSize(f.Size))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, h.damaged(name, errors.New("it is missing"))
	}
	if err != nil {
		return nil, err
	}
	ps, err := parsePieces(data, f.Digest, f.Size)
	if err != nil {
		return nil, h.damaged(name, err)
	}
	return ps, nil
}

// openFile opens one of the table's own files.
func (h *History) openFile(open opener, f *file) (*checkedFile, error) {
	ps, err := h.piecesOf(f)
	if err != nil {
		return nil, err
	}
	object, err := open(h.tablePath(f.Name))
	if err != nil {
		return nil, err
	}
	return &checkedFile{object, ps, func(cause error) error {
		return corrupt.Errorf("%s, whose bytes older versions need, has been changed or damaged: %w; put it back as it was", h.tablePath(f.Name), cause)
	}}, nil
}

// checkFile fails unless the table's file has all the bytes of f, and no others.
func (h *History) checkFile(ctx context.Context, f *file) error {
	checked, err := h.openFile(h.store.Open, f)
	if err != nil {
		return err
	}
	defer checked.Close()
	if checked.Info().Size != f.Size {
		return checked.explain(errors.New("it has another length"))
	}
	return checked.check(ctx)
}

// openKept opens the bytes that were kept of a version. The list of their pieces follows them.
func (h *History) openKept(open opener, v *version) (*checkedFile, error) {
	name := keptName(v.Number)
	explain := func(cause error) error { return h.damaged(name, cause) }
	object, err := open(h.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, explain(errors.New("it is missing, unless it has just been pruned"))
	}
	if err != nil {
		return nil, err
	}
	checked := &checkedFile{Object: object, explain: explain}
	length := object.Info().Size - v.KeptSize
	if length < 0 || length > maxListSize(v.KeptSize) {
		return nil, errors.Join(explain(errors.New("it has the wrong length")), object.Close())
	}
	list := make([]byte, length)
	if _, err := object.ReadAt(list, v.KeptSize); err != nil {
		return nil, errors.Join(err, object.Close())
	}
	checked.pieces, err = parsePieces(list, v.KeptDigest, v.KeptSize)
	if err != nil {
		return nil, errors.Join(explain(err), object.Close())
	}
	return checked, nil
}

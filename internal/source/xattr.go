package source

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/view"
)

// The unlisted attributes. They are not listed so that a copy out of a mount
// gains nothing.
const (
	mimeTypeXattr = "user.mime_type"
	xattrPrefix   = "user.parquetfs."
)

// Xattr implements view.Tree.
func (s *Source) Xattr(ctx context.Context, id view.ID, name string) ([]byte, error) {
	if s.needsAwait(ctx) {
		return await(ctx, func(ctx context.Context) ([]byte, error) { return s.Xattr(ctx, id, name) })
	}
	t, local := s.inTable(id)
	if t == nil {
		return nil, syscall.ENODATA
	}
	value, err := t.Xattr(ctx, local, name)
	if !view.IsAnswer(err) || !errors.Is(err, syscall.ENODATA) || name != mimeTypeXattr && !strings.HasPrefix(name, xattrPrefix) {
		return value, err
	}
	origin, err := t.Origin(ctx, local)
	if err != nil {
		return nil, err
	}
	if origin.File == nil {
		return nil, syscall.ENODATA
	}
	if column, ok := strings.CutPrefix(name, xattrPrefix+"column."); ok {
		return columnXattr(origin, column)
	}
	var text string
	switch isValue := origin.Column != nil; {
	case name == xattrPrefix+"row":
		text = strconv.FormatInt(origin.TableRow, 10)
	case name == xattrPrefix+"source":
		text = origin.File.Name()
	case name == xattrPrefix+"checksum":
		text = origin.Checksum
	case name == xattrPrefix+"placement" && isValue:
		text = origin.Placement.String()
	case name == mimeTypeXattr && isValue:
		if text = origin.ContentType; text == "" {
			text, err = s.sniff(ctx, id)
		}
	}
	if text == "" {
		return nil, cmp.Or(err, error(syscall.ENODATA))
	}
	return []byte(text), nil
}

func (s *Source) sniff(ctx context.Context, id view.ID) (mediaType string, err error) {
	head := make([]byte, naming.SniffSize)
	n, err := s.ReadAt(ctx, id, head, 0)
	if err == nil {
		mediaType, _ = naming.Sniff(head[:n])
	}
	return mediaType, err
}

func columnXattr(origin datafile.Origin, path string) ([]byte, error) {
	field := origin.File.Schema().Find(path)
	if field == nil || origin.Column != nil && slices.Contains(field.Columns(), origin.Column.Inline) {
		return nil, syscall.ENODATA
	}
	text, null, err := celltext.Text(origin.File.File, field, origin.Row)
	if null && err == nil {
		err = syscall.ENODATA
	}
	return text, err
}

package source

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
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
	if !namesColumn(ctx, t, local, name) { // no stored attribute hides a column
		value, err := t.Xattr(ctx, local, name)
		if !view.IsAnswer(err) || !errors.Is(err, syscall.ENODATA) || name != mimeTypeXattr && !strings.HasPrefix(name, xattrPrefix) {
			return value, err
		}
	}
	origin, err := t.Origin(ctx, local)
	if err != nil {
		return nil, err
	}
	if origin.File == nil {
		return nil, syscall.ENODATA
	}
	if column, ok := strings.CutPrefix(name, view.ColumnXattr); ok {
		return columnXattr(origin, column)
	}
	var text string
	switch isValue := origin.Column != nil; {
	case name == xattrPrefix+"row":
		text = strconv.FormatInt(origin.TableRow, 10)
	case name == xattrPrefix+"source_row":
		text = strconv.FormatInt(origin.Row, 10)
	case name == xattrPrefix+"offset" && isValue && !s.isDecoded(origin):
		text, err = storedOffset(origin)
	case name == xattrPrefix+"source":
		text = origin.File.Name()
	case name == xattrPrefix+"checksum":
		text = origin.Checksum
	case name == xattrPrefix+"placement" && isValue:
		text = origin.Placement.String()
	case name == mimeTypeXattr && isValue:
		text = origin.ContentType
		if text == "" {
			text, err = s.sniff(ctx, id, origin)
		}
	}
	if text == "" {
		return nil, cmp.Or(err, error(syscall.ENODATA))
	}
	return []byte(text), nil
}

// isDecoded reports whether --decode stands between a value and its file.
func (s *Source) isDecoded(origin datafile.Origin) bool {
	return s.env.Options.Decode != "" && origin.Column.Node.Type == parquet.ByteArray
}

func (s *Source) sniff(ctx context.Context, id view.ID, origin datafile.Origin) (mediaType string, err error) {
	sniff := naming.Sniff
	if celltext.IsText(origin.Column.Node) && !s.isDecoded(origin) {
		sniff = naming.SniffText
	}
	head := make([]byte, naming.SniffSize)
	n, err := s.ReadAt(ctx, id, head, 0)
	if err == nil {
		mediaType, _ = sniff(head[:n])
	}
	return mediaType, err
}

// storedOffset gives "" unless the Parquet file holds the value's bytes as they are.
func storedOffset(origin datafile.Origin) (string, error) {
	cursor := origin.File.Values.Cursor(origin.Column)
	values, err := cursor.Row(origin.Row)
	i := slices.IndexFunc(values, func(v filevalue.Value) bool { return v.Entry == origin.Entry })
	if i < 0 || values[i].Placement == filevalue.External {
		return "", err
	}
	content, err := cursor.Open(values[i])
	if err != nil {
		return "", err
	}
	if offset, ok := content.StoredAt(); ok {
		return strconv.FormatInt(offset, 10), nil
	}
	return "", nil
}

func columnXattr(origin datafile.Origin, path string) ([]byte, error) {
	field := origin.File.Schema().Find(path)
	if field == nil || origin.Column != nil && slices.Contains(field.Columns(), origin.Column.Inline) {
		return nil, syscall.ENODATA
	}
	text, null, err := celltext.NewReader(origin.File.File, origin.File.Classes(), nil).Text(field, origin.Row)
	if null && err == nil {
		err = syscall.ENODATA
	}
	return text, err
}

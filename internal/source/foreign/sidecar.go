package foreign

import (
	"bytes"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/names"
	"github.com/parquetfs/parquetfs/internal/view"
)

// sidecarsOf counts an entry's sidecars, null ones too.
func (t *Table) sidecarsOf(e *names.Entry) int {
	if e.Kind != names.File {
		return 0
	}
	return len(t.env.Selection.Sidecars)
}

func (t *Table) sidecarName(e *names.Entry, nth int) (name string, isDisplaced bool) {
	return e.Sidecar(nth, t.env.Selection.Sidecars[nth].Extension)
}

func (t *Table) isJSON(n *node) bool { return t.env.Selection.Sidecars[n.sidecar].Column == "" }

// sidecarReader makes the sidecars of one shard's files.
type sidecarReader struct {
	file   *shard
	lines  lineWriter
	cells  *celltext.Reader
	values []*filevalue.Cursor // of each sidecar that is a payload

	// last is kept for the reads that follow a stat.
	last    view.ID
	content content
}

// takeSidecarReader returns one that goes back into s.sidecarReaders.
func (s *shard) takeSidecarReader() *sidecarReader {
	if r, ok := s.sidecarReaders.Get().(*sidecarReader); ok {
		return r
	}
	r := &sidecarReader{file: s, cells: celltext.NewReader(s.File.File, s.Classes(), nil)}
	for _, c := range s.layout.Sidecars {
		var cursor *filevalue.Cursor
		if c.Payload != nil {
			cursor = s.Values.Cursor(c.Payload.Column)
		}
		r.values = append(r.values, cursor)
	}
	return r
}

// sidecarExists is false for a null, and true of one that is damaged, so that it fails
// when it is read. It opens no payload and writes no JSON.
func (t *Table) sidecarExists(n *node) (bool, error) {
	if t.isJSON(n) {
		_, _, found := t.rows.find(n.Row)
		return found, nil
	}
	p, row, err := t.findRow(&n.Entry)
	if p == nil {
		return false, err
	}
	r := p.file.takeSidecarReader()
	defer p.file.sidecarReaders.Put(r)
	exists, err := r.exists(n, row)
	if isLasting(err) {
		return true, nil
	}
	return exists, err
}

func (r *sidecarReader) exists(n *node, row int64) (bool, error) {
	if cursor := r.values[n.sidecar]; cursor != nil {
		values, err := cursor.Row(row)
		return len(values) > 0, err
	}
	c, err := r.openText(n, row)
	return c != nil, err
}

func (t *Table) sidecarSize(n *node) (size int64, err error) {
	err = t.withContent(n, func(c content) error {
		size = c.Size()
		return nil
	})
	return size, err
}

// openSidecar is for one that has been located.
func (t *Table) openSidecar(n *node) (c content, err error) {
	s, row := n.group.file, n.group.rowOf(n.slot)
	r := s.takeSidecarReader()
	defer s.sidecarReaders.Put(r)
	switch {
	case r.last == n.id():
		return r.content, nil
	case t.isJSON(n):
		c, err = r.openLine(t, n, row)
	case r.values[n.sidecar] != nil:
		c, err = r.openPayload(n, row)
	default:
		c, err = r.openText(n, row)
	}
	if err == nil && c == nil {
		err = syscall.ENOENT
	}
	return c, err
}

func (r *sidecarReader) keep(n *node, c content) content {
	r.last, r.content = n.id(), c
	return c
}

func (r *sidecarReader) openLine(t *Table, n *node, row int64) (content, error) {
	path, err := t.names.Path(n.number)
	if err != nil {
		return nil, err
	}
	line, err := r.lines.appendLine(nil, path, n.group.payload, row)
	if err != nil {
		return nil, err
	}
	return r.keep(n, computedContent{bytes.NewReader(line)}), nil
}

// openText returns nil for a null, as openPayload does.
func (r *sidecarReader) openText(n *node, row int64) (content, error) {
	column := r.file.layout.Sidecars[n.sidecar].Node
	if column == nil {
		return nil, nil
	}
	text, isNull, err := r.cells.Text(column, row)
	if err != nil || isNull {
		return nil, err
	}
	return r.keep(n, computedContent{bytes.NewReader(text)}), nil
}

func (r *sidecarReader) openPayload(n *node, row int64) (content, error) {
	cursor := r.values[n.sidecar]
	values, err := cursor.Row(row)
	if err != nil || len(values) == 0 {
		return nil, err
	}
	c, err := r.file.open(r.file.layout.Sidecars[n.sidecar].Payload.Column, cursor, values[0])
	if err == nil && values[0].Placement != filevalue.External { // an external file may be replaced
		r.keep(n, c)
	}
	return c, err
}

// describeSidecar fills in the value behind one that is a payload.
func (s *shard) describeSidecar(nth int, origin *datafile.Origin) error {
	r := s.takeSidecarReader()
	defer s.sidecarReaders.Put(r)
	if r.values[nth] == nil {
		return nil
	}
	values, err := r.values[nth].Row(origin.Row)
	for _, v := range values {
		origin.Column, origin.Placement = s.layout.Sidecars[nth].Payload.Column, v.Placement
		origin.ContentType, origin.Checksum = v.ContentType, v.Checksum
	}
	return err
}

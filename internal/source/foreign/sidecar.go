package foreign

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/parquet"
)

// sidecarColumn is where one shard keeps the content of a Sidecar.
type sidecarColumn struct {
	node    *parquet.Node     // nil for JSON, and if the shard lacks the column
	payload *filevalue.Column // nil unless the node holds files
}

// findSidecars takes the columns that are shown as sidecars out of the payloads.
func (s *shard) findSidecars(sidecars []Sidecar) error {
	had := len(s.columns)
	for _, sidecar := range sidecars {
		var c sidecarColumn
		if sidecar.Column != "" {
			c.node = s.Schema().Find(sidecar.Column)
		}
		if c.node != nil {
			if err := s.checkKey(c.node); err != nil {
				return err
			}
			c.payload = s.payloadAt(c.node)
		}
		if c.payload != nil && c.payload.Node.MaxRep() > 0 {
			return fmt.Errorf("%s: the column %s holds several files in a row, so it cannot be a sidecar; leave out that --sidecar", s.Name(), sidecar.Column)
		}
		s.sidecars = append(s.sidecars, c)
	}
	if s.columns = slices.DeleteFunc(s.columns, s.isSidecar); had > 0 && len(s.columns) == 0 {
		return fmt.Errorf("%s: --sidecar leaves no column of files to put sidecars beside; pick another with --column", s.Name())
	}
	return nil
}

func (s *shard) isSidecar(column *filevalue.Column) bool {
	return slices.ContainsFunc(s.sidecars, func(c sidecarColumn) bool { return c.payload != nil && c.payload.Node == column.Node })
}

// payloadAt returns nil for a field that is shown as text.
func (s *shard) payloadAt(n *parquet.Node) *filevalue.Column {
	if i := slices.IndexFunc(s.columns, func(c *filevalue.Column) bool { return isWithin(c.Node, n) && (c.Node == n || c.Node.MaxRep() > 0) }); i >= 0 {
		return s.columns[i]
	}
	found, _ := filevalue.Find(s.Schema(), n.Path())
	if len(found) == 1 && found[0].Node == n && (n.Type == parquet.Group || n.Annotation == parquet.Unannotated && n.MaxRep() == 0) {
		return found[0]
	}
	return nil
}

// checkSidecars refuses a column that no shard has.
func (t *table) checkSidecars() error {
	for k, sidecar := range t.sidecars {
		if sidecar.Column != "" && !slices.ContainsFunc(t.shards, func(s *shard) bool { return s.sidecars[k].node != nil }) {
			return fmt.Errorf("%s: there is no column %q; --sidecar can take %s", t.name, sidecar.Column, t.payloads[0].scalars())
		}
	}
	return nil
}

// sidecarReader makes the sidecars of one payload column's files.
type sidecarReader struct {
	file   *shard
	lines  lineWriter
	cells  *celltext.Reader
	values []*filevalue.Cursor // of each sidecar that is a payload

	// last is kept for the reads that follow a stat.
	last    sidecarID
	content content
}

func (r *reader) sidecarReader(t *table) *sidecarReader {
	if r.sidecars == nil {
		s := r.file
		r.sidecars = &sidecarReader{file: s, lines: lineWriter{table: t}, cells: celltext.NewReader(s.File.File, s.classes(), nil)}
		for _, c := range s.sidecars {
			var cursor *filevalue.Cursor
			if c.payload != nil {
				cursor = s.Values.Cursor(c.payload)
			}
			r.sidecars.values = append(r.sidecars.values, cursor)
		}
	}
	return r.sidecars
}

func (r *sidecarReader) isJSON(id sidecarID) bool {
	return r.lines.table.sidecars[id.number].Column == ""
}

// exists is false for a null. It opens no payload and writes no JSON.
func (r *sidecarReader) exists(id sidecarID, row int64) (bool, error) {
	switch cursor := r.values[id.number]; {
	case r.isJSON(id):
		return true, nil
	case cursor != nil:
		values, err := cursor.Row(row)
		return len(values) > 0, err
	}
	c, err := r.open(id, row)
	return c != nil, err
}

// open returns nil for a null.
func (r *sidecarReader) open(id sidecarID, row int64) (content, error) {
	if r.content != nil && r.last == id {
		return r.content, nil
	}
	var text []byte
	var null bool
	var err error
	switch c := r.file.sidecars[id.number]; {
	case r.isJSON(id):
		text, err = r.lines.appendLine(nil, id.entry)
	case c.node == nil:
		null = true
	case c.payload != nil:
		return r.openPayload(id, row)
	default:
		text, null, err = r.cells.Text(c.node, row)
	}
	if err != nil || null {
		return nil, err
	}
	r.last, r.content = id, made{bytes.NewReader(text)}
	return r.content, nil
}

func (r *sidecarReader) openPayload(id sidecarID, row int64) (content, error) {
	cursor := r.values[id.number]
	values, err := cursor.Row(row)
	if err != nil || len(values) == 0 {
		return nil, err
	}
	c, err := r.file.open(r.file.sidecars[id.number].payload, cursor, values[0])
	if values[0].Placement != filevalue.External { // an external file may be replaced
		r.last, r.content = id, c
	}
	return c, err
}

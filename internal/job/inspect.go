package job

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/option"
)

// FileReport describes one Parquet file. Its JSON is the output of `inspect`,
// which is promised for good.
type FileReport struct {
	File      string `json:"file"`
	Size      int64  `json:"size"`
	CreatedBy string `json:"created_by"`
	// Format is set if parquetfs wrote the file.
	Format     string            `json:"format,omitempty"`
	Rows       int64             `json:"rows"`
	RowGroups  int               `json:"row_groups"`
	FooterKeys []string          `json:"footer_keys"`
	Schema     []FieldReport     `json:"schema"`
	Payloads   []PayloadReport   `json:"payload_columns"`
	Dialect    string            `json:"dialect"` // none, raw, inherited or unknown
	Encryption *EncryptionReport `json:"encryption"`
	Chunks     []ChunkReport     `json:"chunks"`
	// Table is set for a file of a Delta or Iceberg table. One that has no files
	// gets a report that holds nothing else.
	Table *TableReport `json:"table,omitempty"`
	// DeletedRows counts those of Rows that the table no longer has.
	DeletedRows int64 `json:"deleted_rows,omitempty"`
	// Revision is the commit at which a file on the Hub was read.
	Revision string `json:"revision,omitempty"`
	// Notes says why there is nothing to show, and Errors what could not be read.
	Notes  []string `json:"notes,omitempty"`
	Errors []string `json:"errors,omitempty"`
}

// FieldReport is a node of the schema.
type FieldReport struct {
	Name       string        `json:"name"`
	Type       string        `json:"type"`
	Repetition string        `json:"repetition"`
	Annotation string        `json:"annotation,omitempty"`
	Fields     []FieldReport `json:"fields,omitempty"`
}

// PayloadReport counts the values of a payload column by their placement.
type PayloadReport struct {
	Column         string `json:"column"`
	Kind           string `json:"kind"` // FILE, file fields, huggingface, binary or text
	Inline         int64  `json:"inline"`
	SelfReferences int64  `json:"self_references"`
	External       int64  `json:"external"`
	Invalid        int64  `json:"invalid"`
	Unreadable     int64  `json:"unreadable"`
}

// EncryptionReport names keys by their ids, and holds none.
type EncryptionReport struct {
	Cipher          string            `json:"cipher"`
	PlaintextFooter bool              `json:"plaintext_footer"`
	FooterKey       string            `json:"footer_key"`
	ColumnKeys      map[string]string `json:"column_keys"`
	PlainColumns    []string          `json:"plain_columns"`
	AADPrefix       string            `json:"aad_prefix"` // none, stored or supplied
}

// ChunkReport is one column of one row group.
type ChunkReport struct {
	RowGroup  int          `json:"row_group"`
	Column    string       `json:"column"`
	Codec     string       `json:"codec"`
	Offset    int64        `json:"offset"`
	Size      int64        `json:"size"`
	PlainSize int64        `json:"plain_size"`
	Pages     []PageReport `json:"pages,omitempty"`
}

// PageReport is one page. Size includes its header.
type PageReport struct {
	Type      string `json:"type"`
	Encoding  string `json:"encoding"`
	Values    int    `json:"values"`
	Offset    int64  `json:"offset"`
	Size      int64  `json:"size"`
	PlainSize int64  `json:"plain_size"`
	HasCRC    bool   `json:"has_crc"`
}

// Inspect describes each file of a source, even one with nothing to show. It
// fails for a source that is one file only if that does not open.
func Inspect(location string, o option.Read, pages bool) (reports []FileReport, err error) {
	if o.Where != "" || len(o.Sidecars) > 0 {
		return nil, fmt.Errorf("inspect describes whole files, so %v and %v do not apply; leave them out, or use `parquetfs ls`", setting.Where, setting.Sidecars)
	}
	s, err := source.List([]string{location}, o)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	described := map[*catalog.Lake]bool{}
	for _, shard := range s.Catalog().Shards() {
		report := newFileReport(shard.Location)
		file, err := shard.Load(s.Env().Opener)
		if err != nil && s.Catalog().IsOneFile {
			return nil, err
		}
		if !report.failed(err) {
			inTable, err := shard.InTable(s.Env().Opener)
			report.failed(err)
			report.describe(file, cmp.Or(inTable, file), o, pages)
			report.Revision = s.Env().Store.Revision(shard.Location)
		}
		if shard.Lake != nil {
			report.describeTable(shard.Lake, !described[shard.Lake])
			described[shard.Lake] = true
		}
		reports = append(reports, report)
	}
	for _, table := range s.Catalog().Lakes {
		if !described[table] {
			report := newFileReport(table.Location)
			report.describeTable(table, true)
			reports = append(reports, report)
		}
	}
	return reports, nil
}

func newFileReport(location string) FileReport {
	return FileReport{
		File: store.Display(location), Dialect: "unknown",
		FooterKeys: []string{}, Schema: []FieldReport{}, Payloads: []PayloadReport{}, Chunks: []ChunkReport{},
	}
}

// failed adds an error to the report, once, and reports whether there was one.
func (r *FileReport) failed(err error) bool {
	if err == nil {
		return false
	}
	if line := err.Error(); !slices.Contains(r.Errors, line) {
		r.Errors = append(r.Errors, line)
	}
	return true
}

// describe takes the payload columns from inTable, where they have the names that
// flags use, and all else from the file as it is stored.
func (r *FileReport) describe(f, inTable *datafile.File, o option.Read, pages bool) {
	r.Size, r.CreatedBy, r.Rows, r.RowGroups, r.FooterKeys = f.Object.Info().Size, f.CreatedBy(), f.Rows(), len(f.RowGroups()), f.Keys()
	r.Schema = append(r.Schema, describeField(f.Schema().Root()).Fields...)
	stored, err := schema.OptionsOf(f.File)
	r.failed(err)
	r.Format = stored.Format
	// A missing key is reported with each chunk that needs it.
	if encryption, _ := f.Encryption(); encryption != nil {
		r.Encryption = describeEncryption(encryption, f.Schema())
	}
	if inTable.Deleted != nil {
		r.DeletedRows = int64(inTable.Deleted.GetCardinality())
	}
	columns, err := layout.Columns(inTable, o)
	if err != nil {
		r.Notes = append(r.Notes, err.Error())
	}
	var selfRefs, unreadable int64
	for _, column := range columns {
		payload, err := countValues(inTable, column)
		if chunksOpen(inTable, column) { // or else it is reported with the chunk
			r.failed(err)
		}
		r.Payloads = append(r.Payloads, payload)
		selfRefs += payload.SelfReferences
		unreadable += payload.Unreadable
	}
	if selfRefs > 0 {
		r.describeDialect(f)
	} else if unreadable == 0 {
		r.Dialect = "none"
	}
	// What fails a column is said once, and so is a missing key, however many columns it locks.
	failed, missingKeys := map[*parquet.Node]bool{}, map[string]bool{}
	for group := range f.RowGroups() {
		for _, column := range f.Schema().Columns() {
			err := r.describeChunk(f, group, column, pages)
			if errors.Is(err, keys.ErrMissing) && r.Encryption != nil {
				key := r.Encryption.ColumnKeys[column.Path()] // "" for the footer's
				if missingKeys[key] {
					continue
				}
				missingKeys[key] = true
			}
			if !failed[column] {
				failed[column] = r.failed(err)
			}
		}
	}
}

func chunksOpen(f *datafile.File, payload *filevalue.Column) bool {
	for group := range f.RowGroups() {
		for _, column := range payload.Node.Columns() {
			if _, err := f.Chunk(group, column); err != nil {
				return false
			}
		}
	}
	return true
}

func (r *FileReport) describeDialect(f *datafile.File) {
	switch dialect, err := f.Values.Dialect(); {
	case r.failed(err):
	case dialect == filevalue.Raw:
		r.Dialect = "raw"
	default: // where the two do not differ, this is as true
		r.Dialect = "inherited"
	}
}

func describeField(n *parquet.Node) FieldReport {
	field := FieldReport{Name: n.Name, Type: n.Type.String(), Repetition: n.Repetition.String(), Annotation: n.Annotation.String()}
	for _, child := range n.Children {
		field.Fields = append(field.Fields, describeField(child))
	}
	return field
}

func describeEncryption(e *parquet.Encryption, s *parquet.Schema) *EncryptionReport {
	r := &EncryptionReport{
		Cipher: "AES_GCM_V1", PlaintextFooter: e.PlaintextFooter, FooterKey: keys.Describe(e.FooterKey.Metadata),
		ColumnKeys: map[string]string{}, PlainColumns: []string{}, AADPrefix: "none",
	}
	if e.CTR {
		r.Cipher = "AES_GCM_CTR_V1"
	}
	if e.SupplyAADPrefix {
		r.AADPrefix = "supplied"
	} else if len(e.AADPrefix) > 0 {
		r.AADPrefix = "stored"
	}
	for _, column := range s.Columns() {
		if key, listed := e.ColumnKeys[column.Path()]; key.Metadata != nil {
			r.ColumnKeys[column.Path()] = keys.Describe(key.Metadata)
		} else if listed {
			r.PlainColumns = append(r.PlainColumns, column.Path())
		}
	}
	return r
}

func kindOf(c *filevalue.Column) string {
	switch {
	case c.Node.Annotation == parquet.AsFile:
		return "FILE"
	case c.IsAudio():
		return "audio samples"
	case c.Node.Child("bytes") != nil:
		return "huggingface"
	case c.Node.Type == parquet.Group:
		return "file fields"
	case c.Node.Annotation == parquet.Unannotated:
		return "binary"
	}
	return "text"
}

// countValues gives up on a row group at its first unreadable value, since the
// rows that it claims may not exist.
func countValues(f *datafile.File, column *filevalue.Column) (PayloadReport, error) {
	report := PayloadReport{Column: column.Node.Path(), Kind: kindOf(column)}
	counts := [...]*int64{
		filevalue.Inline: &report.Inline, filevalue.SelfReference: &report.SelfReferences, filevalue.External: &report.External,
		filevalue.Invalid: &report.Invalid, filevalue.Unreadable: &report.Unreadable,
	}
	if f.Rows() > maxCountedRows {
		return report, errors.New("the file has too many rows to count its values")
	}
	cursor := f.Values.Cursor(column)
	var first error
	for _, group := range f.RowGroups() {
		for row, end := group.FirstRow, group.FirstRow+group.Rows; row < end; row++ {
			if f.Deleted != nil && f.Deleted.Contains(uint64(row)) {
				continue
			}
			values, err := cursor.Row(row)
			for _, v := range values {
				if v.Placement == filevalue.Unreadable {
					err = v.Err
					break
				}
				*counts[v.Placement]++
			}
			if err != nil {
				first = cmp.Or(first, err)
				report.Unreadable += end - row
				break
			}
		}
	}
	return report, first
}

const maxCountedRows = 100_000_000

func (r *FileReport) describeChunk(f *datafile.File, group int, column *parquet.Node, pages bool) error {
	chunk, err := f.Chunk(group, column)
	if err != nil {
		return err
	}
	info := chunk.Info()
	report := ChunkReport{RowGroup: group, Column: column.Path(), Codec: info.Codec, Offset: info.Offset, Size: info.Size, PlainSize: info.PlainSize}
	for stream := chunk.Pages(); pages && err == nil; {
		var h parquet.PageHeader
		h, err = stream.NextHeader()
		if err == nil {
			report.Pages = append(report.Pages, PageReport{
				Type: h.Type.String(), Encoding: h.Encoding.String(), Values: h.Entries,
				Offset: h.Offset, Size: h.HeaderSize + h.BodySize, PlainSize: h.PlainSize, HasCRC: h.HasCRC,
			})
		}
	}
	r.Chunks = append(r.Chunks, report)
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

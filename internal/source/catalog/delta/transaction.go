package delta

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Transaction writes the data files of a commit, and collects its actions. It touches
// nothing in the table: the caller puts the files in place, and then calls Commit.
type Transaction struct {
	*Snapshot
	// next is the table's metadata after the commit.
	next    metadata
	live    map[string]*addFile // by the Path of its lake.File
	info    commitInfo
	actions []action
}

// commitInfo is the first action of our commits.
type commitInfo struct {
	InCommitTimestamp   int64             `json:"inCommitTimestamp,omitempty"`
	Timestamp           int64             `json:"timestamp"`
	Operation           string            `json:"operation"`
	OperationParameters map[string]string `json:"operationParameters"`
	ReadVersion         int64             `json:"readVersion"`
	IsBlindAppend       bool              `json:"isBlindAppend"`
	EngineInfo          string            `json:"engineInfo"`
	TxnID               string            `json:"txnId"`
	UserMetadata        string            `json:"userMetadata,omitempty"`
}

// Begin starts a commit on top of a version.
func (s *Snapshot) Begin() (*Transaction, error) {
	if err := s.CheckWritable(); err != nil {
		return nil, err
	}
	// A snapshot does not keep the actions, which only a writer needs.
	state, err := s.log.replay(s.number)
	if err != nil {
		return nil, err
	}
	t := &Transaction{Snapshot: s, next: *s.metadata, live: state.byPath()}
	t.info = commitInfo{OperationParameters: map[string]string{}, ReadVersion: s.number, EngineInfo: "parquetfs", TxnID: newUUID()}
	if s.metadata.isOn("delta.enableInCommitTimestamps") {
		t.info.InCommitTimestamp = 1 // Commit sets any that is not zero
	}
	return t, nil
}

func (s *state) byPath() map[string]*addFile {
	files := make(map[string]*addFile, len(s.files))
	for key, add := range s.files {
		files[key.path] = add
	}
	return files
}

func newUUID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	id[6], id[8] = id[6]&0x0F|0x40, id[8]&0x3F|0x80
	return spellUUID(id[:])
}

func spellUUID(id []byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// ErrAppendOnly is the error for a commit that would take a row from a table that forbids that.
var ErrAppendOnly = errors.New("the table has delta.appendOnly set, so its rows can be neither changed nor removed")

// Remove takes a data file out of the table, under the very name by which it was added.
func (t *Transaction) Remove(file *lake.File) error {
	add := t.live[file.Path]
	switch {
	case t.IsAppendOnly():
		return ErrAppendOnly
	case add == nil || add.fingerprint(t.Fingerprint) != file.Fingerprint:
		return fmt.Errorf("%w: version %d no longer has all the rows of %s", store.ErrConflict, t.number, file.Path)
	}
	remove := addFile{
		Path: add.Path, PartitionValues: add.PartitionValues, Size: add.Size, DeletionVector: add.DeletionVector,
		DataChange: true, DeletionTimestamp: time.Now().UnixMilli(), ExtendedFileMetadata: true,
	}
	t.actions = append(t.actions, action{Remove: &remove})
	return nil
}

// NewFile is a file that a transaction writes.
type NewFile struct {
	// Path is slash-separated, below the table's folder, and not escaped.
	Path string
	// Partition has a value for each of the table's Partitions.
	Partition []lake.Value
	// Rows has the table's columns under their own names. Its pages are copied, and its
	// partition columns are ignored.
	Rows    *parquet.File
	Options parquet.WriterOptions
}

// Add writes a data file.
func (t *Transaction) Add(out io.Writer, f NewFile) error {
	stored, err := t.asStored(f.Rows)
	if err != nil {
		return err
	}
	add, err := t.write(out, f, stored)
	if err != nil {
		return err
	}
	add.Stats, err = statistics(stored)
	if err != nil {
		return err
	}
	add.DataChange, add.ModificationTime = true, time.Now().UnixMilli()
	t.actions = append(t.actions, action{Add: add})
	return nil
}

// ChangeType says what the rows of a file of the change feed are.
type ChangeType string

// The change types. An updated row is there both as it was and as it is.
const (
	Inserted     ChangeType = "insert"
	Deleted      ChangeType = "delete"
	BeforeUpdate ChangeType = "update_preimage"
	AfterUpdate  ChangeType = "update_postimage"
)

// ChangeFolder holds the files of the change feed.
const ChangeFolder = "_change_data"

// AddChanges writes a file of the change feed. If a commit has one, it must have all.
func (t *Transaction) AddChanges(out io.Writer, f NewFile, kind ChangeType) error {
	changeType := parquet.Projection{Constant: lake.Field{Name: "_change_type", Type: "string"}.Node(), Value: []byte(kind)}
	stored, err := t.asStored(f.Rows, changeType)
	if err != nil {
		return err
	}
	cdc, err := t.write(out, f, stored)
	if err != nil {
		return err
	}
	t.actions = append(t.actions, action{CDC: cdc})
	return nil
}

// asStored gives rows the names, ids and types of a data file's columns.
func (t *Transaction) asStored(rows *parquet.File, more ...parquet.Projection) (*parquet.File, error) {
	fields, err := t.next.storedFields(t.protocol)
	if err != nil {
		return nil, err
	}
	columns, _, err := new(lake.File).Project(fields, rows)
	if err != nil {
		return nil, err
	}
	return rows.Project(append(columns, more...)...)
}

// storedFields returns fields that are found by their own names, and that have
// those which data files use. Partition columns are not stored.
func (m *metadata) storedFields(p *protocol) ([]lake.Field, error) {
	mode, err := m.mapping(p)
	if err != nil {
		return nil, err
	}
	if mode == "id" {
		mode = "name" // which gives both
	}
	top, err := mode.parse([]byte(m.SchemaString), 0)
	top.Fields = slices.DeleteFunc(top.Fields, func(f lake.Field) bool {
		return slices.ContainsFunc(m.PartitionColumns, func(name string) bool { return strings.EqualFold(name, f.Name) })
	})
	swapNames(top.Fields)
	return top.Fields, err
}

func swapNames(fields []lake.Field) {
	for i := range fields {
		f := &fields[i]
		if len(f.StoredNames) > 0 {
			f.Name, f.StoredNames = f.StoredNames[0], []string{f.Name}
		}
		swapNames(f.Fields)
		f.WritesID = f.ID != 0
	}
}

func (t *Transaction) write(out io.Writer, f NewFile, stored *parquet.File) (*addFile, error) {
	f.Options.Columns = map[string]parquet.ColumnOptions{}
	for _, column := range stored.Schema().Columns() {
		isBinary := column.Type == parquet.ByteArray && column.Annotation == parquet.Unannotated
		f.Options.Columns[column.Path()] = parquet.ColumnOptions{Payload: isBinary}
	}
	counted := &countingWriter{Writer: out}
	w, err := parquet.NewRewriter(counted, stored, f.Options)
	if err != nil {
		return nil, err
	}
	defer w.Abort()
	for _, group := range stored.RowGroups() {
		for _, column := range stored.Schema().Columns() {
			if err := w.Column(column).CopyRows(stored.Cursor(column), group.FirstRow, group.Rows); err != nil {
				return nil, err
			}
		}
		if err := w.EndRowGroup(); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	file := &addFile{Path: encodePath(f.Path), Size: counted.size, PartitionValues: partitionValues{}}
	for i, column := range t.Partitions {
		file.PartitionValues[column.StoredName] = column.logText(f.Partition[i])
	}
	return file, nil
}

type countingWriter struct {
	io.Writer
	size int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.size += int64(n)
	return n, err
}

// logText gives a timestamp its zone, without which each reader would take its own.
func (c PartitionColumn) logText(v lake.Value) string {
	t, err := time.Parse(time.DateTime, v.Text)
	if c.Type == "timestamptz" && err == nil {
		return t.Format("2006-01-02T15:04:05.000000Z")
	}
	return v.Text
}

// encodePath makes a relative URI, in which a colon must not pass for the end of a scheme.
func encodePath(path string) string {
	return strings.ReplaceAll((&url.URL{Path: path}).EscapedPath(), ":", "%3A")
}

// Actions returns what Commit takes, or nil if nothing changes.
func (t *Transaction) Actions() ([]byte, error) {
	info, actions := t.info, t.actions
	if t.next.SchemaString != t.metadata.SchemaString {
		actions = slices.Concat([]action{{MetaData: t.next.complete()}}, actions)
	}
	if len(actions) == 0 {
		return nil, nil
	}
	adds := slices.ContainsFunc(actions, func(a action) bool { return a.Add != nil })
	removes := slices.ContainsFunc(actions, func(a action) bool { return a.Remove != nil })
	switch {
	case info.Operation != "":
	case adds && removes:
		info.Operation = "MERGE"
	case removes:
		info.Operation = "DELETE"
	default:
		info.Operation, info.OperationParameters = "WRITE", map[string]string{"mode": "Append"}
	}
	text := bytes.NewBuffer(info.line())
	lines := json.NewEncoder(text)
	lines.SetEscapeHTML(false)
	for _, a := range actions {
		if err := lines.Encode(a); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

func (c commitInfo) line() []byte {
	line, _ := json.Marshal(map[string]commitInfo{"commitInfo": c}) // plain data cannot fail
	return append(line, '\n')
}

// complete fills in what a reader requires, and a checkpoint may have left null.
func (m metadata) complete() *metadata {
	m.Format.Provider = cmp.Or(m.Format.Provider, "parquet")
	m.PartitionColumns = append([]string{}, m.PartitionColumns...)
	for _, properties := range []*map[string]string{&m.Format.Options, &m.Configuration} {
		if *properties == nil {
			*properties = map[string]string{}
		}
	}
	return &m
}

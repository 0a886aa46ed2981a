// Package iceberg reads the metadata of an Iceberg table, of format versions 1 to 3.
//
//	metadata file ─▶ snapshot ─▶ manifest list ─▶ manifests ─▶ data files and delete files
//
// Every path in them is absolute. Tables get copied, so one below the table's
// recorded location is read below the folder that was given.
package iceberg

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// Options say which version of a table to read.
type Options struct {
	// Snapshot is an id, a branch or a tag. The default is the current snapshot.
	Snapshot string
	// NoVerify leaves a snapshot's files uncompared with the totals in its summary.
	NoVerify bool
}

// metadata is a metadata file. Snapshot ids stay text, since some writers make
// them larger than a long.
type metadata struct {
	FormatVersion     int `json:"format-version"`
	Location          string
	Properties        map[string]string
	CurrentSnapshotID json.Number `json:"current-snapshot-id"`
	Snapshots         []snapshot
	SnapshotLog       []logEntry `json:"snapshot-log"`
	Refs              map[string]struct {
		SnapshotID json.Number `json:"snapshot-id"`
		Type       string
	}
	CurrentSchemaID int `json:"current-schema-id"`
	Schemas         []dataType
	PartitionSpecs  []partitionSpec `json:"partition-specs"`
	// Version 1 may have only these.
	Schema        *dataType
	PartitionSpec []partitionField `json:"partition-spec"`
}

type snapshot struct {
	ID           json.Number `json:"snapshot-id"`
	ParentID     json.Number `json:"parent-snapshot-id"`
	Timestamp    int64       `json:"timestamp-ms"`
	SchemaID     *int        `json:"schema-id"`
	KeyID        string      `json:"key-id"`
	Summary      map[string]string
	ManifestList string   `json:"manifest-list"`
	Manifests    []string // in version 1, instead of a list
}

// reader reads one snapshot.
type reader struct {
	*metadata
	folder lake.Folder
	// schemas has the fields of the schema that is shown, and then of every other, newest
	// first, since partitions and deletes may use a column that was dropped.
	schemas [][]lake.Field
}

// Read returns a snapshot of a table, given its metadata and what to call that in messages.
func Read(folder lake.Folder, name string, data []byte, o Options) (table *lake.Table, err error) {
	r := &reader{folder: folder}
	r.metadata, err = parseMetadata(data)
	if err != nil {
		return nil, lake.Damaged(name, err)
	}
	if r.FormatVersion > 3 {
		return nil, lake.Unsupported("it is in version %d of Iceberg's format", r.FormatVersion)
	}
	chosen, schemaID, err := r.choose(o.Snapshot)
	if err != nil {
		return nil, err
	}
	if err := r.readSchemas(schemaID); err != nil {
		return nil, lake.Damaged(name, err)
	}
	table = &lake.Table{Fields: r.schemas[0], Versions: r.versions, Timeline: r.timeline()}
	if chosen != nil {
		table.Version = chosen.ID.String()
		table.Files, err = r.files(chosen, o.NoVerify)
	}
	return table, err
}

func parseMetadata(data []byte) (*metadata, error) {
	if bytes.HasPrefix(data, gzipMagic) {
		stream, err := gzip.NewReader(bytes.NewReader(data))
		if err == nil {
			data, err = io.ReadAll(io.LimitReader(stream, maxMetadata+1))
		}
		if err != nil {
			return nil, err
		}
	}
	if len(data) > maxMetadata {
		return nil, fmt.Errorf("it is %w of %d bytes", corrupt.ErrOverLimit, maxMetadata)
	}
	m := new(metadata)
	if err := json.Unmarshal(data, m); err != nil {
		return nil, err
	}
	if m.FormatVersion < 1 {
		return nil, errors.New("it has no format-version")
	}
	if len(m.Schemas) == 0 && m.Schema != nil {
		m.Schemas, m.CurrentSchemaID = []dataType{*m.Schema}, m.Schema.SchemaID
	}
	if len(m.PartitionSpecs) == 0 {
		m.PartitionSpecs = []partitionSpec{{Fields: m.PartitionSpec}}
	}
	m.Location = strings.TrimRight(respell(m.Location), "/") + "/"
	return m, nil
}

const maxMetadata = 256 << 20

var gzipMagic = []byte{0x1F, 0x8B}

// choose returns nil for a table that has no snapshot yet. A branch goes on under
// the table's schema, while a tag or an id is shown as it was.
func (m *metadata) choose(name string) (chosen *snapshot, schemaID int, err error) {
	id, isHead := json.Number(name), false
	if ref, isRef := m.Refs[name]; isRef {
		id, isHead = ref.SnapshotID, ref.Type == "branch"
	} else if name == "" || name == "main" {
		id, isHead = cmp.Or(m.CurrentSnapshotID, m.Refs["main"].SnapshotID, "-1"), true
	}
	i := slices.IndexFunc(m.Snapshots, func(s snapshot) bool { return s.ID == id })
	switch {
	case i < 0 && isHead && id == "-1":
		return nil, m.CurrentSchemaID, nil
	case i < 0 && isHead:
		return nil, 0, lake.Damaged("its metadata", fmt.Errorf("it lacks its current snapshot, %s", id))
	case i < 0:
		return nil, 0, fmt.Errorf("it has no snapshot, branch or tag %q; `parquetfs inspect` lists them", name)
	case isHead || m.Snapshots[i].SchemaID == nil:
		return &m.Snapshots[i], m.CurrentSchemaID, nil
	}
	return &m.Snapshots[i], *m.Snapshots[i].SchemaID, nil
}

func respell(path string) string { return strings.TrimPrefix(lake.Respell(path), "./") }

// locate turns a recorded path into one for the folder.
func (m *metadata) locate(path string) string {
	path = respell(path)
	if rest, isBelow := strings.CutPrefix(path, m.Location); isBelow && m.Location != "/" {
		return "./" + strings.TrimLeft(rest, "/")
	}
	return path
}

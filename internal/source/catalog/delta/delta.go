// Package delta reads the log of a Delta table, and adds to it.
//
// A version is the newest complete checkpoint at or before it, and then each
// commit in turn. Both are lists of actions, which add and remove data files and
// set the schema. The log's folder is always listed, so _last_checkpoint and the
// .crc files serve only to show that something is missing.
//
// A new version is written in two steps, and the first touches nothing in the table:
//
//	t, err := snapshot.Begin()
//	... t.Remove(old), t.Add(draft, rows) ...
//	actions, err := t.Actions()
//
//	err = Commit(folder, writer, actions, message) // can be repeated
//
// No file is ever changed or deleted. Checkpoints and vacuuming are left to the table's engine.
package delta

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// Snapshot is one version of a table.
type Snapshot struct {
	*lake.Table
	Partitions []PartitionColumn

	log      *log
	number   int64
	metadata *metadata
	protocol *protocol
}

// Read returns a version of a table, or for "" the newest.
func Read(folder lake.Folder, snapshot string) (*Snapshot, error) {
	l, err := listLog(folder)
	if err != nil {
		return nil, err
	}
	version := l.newest
	if snapshot != "" {
		version, err = strconv.ParseInt(snapshot, 10, 64)
		if err != nil || version < 0 || version > l.newest {
			return nil, fmt.Errorf("it has no version %q, and its newest is %d; `parquetfs inspect` lists the versions", snapshot, l.newest)
		}
	}
	s, err := l.replay(version)
	if err != nil {
		return nil, err
	}
	table, err := s.snapshot(folder)
	if err != nil {
		return nil, err
	}
	table.log, table.number = l, version
	table.Version, table.Versions = strconv.FormatInt(version, 10), l.versions
	return table, l.checkCount(version, len(table.Files))
}

// replay returns the outcome of the actions up to a version.
func (l *log) replay(version int64) (*state, error) {
	start, commits, err := l.route(version)
	if err != nil {
		return nil, err
	}
	s := &state{files: map[fileKey]*addFile{}}
	if start != nil {
		if err := s.readCheckpoint(l.folder, start); err != nil {
			return nil, err
		}
	}
	return s, lake.ReadFiles(l.folder, commits, func(i int, data []byte) error {
		if err := s.commit(data); err != nil {
			return lake.Damaged(commits[i], err)
		}
		return nil
	})
}

// WritesIceberg reports whether a table's writers keep Iceberg metadata beside its log, as UniForm does.
func WritesIceberg(folder lake.Folder) (bool, error) {
	l, err := listLog(folder)
	if err != nil {
		return false, err
	}
	s, err := l.replay(l.newest)
	if err != nil || s.metadata == nil {
		return false, err
	}
	return strings.Contains(strings.ToLower(s.metadata.property(uniFormProperty)), "iceberg"), nil
}

// checkCount finds a commit that was cut at the end of a line, if its writer left
// a summary.
func (l *log) checkCount(version int64, files int) error {
	path := l.summaries[version]
	if path == "" {
		return nil
	}
	data, err := lake.ReadFile(l.folder, path)
	if err != nil {
		return err
	}
	var summary struct{ NumFiles *int }
	if json.Unmarshal(data, &summary) == nil && summary.NumFiles != nil && *summary.NumFiles != files {
		return lake.Damaged("its log", fmt.Errorf("version %d has %d data files, but %s counts %d", version, files, path, *summary.NumFiles))
	}
	return nil
}

// snapshot turns the outcome of the actions into a table.
func (s *state) snapshot(folder lake.Folder) (*Snapshot, error) {
	if s.protocol == nil || s.metadata == nil {
		return nil, lake.Damaged("its log", errors.New("it has no protocol or no schema"))
	}
	if err := s.protocol.check(); err != nil {
		return nil, err
	}
	fields, partitions, err := s.metadata.columns(s.protocol)
	if err != nil {
		return nil, err
	}
	table := &lake.Table{Fields: fields, Files: make([]*lake.File, 0, len(s.files))}
	mode, _ := s.metadata.mapping(s.protocol) // columns has checked it
	table.Fingerprint = fingerprint(mode, s.metadata.SchemaString, s.metadata.PartitionColumns)
	for key, add := range s.files {
		file := &lake.File{Path: key.path, Size: lake.Unknown, Rows: lake.Unknown, ModTime: lake.Time(add.ModificationTime)}
		if add.Size > 0 {
			file.Size = add.Size
		}
		for _, column := range partitions {
			file.Partition = append(file.Partition, lake.Partition{Column: column.Name, Value: column.valueIn(add), Overrides: true})
		}
		if add.DeletionVector != nil {
			file.Deleted = add.DeletionVector.reader(folder)
		}
		file.Fingerprint = add.fingerprint(table.Fingerprint)
		table.Files = append(table.Files, file)
	}
	slices.SortFunc(table.Files, func(a, b *lake.File) int { return strings.Compare(a.Path, b.Path) })
	return &Snapshot{Table: table, Partitions: partitions, metadata: s.metadata, protocol: s.protocol}, nil
}

func (f *addFile) fingerprint(schema string) string {
	return fingerprint(schema, f.Size, f.PartitionValues, f.key().vector)
}

func fingerprint(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return hex.EncodeToString(sum[:12])
}

package iceberg

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// logEntry says when a snapshot became the current one.
type logEntry struct {
	ID        json.Number `json:"snapshot-id"`
	Timestamp int64       `json:"timestamp-ms"`
}

func (m *metadata) versions() (versions []lake.Version, _ error) {
	refs := map[json.Number][]string{}
	for _, name := range slices.Sorted(maps.Keys(m.Refs)) {
		refs[m.Refs[name].SnapshotID] = append(refs[m.Refs[name].SnapshotID], name)
	}
	for _, s := range m.Snapshots {
		versions = append(versions, lake.Version{
			ID: s.ID.String(), Time: lake.Time(s.Timestamp), Operation: s.Summary["operation"], Refs: refs[s.ID],
			Counts: lake.Counts{Rows: s.rows(), AddedRows: s.count("added-records"), RemovedRows: s.count("deleted-records")},
		})
	}
	slices.SortStableFunc(versions, func(a, b lake.Version) int { return a.Time.Compare(b.Time) })
	return versions, nil
}

func (s *snapshot) count(key string) *int64 {
	count, err := strconv.ParseInt(s.Summary[key], 10, 64)
	if err != nil {
		return nil
	}
	return &count
}

// rows is unknown where delete files hide some, which the total still counts.
func (s *snapshot) rows() *int64 {
	if s.Summary["total-delete-files"] != "0" {
		return nil
	}
	return s.count("total-records")
}

// timeline leaves out other branches, and follows a rollback. A table without a log of
// its snapshots has only the current one's ancestors to go by.
func (m *metadata) timeline() []lake.Version {
	entries := m.SnapshotLog
	if len(entries) == 0 {
		entries = m.ancestors()
	}
	timeline := make([]lake.Version, len(entries))
	for i, entry := range entries {
		timeline[i] = lake.Version{ID: entry.ID.String(), Time: lake.Time(entry.Timestamp)}
	}
	return timeline
}

func (m *metadata) ancestors() (entries []logEntry) {
	unseen := map[json.Number]*snapshot{}
	for i, s := range m.Snapshots {
		unseen[s.ID] = &m.Snapshots[i]
	}
	for s := unseen[m.CurrentSnapshotID]; s != nil; s = unseen[s.ParentID] {
		delete(unseen, s.ID)
		entries = append(entries, logEntry{s.ID, s.Timestamp})
	}
	slices.Reverse(entries)
	return entries
}

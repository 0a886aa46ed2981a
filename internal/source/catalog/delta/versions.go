package delta

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// versions lists those that can be reached from a checkpoint or from the start.
func (l *log) versions() ([]lake.Version, error) {
	var versions []lake.Version
	var paths []string
	var described []int // for each path, an index in versions
	reached := int64(-1)
	for _, v := range l.numbers() {
		if l.checkpoints[v] == nil && (l.commits[v] == "" || v != reached+1) {
			continue
		}
		reached = v
		if l.commits[v] != "" {
			paths, described = append(paths, l.commits[v]), append(described, len(versions))
		}
		versions = append(versions, lake.Version{ID: strconv.FormatInt(v, 10)})
	}
	return versions, lake.ReadFiles(l.folder, paths, func(i int, data []byte) error {
		describe(&versions[described[i]], data)
		return nil
	})
}

// describe takes what it can from a commit. What is in commitInfo is up to each writer,
// so a field that does not parse says nothing.
func describe(v *lake.Version, commit []byte) {
	var added, removed int64
	for line := range bytes.Lines(commit) {
		var a struct {
			Add, Remove *struct{}
			CommitInfo  *struct {
				Timestamp, InCommitTimestamp int64
				Operation, UserMetadata      string
			}
		}
		_ = json.Unmarshal(line, &a)
		switch info := a.CommitInfo; {
		case a.Add != nil:
			added++
		case a.Remove != nil:
			removed++
		case info != nil:
			v.Time = lake.Time(cmp.Or(info.InCommitTimestamp, info.Timestamp))
			v.Operation, v.Message = info.Operation, info.UserMetadata
		}
	}
	v.AddedShards, v.RemovedShards = &added, &removed
}

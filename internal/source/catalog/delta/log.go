package delta

import (
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

const logFolder = "./_delta_log/"

var (
	versionedName = regexp.MustCompile(`^(\d{20})\.(.+)$`)
	wholeEnding   = regexp.MustCompile(`^checkpoint\.(parquet|[0-9a-fA-F-]{36}\.(json|parquet))$`)
	partEnding    = regexp.MustCompile(`^checkpoint\.(\d{10})\.(\d{10})\.parquet$`)
)

// log is the files of a log, by version.
type log struct {
	folder             lake.Folder
	commits, summaries map[int64]string
	checkpoints        map[int64]*checkpoint // the complete ones
	// newest is the highest version of which there is any sign.
	newest int64
}

type checkpoint struct {
	parts []string
	// files is how many data files _last_checkpoint says that it has, or nil.
	files *int
}

func listLog(folder lake.Folder) (*log, error) {
	names, err := folder.Names(logFolder)
	if err != nil {
		return nil, err
	}
	l := &log{folder: folder, commits: map[int64]string{}, summaries: map[int64]string{}, checkpoints: map[int64]*checkpoint{}, newest: -1}
	type set struct {
		version int64
		size    int
	}
	parts := map[set][]string{}
	for _, name := range names {
		match := versionedName.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		version, err := strconv.ParseInt(match[1], 10, 62)
		switch path, ending := logFolder+name, match[2]; {
		case err != nil:
			return nil, lake.Damaged(path, errors.New("its number is out of range"))
		case ending == "json":
			l.commits[version] = path
		case ending == "crc":
			l.summaries[version] = path
		case wholeEnding.MatchString(ending):
			l.checkpoints[version] = &checkpoint{parts: []string{path}}
		case partEnding.MatchString(ending):
			numbers := partEnding.FindStringSubmatch(ending)
			nth, _ := strconv.Atoi(numbers[1])
			size, _ := strconv.Atoi(numbers[2])
			// A writer may have died before the last part. Then the commits serve.
			if key := (set{version, size}); nth >= 1 && nth <= size {
				parts[key] = append(parts[key], path)
				if len(parts[key]) == size {
					l.checkpoints[version] = &checkpoint{parts: parts[key]}
				}
			}
		default:
			continue
		}
		l.newest = max(l.newest, version)
	}
	if slices.Contains(names, "_last_checkpoint") {
		if err := l.readHint(); err != nil {
			return nil, err
		}
	}
	if l.newest < 0 {
		return nil, corrupt.Errorf("its _delta_log has no commit; copy the table again or, if the folder is not a table, remove _delta_log")
	}
	return l, nil
}

// readHint passes over a hint that does not parse, since writers replace it in place.
func (l *log) readHint() error {
	data, err := lake.ReadFile(l.folder, logFolder+"_last_checkpoint")
	var hint struct {
		Version       *int64
		NumOfAddFiles *int
	}
	if err == nil && json.Unmarshal(data, &hint) == nil && hint.Version != nil {
		l.newest = max(l.newest, *hint.Version)
		if c := l.checkpoints[*hint.Version]; c != nil {
			c.files = hint.NumOfAddFiles
		}
	}
	return err
}

// route returns the checkpoint, if any, and the commits that lead to a version.
func (l *log) route(version int64) (start *checkpoint, commits []string, err error) {
	for v := version; v >= 0; v-- {
		start = l.checkpoints[v]
		if start != nil {
			break
		}
		if l.commits[v] == "" {
			return nil, nil, corrupt.Errorf("its log has a gap: version %d needs _delta_log/%020d.json, which is missing; "+
				"restore that file, or pick another version with %v", version, v, setting.Snapshot)
		}
		commits = append(commits, l.commits[v])
	}
	slices.Reverse(commits)
	return start, commits, nil
}

// numbers lists the versions that have a commit or a checkpoint.
func (l *log) numbers() []int64 {
	all := slices.AppendSeq(slices.Collect(maps.Keys(l.commits)), maps.Keys(l.checkpoints))
	slices.Sort(all)
	return slices.Compact(all)
}

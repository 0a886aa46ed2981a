package packed

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// lostAndFound is the directory that shows, under Salvage, the files and links whose
// names are lost.
const lostAndFound = "lost+found"

const foundPrefix = "row-"

func foundName(row int64) string { return fmt.Sprint(foundPrefix, row) }

// lostAndFoundName is "" if there is no such directory. It takes a number if the tree
// has one of its own, as the top of many a disk does.
func (r *reader) lostAndFoundName() string {
	if !r.table.env.Options.Salvage || len(r.gaps()) == 0 {
		return ""
	}
	for n, name := 1, lostAndFound; r.err == nil; n, name = n+1, fmt.Sprint(lostAndFound, ".", n) {
		_, found, _ := r.place(sortKey{path: name})
		if _, implied := r.implied(name); !found && !implied {
			return name
		}
	}
	return ""
}

// isInLostAndFound reports whether a row is in lost+found. A directory is not, since what it
// held is shown elsewhere.
func (r *reader) isInLostAndFound(row int64) bool {
	_, lost := r.name(row)
	return lost != nil && r.shownKind(row) != syscall.S_IFDIR
}

// findInLostAndFound looks up a path that may be lost+found, or in it.
func (r *reader) findInLostAndFound(path string) (view.ID, bool) {
	top, name, deeper := strings.Cut(path, "/")
	if !strings.HasPrefix(top, lostAndFound) || top != r.lostAndFoundName() {
		return 0, false
	}
	if !deeper {
		return r.table.lostAndFoundID(), true
	}
	row, _ := strconv.ParseInt(strings.TrimPrefix(name, foundPrefix), 10, 64)
	if name != foundName(row) || row < 0 || row >= r.table.rows || !r.isInLostAndFound(row) {
		r.fail(syscall.ENOENT)
	}
	return idOf(row), true
}

func (l *lister) listFound(from int64) (finished bool) {
	for _, lost := range l.gaps() {
		l.noteGap(lost)
		for row := max(lost.first, from); row < lost.end && l.err == nil; row++ {
			if l.isInLostAndFound(row) && !l.emitRow(foundName(row), l.path(idOf(row)), row) {
				return false
			}
		}
	}
	return l.err == nil
}

// emitLostAndFound ends the listing of the top directory.
func (l *lister) emitLostAndFound(from int64) bool {
	t, name := l.table, l.lostAndFoundName()
	return name == "" || from > t.rows || l.emit(view.Entry{
		Name: name, ID: t.lostAndFoundID(), Type: syscall.S_IFDIR, Ino: naming.Ino(naming.Join(t.place.Path, name), nil), Next: uint64(t.rows + 1),
	})
}

// inPathOrder orders shards that do not form a chain. It fails as that did if their
// paths overlap, since they are then of several versions.
func inPathOrder(files []*datafile.File, chainErr error) ([]*datafile.File, error) {
	bounds := func(f *datafile.File, group int) (info parquet.ChunkInfo) {
		if chunk, err := f.Chunk(group, f.Schema().Columns()[schema.PathColumn]); err == nil {
			info = chunk.Info()
		}
		return info
	}
	files = slices.Clone(files)
	slices.SortFunc(files, func(a, b *datafile.File) int { return bytes.Compare(bounds(a, 0).Min, bounds(b, 0).Min) })
	for i, f := range files[1:] {
		if bytes.Compare(bounds(files[i], len(files[i].RowGroups())-1).Max, bounds(f, 0).Min) >= 0 && files[i].Rows() > 0 {
			return nil, chainErr
		}
	}
	return files, nil
}

package iceberg

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// deletes is the delete files of a snapshot, by what they may apply to.
type deletes struct {
	table       *reader
	byTarget    map[string][]*deleteFile
	byPartition map[string][]*deleteFile
	everywhere  []*deleteFile
}

// deleteFile is read when the first data file needs it, and then kept for the others.
type deleteFile struct {
	*entry
	columns []fieldPath // that an equality delete compares

	mu        sync.Mutex
	positions map[string]*roaring64.Bitmap // by data file
	keys      map[string]bool
}

func newDeletes(table *reader) *deletes {
	return &deletes{table: table, byTarget: map[string][]*deleteFile{}, byPartition: map[string][]*deleteFile{}}
}

func (d *deletes) add(e *entry) error {
	file := &deleteFile{entry: e}
	if e.content == equalityContent {
		for _, id := range e.equalityIDs {
			column, _ := d.table.find(id)
			if column == nil {
				return fmt.Errorf("%s deletes by column %d, which no schema has", e.Path, id)
			}
			if !column.isScalar() {
				return fmt.Errorf("%s deletes by %s, which has more than one value in a row", e.Path, column)
			}
			file.columns = append(file.columns, column)
		}
	}
	switch {
	case e.content == equalityContent && file.columns == nil, e.isVector && e.target == "":
		return fmt.Errorf("it does not say what %s applies to", e.Path)
	case e.content == equalityContent && e.everywhere:
		d.everywhere = append(d.everywhere, file)
	case e.content == positionContent && e.target != "":
		d.byTarget[e.target] = append(d.byTarget[e.target], file)
	default:
		d.byPartition[e.partition] = append(d.byPartition[e.partition], file)
	}
	return nil
}

// of lists the files that apply to a data file. A position may be deleted by the
// commit that wrote it, but a value only by a later one.
func (d *deletes) of(data *entry) []*deleteFile {
	files := slices.DeleteFunc(slices.Concat(d.byTarget[data.Path], d.byPartition[data.partition], d.everywhere), func(f *deleteFile) bool {
		return f.sequence < data.sequence || f.sequence == data.sequence && f.content == equalityContent
	})
	if !slices.ContainsFunc(files, func(f *deleteFile) bool { return f.isVector }) {
		return files
	}
	// A vector takes the place of all earlier positions.
	return slices.DeleteFunc(files, func(f *deleteFile) bool { return f.content == positionContent && !f.isVector })
}

func (d *deletes) reader(data *entry) func(*parquet.File) (*roaring64.Bitmap, error) {
	return func(stored *parquet.File) (*roaring64.Bitmap, error) {
		deleted := roaring64.New()
		byColumns := map[string][]*deleteFile{}
		for _, file := range d.of(data) {
			if file.isVector {
				rows, err := lake.ReadVector(d.table.folder, file.Path, file.offset, file.size, file.Rows, stored.Rows())
				if err != nil {
					return nil, err
				}
				deleted.Or(rows)
				continue
			}
			if err := file.load(d.table); err != nil {
				return nil, err
			}
			if file.content == equalityContent {
				ids := fmt.Sprint(file.equalityIDs)
				byColumns[ids] = append(byColumns[ids], file)
			} else if rows := file.positions[data.Path]; rows != nil {
				if rows.Maximum() >= uint64(stored.Rows()) {
					return nil, lake.Damaged(file.Path, fmt.Errorf("it deletes row %d of %s, which has %d", rows.Maximum(), stored.Name(), stored.Rows()))
				}
				deleted.Or(rows)
			}
		}
		for _, files := range byColumns {
			if err := deleteEqual(deleted, data, stored, files); err != nil {
				return nil, err
			}
		}
		return deleted, nil
	}
}

// load keeps no failure, since it may pass.
func (f *deleteFile) load(table *reader) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.positions != nil || f.keys != nil {
		return nil
	}
	stored, object, err := table.folder.OpenParquet(f.Path)
	if err != nil {
		return err
	}
	defer object.Close()
	switch {
	case stored.Rows() != f.Rows:
		return lake.Damaged(stored.Name(), fmt.Errorf("it has %d rows, and should have %d", stored.Rows(), f.Rows))
	case stored.Rows() > lake.MaxDeleted:
		return fmt.Errorf("%s is over the limit of %d rows in a delete file; compact the table", stored.Name(), lake.MaxDeleted)
	case f.content == equalityContent:
		f.keys, err = readKeys(stored, f.columns)
	default:
		f.positions, err = readPositions(stored, table.metadata)
	}
	return err
}

func readPositions(stored *parquet.File, m *metadata) (map[string]*roaring64.Bitmap, error) {
	pathColumn, rowColumn := stored.Schema().Find("file_path"), stored.Schema().Find("pos")
	if pathColumn == nil || rowColumn == nil || pathColumn.Type != parquet.ByteArray || rowColumn.Type != parquet.Int64 {
		return nil, lake.Damaged(stored.Name(), errors.New("it lacks the column file_path or pos"))
	}
	paths, rows := stored.Cursor(pathColumn), stored.Cursor(rowColumn)
	positions := map[string]*roaring64.Bitmap{}
	var lastPath string
	var last *roaring64.Bitmap
	for i := range stored.Rows() {
		path, err := paths.Row(i)
		if err != nil {
			return nil, err
		}
		row, err := rows.Row(i)
		if err != nil {
			return nil, err
		}
		if last == nil || string(path[0].Value) != lastPath {
			lastPath = string(path[0].Value)
			if err := lake.CheckFile(lastPath, len(positions)); err != nil {
				return nil, lake.Damaged(stored.Name(), err)
			}
			target := m.locate(lastPath)
			last = positions[target]
			if last == nil {
				last = roaring64.New()
				positions[target] = last
			}
		}
		if row[0].Def < rowColumn.MaxDef() {
			return nil, lake.Damaged(stored.Name(), errors.New("a position is null"))
		}
		last.Add(uint64(row[0].Int()))
	}
	return positions, nil
}

package delta

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// Restore makes the transaction give the table the files and the columns of an older version.
func (t *Transaction) Restore(old *Snapshot) error {
	then, err := old.log.replay(old.number)
	if err != nil {
		return err
	}
	wasMapped, _ := old.metadata.mapping(old.protocol) // both have been read
	isMapped, _ := t.metadata.mapping(t.protocol)
	if wasMapped != isMapped {
		return fmt.Errorf("its column mapping has changed since version %d; restore it with the table's own engine", old.number)
	}
	if !slices.Equal(old.metadata.PartitionColumns, t.metadata.PartitionColumns) {
		return fmt.Errorf("its partition columns have changed since version %d; restore it with the table's own engine", old.number)
	}
	restored := *t.Snapshot
	t.next.SchemaString = old.metadata.SchemaString
	restored.metadata, restored.Table = &t.next, old.Table
	if err := restored.CheckWritable(); err != nil {
		return err
	}
	t.info.Operation, t.info.OperationParameters["version"] = "RESTORE", strconv.FormatInt(old.number, 10)
	wanted := then.byPath()
	for _, file := range t.Files {
		if add := wanted[file.Path]; add != nil && add.key() == t.live[file.Path].key() {
			delete(wanted, file.Path)
		} else if err := t.Remove(file); err != nil {
			return err
		}
	}
	for _, file := range old.Files {
		if add := wanted[file.Path]; add != nil {
			if err := t.addAgain(file, *add); err != nil {
				return fmt.Errorf("version %d can no longer be read, as happens once it is vacuumed: %w", old.number, err)
			}
		}
	}
	return nil
}

func (t *Transaction) addAgain(file *lake.File, add addFile) error {
	stored, object, err := t.log.folder.OpenParquet(file.Path)
	if err != nil {
		return err
	}
	defer object.Close()
	if file.Deleted != nil {
		if _, err := file.Deleted(stored); err != nil {
			return err
		}
	}
	add.DataChange, add.Size, add.Stats = true, object.Info().Size, unread(fmt.Sprintf(`{"numRecords":%d}`, stored.Rows()))
	t.actions = append(t.actions, action{Add: &add})
	return nil
}

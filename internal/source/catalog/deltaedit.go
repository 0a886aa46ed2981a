package catalog

import (
	"bytes"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Delta returns the Delta table that is the whole of the source, or nil.
func (c *Catalog) Delta() *Lake {
	if len(c.Lakes) == 1 && c.Lakes[0].isWhole && c.Lakes[0].Delta != nil {
		return c.Lakes[0]
	}
	return nil
}

// AddBlankShard prepares that table for editing. New rows need a shard as their model, so it
// gets one with its columns and no rows, which a directory has only if there is no other.
func (c *Catalog) AddBlankShard() (err error) {
	t := c.Delta()
	t.blank, err = t.blankShard()
	if err == nil && len(t.Files) == 0 {
		c.Directories[0].Shards = []*Shard{t.blank}
	}
	return err
}

// DeltaShards returns the shards of that table, by their names in a publish.Identity. The
// blank one is called DeltaLog.
func (c *Catalog) DeltaShards() map[string]*Shard {
	t := c.Delta()
	shards := map[string]*Shard{DeltaLog: t.blank}
	for _, s := range c.Shards() {
		shards[t.folder.nameOf(s.File)] = s
	}
	return shards
}

func (t *Lake) blankShard() (*Shard, error) {
	var columns []*parquet.Node
	for _, f := range t.Fields {
		columns = append(columns, f.Node())
	}
	schema, err := parquet.NewSchema(columns...)
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	w, err := parquet.NewWriter(&data, schema, parquet.WriterOptions{})
	if err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	file := &lake.File{Path: DeltaLog, Partition: make([]lake.Partition, len(t.Delta.Partitions))}
	location := store.Join(t.folder.root, DeltaLog)
	info := store.Info{Location: store.Display(location), Size: int64(data.Len())}
	return &Shard{
		Location: location, Lake: t, File: file, root: t.folder.root, adaptation: t.Fingerprint,
		open: func() (store.Object, error) { return inMemory{bytes.NewReader(data.Bytes()), info}, nil },
		adapt: func(stored *datafile.File) (*datafile.File, error) {
			adapted := *stored
			for _, column := range t.Delta.Partitions {
				adapted.Added = append(adapted.Added, column.Name)
			}
			return &adapted, nil
		},
	}, nil
}

// inMemory is a store.Object.
type inMemory struct {
	*bytes.Reader
	info store.Info
}

func (m inMemory) Info() store.Info             { return m.info }
func (inMemory) WillRead(_, _ int64)            {}
func (inMemory) WillReadAmong(_, _, _, _ int64) {}
func (inMemory) Close() error                   { return nil }

func (m inMemory) CopyTo(w io.Writer, offset, size int64) error {
	_, err := io.Copy(w, io.NewSectionReader(m, offset, size))
	return err
}

// Directory returns the one that shows a partition of a Delta table.
func (t *Lake) Directory(partition []lake.Value) string {
	dir := "."
	for i, column := range t.Delta.Partitions {
		dir = path.Join(dir, hiveFolder(lake.Partition{Column: column.Name, Value: partition[i]}))
	}
	return dir
}

// ParseDirectory is the inverse of Directory.
func (t *Lake) ParseDirectory(dir string) (partition []lake.Value, _ error) {
	names := strings.Split(dir, "/")
	for i, column := range t.Delta.Partitions {
		key, text := "", ""
		if i < len(names) {
			key, text, _ = strings.Cut(names[i], "=")
		}
		if store.Unescape(key) != column.Name {
			return nil, fmt.Errorf("a file must be in the folder of a partition, as in %s", t.directoryForm())
		}
		value := lake.Value{}
		if text != hiveNull {
			value = lake.Value{Text: column.Respell(store.Unescape(text)), Valid: true}
			if _, err := column.Parse(value.Text); err != nil || !utf8.ValidString(value.Text) {
				return nil, fmt.Errorf("%q is not a valid %s, which the partition column %s needs; spell it as the other folders are", value.Text, column.Type, column.Name)
			}
		}
		if spelt := hiveFolder(lake.Partition{Column: column.Name, Value: value}); spelt != names[i] {
			return nil, fmt.Errorf("the folder of that partition is called %s, and not %s", spelt, names[i])
		}
		partition = append(partition, value)
	}
	return partition, nil
}

func (t *Lake) directoryForm() string {
	var names []string
	for _, column := range t.Delta.Partitions {
		names = append(names, hiveEscape(column.Name)+"=VALUE")
	}
	return path.Join(names...)
}

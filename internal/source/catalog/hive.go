package catalog

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
)

const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// hiveColumns is the partition values of a folder, each as its column's Default.
type hiveColumns []lake.Field

// hivePartitions reads the key=value folders above some files. A key is a number
// if all its values are spelt as one, and otherwise text.
func hivePartitions(top string, files []store.Listed) map[string]hiveColumns {
	byFolder, isText := map[string]hiveColumns{}, map[string]bool{}
	for _, file := range files {
		dir := path.Dir(file.Path)
		if _, done := byFolder[dir]; done {
			continue
		}
		var columns hiveColumns
		for name := range strings.SplitSeq(path.Join(top, dir), "/") {
			key, text, isPartition := strings.Cut(name, "=")
			if !isPartition || key == "" {
				continue
			}
			column := lake.Field{Name: store.Unescape(key), Type: "long", Default: lake.Value{Text: store.Unescape(text), Valid: text != hiveNull}}
			if number, _ := strconv.ParseInt(text, 10, 64); column.Default.Valid && strconv.FormatInt(number, 10) != text {
				isText[column.Name] = true
			}
			columns = append(slices.DeleteFunc(columns, func(outer lake.Field) bool { return outer.Name == column.Name }), column)
		}
		byFolder[dir] = columns
	}
	for _, columns := range byFolder {
		for i := range columns {
			if isText[columns[i].Name] {
				columns[i].Type = "string"
			}
		}
	}
	return byFolder
}

// addTo gives a file the columns that it does not store itself.
func (h hiveColumns) addTo(stored *datafile.File) (*datafile.File, error) {
	root := stored.Schema().Root()
	var columns []parquet.Projection
	for i, child := range root.Children {
		if root.Child(child.Name) != root.Children[i] {
			return stored, nil // two columns share a name, which a projection cannot keep
		}
		columns = append(columns, parquet.Projection{From: child})
	}
	var added []string
	for _, field := range h {
		if root.Child(field.Name) != nil {
			continue
		}
		column, err := field.Constant(field.Default)
		if err != nil {
			return nil, err
		}
		columns, added = append(columns, column), append(added, field.Name)
	}
	if added == nil {
		return stored, nil
	}
	file, err := stored.Project(columns)
	if err == nil {
		file.Added = added
	}
	return file, err
}

// hiveFolder spells a partition as Hive does.
func hiveFolder(p lake.Partition) string {
	text := hiveNull
	if p.Value.Valid && p.Value.Text != "" {
		text = hiveEscape(p.Value.Text)
	}
	return naming.SafeComponent(hiveEscape(p.Column) + "=" + text)
}

func hiveEscape(text string) string {
	var escaped []byte
	for _, b := range []byte(text) {
		if b < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7F{[]^", b) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

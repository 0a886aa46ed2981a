package hub

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
)

// fileNameKey is the column of metadata that names a row's file.
const fileNameKey = "file_name"

// fileColumn returns the column that a key such as file_name, mask_file_name or
// file_names becomes, and "" for any other key.
func fileColumn(key, media string) string {
	for _, plural := range []string{"", "s"} {
		if key == fileNameKey+plural {
			return media + plural
		}
		if column, found := strings.CutSuffix(key, "_"+fileNameKey+plural); found {
			return column
		}
	}
	return ""
}

// isDescribed reports whether it is for a metadata file to name a file or leave it out.
func (f *folder) isDescribed(name string) bool {
	for dir := name; dir != "." && f.metadata != nil; {
		dir = path.Dir(dir)
		if f.metadataDirs[dir] {
			return true
		}
	}
	return false
}

// describedFiles surveys the metadata, and lists the first file of each of its rows.
func (f *folder) describedFiles() (names []string, err error) {
	for _, name := range f.metadata {
		switch {
		case extension(name) == "parquet":
			return nil, fmt.Errorf("%s: metadata is read from CSV and JSON Lines only; save it as metadata.jsonl", f.path(name))
		case extension(name) != extension(f.metadata[0]):
			return nil, fmt.Errorf("%s and %s are metadata of two kinds; keep one kind", f.path(f.metadata[0]), f.path(name))
		case extension(name) == "csv":
			if err := f.csvColumns.survey(f.path(name)); err != nil {
				return nil, err
			}
		}
	}
	if err := f.csvColumns.settle(f.options.Notify); err != nil {
		return nil, err
	}
	err = f.readMetadata(func(_ value, named []string) error {
		names = append(names, named[0])
		return f.ctx.Err()
	})
	return names, err
}

// readMetadata gives visit each row of each metadata file, and the files that it names.
func (f *folder) readMetadata(visit func(row value, named []string) error) error {
	for _, name := range f.metadata {
		read := readJSONLines
		if extension(name) == "csv" {
			read = f.csvColumns.read
		}
		err := read(f.path(name), func(_ int, row value) error {
			var named []string
			if err := f.findFiles(&row, path.Dir(name), &named); err != nil {
				return err
			}
			if named == nil {
				return errNoFileName
			}
			return visit(row, named)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// metadataRows makes a row of each row of metadata whose first file is in the split.
func (f *folder) metadataRows(split card.Split, visit func(value) error) error {
	return f.readMetadata(func(row value, named []string) error {
		if _, isMember := slices.BinarySearch(split.Files, named[0]); !isMember {
			return nil
		}
		beside, err := f.readSidecars(named[0])
		if err != nil {
			return err
		}
		row.items = append(row.items, beside...)
		return visit(row)
	})
}

// findFiles puts files in the place of their names, at any depth, and lists them.
func (f *folder) findFiles(v *value, dir string, named *[]string) error {
	for i := range v.items {
		item, find := &v.items[i], f.findFiles
		if column := fileColumn(item.name, f.media.Column()); column != "" {
			item.name, find = column, f.findFile
		}
		if err := find(item, dir, named); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) findFile(v *value, dir string, named *[]string) error {
	switch v.kind {
	case null:
		return nil
	case list:
		for i := range v.items {
			if err := f.findFile(&v.items[i], dir, named); err != nil {
				return err
			}
		}
		return nil
	case text, timestamp:
	default:
		return fmt.Errorf("the name of its %s is %s; write it as text", v.name, v.kind)
	}
	relative := path.Clean(strings.ReplaceAll(v.text, `\`, "/"))
	if path.IsAbs(relative) || strings.HasPrefix(relative+"/", "../") || strings.Contains(v.text, "://") {
		return fmt.Errorf("the file %q is outside the metadata's folder; name one in it or below it", v.text)
	}
	name, exists := f.find(path.Join(dir, relative))
	if !exists {
		if err := f.checkArchives(slices.Sorted(maps.Keys(f.used))); err != nil {
			return fmt.Errorf("the file %q is missing, and %w", v.text, err)
		}
		return fmt.Errorf("the file %q is missing or hidden; check its spelling, spaces and letter case, or remove the row", v.text)
	}
	*v, *named = f.file(name, f.media).named(v.name), append(*named, name)
	return nil
}

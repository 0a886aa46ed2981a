package hub

import (
	"errors"
	"fmt"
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

func (f *folder) prepareMetadata(splits []card.Split) error {
	for _, name := range f.metadata {
		switch {
		case extension(name) == "parquet":
			return fmt.Errorf("%s: metadata is read from CSV and JSON Lines only; save it as metadata.jsonl", f.path(name))
		case extension(name) != extension(f.metadata[0]):
			return fmt.Errorf("%s and %s are metadata of two kinds; keep one kind", f.path(f.metadata[0]), f.path(name))
		case extension(name) == "csv":
			if err := f.csvColumns.survey(f.path(name)); err != nil {
				return err
			}
		}
		if !slices.ContainsFunc(splits, func(s card.Split) bool { return slices.Contains(s.Files, name) }) {
			f.shared = append(f.shared, name)
		}
	}
	return f.csvColumns.settle(f.options.Notify)
}

// metadataRows makes a row of each row of the split's metadata. A row of a file
// that is in no split goes where its own file does.
func (f *folder) metadataRows(split card.Split, visit func(value) error) error {
	members := map[string]bool{}
	for _, name := range split.Files {
		members[name] = true
	}
	for _, name := range f.metadata {
		if !members[name] && !slices.Contains(f.shared, name) {
			continue
		}
		read := readJSONLines
		if extension(name) == "csv" {
			read = f.csvColumns.read
		}
		err := read(f.path(name), func(v value) error {
			var named []string
			if err := f.findFiles(&v, path.Dir(name), &named); err != nil {
				return err
			}
			if named == nil {
				return errors.New("the row names no file; give it a file_name, spelled so, or remove it")
			}
			if !members[name] && !members[named[0]] {
				return nil
			}
			for _, name := range named {
				f.used[name] = true
			}
			beside, err := f.readSidecars(named[0])
			if err != nil {
				return err
			}
			v.items = append(v.items, beside...)
			return visit(v)
		})
		if err != nil {
			return err
		}
	}
	return nil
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
	name := path.Join(dir, relative)
	used, exists := f.used[name]
	if !exists {
		return fmt.Errorf("the file %q is missing or hidden; check its spelling, spaces and letter case, or remove the row", v.text)
	}
	*v, *named = f.file(name, f.media).named(v.name), append(*named, name)
	f.used[name] = used // the row may belong to no split
	return nil
}

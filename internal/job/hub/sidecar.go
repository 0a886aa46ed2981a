package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

func sidecarName(name, extension string) string {
	return strings.TrimSuffix(name, path.Ext(name)) + "." + extension
}

// withoutSidecars drops the files that belong to another, as 7.mask.png does to 7.jpg.
func (f *folder) withoutSidecars(names []string) []string {
	taken := map[string]bool{}
	for _, name := range names {
		for _, sidecar := range f.sidecars {
			if beside, _ := f.find(sidecarName(name, sidecar.Extension)); beside != name && isMedia(name) {
				taken[beside] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return taken[name] })
}

// readSidecars returns the columns that are beside a file.
func (f *folder) readSidecars(name string) (fields []value, err error) {
	for _, sidecar := range f.sidecars {
		var v value
		beside, exists := f.find(sidecarName(name, sidecar.Extension))
		if exists && beside != name {
			f.sidecarsFound[sidecar.Extension] = true
			v, err = f.readSidecar(beside)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f.path(beside), err)
			}
		}
		switch {
		case sidecar.Column != "":
			fields = append(fields, v.named(sidecar.Column))
		case v.kind == record:
			fields = append(fields, slices.DeleteFunc(v.items, func(field value) bool { return field.name == fileNameKey })...)
		case v.kind != null:
			return nil, fmt.Errorf("%s: it holds %s, not an object of columns; pass %v", f.path(beside), v.kind, setting.Sidecars.To("json=COLUMN"))
		}
	}
	return fields, nil
}

func (f *folder) readSidecar(name string) (value, error) {
	v := f.file(name, cmp.Or(mediaOf(name), familyOf(name)))
	if v.media != "" {
		return v, nil
	}
	content, err := v.open()
	if err != nil {
		return v, err
	}
	whole, err := readText(content)
	if err == nil && extension(name) == "json" {
		return parseJSON(whole, false)
	}
	// An editor adds the last line's end.
	if line, found := strings.CutSuffix(whole, "\n"); found {
		whole = strings.TrimSuffix(line, "\r")
	}
	return value{kind: text, text: whole}, err
}

// maxText is the length of the longest text, or line of metadata, that becomes a value.
const maxText = 16 << 20

var (
	errNotUTF8 = errors.New("it is not UTF-8 text; save it in that encoding")
	errTooLong = fmt.Errorf("it is over the limit of %d MiB for text; shorten it", maxText>>20)
)

func readText(content *io.SectionReader) (string, error) {
	if content.Size() > maxText {
		return "", errTooLong
	}
	whole, err := io.ReadAll(celltext.Decode(content))
	if err == nil && !utf8.Valid(whole) {
		err = errNotUTF8
	}
	return string(whole), err
}

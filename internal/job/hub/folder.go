package hub

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/selection"
	"github.com/parquetfs/parquetfs/option"
)

const labelColumn = "label"

// folder is an image, audio, video or PDF folder.
type folder struct {
	*packer
	media    packed.Feature
	sidecars []selection.Sidecar
	used     map[string]bool // has every file, and is true once a row holds it
	classes  []string        // nil if the folders are no classes
	// metadata lists the metadata files, and shared those that are in no split.
	metadata, shared []string
	csvColumns       csvColumns
	sidecarsFound    map[string]bool // by extension
}

func isMetadata(base string) bool {
	return slices.Contains([]string{"metadata.csv", "metadata.jsonl", "metadata.parquet"}, strings.ToLower(base))
}

func (p *packer) folderInput(names, sidecars []string) (in input, err error) {
	f := &folder{packer: p, used: map[string]bool{}, sidecarsFound: map[string]bool{}}
	selected, err := selection.Parse(option.Read{Sidecars: sidecars})
	if err != nil {
		return in, err
	}
	f.sidecars = selected.Sidecars
	for _, name := range names {
		if f.used[name] = isMetadata(path.Base(name)); f.used[name] {
			f.metadata = append(f.metadata, name)
		}
	}
	files := f.withoutSidecars(names)
	if f.media = commonMedia(files); f.media == "" {
		return in, fmt.Errorf("%s holds no image, audio, video, PDF or tar file; check the path, or use another --format", p.dir)
	}
	files = slices.DeleteFunc(files, func(name string) bool { return mediaOf(name) != f.media })
	splits := p.splitsOf(slices.Concat(files, f.metadata))
	in = input{splits: splits, surveyed: func() { f.tellOfUnused(splits) }}
	if f.metadata != nil {
		in.rows = f.metadataRows
		return in, f.prepareMetadata(splits)
	}
	f.findClasses(splits)
	in.rows, in.classes = f.fileRows, f.classes
	return in, nil
}

func className(name string) string { return naming.Escape(path.Base(path.Dir(name))) }

// findClasses takes folders for classes if there are several, all equally deep.
func (f *folder) findClasses(splits []card.Split) {
	if slices.ContainsFunc(f.sidecars, func(s selection.Sidecar) bool { return s.Column == labelColumn || s.Column == "" }) {
		return
	}
	classes, byDepth := map[string]bool{}, map[int]string{}
	for _, split := range splits {
		for _, name := range split.Files {
			classes[className(name)], byDepth[strings.Count(name, "/")] = true, name
		}
	}
	names := slices.Sorted(maps.Keys(classes))
	switch examples := slices.Sorted(maps.Values(byDepth)); {
	case len(names) < 2, !slices.ContainsFunc(names, func(name string) bool { return !card.IsSplitFolder(name) }):
	case len(examples) > 1:
		f.notifyf("there is no label column, since %q and %q are not equally deep in folders", examples[0], examples[1])
	default:
		f.classes = names
	}
}

// file makes a value of one of the folder's files.
func (f *folder) file(name string, media packed.Feature) value {
	f.used[name] = true
	return value{
		kind: file, media: media, text: naming.Escape(path.Base(name)),
		open: func() (*io.SectionReader, error) { return f.openFile(name) },
	}
}

// fileRows makes a row of each file.
func (f *folder) fileRows(split card.Split, visit func(value) error) error {
	for _, name := range split.Files {
		fields := []value{f.file(name, f.media).named(f.media.Column())}
		if number, found := slices.BinarySearch(f.classes, className(name)); found {
			fields = append(fields, value{kind: class, name: labelColumn, whole: int64(number)})
		}
		beside, err := f.readSidecars(name)
		if err != nil {
			return err
		}
		if err := visit(value{kind: record, items: append(fields, beside...)}); err != nil {
			return fmt.Errorf("%s: %w", f.path(name), err)
		}
	}
	return nil
}

func (f *folder) tellOfUnused(splits []card.Split) {
	var other, unnamed []string
	for name, used := range f.used {
		if !used && mediaOf(name) != f.media {
			other = append(other, name)
		}
	}
	for _, split := range splits {
		for _, name := range split.Files {
			if !f.used[name] {
				unnamed = append(unnamed, name)
			}
		}
	}
	f.notifyLeftOut("they are no "+f.media.Column()+" files (--sidecar takes a column from those beside one)", other)
	f.notifyLeftOut("no row of metadata names them", unnamed)
	for _, sidecar := range f.sidecars {
		if !f.sidecarsFound[sidecar.Extension] {
			f.notifyf("no %s file has a .%s file beside it; check --sidecar", f.media.Column(), sidecar.Extension)
		}
	}
}

package hub

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/setting"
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
	// isOneClass is set if only a second folder is lacking for classes.
	isOneClass bool
	// byNFC finds a name that is in another Unicode form, as macOS may store it.
	byNFC         map[string]string
	metadata      []string
	metadataDirs  map[string]bool
	csvColumns    csvColumns
	sidecarsFound map[string]bool // by extension
}

func isMetadata(base string) bool {
	return slices.Contains([]string{"metadata.csv", "metadata.jsonl", "metadata.parquet"}, strings.ToLower(base))
}

func (p *packer) folderInput(names, sidecars []string) (in input, err error) {
	f := &folder{packer: p, used: map[string]bool{}, byNFC: map[string]string{}, metadataDirs: map[string]bool{}, sidecarsFound: map[string]bool{}}
	selected, err := selection.Parse(option.Read{Sidecars: sidecars})
	if err != nil {
		return in, err
	}
	f.sidecars = selected.Sidecars
	for _, name := range names {
		f.used[name] = isMetadata(path.Base(name))
		if f.used[name] {
			f.metadata = append(f.metadata, name)
			f.metadataDirs[path.Dir(name)] = true
		}
		if !norm.NFC.IsNormalString(name) {
			f.byNFC[norm.NFC.String(name)] = name
		}
	}
	files := f.withoutSidecars(names)
	f.media = commonMedia(files)
	if f.media == "" {
		return in, cmp.Or(f.checkArchives(files), fmt.Errorf("%s holds no image, audio, video, PDF or tar file; check the path, or use another %v", p.dir, setting.Format))
	}
	undescribed, err := f.ownMedia(slices.DeleteFunc(files, f.isDescribed))
	if err != nil {
		return in, err
	}
	described, err := f.describedFiles()
	if err != nil {
		return in, err
	}
	if f.metadata != nil && len(undescribed) > 0 {
		f.notifyf("the other columns are null for %s, since no metadata file is in that folder or above it", someFiles(undescribed))
	}
	splits, err := p.splitsOf(slices.Compact(slices.Sorted(slices.Values(slices.Concat(described, undescribed)))))
	if err != nil {
		return in, err
	}
	if f.metadata == nil {
		f.findClasses(splits)
	}
	return input{splits: splits, rows: f.rows, classes: f.classes, isOneClass: f.isOneClass, surveyed: f.tellOfUnused}, nil
}

// ownMedia picks the files that become rows, and refuses media that would be left out.
func (f *folder) ownMedia(names []string) (own []string, err error) {
	for _, name := range names {
		switch {
		case mediaOf(name) == f.media, familyOf(name) == f.media:
			own = append(own, name)
		case isMedia(name):
			return nil, fmt.Errorf("%s is not among the %s files that fill this folder, and a column holds one kind of file; "+
				"move it out of the folder, or give such files a column with %v %s=COLUMN", f.path(name), f.media.Column(), setting.Sidecars, extension(name))
		}
	}
	return own, f.checkArchives(names)
}

// find returns a file's name as the folder spells it.
func (f *folder) find(name string) (spelled string, exists bool) {
	if _, exists := f.used[name]; exists {
		return name, true
	}
	name = norm.NFC.String(name)
	spelled = cmp.Or(f.byNFC[name], name)
	_, exists = f.used[spelled]
	return spelled, exists
}

func (f *folder) rows(split card.Split, visit func(value) error) error {
	if err := f.metadataRows(split, visit); err != nil {
		return err
	}
	return f.fileRows(slices.DeleteFunc(slices.Clone(split.Files), f.isDescribed), visit)
}

func className(name string) string { return naming.Escape(path.Base(path.Dir(name))) }

// classFolder returns the name of a file's folder, or "" if that cannot be a class.
func (p *packer) classFolder(location string) string {
	dir := filepath.Dir(location)
	if dir == filepath.Clean(p.dir) || card.IsSplitFolder(filepath.Base(dir)) {
		return ""
	}
	return naming.Escape(filepath.Base(dir))
}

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
	case len(names) < 2:
		f.isOneClass = true
	case !slices.ContainsFunc(names, func(name string) bool { return !card.IsSplitFolder(name) }):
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
		kind: file, media: media, text: naming.Escape(path.Base(name)), stored: storedFile{path: f.path(name)},
		open: func() (*io.SectionReader, error) { return f.openFile(name) },
	}
}

// fileRows makes a row of each file.
func (f *folder) fileRows(names []string, visit func(value) error) error {
	for _, name := range names {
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

func (f *folder) tellOfUnused() {
	var other, unnamed []string
	for name, used := range f.used {
		switch {
		case used:
		case isMedia(name):
			unnamed = append(unnamed, name)
		default:
			other = append(other, name)
		}
	}
	if other != nil {
		sidecar := setting.Sidecars.To(cmp.Or(extension(slices.Min(other)), "EXTENSION") + "=COLUMN")
		f.notifyLeftOut(fmt.Sprintf("only %s files become rows; to keep the files that describe them, pass %v", f.media.Column(), sidecar), other)
	}
	f.notifyLeftOut("only the files that the metadata names become rows", unnamed)
	for _, sidecar := range f.sidecars {
		if !f.sidecarsFound[sidecar.Extension] {
			f.notifyf("no %s file has a .%s file beside it; check %v", f.media.Column(), sidecar.Extension, setting.Sidecars)
		}
	}
}

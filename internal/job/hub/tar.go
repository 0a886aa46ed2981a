package hub

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/naming"
)

// member is a file in a tar file. Its name is a stem, a dot and a column.
type member struct {
	column       string
	offset, size int64
}

// sample is the members with one stem, which WebDataset takes for a row.
type sample struct {
	stem    string
	members []member
}

// tarReader reads tar files in WebDataset's layout.
type tarReader struct {
	*packer
	leftOut map[string]bool
	raw     map[string]bool // columns that `datasets` would decode
}

// tarFolderInput is for a folder of tar files, which may hold others too.
func (p *packer) tarFolderInput(tars, others []string) (input, error) {
	if err := p.checkArchives(others); err != nil {
		return input{}, err
	}
	splits, err := p.splitsOf(tars)
	if err != nil {
		return input{}, err
	}
	p.notifyLeftOut("only the tar files in this folder are read", others)
	return p.tarInput(splits), nil
}

func (p *packer) tarInput(splits []card.Split) input {
	t := &tarReader{packer: p, leftOut: map[string]bool{}, raw: map[string]bool{}}
	return input{splits: splits, rows: t.rows, surveyed: func() {
		p.notifyLeftOut("a member must be a regular file with a name like 7.jpg", slices.Collect(maps.Keys(t.leftOut)))
		if len(t.raw) > 0 {
			p.notifyf("columns that are kept as bytes, not decoded: %q", slices.Sorted(maps.Keys(t.raw)))
		}
	}}
}

func (t *tarReader) rows(split card.Split, visit func(value) error) error {
	for _, name := range split.Files {
		if err := t.read(name, visit); err != nil {
			return fmt.Errorf("%s: %w", t.path(name), err)
		}
	}
	return nil
}

func (t *tarReader) read(name string, visit func(value) error) error {
	f, err := os.Open(t.path(name))
	if err != nil {
		return err
	}
	defer f.Close()
	samples, err := t.index(f)
	if err != nil {
		return err
	}
	for _, s := range samples {
		var fields []value
		for _, m := range s.members {
			v, err := t.decode(s.stem+"."+m.column, io.NewSectionReader(f, m.offset, m.size))
			if err != nil {
				return fmt.Errorf("%s.%s: %w", s.stem, m.column, err)
			}
			v.stored = storedFile{t.path(name), m.offset}
			if v.kind == blob && slices.Contains(encodedExtensions, extension("."+m.column)) {
				t.raw[m.column] = true
			}
			fields = append(fields, v.named(m.column))
		}
		// The tar file's whole path would tell the world of this machine.
		fields = append(fields, value{kind: text, name: "__key__", text: s.stem}, value{kind: text, name: "__url__", text: naming.Escape(name)})
		if err := visit(value{kind: record, items: fields}); err != nil {
			return fmt.Errorf("%s: %w", s.stem, err)
		}
	}
	return nil
}

// index finds the samples. A stem's members need not be neighbours, since tar
// takes a folder's files in any order.
func (t *tarReader) index(f *os.File) (samples []*sample, err error) {
	byStem := map[string]*sample{}
	for reader := tar.NewReader(f); t.ctx.Err() == nil; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return samples, nil
		}
		if err != nil {
			return nil, fmt.Errorf("it is neither a folder nor a whole, uncompressed tar file (%w); name a folder, or decompress or fetch the tar file again", err)
		}
		dir, base := path.Split(naming.Escape(header.Name))
		stem, column, _ := strings.Cut(base, ".")
		switch {
		case header.Typeflag == tar.TypeDir, header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case header.Typeflag == tar.TypeGNUSparse, header.PAXRecords["GNU.sparse.major"] != "", header.PAXRecords["GNU.sparse.size"] != "":
			return nil, fmt.Errorf("%s is a sparse file; make the tar file without `tar --sparse`", header.Name)
		case header.Typeflag == tar.TypeLink:
			return nil, fmt.Errorf("%s is a hard link; make the tar file with `tar --hard-dereference`", header.Name)
		case header.Typeflag != tar.TypeReg, stem == "", column == "", strings.HasPrefix(stem, "__"):
			t.leftOut[header.Name] = true
			continue
		}
		m := member{column: column, size: header.Size}
		m.offset, err = f.Seek(0, io.SeekCurrent)
		if err != nil {
			return nil, err
		}
		s := byStem[dir+stem]
		if s == nil {
			s = &sample{stem: dir + stem}
			byStem[s.stem], samples = s, append(samples, s)
		}
		if len(s.members) == maxColumns {
			return nil, fmt.Errorf("%s is over the limit of %d columns; give each row a stem of its own, up to the first dot", header.Name, maxColumns)
		}
		// As when it is unpacked, a later member replaces one of the same name.
		s.members = append(slices.DeleteFunc(s.members, func(old member) bool { return old.column == column }), m)
	}
	return nil, t.ctx.Err()
}

var encodedExtensions = strings.Fields("npy npz pth ten tb mp msg cbor gz bz2 xz lz4 zst zip")

// decode goes by a member's last extension.
func (t *tarReader) decode(name string, content *io.SectionReader) (value, error) {
	switch extension(name) {
	case "txt", "text", "transcript":
		whole, err := readText(content)
		return value{kind: text, text: whole}, err
	case "cls", "cls2", "index", "inx", "id":
		whole, err := readText(content)
		if err != nil {
			return value{}, err
		}
		number, err := strconv.ParseInt(strings.TrimSpace(whole), 10, 64)
		if err != nil {
			err = fmt.Errorf("%.40q is not the whole number that its extension calls for; name it .txt", whole)
		}
		return value{kind: integer, whole: number, text: strconv.FormatInt(number, 10)}, err
	case "json", "jsn":
		whole, err := readText(content)
		if err != nil {
			return value{}, err
		}
		return parseJSON(whole, false)
	}
	v := value{kind: blob, text: name, media: mediaOf(name), open: func() (*io.SectionReader, error) { return content, nil }}
	// WebDataset knows no PDFs.
	if v.media != "" && v.media != "Pdf" {
		v.kind = file
	}
	return v, nil
}

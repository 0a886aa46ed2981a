package hub

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/packed"
)

// input is rows that can be read twice: once for their types, and once to be written.
type input struct {
	splits []card.Split
	// rows gives each row of a split to visit, and adds its place to an error.
	rows    func(split card.Split, visit func(value) error) error
	classes []string
	// isOneClass is set if only a second folder is lacking for classes.
	isOneClass bool
	// surveyed is called between the two readings.
	surveyed func()
}

// packer packs one folder or tar file.
type packer struct {
	*Writer
	dir  string
	open []*os.File // for the row that is being written
}

func (p *packer) path(name string) string { return filepath.Join(p.dir, name) }

// Pack adds the rows of a folder of media or of tar files, or of one tar file.
func (w *Writer) Pack(location string, sidecars []string) error {
	p := &packer{Writer: w}
	defer p.closeFiles()
	in, err := p.input(location, sidecars)
	if err != nil {
		return err
	}
	return p.write(in)
}

func (p *packer) input(location string, sidecars []string) (in input, err error) {
	info, err := os.Stat(location)
	if err != nil {
		return in, pathError(location, err)
	}
	p.dir = location
	var names []string
	if info.IsDir() {
		names, err = p.list(info)
		if err != nil {
			return in, err
		}
	}
	tars := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return extension(name) != "tar" })
	switch isTar := !info.IsDir() || len(tars) > 0 && commonMedia(names) == ""; {
	case !isTar:
		in, err = p.folderInput(names, sidecars)
	case sidecars != nil:
		err = fmt.Errorf("each member of a tar file is a column already; leave out %v", setting.Sidecars)
	case info.IsDir():
		in, err = p.tarFolderInput(tars, slices.DeleteFunc(names, func(name string) bool { return extension(name) == "tar" }))
	case extension(location) == "zip":
		err = fmt.Errorf("%s is a zip file; unpack it, and give the folder", location)
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s is neither a folder nor a file; save the tar file first", location)
	default:
		p.dir = filepath.Dir(location)
		in = p.tarInput([]card.Split{{Name: card.Train, Files: []string{filepath.Base(location)}}})
	}
	return in, err
}

// pathError is for a path that the user gave, and that cannot be looked at.
func pathError(location string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("%s: %w; check the path", location, err)
}

// openFile opens a file until the end of the row.
func (p *packer) openFile(name string) (*io.SectionReader, error) {
	f, err := os.Open(p.path(name))
	if err != nil {
		return nil, err
	}
	p.open = append(p.open, f)
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(f, 0, info.Size()), nil
}

func (p *packer) closeFiles() {
	for _, f := range p.open {
		_ = f.Close()
	}
	p.open = p.open[:0]
}

// survey reads the rows for their types. room is how many columns they may have.
func (p *packer) survey(in input, room *int) (*shape, error) {
	top := new(shape)
	for _, split := range in.splits {
		err := in.rows(split, func(v value) error {
			p.closeFiles()
			return errors.Join(top.widen(v, room), p.ctx.Err())
		})
		if err != nil {
			return nil, err
		}
	}
	if top.items == nil {
		return nil, fmt.Errorf("%s holds no rows, and datasets refuses an empty dataset; check the path, and any metadata file", p.dir)
	}
	in.surveyed()
	for _, field := range top.items {
		field.classes = in.classes
	}
	return top, nil
}

func (p *packer) write(in input) error {
	room := maxColumns
	top, err := p.survey(in, &room)
	if err != nil {
		return err
	}
	l, features, err := layoutOf(top)
	if err != nil {
		return err
	}
	p.configs = []card.NewConfig{{Name: card.DefaultConfig, Features: features}}
	r, surveyed := make(row, len(l.schema.Columns())), top.feature()
	for _, split := range in.splits {
		err := p.writeSplit(split.Name, func() error {
			return in.rows(split, func(v value) error {
				defer p.closeFiles()
				if err := top.widen(v, &room); err != nil {
					return err
				}
				r.reset()
				if top.changed(l.schema.Root()) {
					return errChanged
				}
				if err := r.shred(l.schema.Root(), v, 0); err != nil {
					return err
				}
				return p.add(l, r)
			})
		})
		if err != nil {
			return err
		}
	}
	if top.feature() != surveyed {
		return errChanged
	}
	return nil
}

var errChanged = errors.New("it changed while it was being packed; try again")

// changed reports whether a value of the shape may no longer fit the node that it made.
func (s *shape) changed(n *parquet.Node) bool {
	switch s.stored() {
	case list:
		return n.Annotation != parquet.AsList || s.items[0].changed(n.Children[0].Children[0])
	case record:
		return !slices.EqualFunc(s.items, n.Children, func(s *shape, n *parquet.Node) bool { return !s.changed(n) })
	}
	return n.Type != scalars[s.stored()].node.Type
}

func layoutOf(top *shape) (l *layout, features card.Features, err error) {
	footer := `{"info":{"features":` + top.feature() + `}}`
	l = &layout{footer: map[string]string{packed.HuggingFaceKey: footer}}
	l.schema, err = parquet.NewSchema(top.node("").Children...)
	if err != nil {
		return nil, features, err
	}
	l.payloads, _ = filevalue.Find(l.schema) // a tar file may hold only text
	features, err = card.FooterFeatures(footer)
	return l, features, err
}

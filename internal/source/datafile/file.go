package datafile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/store"
)

// File is one open Parquet file of a source.
type File struct {
	*parquet.File
	Values *filevalue.Resolver
	Object store.Object
	// Location may hold credentials. Messages use Name.
	Location string
	// Deleted holds the rows that the table no longer has, and may be nil.
	Deleted *roaring64.Bitmap
	// Added names the columns that are partition values, and are not stored.
	Added []string
	// Card is what its dataset's card says of its columns. It is set before any use.
	Card card.Features

	env   *Env
	root  string
	rules func() celltext.Rules
	// noFooterKey is set if the file opened without the key that signed its footer.
	noFooterKey error
}

// Open reads the footer of an object, which the File then owns. References may
// stay inside the folder root without permission.
func (e *Env) Open(object store.Object, location, root string) (*File, error) {
	f := &File{Object: object, Location: location, env: e, root: root}
	var err error
	f.File, err = f.openFooter()
	if err != nil {
		_ = object.Close()
		return nil, err
	}
	if f.Encrypted() {
		e.encrypted.Store(true)
	}
	f.resolve()
	return f, nil
}

func (f *File) resolve() {
	f.rules = sync.OnceValue(func() celltext.Rules { return celltext.NewRules(f.File, f.Features()) })
	f.Values = filevalue.NewResolver(f.File, filevalue.Options{SelfRefs: f.env.dialect, NoVerify: f.env.Options.NoVerify, External: f.Reference})
}

// Project returns the file with other columns. The two share their Object.
func (f *File) Project(columns []parquet.Projection) (*File, error) {
	other := *f
	var err error
	other.File, err = f.File.Project(columns...)
	if err != nil {
		return nil, err
	}
	other.resolve()
	return &other, nil
}

// OpenInTable opens a file that the log of the table in the folder root names.
func (e *Env) OpenInTable(root, path string) (store.Object, error) {
	return e.Store.OpenInTable(e.policy, root, path)
}

func (f *File) keys(metadata []byte) ([][]byte, error) {
	candidates, err := f.env.Keys.Candidates(metadata, f.keyMaterial)
	if f.File == nil { // still opening, which takes only the footer's key
		f.noFooterKey = err
	}
	return candidates, err
}

// CheckFooterKey refuses a file that lacks its footer's key, unless that key only
// signs the footer. Then the other keys still open their columns.
func (f *File) CheckFooterKey() error {
	if f.noFooterKey == nil {
		return nil
	}
	if encryption, _ := f.Encryption(); len(encryption.ColumnKeys) < len(f.Schema().Columns()) {
		return fmt.Errorf("%s: it is encrypted: %w", f.Name(), f.noFooterKey)
	}
	f.env.NotifyOnce("signature", fmt.Sprintf("%s: its footer's signature was not checked: %v", f.Name(), f.noFooterKey))
	return nil
}

// Close releases the file's descriptor.
func (f *File) Close() error { return f.Object.Close() }

func (f *File) keyMaterial() ([]byte, error) {
	const limit = 16 << 20
	object, err := f.env.Store.Open(store.Sibling(f.Location, "_KEY_MATERIAL_FOR_"+store.Base(f.Location)+".json"))
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(io.NewSectionReader(object, 0, min(object.Info().Size, limit)))
}

// Reference opens the target of one of the file's external references, if that
// is allowed. The user hears once which flag would allow it.
func (f *File) Reference(reference string, isPath bool) (filevalue.Target, error) {
	object, err := f.env.Store.Reference(f.env.policy, f.root, f.Location, reference, isPath)
	if err == nil {
		info := object.Info()
		return filevalue.Target{Data: object, Size: info.Size, ETag: info.ETag, Version: info.Version}, nil
	}
	forbidden, isForbidden := errors.AsType[*store.ForbiddenError](err)
	if f.Encrypted() {
		// The reference is as secret as a name, and errors go to a log.
		switch {
		case isForbidden:
			err, forbidden = fmt.Errorf("its external reference leads outside the source's folder; see %v", setting.AllowExternal), &store.ForbiddenError{Prefix: "PREFIX"}
		case errors.Is(err, fs.ErrNotExist):
			err = fmt.Errorf("the target of its external reference does not exist; restore it, or see %v", setting.MapExternal)
		default:
			err = errors.New("the target of its external reference cannot be read")
		}
	}
	if isForbidden {
		f.env.NotifyOnce("external", fmt.Sprintf("%s refers to files outside its folder, which are not read; if you trust it, "+
			"pass %v %s (and %v if the files have moved)", f.Name(), setting.AllowExternal, forbidden.Prefix, setting.MapExternal.To("FROM=TO")))
	}
	return filevalue.Target{}, err
}

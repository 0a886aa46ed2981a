package datafile

import (
	"encoding/binary"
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

	opener *Opener
	root   string
	rules  func() celltext.Rules
	// noFooterKey is set if the file opened without the key that signed its footer.
	noFooterKey error
}

func (f *File) resolve() {
	f.rules = sync.OnceValue(func() celltext.Rules { return celltext.NewRules(f.File, f.Features()) })
	f.Values = filevalue.NewResolver(f.File, filevalue.Options{SelfRefs: f.opener.dialect, NoVerify: f.opener.noVerify, External: f.Reference})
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

func (f *File) keys(metadata []byte) ([][]byte, error) {
	candidates, err := f.opener.Keys.Candidates(metadata, f.keyMaterial)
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
	f.opener.NotifyOnce("signature", fmt.Sprintf("%s: its footer's signature was not checked: %v", f.Name(), f.noFooterKey))
	return nil
}

// FooterSize is the number of bytes that the footer is stored in.
func (f *File) FooterSize() (int64, error) {
	var ending [8]byte
	if n, err := f.Object.ReadAt(ending[:], f.Object.Info().Size-int64(len(ending))); n < len(ending) {
		return 0, err
	}
	return int64(binary.LittleEndian.Uint32(ending[:])), nil
}

// Close releases the file's descriptor.
func (f *File) Close() error { return f.Object.Close() }

func (f *File) keyMaterial() ([]byte, error) {
	const limit = 16 << 20
	object, err := f.opener.Store.Open(store.Sibling(f.Location, "_KEY_MATERIAL_FOR_"+store.Base(f.Location)+".json"))
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(io.NewSectionReader(object, 0, min(object.Info().Size, limit)))
}

// Reference opens the target of one of the file's external references, if that
// is allowed. The user hears once which setting would allow it.
func (f *File) Reference(reference string, isPath bool) (filevalue.Target, error) {
	object, err := f.opener.Store.Reference(f.opener.policy, f.root, f.Location, reference, isPath)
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
		f.opener.NotifyOnce("external", fmt.Sprintf("%s refers to files outside its folder, which are not read; if you trust it, "+
			"pass %v %s (and %v if the files have moved)", f.Name(), setting.AllowExternal, forbidden.Prefix, setting.MapExternal.To("FROM=TO")))
	}
	return filevalue.Target{}, err
}

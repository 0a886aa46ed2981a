package filevalue

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"sync"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
)

// Options configures a Resolver.
type Options struct {
	// SelfRefs overrides the detection of the file's dialect.
	SelfRefs Dialect
	// NoVerify skips checksums.
	NoVerify bool
	// External opens the target of an external reference, which is a URI or, if
	// isPath is set, a Hugging Face path. A table may come from anyone, so it
	// must decide what may be read. If it is nil, no reference is followed.
	External func(reference string, isPath bool) (Target, error)
}

// Target is the file that an external reference points to.
type Target struct {
	Data    io.ReaderAt // the whole file
	Size    int64       // of the whole file
	ETag    string      // if there is one, it is compared with an ETAG checksum
	Version string      // differs whenever the bytes may, so that they are checked again
}

// Resolver resolves the values of one file. It is safe for concurrent use.
type Resolver struct {
	file    *parquet.File
	options Options
	cache   *cache.Cache // the file's
	seed    maphash.Seed
	owner   uint64 // of the bytes of lists in the cache

	detection sync.Mutex
	dialect   Dialect
	undecided error
}

// NewResolver returns a resolver for a file. Its cursors share the file's cache.
func NewResolver(file *parquet.File, options Options) *Resolver {
	r := &Resolver{
		file: file, options: options, cache: file.Cache().Cache(), seed: maphash.MakeSeed(), owner: cache.NewOwner(),
		dialect: options.SelfRefs,
	}
	if r.dialect == Detect && (file.Encrypted() || file.HasDigests()) {
		r.dialect = Inherited
	}
	return r
}

// wrap adds the row to an error that starts with the file's name.
func (r *Resolver) wrap(row int64, err error) error { return fmt.Errorf("row %d of %w", row, err) }

// Content is the bytes of a value. It is safe for concurrent use.
type Content struct {
	resolver *Resolver
	data     io.ReaderAt
	size     int64
	row      int64
	// checksum is what the bytes must match before any is given out, and passed
	// is where the cache remembers that they did.
	checksum string
	passed   cache.Key
	// external is set if errors of data do not name the Parquet file.
	external bool
}

// Open finds a value's bytes and their length. It reads no more of them than
// that takes, so a damaged value may open, and fail when it is read.
func (c *Cursor) Open(v Value) (*Content, error) {
	if v.Err != nil {
		return nil, v.Err
	}
	r := c.resolver
	content := &Content{resolver: r, row: v.Row, checksum: v.Checksum, external: v.Placement == External}
	var version string
	var err error
	switch {
	case v.Placement == External:
		version, err = r.openExternal(v, content)
	case c.column.IsByteList():
		var data []byte
		data, err = c.listBytes(v)
		content.data, content.size = bytes.NewReader(data), int64(len(data))
	default:
		var blob parquet.Blob
		blob, err = c.openStored(v)
		content.data, content.size = blob, blob.Size()
		if blob.Checked() {
			content.checksum = ""
		}
	}
	if err != nil {
		return nil, content.wrap(err)
	}
	if r.options.NoVerify || !checksum.Known(content.checksum) {
		content.checksum = ""
	}
	if content.checksum != "" {
		// Another version of an external file is another key, and so is checked again.
		owner := maphash.String(r.seed, version) | 1<<63
		content.passed = c.cacheKey(owner, v)
	}
	// Nobody reads an empty file, so this is the only chance to refuse it.
	if content.size == 0 {
		err = content.check()
	}
	if err != nil {
		return nil, err
	}
	return content, nil
}

func (c *Cursor) cacheKey(owner uint64, v Value) cache.Key {
	return cache.Key{Owner: owner, A: v.Row, B: int64(c.column.Node.Index())<<32 | int64(v.Entry)}
}

func (c *Cursor) openStored(v Value) (parquet.Blob, error) {
	if v.Placement == Inline {
		return c.cursors[inlineField].Blob(v.Row, v.Entry)
	}
	chunk, err := c.resolver.inheritedFrom(c.column, v.Row)
	if err != nil {
		return parquet.Blob{}, err
	}
	if chunk == nil {
		return c.resolver.file.Range(v.Offset, v.Size)
	}
	return chunk.SelfReference(v.Offset, v.Size, parquet.UnknownSize)
}

func (r *Resolver) openExternal(v Value, content *Content) (version string, err error) {
	if r.options.External == nil {
		return "", errors.New("the value is an external reference, and none may be followed")
	}
	target, err := r.options.External(cmp.Or(v.URI, v.Path), v.URI == "")
	if err != nil {
		return "", err
	}
	content.size = v.Size
	if v.Size == ToEnd {
		content.size = target.Size
	}
	if content.size > target.Size-v.Offset {
		return "", corrupt.Errorf("the value is %d bytes at offset %d of an external file that has only %d; restore that file",
			content.size, v.Offset, target.Size)
	}
	content.data = io.NewSectionReader(target.Data, v.Offset, content.size)
	if !r.options.NoVerify {
		err = checksum.VerifyETag(target.ETag, v.Checksum)
	}
	return target.Version, err
}

func (c *Content) wrap(err error) error {
	if c.external {
		err = fmt.Errorf("%s: %w", c.resolver.file.Name(), err)
	}
	return c.resolver.wrap(c.row, err)
}

// Size returns the exact length.
func (c *Content) Size() int64 { return c.size }

// StoredAt returns where the bytes start in the Parquet file, if they lie there as
// they are: in one piece, and neither compressed nor encrypted.
func (c *Content) StoredAt() (offset int64, ok bool) {
	if blob, isStored := c.data.(parquet.Blob); isStored {
		return blob.StoredAt()
	}
	return 0, false
}

func (c *Content) check() error {
	if c.checksum == "" {
		return nil
	}
	_, err := cache.Load(c.resolver.cache, c.passed, func() (struct{}, int64, error) {
		return struct{}{}, 0, c.Verify(c.checksum)
	})
	return err
}

// Verify reads all of the content, and compares it with a checksum unless that
// is empty or of an unknown algorithm.
func (c *Content) Verify(sum string) error {
	err := checksum.Verify(c.data, c.size, sum)
	switch {
	case errors.Is(err, checksum.ErrMismatch) && !c.external:
		return c.wrap(fmt.Errorf("%s: %w", c.resolver.file.Name(), err))
	case err != nil:
		return c.wrap(err)
	}
	return nil
}

// ReadAt implements io.ReaderAt. Unless a tag or frame checksums cover the bytes
// that are read, the first call checks the whole value against its checksum.
func (c *Content) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	n, err := c.data.ReadAt(p, offset)
	switch atEnd := errors.Is(err, io.EOF); {
	case err == nil, atEnd && offset+int64(n) >= c.size:
		return n, err
	case atEnd:
		err = io.ErrUnexpectedEOF
	}
	return 0, c.wrap(err)
}

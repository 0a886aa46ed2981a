// Package lake is what Delta and Iceberg tables have in common. A log says which
// data files make up a version, which of their rows are deleted, and what their
// columns are called now. Packages delta and iceberg each read their own log into
// a Table, and open no data file to do so.
package lake

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/task"
)

// Limits on a log.
const (
	MaxLogFile   = 1 << 30  // bytes in one of its files, decompressed
	MaxFiles     = 10 << 20 // data and delete files in one version
	MaxPath      = 4 << 10
	MaxPathBytes = 2 << 30 // in all the paths of one version
	MaxDeleted   = 1 << 28 // rows in one deletion vector or delete file
)

// ErrTooManyFiles is the error for a version that is past MaxFiles.
var ErrTooManyFiles = fmt.Errorf("the table is %w of %d files", corrupt.ErrOverLimit, MaxFiles)

// Table is one version of a table.
type Table struct {
	Fields []Field
	Files  []*File
	// Fingerprint differs whenever the Fields do. It may be "", as may a file's.
	Fingerprint string
	// Version is as the option Snapshot takes it, or "" for a table that has none yet.
	Version string
	// Versions lists those that can be shown, oldest first.
	Versions func() ([]Version, error)
	// Timeline says from when each was the current one, oldest first. It is nil if Versions does.
	Timeline []Version
}

// Version is an entry of a table's history. Its JSON is part of the output of
// `inspect`, which is promised for good.
type Version struct {
	ID        string    `json:"id"`
	Time      time.Time `json:"time,omitzero"`
	Operation string    `json:"operation,omitempty"`
	Refs      []string  `json:"refs,omitempty"` // branches and tags

	// Only `log` shows these.
	Message string `json:"-"`
	Counts  `json:"-"`
}

// Counts is what is known of the size of a version, and of how it differs from the one before.
type Counts struct {
	Rows          *int64 `json:"rows,omitempty"`
	AddedRows     *int64 `json:"added_rows,omitempty"`
	RemovedRows   *int64 `json:"removed_rows,omitempty"`
	AddedShards   *int64 `json:"added_shards,omitempty"`
	RemovedShards *int64 `json:"removed_shards,omitempty"`
	Bytes         *int64 `json:"bytes,omitempty"`
	// KeptBytes is what a local table's history holds for this version alone.
	KeptBytes *int64 `json:"kept_bytes,omitempty"`
}

// File is a live data file.
type File struct {
	// Path is as Folder.Open takes it.
	Path    string
	ModTime time.Time
	// Size and Rows are what the log says, or Unknown.
	Size, Rows int64
	Partition  []Partition
	// Fingerprint differs whenever the table has other rows or columns of the same file.
	Fingerprint string
	// Deleted finds the rows that the table no longer has. It may be nil.
	Deleted func(stored *parquet.File) (*roaring64.Bitmap, error)
}

// Unknown stands for a number that a log does not give.
const Unknown = -1

// Partition is the value that a column has in every row of a file.
type Partition struct {
	Column string
	Value  Value
	// Overrides is set if the value counts even where the file stores the column.
	Overrides bool
}

// Folder reaches the files of one table. A path is slash-separated, not escaped,
// and starts with "./" if it is below the folder.
type Folder interface {
	// Names lists the files in a folder below this one.
	Names(path string) ([]string, error)
	// Open refuses what lies outside the folder, unless the user has allowed it.
	Open(path string) (store.Object, error)
	// OpenParquet is Open for a checkpoint or a delete file.
	OpenParquet(path string) (*parquet.File, store.Object, error)
	// Notify tells the user something about the table.
	Notify(message string)
}

// ReadFile reads one whole file of a log.
func ReadFile(folder Folder, path string) ([]byte, error) {
	object, err := folder.Open(path)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return ReadRange(object, 0, object.Info().Size)
}

// ReadRange reads the bytes to which a log points.
func ReadRange(object store.Object, offset, size int64) ([]byte, error) {
	switch info := object.Info(); {
	case offset < 0 || size < 0 || size > info.Size-offset:
		return nil, Damaged(info.Location, fmt.Errorf("the log points to %d bytes at offset %d, but it has only %d", size, offset, info.Size))
	case size > MaxLogFile:
		return nil, corrupt.Errorf("%s: it is over the limit of %d bytes for a file of a table's log", info.Location, MaxLogFile)
	}
	data := make([]byte, size)
	object.WillRead(offset, size)
	_, err := io.ReadFull(io.NewSectionReader(object, offset, size), data)
	return data, err
}

// ReadFiles passes files to use in order, and reads several at a time for the
// sake of remote ones.
func ReadFiles(folder Folder, paths []string, use func(i int, data []byte) error) error {
	const batch = 8
	for first := 0; first < len(paths); first += batch {
		var data [batch][]byte
		var errs [batch]error
		var group task.Group
		count := min(batch, len(paths)-first)
		for i := range count {
			group.Go(func() error {
				data[i], errs[i] = ReadFile(folder, paths[first+i])
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for i := range count {
			if errs[i] == nil {
				errs[i] = use(first+i, data[i])
			}
			if errs[i] != nil {
				return errs[i]
			}
		}
	}
	return nil
}

// Damaged is the error for a file of a table that cannot be believed.
func Damaged(name string, cause error) error {
	name = strings.TrimPrefix(name, "./")
	if errors.Is(cause, corrupt.ErrOverLimit) { // it may be whole, and then a new copy would not help
		return corrupt.Errorf("%s: %w", name, cause)
	}
	return corrupt.Errorf("%s is damaged or cut short: %w; restore it, or copy the table again", name, cause)
}

// Unsupported is the error for a valid table that needs something we lack. It
// matches errors.ErrUnsupported.
func Unsupported(format string, args ...any) error { return unsupported(fmt.Sprintf(format, args...)) }

type unsupported string

func (u unsupported) Error() string {
	return string(u) + ", which parquetfs does not support; export the table to plain Parquet with its own engine"
}

func (unsupported) Unwrap() error { return errors.ErrUnsupported }

// CheckFile holds the nth file of a version to the limits.
func CheckFile(path string, nth int) error {
	switch {
	case path == "":
		return errors.New("a file's path is empty")
	case len(path) > MaxPath:
		return fmt.Errorf("a file's path has %d bytes, which is %w of %d", len(path), corrupt.ErrOverLimit, MaxPath)
	case nth >= MaxFiles:
		return ErrTooManyFiles
	}
	return nil
}

// PathBytes is the length of all a version's paths. They are held in memory, and a small
// log can expand to millions of long ones.
type PathBytes int64

// Add counts a path, and holds the sum to its limit.
func (n *PathBytes) Add(path string) error {
	*n += PathBytes(len(path))
	if *n > MaxPathBytes {
		return fmt.Errorf("the paths of the table's files are %w of %d GiB in all", corrupt.ErrOverLimit, MaxPathBytes>>30)
	}
	return nil
}

// Time reads a log's milliseconds. It is zero for a number that is no likely date.
func Time(milliseconds int64) time.Time {
	if t := time.UnixMilli(milliseconds).UTC(); milliseconds > 0 && t.Year() <= 9999 {
		return t
	}
	return time.Time{}
}

var (
	localURI = lazily(`^file:(//localhost|//)?/`)
	hadoopS3 = lazily(`^s3[an]://`)
)

// Respell gives an absolute path of a log the one spelling that the store knows.
func Respell(path string) string {
	return hadoopS3().ReplaceAllString(localURI().ReplaceAllString(path, "/"), "s3://")
}

// lazily compiles a pattern when it is first used, and not whenever the program starts.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

package publish

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
)

// A dataset's card ends with a seal: a digest of the rest of it, and of the names
// and lengths of the other files. It tells an output that nobody has touched,
// which may be replaced, from a download or from someone's work.
var sealLine = regexp.MustCompile(`(?m)^<!-- parquetfs [0-9a-f]{16} -->\r?\n`)

var errNotSealed = setting.Errorf("%w and holds more than an unchanged output of %v, so even %v does not replace it; choose another folder", fs.ErrExist, setting.Format.To("hub"), setting.Force)

// DatasetOutput is an Output of shards and a card. The shards are named only at the
// end, when it is known how many there are.
type DatasetOutput struct {
	*Output
	shards []*os.File
}

// NewDatasetOutput is NewOutput for a dataset.
func NewDatasetOutput(s *store.Store, location string, force bool) (*DatasetOutput, error) {
	out, err := newOutput(s, location, dataset, force)
	return &DatasetOutput{Output: out}, err
}

// Create starts a shard, which the caller syncs and closes.
func (d *DatasetOutput) Create() (*os.File, error) {
	perm := os.FileMode(0o666)
	if d.local == nil {
		perm = 0o600 // it is only uploaded
	}
	f, err := os.OpenFile(filepath.Join(d.committer.DraftDir(true), newDraftName()), os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err == nil {
		d.shards = append(d.shards, f)
		d.all = append(d.all, &draft{of: d.Drafts, path: f.Name()})
	}
	return f, err
}

// Publish names the shards, in the order that they were created, and puts them
// and the card in place, durably and all at once.
func (d *DatasetOutput) Publish(ctx context.Context, names []string, text []byte) error {
	defer d.Abort()
	sizes := map[string]int64{}
	for i, shard := range d.shards {
		info, err := os.Stat(shard.Name())
		if err != nil {
			return d.failure(err)
		}
		sizes[names[i]] = info.Size()
		d.change.Files = append(d.change.Files, NewFile{Draft: info.Name(), Name: names[i]})
	}
	f, err := d.Create()
	if err != nil {
		return d.failure(err)
	}
	_, err = f.Write(seal(text, sizes))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return d.failure(err)
	}
	d.change.Files = append(d.change.Files, NewFile{Draft: filepath.Base(f.Name()), Name: card.Name})
	return d.Output.Publish(ctx)
}

// Abort is Output.Abort.
func (d *DatasetOutput) Abort() {
	for _, shard := range d.shards {
		_ = shard.Close()
	}
	d.Output.Abort()
}

// IsScratch reports whether a folder is one that Scratch lists.
func (d *DatasetOutput) IsScratch(folder fs.FileInfo) bool {
	return slices.ContainsFunc(d.Scratch(), func(path string) bool {
		scratch, err := os.Stat(path)
		return err == nil && os.SameFile(folder, scratch)
	})
}

// seal returns a card with the seal that it has beside files of these lengths.
func seal(text []byte, sizes map[string]int64) []byte {
	text = sealLine.ReplaceAll(text, nil)
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	digest := sha256.New()
	digest.Write(text)
	names := slices.Collect(maps.Keys(sizes))
	names = append(names, foldersAbove(names)...)
	// As a walk finds them: the top first, and each folder before what it holds.
	slices.SortFunc(names, func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })
	for _, name := range names {
		if size, isFile := sizes[name]; isFile {
			fmt.Fprintf(digest, "%q %v\n%d\n", name, fs.FileMode(0), size)
		} else {
			fmt.Fprintf(digest, "%q %v\n", name, fs.ModeDir)
		}
	}
	return fmt.Appendf(text, "<!-- parquetfs %x -->\n", digest.Sum(nil)[:8])
}

func hasSeal(readme io.Reader, sizes map[string]int64) bool {
	text, err := io.ReadAll(io.LimitReader(readme, card.MaxSize))
	delete(sizes, card.Name)
	return err == nil && bytes.Equal(seal(text, sizes), text)
}

func isSealed(folder string) bool {
	sizes := map[string]int64{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			sizes[name], err = info.Size(), store.CheckRegular(info)
		}
		return err
	})
	if err != nil {
		return false
	}
	readme, err := os.Open(filepath.Join(folder, card.Name))
	if err != nil {
		return false
	}
	defer readme.Close()
	return hasSeal(readme, sizes)
}

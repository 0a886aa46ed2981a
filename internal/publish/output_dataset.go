package publish

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

const cardName = "README.md"

// A dataset's card ends with a seal: a digest of the rest of it, and of the names
// and lengths of the other files. It tells an output that nobody has touched,
// which may be replaced, from a download or from someone's work.
var sealLine = regexp.MustCompile(`(?m)^<!-- parquetfs [0-9a-f]{16} -->\r?\n`)

// DatasetOutput is a folder of shards and a card while it is being written.
// Nothing shows at its location until Publish.
type DatasetOutput struct {
	location string
	force    bool
	path     string // with no link in it
	scratch  string // the hidden folder that becomes path
	shards   []*os.File
}

// NewDatasetOutput starts an output. The error for a location that is taken matches
// fs.ErrExist, here and again in Publish.
func NewDatasetOutput(location string, force bool) (d *DatasetOutput, err error) {
	if store.IsRemote(location) {
		return nil, store.Failure(location, errors.New("the hub format is written to a local folder; name one, and upload that"))
	}
	d = &DatasetOutput{location: location, force: force}
	if d.path, _, err = outputPath(location); err == nil {
		err = d.checkFolder()
	}
	if err == nil {
		d.scratch = filepath.Join(filepath.Dir(d.path), DraftPrefix+rand.Text())
		err = os.Mkdir(d.scratch, 0o777)
	}
	if err != nil {
		return nil, store.Failure(location, store.WithoutPath(err))
	}
	return d, nil
}

// Create starts a shard, which the caller syncs and closes.
func (d *DatasetOutput) Create() (*os.File, error) {
	f, err := os.Create(filepath.Join(d.scratch, DraftPrefix+rand.Text()))
	if err == nil {
		d.shards = append(d.shards, f)
	}
	return f, err
}

// Publish names the shards, in the order that they were created, and puts them
// and the card in place, durably and all at once.
func (d *DatasetOutput) Publish(ctx context.Context, names []string, card []byte) error {
	defer d.Abort()
	err := d.complete(names, card)
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = d.swap()
	}
	if err != nil {
		return store.Failure(d.location, store.WithoutPath(err))
	}
	return nil
}

func (d *DatasetOutput) complete(names []string, card []byte) error {
	for i, shard := range d.shards {
		to := filepath.Join(d.scratch, names[i])
		if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
			return err
		}
		if err := sys.RenameNoReplace(shard.Name(), to); err != nil {
			return err
		}
	}
	if card = sealLine.ReplaceAll(card, nil); !bytes.HasSuffix(card, []byte("\n")) {
		card = append(card, '\n')
	}
	sealed, err := seal(d.scratch, card)
	if err != nil {
		return err
	}
	f, err := os.Create(filepath.Join(d.scratch, cardName))
	if err != nil {
		return err
	}
	_, err = f.Write(sealed)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return filepath.WalkDir(d.scratch, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = jobDisk{}.Sync(path)
		}
		return err
	})
}

// seal returns the card with the seal that it has in a folder.
func seal(folder string, card []byte) ([]byte, error) {
	digest := sha256.New()
	digest.Write(card)
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == cardName {
			return err
		}
		fmt.Fprintf(digest, "%q %v\n", name, entry.Type())
		info, err := entry.Info()
		if err == nil && !entry.IsDir() {
			fmt.Fprintln(digest, info.Size())
		}
		return err
	})
	return fmt.Appendf(bytes.Clone(card), "<!-- parquetfs %x -->\n", digest.Sum(nil)[:8]), err
}

func isSealed(folder string) bool {
	path := filepath.Join(folder, cardName)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 64<<20 {
		return false
	}
	card, err := os.ReadFile(path)
	if err != nil || !sealLine.Match(card) {
		return false
	}
	sealed, err := seal(folder, sealLine.ReplaceAll(card, nil))
	return err == nil && bytes.Equal(sealed, card)
}

// checkFolder fails for a folder that may not be replaced.
func (d *DatasetOutput) checkFolder() error {
	entries, err := os.ReadDir(d.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("%w, and the hub format needs a folder; remove it or choose another name", fs.ErrExist)
	case err != nil, len(entries) == 0:
		return err
	case !isSealed(d.path):
		return fmt.Errorf("%w and holds more than an unchanged output of --format hub, so even --force does not replace it; choose another folder", fs.ErrExist)
	case !d.force:
		return errTaken
	}
	return nil
}

func (d *DatasetOutput) swap() error {
	if err := d.checkFolder(); err != nil {
		return err
	}
	return publishFolder(d.scratch, d.path)
}

// Abort removes the draft. After Publish it does nothing.
func (d *DatasetOutput) Abort() {
	for _, shard := range d.shards {
		_ = shard.Close()
	}
	_ = os.RemoveAll(d.scratch)
}

// IsScratch reports whether a folder is the one that holds the draft, which a walk
// over the output's own folder must skip.
func (d *DatasetOutput) IsScratch(folder fs.FileInfo) bool {
	scratch, err := os.Stat(d.scratch)
	return err == nil && os.SameFile(folder, scratch)
}

package catalog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Membership is a shard's place in a Hugging Face dataset.
type Membership struct {
	// Dataset is nil if no card covers the shard.
	Dataset *card.Dataset
	// Root is the folder of the card, and Name the shard's slash-separated path in it.
	Root, Name string
}

// Membership finds the nearest card that has the shard in one of its splits.
func (s *Shard) Membership() (Membership, error) {
	if s.cards == nil {
		return Membership{}, nil
	}
	return s.cards.find(s.Location, s.depth)
}

// LoadDataset reads the description that is in a folder. It is nil if there is none.
func LoadDataset(s *store.Store, folder string) (*card.Dataset, error) {
	d, err := card.Load(func(name string) ([]byte, error) {
		object, err := s.Open(store.Join(folder, name))
		// S3 says 403 for a key that does not exist, to a caller who may not list.
		if errors.Is(err, store.ErrIsDir) || errors.Is(err, fs.ErrPermission) && isInBucket(folder) {
			return nil, fs.ErrNotExist
		}
		if err != nil {
			return nil, err
		}
		defer object.Close()
		return io.ReadAll(io.NewSectionReader(object, 0, min(object.Info().Size, card.MaxSize+1)))
	})
	return d, inFolder(folder, err)
}

func isInBucket(location string) bool { return store.Scheme(location) == "s3" }

// inFolder makes an error of package card name its file in full.
func inFolder(folder string, err error) error {
	if invalid, ok := errors.AsType[*card.InvalidError](err); ok {
		return &card.InvalidError{File: store.Display(store.Join(folder, invalid.File)), HasClasses: invalid.HasClasses, Err: invalid.Err}
	}
	return err
}

// cardFeatures returns what a card says of the shard's columns. One that cannot be
// understood stops a reader only if it may name classes.
func (s *Shard) cardFeatures() (card.Features, error) {
	m, err := s.Membership()
	if invalid, ok := errors.AsType[*card.InvalidError](err); ok && !invalid.HasClasses {
		return card.Features{}, nil
	}
	return m.Dataset.Features(m.Name), err
}

// describe gives a newly opened file what its card says.
func (s *Shard) describe(file *datafile.File) (err error) {
	// Asking a server takes several requests, and a packed table is no dataset.
	if store.IsRemote(s.Location) && schema.HasTreeColumns(file.Schema()) {
		return nil
	}
	file.Card, err = s.cardFeatures()
	return err
}

// cardAdaptation differs whenever describe may give something else.
func (s *Shard) cardAdaptation() string {
	features, err := s.cardFeatures()
	if err != nil {
		return " " + err.Error()
	}
	if features.Columns() == nil {
		return ""
	}
	return fmt.Sprintf(" %016x", xxhash.Sum64String(features.String()))
}

// cardFinder reads each folder's description once, when it is first needed.
type cardFinder struct {
	store   *store.Store
	folders sync.Map // of *cardFolder, by location
}

type cardFolder struct {
	dataset func() (*card.Dataset, error)
	// configs sorts all the folder's shards.
	configs func() ([]card.Config, error)
}

func (f *cardFinder) folder(location string) *cardFolder {
	folder := &cardFolder{dataset: sync.OnceValues(func() (*card.Dataset, error) { return LoadDataset(f.store, location) })}
	folder.configs = sync.OnceValues(func() ([]card.Config, error) {
		listed, err := f.store.List(location)
		if err != nil {
			return nil, err
		}
		var names []string
		for _, file := range listed {
			names = append(names, file.Path)
		}
		d, _ := folder.dataset() // it has been read
		return d.Configs(names)
	})
	known, _ := f.folders.LoadOrStore(location, folder)
	return known.(*cardFolder)
}

// readAll reads now every description that find may need for a folder's files.
func (f *cardFinder) readAll(folder string, files []store.Listed) {
	seen := map[string]bool{}
	for _, file := range files {
		dir := path.Dir(file.Path)
		if seen[dir] {
			continue
		}
		seen[dir] = true
		for _, m := range placesForCard(store.Join(folder, file.Path), strings.Count(file.Path, "/")) {
			_, _ = f.folder(m.Root).dataset() // find reports a fault, if it gets there
		}
	}
}

// find takes a shard that is depth folders below the source.
func (f *cardFinder) find(location string, depth int) (Membership, error) {
	for _, m := range placesForCard(location, depth) {
		folder := f.folder(m.Root)
		d, err := folder.dataset()
		isAbove := strings.Count(m.Name, "/") > depth
		if isAbove && errors.Is(err, fs.ErrPermission) || err == nil && d.IsBlank() {
			continue
		}
		if err != nil {
			return Membership{}, err
		}
		configs, err := d.Configs([]string{m.Name})
		err = inFolder(m.Root, err)
		// Where only names tell the splits, the other files' may leave this one out.
		if !d.HasConfigs() && !card.IsShardName(m.Name) {
			configs, err = folder.configs()
		}
		if err != nil {
			return Membership{}, err
		}
		if slices.ContainsFunc(configs, func(c card.Config) bool { return c.Has(m.Name) }) {
			m.Dataset = d
			return m, nil
		}
	}
	return Membership{}, nil
}

// placesForCard lists the folders in which a shard's card may be, from the nearest.
func placesForCard(location string, depth int) (places []Membership) {
	const levelsAbove = 3 // as in REPOSITORY/data/CONFIG/SPLIT/SHARD
	if p, err := store.ParseHub(location); err == nil {
		name := p.Path
		p.Path = ""
		return []Membership{{Root: p.URI(), Name: name}}
	}
	isRemote := store.IsRemote(location)
	if isRemote && !isInBucket(location) { // a web server cannot be looked around
		return nil
	}
	for _, spelling := range store.Spellings(location) {
		root, name := store.Sibling(spelling, ""), store.Base(spelling)
		for level := 0; level <= depth+levelsAbove; level++ {
			// A bucket may have thousands of folders, and each takes requests.
			if !isRemote || level >= depth || strings.HasPrefix(name, "data/") {
				places = append(places, Membership{Root: root, Name: name})
			}
			if store.Parent(root) == root {
				break
			}
			root, name = store.Parent(root), path.Join(store.Base(root), name)
		}
	}
	return places
}

package catalog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog/rest"
	"github.com/parquetfs/parquetfs/internal/store"
)

var (
	hubCachePath = regexp.MustCompile(`/(datasets|models|spaces)--[^/]+/(blobs|snapshots)(/|$)`)
	uuid         = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

func enclosingLake(s *store.Store, location string) store.Lake {
	for _, spelling := range store.Spellings(location) {
		if found := s.EnclosingLake(spelling); found.Format != "" {
			return found
		}
	}
	return store.Lake{}
}

// noteEnclosing says, once, that a source is a part of a lake. Asking a server
// takes several requests, so that is done only if the source's first file is named
// as all the formats name theirs.
func (l *lister) noteEnclosing(source, file string) {
	folder := store.Sibling(source, "")
	if l.examined[folder] || store.IsRemote(source) && !uuid.MatchString(file) {
		return
	}
	l.examined[folder] = true
	found := enclosingLake(l.env.Store, source)
	if found.Format == "" {
		return
	}
	wayOut := "to see the table, give its folder as the source"
	if found.Format != store.Delta && found.Format != store.Iceberg {
		wayOut = "only its own engine can show the table"
	}
	l.noticef("warning: %s is inside the %s table %s, and is read without its log, so replaced and deleted rows may show; %s",
		store.Display(source), found.Format, store.Display(found.Path), wayOut)
}

func isInHubCache(location string) bool {
	return filepath.IsAbs(location) && hubCachePath.MatchString(filepath.ToSlash(location))
}

// CheckUnshared says why a file or folder must not be changed: a lake's log or a
// Hugging Face cache counts on its bytes.
func CheckUnshared(s *store.Store, location string) error {
	if rest.IsTable(location) {
		return sharedError{fmt.Errorf("%s cannot be changed: %s", store.Display(location), icebergIsReadOnly)}
	}
	if slices.ContainsFunc(store.Spellings(location), isInHubCache) {
		return sharedError{fmt.Errorf("%s is in a Hugging Face cache, where other revisions share its bytes, so it is not changed; "+
			"work on a copy outside the cache, such as `cp -rL` or `hf download --local-dir` makes", location)}
	}
	if found := enclosingLake(s, location); found.Format != "" {
		return lakeIsReadOnly(store.Display(location)+" is inside", found.Format, found.Path)
	}
	return nil
}

// CheckUnshared is the same for all that a catalog of one folder shows.
func (c *Catalog) CheckUnshared(s *store.Store) error {
	if t := c.Delta(); t != nil {
		if err := t.Delta.CheckWritable(); err != nil {
			return fmt.Errorf("the Delta table %s cannot be edited: %w", store.Display(t.Location), err)
		}
		return nil
	}
	if len(c.Lakes) > 0 {
		return lakeIsReadOnly("this folder cannot be edited, since it is or holds", c.Lakes[0].Format, c.Lakes[0].Location)
	}
	for _, shard := range c.Shards() {
		if info, err := os.Lstat(shard.Location); err == nil && info.Mode().Type() == os.ModeSymlink {
			if err := CheckUnshared(s, shard.Location); err != nil {
				return err
			}
		}
	}
	return nil
}

// ErrShared matches the refusal to change a file that others count on.
var ErrShared = errors.New("it is shared")

type sharedError struct{ error }

func (sharedError) Is(target error) bool { return target == ErrShared }

const icebergIsReadOnly = "Iceberg tables are read-only here, so change the table with its own engine, " +
	"or make a copy elsewhere with `parquetfs convert` and change that"

func lakeIsReadOnly(subject string, format store.LakeFormat, folder string) error {
	wayOut := "change the table with its own engine"
	switch format {
	case store.Delta:
		wayOut = fmt.Sprintf("to change the table, give its own folder to %v or `parquetfs edit`", setting.Writable.In("mount"))
	case store.Iceberg:
		wayOut = icebergIsReadOnly
	}
	return sharedError{fmt.Errorf("%s the %s table %s, whose log records the size of each file, so that a change would break it; %s",
		subject, format, store.Display(folder), wayOut)}
}

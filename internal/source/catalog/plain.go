package catalog

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/store"
)

// ErrNoTables is the error for a folder without a Parquet file.
var ErrNoTables = errors.New("there is no *.parquet file in it or below it; check the path")

var (
	mergedName   = regexp.MustCompile(`^(part-.*|data_\d+|\d+)$`)
	numberedName = regexp.MustCompile(`^(.+)-\d+-of-\d+(-[0-9a-f]+)?$`)
	ownShardName = regexp.MustCompile(`^part-[0-9a-f]{16}\.parquet$`)
)

// addPlainFolder sorts a folder's files into tables by name alone, and shows
// those below top.
func (c *Catalog) addPlainFolder(s *store.Store, folder, top string) error {
	listed, err := s.List(folder)
	if err != nil {
		return err
	}
	if len(listed) == 0 {
		return fmt.Errorf("%s: %w", store.Display(folder), ErrNoTables)
	}
	for _, file := range listed {
		shard := &Shard{Location: store.Join(folder, file.Path), root: folder, modTime: file.ModTime, open: file.Open}
		if err := c.add(path.Join(top, directoryFor(file.Path)), shard); err != nil {
			return err
		}
	}
	return nil
}

// directoryFor returns the directory in which a file's values show.
func directoryFor(file string) string {
	dir, name := path.Split(file)
	name = strings.TrimSuffix(name, ".parquet")
	if mergedName.MatchString(name) {
		return path.Clean(dir)
	}
	if match := numberedName.FindStringSubmatch(name); match != nil {
		name = match[1]
	}
	return path.Join(dir, naming.SafeComponent(name))
}

// IsOneTable reports whether the source is one file, or looks like the folder
// that `pack --shard-size` makes.
func (c *Catalog) IsOneTable() bool {
	return c.IsOneFile || len(c.Directories) == 1 && !slices.ContainsFunc(c.Directories[0].Shards, func(s *Shard) bool {
		return !ownShardName.MatchString(store.Base(s.Location))
	})
}

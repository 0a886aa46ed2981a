package catalog

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
)

// ErrNoTables is the error for a folder without a Parquet file.
var ErrNoTables = errors.New("there is no *.parquet file in it or below it; check the path")

var (
	mergedName   = regexp.MustCompile(`^(part-.*|data_\d+|\d+)$`)
	numberedName = regexp.MustCompile(`^(.+)-\d+-of-\d+(-[0-9a-f]+)?$`)
	// engineName is how Hive, and Athena or Trino, name files without an ending.
	engineName = regexp.MustCompile(`^(\d+_\d+(_copy_\d+)?|\d{8}_\d{6}_\d{5}_[^.]+)$`)
)

// addFolder shows a folder's tables below top.
func (l *lister) addFolder(folder, top string) error {
	contents, cards, err := l.survey(folder)
	if err != nil {
		return err
	}
	for _, found := range contents.Lakes {
		root, isSource := folder, found.Path == "."
		if !isSource {
			root = store.Join(folder, found.Path)
		}
		l.found = append(l.found, foundLake{source: root, root: root, format: found.Format, top: path.Join(top, found.Path), isSource: isSource})
	}
	files, isOwn := ownShards(contents.Files)
	if !isOwn {
		bare, err := l.probe(folder, contents.Bare)
		if err != nil {
			return err
		}
		files = slices.Concat(contents.Files, bare)
	}
	if len(files) == 0 {
		if len(contents.Lakes) > 0 {
			return nil
		}
		return fmt.Errorf("%s: %w", store.Display(folder), ErrNoTables)
	}
	l.noteEnclosing(folder, files[0].Path)
	partitions := hivePartitions(top, files)
	for _, file := range files {
		shard := &Shard{Location: store.Join(folder, file.Path), name: path.Base(file.Path), root: folder, modTime: file.ModTime, open: file.Open}
		shard.cards, shard.depth = cards, strings.Count(file.Path, "/")
		if columns := partitions[path.Dir(file.Path)]; columns != nil {
			shard.adapt, shard.adaptation = columns.addTo, fmt.Sprintf("%#v", columns)
		}
		if err := l.add(path.Join(top, DirectoryFor(file.Path)), shard); err != nil {
			return err
		}
	}
	return nil
}

// survey lists a folder. On disk it reads the cards at the same time, since the shards
// may still be readable when a later commit has given the classes other numbers.
func (l *lister) survey(folder string) (contents store.Contents, cards *cardFinder, err error) {
	cards = l.cards
	if store.IsRemote(folder) {
		contents, err = publish.Survey(l.env.Store, folder)
		return contents, cards, err
	}
	contents, err = publish.SurveyWith(l.env.Store, folder, func(listed store.Contents) {
		cards = &cardFinder{store: l.env.Store}
		cards.readAll(folder, listed.Files)
	})
	return contents, cards, err
}

// ownShards picks the files of a folder that `pack --shard-size` made. A commit
// sees only *.parquet outside hidden folders, so nothing else there is a table.
func ownShards(files []store.Listed) (shards []store.Listed, isOwn bool) {
	for _, file := range files {
		switch {
		case publish.IsPackedShard(file.Path):
			shards = append(shards, file)
		case strings.HasSuffix(file.Path, ".parquet") && !strings.Contains("/"+file.Path, "/_"):
			return nil, false
		}
	}
	return shards, shards != nil
}

// DirectoryFor returns the directory in which a file's values show.
func DirectoryFor(file string) string {
	dir, name := path.Split(file)
	stem := store.Stem(name)
	if mergedName.MatchString(stem) || engineName.MatchString(name) {
		return path.Clean(dir)
	}
	if match := numberedName.FindStringSubmatch(stem); match != nil {
		stem = match[1]
	}
	return path.Join(dir, naming.SafeComponent(stem))
}

// IsPlainFolder reports whether the source is neither one file nor one lake.
func (c *Catalog) IsPlainFolder() bool {
	return !c.IsOneFile && !slices.ContainsFunc(c.Lakes, func(t *Lake) bool { return t.isWhole })
}

// IsOneTable reports whether the source is one file, or looks like the folder
// that `pack --shard-size` makes.
func (c *Catalog) IsOneTable() bool {
	return c.IsOneFile || len(c.Lakes) == 0 && len(c.Directories) == 1 && !slices.ContainsFunc(c.Directories[0].Shards, func(s *Shard) bool {
		return !publish.IsPackedShard(s.name)
	})
}

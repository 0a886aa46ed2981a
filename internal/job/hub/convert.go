package hub

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/source/where"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Repository is a source as `datasets` sees it.
type Repository struct {
	Configs []card.Config
	source  *source.Source
	card    *card.Dataset
	shards  map[string]*catalog.Shard // by the names that Configs has
}

// partitions matches the end of a path from its first folder like year=2020.
var partitions = regexp.MustCompile(`/[^/]*=.*`)

// OpenRepository sorts the shards of the source at a location into splits.
func OpenRepository(s *source.Source, location string) (*Repository, error) {
	r := &Repository{source: s, shards: map[string]*catalog.Shard{}}
	paths := map[string]string{}
	if s.Catalog().IsPlainFolder() {
		listed, err := s.Env().Store.List(location)
		if err != nil {
			return nil, err
		}
		for _, file := range listed {
			paths[store.Join(location, file.Path)] = file.Path
		}
		r.card, err = catalog.LoadDataset(s.Env().Store, location)
		if err != nil {
			return nil, err
		}
	}
	var names []string
	tables := map[string]bool{}
	for _, dir := range s.Catalog().Directories {
		for _, shard := range dir.Shards {
			tables[partitions.ReplaceAllString("/"+dir.Path, "")] = true
			name, found := paths[shard.Location]
			if !found {
				name = fmt.Sprint(len(names))
			}
			names, r.shards[name] = append(names, name), shard
		}
	}
	var err error
	r.Configs, err = r.card.Configs(names)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", store.Display(location), err)
	}
	// One table stays whole and in order, whatever words its files' names have.
	if len(tables) == 1 && !r.card.HasConfigs() {
		split := card.Split{Name: card.Train, Files: names}
		if guessed := r.Configs[0].Splits; len(guessed) == 1 && len(guessed[0].Files) == len(names) {
			split.Name = guessed[0].Name
		}
		r.Configs[0].Splits = []card.Split{split}
	}
	return r, nil
}

// Convert copies a repository's rows. unreadable hears of each shard or row that
// cannot be read, which is left out unless it returns an error.
func (w *Writer) Convert(r *Repository, unreadable func(error) error) error {
	w.card = r.card
	unused := maps.Clone(r.shards)
	for _, config := range r.Configs {
		c := &configCopier{writer: w, env: r.source.Env(), files: map[string]*datafile.File{}, unreadable: unreadable}
		for _, split := range config.Splits {
			for _, name := range split.Files {
				delete(unused, name)
				if err := c.load(name, r.shards[name]); err != nil {
					return err
				}
			}
		}
		if err := c.copy(config, r.card.ConfigFeatures(config.Name)); err != nil {
			return err
		}
	}
	w.notifyLeftOut("only the shards that are in a split are converted", slices.Collect(maps.Keys(unused)))
	switch {
	case w.summary.Rows > 0:
		return nil
	case r.source.Env().Selection.Where != nil:
		return fmt.Errorf("%v matches no row, and datasets refuses an empty dataset; change the condition", setting.Where)
	}
	return errors.New("the source has no row to write, and datasets refuses an empty dataset; check the path")
}

// configCopier copies the splits of one config.
type configCopier struct {
	writer     *Writer
	env        *datafile.Env
	unreadable func(error) error
	files      map[string]*datafile.File
	first      *datafile.File
	layout     *layout // of the last file that was copied
}

func columnNames(s *parquet.Schema) (names []string) {
	for _, field := range s.Root().Children {
		names = append(names, field.Name)
	}
	return slices.Sorted(slices.Values(names))
}

func (c *configCopier) load(name string, shard *catalog.Shard) error {
	f, err := shard.InTable(c.env.Opener)
	if err == nil {
		err = f.CheckFooterKey()
	}
	switch {
	case err != nil:
		return c.unreadable(err)
	case f.Encrypted() && !c.writer.options.Write.Decrypt:
		return fmt.Errorf("%s is encrypted, and the hub format cannot be; pass %v to write it as plaintext", f.Name(), setting.Decrypt)
	case schema.HasDuplicates(f.File):
		return fmt.Errorf("%s has duplicates, and the hub format needs the bytes in every row; run %v first", f.Name(), setting.Dedupe.To("false").In("convert"))
	case c.first == nil:
		c.first = f
	case !slices.Equal(columnNames(f.Schema()), columnNames(c.first.Schema())):
		return fmt.Errorf("%s has other columns than %s; convert them apart, or give each a config in %s", f.Name(), c.first.Name(), card.Name)
	}
	c.files[name] = f
	return nil
}

// filters has none without --where.
func (c *configCopier) filters() (map[string]*where.Filter, error) {
	condition := c.env.Selection.Where
	if condition == nil {
		return nil, nil
	}
	names := slices.Sorted(maps.Keys(c.files))
	var shards []where.Shard
	for _, name := range names {
		shards = append(shards, where.Shard{File: c.files[name].File, Classes: c.files[name].Classes()})
	}
	bound, err := condition.BindShards(shards...)
	filters := map[string]*where.Filter{}
	for i, filter := range bound {
		filters[names[i]] = filter
	}
	return filters, err
}

func (c *configCopier) copy(config card.Config, features card.Features) error {
	w := c.writer
	if c.first == nil {
		w.notifyf("the config %q is left out: it has no Parquet file", config.Name)
		return nil
	}
	if features.Columns() == nil {
		// A card that names only some columns would hide the others.
		stored := c.first.Features()
		if slices.Equal(slices.Sorted(slices.Values(stored.Columns())), columnNames(c.first.Schema())) {
			features = stored
		}
	}
	filters, err := c.filters()
	if err != nil {
		return err
	}
	w.configs = append(w.configs, card.NewConfig{Name: config.Name, Features: features})
	for _, split := range config.Splits {
		err := w.writeSplit(split.Name, func() error {
			for _, name := range split.Files {
				if f := c.files[name]; f != nil {
					if err := c.copyFile(f, filters[name]); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *configCopier) copyFile(f *datafile.File, filter *where.Filter) error {
	reader, err := newRowReader(f, c.env.Options.Salvage)
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name(), err)
	}
	// Files that differ in any detail are not mixed in a shard.
	if c.layout == nil || !c.layout.equal(reader.layout) {
		c.layout = reader.layout
	}
	keeps := func(int64) (bool, error) { return true, nil }
	if filter != nil {
		keeps = filter.Cursor().Keeps
	}
	for i := range f.Rows() {
		if f.Deleted != nil && f.Deleted.Contains(uint64(i)) {
			continue
		}
		keep, err := keeps(i)
		if keep && err == nil {
			err = reader.read(i)
		}
		if err != nil {
			err = c.unreadable(err)
		} else if keep {
			err = c.writer.add(c.layout, reader.row)
		}
		if err != nil {
			return err
		}
		if err := c.writer.ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

package job

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/history"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/workspace"
	"github.com/parquetfs/parquetfs/option"
)

// PruneOptions is the settings of Prune.
type PruneOptions struct {
	Read   option.Read
	Keep   Keep
	DryRun bool
}

// Pruned counts the external files, and the versions, that Prune has removed and kept.
type Pruned struct {
	publish.Pruned
	Versions publish.Pruned
}

// Prune drops a table's older versions. It then removes the external files that no version
// names, unless another table beside it does. In any doubt it removes nothing.
func Prune(ctx context.Context, location string, o PruneOptions) (count Pruned, err error) {
	if store.IsRemote(location) {
		return count, fmt.Errorf("%s: only a table on disk can be pruned", store.Display(location))
	}
	if _, err := os.Stat(location); err != nil {
		return count, fmt.Errorf("%s: %w; check the path", location, errors.Unwrap(err))
	}
	p := &pruner{ctx: ctx, table: workspace.Resolved(location), read: o.Read}
	p.lock, err = workspace.Hold(ctx, p.table, o.Read)
	if err == nil {
		defer p.lock.Release()
		err = p.prune(o, &count)
	}
	if err != nil && count.Removed+count.Versions.Removed == 0 {
		err = fmt.Errorf("nothing was removed: %w", err)
	}
	return count, err
}

type pruner struct {
	ctx   context.Context
	table string // with no link in it
	read  option.Read
	lock  *publish.Lock
	// versions are those of its own history, of which the first are dropped.
	versions, dropped []history.Version
}

// names is the external files that some tables refer to, by the name of their folder.
type names map[string]map[[sha256.Size]byte]bool

func (n names) add(uri string) {
	if folder, sum, ok := store.ParseExternal(uri); ok {
		if n[folder] == nil {
			n[folder] = map[[sha256.Size]byte]bool{}
		}
		n[folder][sum] = true
	}
}

func (p *pruner) prune(o PruneOptions, count *Pruned) error {
	own, shards, folders, err := p.survey()
	if err != nil {
		return err
	}
	env, err := datafile.NewEnv(p.read)
	if err != nil {
		return err
	}
	defer env.Close()
	if err := p.planHistory(env, o.Keep); err != nil {
		return err
	}
	others := names{}
	var dirs []string
	for _, folder := range folders {
		dirs = append(dirs, filepath.Dir(folder))
		// The folder's namesake may be a source of its own.
		if owner := ownerOf(folder); !p.lock.Covers(owner) {
			lock, err := publish.Hold(p.ctx, owner, p.read.CacheDir)
			if err != nil {
				return err
			}
			defer lock.Release()
		}
		if err := p.readNeighbours(env.Opener, filepath.Dir(folder), shards, others); err != nil {
			return fmt.Errorf("a table beside it may name the same files: %w; repair it, give its keys, or move it elsewhere", err)
		}
	}
	// The table's own count in any folder, since the user may have renamed one.
	wanted := map[[sha256.Size]byte]bool{}
	for _, sums := range own {
		maps.Copy(wanted, sums)
	}
	for name, sums := range others {
		if slices.ContainsFunc(folders, func(folder string) bool { return strings.EqualFold(filepath.Base(folder), name) }) {
			maps.Copy(wanted, sums)
		}
	}
	if len(folders) > 0 {
		if err := p.readVersions(env.Opener, dirs, wanted); err != nil {
			return err
		}
	}
	// The versions go first, so that none outlives a file that it names.
	if err := p.dropVersions(o.DryRun, &count.Versions); err != nil {
		return err
	}
	isWanted := func(sum [sha256.Size]byte) bool { return wanted[sum] }
	for _, folder := range folders {
		if err := publish.Prune(p.ctx, folder, isWanted, o.DryRun, &count.Pruned); err != nil {
			return err
		}
	}
	return nil
}

// ownerOf returns the source that a folder of external files is named after, or is in.
func ownerOf(folder string) string {
	if table := store.TableOfExternal(folder); table != "" {
		return table
	}
	return filepath.Dir(folder)
}

// survey reads what the table names, and finds the folders that are its own.
func (p *pruner) survey() (own names, shards map[string]bool, folders []string, err error) {
	s, err := source.Open([]string{p.table}, p.read)
	if err != nil {
		return nil, nil, nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	files, err := s.Files()
	err = errors.Join(append(s.Catalog().Flaws, err)...)
	if err != nil {
		return nil, nil, nil, err
	}
	own, shards = names{}, map[string]bool{}
	for _, f := range files {
		if err := p.readNames(f, own); err != nil {
			return nil, nil, nil, fmt.Errorf("%w; %v writes an undamaged table, with a folder of its own", err, setting.Salvage.In("convert"))
		}
		shards[f.Location] = true
		folders = append(folders, store.ExternalFolder(f.Location, !s.Catalog().IsOneFile))
	}
	// A table that was renamed has kept the folder of its old name.
	for name := range own {
		folder := filepath.Join(filepath.Dir(p.table), name)
		if namesake := store.TableOfExternal(folder); namesake != "" && s.Catalog().IsOneFile && filepath.IsLocal(name) {
			if _, err := os.Lstat(namesake); errors.Is(err, fs.ErrNotExist) {
				folders = append(folders, folder)
			}
		}
	}
	slices.Sort(folders)
	folders, err = existing(slices.Compact(folders))
	return own, shards, folders, err
}

func existing(folders []string) (found []string, err error) {
	for _, folder := range folders {
		switch info, err := os.Lstat(folder); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case !info.IsDir():
			return nil, fmt.Errorf("%s is not a folder, and what a link leads to may serve other tables too; put the folder itself there", folder)
		default:
			found = append(found, folder)
		}
	}
	return found, nil
}

// readNeighbours adds what the other Parquet files of a directory name, whatever their
// endings. A copy of a table names the folder of the original.
func (p *pruner) readNeighbours(opener *datafile.Opener, dir string, shards map[string]bool, into names) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !entry.Type().IsRegular() || shards[path] || strings.HasPrefix(entry.Name(), publish.DraftPrefix) {
			continue
		}
		if err := p.readNeighbour(opener, path, into); err != nil {
			return err
		}
	}
	return nil
}

func (p *pruner) readNeighbour(opener *datafile.Opener, path string, into names) error {
	object, err := opener.Store.Open(path)
	if err != nil {
		if store.Stem(path) == path {
			return nil // nothing suggests that it is a table
		}
		return err
	}
	var magic [4]byte
	_, _ = object.ReadAt(magic[:], 0)
	if string(magic[:]) != "PAR1" && string(magic[:]) != "PARE" {
		return object.Close()
	}
	f, err := opener.Open(object, path, filepath.Dir(path))
	if err != nil {
		return err
	}
	defer f.Close()
	return p.readNames(f, into)
}

// readNames reads every uri, in whichever group it is.
func (p *pruner) readNames(f *datafile.File, into names) error {
	for _, column := range f.Schema().Columns() {
		if column.Name != "uri" || column.Type != parquet.ByteArray {
			continue
		}
		cursor := f.Cursor(column)
		for row := int64(0); row < f.Rows(); row++ {
			entries, err := cursor.Row(row)
			err = errors.Join(err, p.ctx.Err())
			if err != nil {
				return err
			}
			for _, e := range entries {
				if len(e.Value) > 0 {
					into.add(string(e.Value))
				}
			}
		}
	}
	return nil
}

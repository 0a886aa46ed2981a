package publish

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// laterCards are the files besides README.md that describe a dataset.
var laterCards = []string{card.LegacyName, card.OverrideName}

// IsCard reports whether a name in an Identity is that of a file that describes a dataset.
func IsCard(name string) bool { return slices.Contains(card.Names(), name) }

// isTracked reports whether a slash-separated name is one that a folder's Identity has.
func isTracked(name string) bool {
	isShard := fs.ValidPath(name) && filepath.IsLocal(name) && isParquet(name) && !slices.ContainsFunc(strings.Split(name, "/"), isHidden)
	return isShard || IsCard(name)
}

// withoutUnusedCards drops the cards of a folder that has no shard for them to describe,
// which a packed tree's shards are not.
func (id Identity) withoutUnusedCards() Identity {
	for name := range id {
		if !IsCard(name) && !IsPackedShard(name) {
			return id
		}
	}
	maps.DeleteFunc(id, func(name, _ string) bool { return IsCard(name) })
	return id
}

// visitFiles visits the files of a source, as a table finds them.
func visitFiles(source, name string, visit func(name string, info os.FileInfo) error) error {
	full := filepath.Join(source, name)
	info, err := os.Stat(full)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return visit(name, info)
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a folder", full)
	}
	entries, err := os.ReadDir(full)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if !isHidden(e.Name()) && (e.IsDir() || isParquet(e.Name())) {
			if err := visitFiles(source, path.Join(name, e.Name()), visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// identify gives each file of a local source its fingerprint.
func identify(source string, fingerprint func(path string, info os.FileInfo) (string, error)) (Identity, error) {
	found := Identity{}
	visit := func(name string, info os.FileInfo) (err error) {
		found[name], err = fingerprint(filepath.Join(source, name), info)
		return err
	}
	if err := visitFiles(source, "", visit); err != nil {
		return nil, err
	}
	for _, name := range card.Names() {
		info, err := os.Stat(filepath.Join(source, name))
		if err == nil && info.Mode().IsRegular() {
			err = visit(name, info)
		}
		if err != nil && !isAbsent(err) {
			return nil, err
		}
	}
	return found.withoutUnusedCards(), nil
}

// Tracked lists, in order, those of a folder's files that a commit can replace.
func Tracked(folder string, names []string) ([]string, error) {
	names = slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool { return !isTracked(name) })
	if store.IsRemote(folder) {
		return names, nil
	}
	// A commit follows no link to a folder.
	found, err := identify(folder, func(string, os.FileInfo) (string, error) { return "found", nil })
	return slices.DeleteFunc(names, func(name string) bool { return found[name] == "" }), err
}

var packedShard = regexp.MustCompile(`^part-[0-9a-f]{16}\.parquet$`)

// IsPackedShard reports whether a name is one that `pack` gives to a shard.
func IsPackedShard(name string) bool { return packedShard.MatchString(name) }

// isHidden and isParquet pick the shards of a folder that parquetfs writes.
func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }

func isParquet(name string) bool { return strings.HasSuffix(name, ".parquet") }

// A fingerprint covers a small file whole. Of a large one it covers the length,
// the end, where the footer describes all the rest, and samples.
const (
	fingerprintWhole = 256 << 10
	fingerprintTail  = 64 << 10
	samples          = 8
	sampleSize       = 4 << 10
)

func fingerprintFile(f *os.File) (string, sys.Stamp, error) {
	info, err := f.Stat()
	if err != nil {
		return "", sys.Stamp{}, err
	}
	size := info.Size()
	parts := []io.Reader{io.NewSectionReader(f, 0, size)}
	if size > fingerprintWhole {
		parts[0] = io.NewSectionReader(f, size-fingerprintTail, fingerprintTail)
		for i := range int64(samples) {
			parts = append(parts, io.NewSectionReader(f, size/samples*i, sampleSize))
		}
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.MultiReader(parts...)); err != nil {
		return "", sys.Stamp{}, err
	}
	return fmt.Sprintf("%d:%x", size, hash.Sum(nil)), sys.StampOf(info), nil
}

func fingerprintPath(path string) (string, error) {
	f, err := store.OpenRegular(path)
	if err != nil {
		return "", sys.PathError("open", path, err)
	}
	defer f.Close()
	fingerprint, _, err := fingerprintFile(f)
	return fingerprint, err
}

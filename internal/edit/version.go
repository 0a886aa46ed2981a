package edit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"sync"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Source says what to edit.
type Source struct {
	// Name is for messages.
	Name    string
	Catalog *catalog.Catalog
	// Shards holds the catalog's shards by their slash-separated names in the source's
	// folder, or by "" if the source is one file.
	Shards map[string]*catalog.Shard

	// A commit replaces files in the root: the top of the dataset, if the source is a
	// part of one, and otherwise the source. InRoot is the source's path there, or "".
	InRoot string
	// Others lists, by their names in the root, the shards that lie outside the source.
	Others func() (map[string]*catalog.Shard, error)

	// Options gives those for writing a shard again, or says why that cannot be done.
	Options func(*datafile.File) (schema.Options, error)
	// Externals takes the files that are over the ExternalThreshold.
	Externals *publish.Externals
}

// Version is some tables between two commits, as one tree. It is also the view.Editor
// that writes its successor.
type Version struct {
	env    *datafile.Env
	source Source
	state  []byte

	tables  []*table // a table comes before those in its directory
	tableAt map[string]*table
	pins    pins
	maxSize int64

	mu     sync.Mutex
	files  []*shardFile // that it holds open
	others []*shard     // nil until they are needed
	// successor is the last one that was written.
	successor successor
}

// successor is what lets the next version share all that a commit has not changed.
type successor struct {
	state []byte
	kept  map[string]*shardFile // by name
}

// Open opens tables for editing, or says why they cannot be edited. state is nil, or the
// one that was written with these very shards. previous may be nil. If it wrote that state,
// nothing is read again but the shards that changed.
func Open(env *datafile.Env, source Source, state []byte, previous *Version) (*Version, error) {
	s, err := decodeState(state)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.Name, err)
	}
	if s.released != nil {
		s, err = s.released.convert(env, source)
		if err != nil {
			return nil, err
		}
	}
	var kept map[string]*shardFile
	if previous != nil {
		kept = previous.keptFor(state)
	}
	if kept == nil {
		previous = nil
	}
	return open(env, source, s, previous, kept)
}

// keptFor returns nil unless the version has written a state.
func (v *Version) keptFor(state []byte) map[string]*shardFile {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !bytes.Equal(state, v.successor.state) {
		return nil
	}
	return v.successor.kept
}

func open(env *datafile.Env, source Source, s *state, previous *Version, kept map[string]*shardFile) (_ *Version, err error) {
	v := &Version{env: env, source: source, tableAt: map[string]*table{}, maxSize: math.MaxInt64}
	defer func() {
		if err != nil {
			_ = v.Close()
		}
	}()
	if previous == nil {
		v.adoptCatalog(s)
	}
	v.pins = indexPins(s.Pins, s.Gone)
	for i := range s.Tables {
		t, err := v.openTable(&s.Tables[i], kept)
		if err != nil {
			return nil, err
		}
		if err := v.openNames(t, previous); err != nil {
			return nil, err
		}
	}
	if s.Pins == nil { // a fresh mount
		if env.Selection.Where != nil && !slices.ContainsFunc(v.tables, func(t *table) bool { return t.names.HasFiles() }) {
			env.NoteNoMatch("file")
		}
		s.Pins, err = v.pinCatalog()
		if err != nil {
			return nil, err
		}
		v.pins = indexPins(s.Pins, nil)
	}
	v.state, err = s.encode()
	return v, err
}

// adoptCatalog adds the tables that a state lacks: all of them for a fresh mount, and
// otherwise those that another writer has changed.
func (v *Version) adoptCatalog(s *state) {
	if s.Tables != nil && s.Changed == nil {
		return
	}
	nameOf := map[*catalog.Shard]string{}
	for name, listed := range v.source.Shards {
		nameOf[listed] = name
	}
	dirOf := map[string]string{} // of the shards in either version
	for _, t := range s.Tables {
		for _, known := range t.Shards {
			dirOf[known.Name] = t.Path
		}
	}
	for _, dir := range v.source.Catalog.Directories {
		for _, listed := range dir.Shards {
			dirOf[nameOf[listed]] = dir.Path
		}
	}
	for _, t := range slices.Clone(s.Tables) {
		isChanged := func(name string) bool { return dirOf[name] == t.Path || name == "" }
		if slices.ContainsFunc(s.Changed, isChanged) {
			s.forget(t.Path)
		}
	}
	for _, dir := range v.source.Catalog.Directories {
		isKnown := slices.ContainsFunc(s.Tables, func(t tableState) bool { return t.Path == dir.Path })
		if len(dir.Shards) == 0 || isKnown {
			continue
		}
		t := tableState{Path: dir.Path, Taken: dir.Names, IsReplaced: s.Changed != nil}
		for _, listed := range dir.Shards {
			t.Shards = append(t.Shards, shardState{Name: nameOf[listed]})
		}
		s.Tables = append(s.Tables, t)
	}
	if s.Pins != nil {
		s.Pins = v.withParents(s.Pins, s.Tables)
	}
	s.Changed = nil
}

// pinCatalog pins the directories that hold tables, as a read-only mount shows them.
func (v *Version) pinCatalog() (all []pin, err error) {
	if v.source.Catalog.IsOneTable() {
		top, err := v.tables[0].entry(view.Root)
		if err != nil {
			return nil, err
		}
		p, err := v.pinOf(context.Background(), top)
		return []pin{p}, err
	}
	for _, dir := range v.source.Catalog.Directories {
		p := v.newFolder(dir.Path)
		p.Attr.Mtime = instantOf(dir.ModTime)
		if len(dir.Shards) == 0 {
			p.Attr.Links = uint32(2 + len(dir.Names))
		}
		all = append(all, p)
	}
	return all, nil
}

func (v *Version) newFolder(at string) pin {
	attr := attributes{Mode: syscall.S_IFDIR | 0o755, UID: v.env.UID, GID: v.env.GID, Links: 1}
	attr.Mtime = instantOf(v.source.Catalog.Directories[0].ModTime)
	return pin{Path: at, Kind: folderKind, Attr: attr}
}

// withParents adds whatever directories some pins and tables lack.
func (v *Version) withParents(all []pin, tables []tableState) []pin {
	isPinned := map[string]bool{}
	for _, p := range all {
		isPinned[p.Path] = true
	}
	need := func(dir string) {
		for ; !isPinned[dir]; dir = path.Dir(dir) {
			isPinned[dir] = true
			all = append(all, v.newFolder(dir))
		}
	}
	for _, p := range all {
		need(path.Dir(p.Path))
	}
	for _, t := range tables {
		need(t.Path)
	}
	return all
}

// tableAround returns the innermost table whose directory is a path or lies above it, or nil.
func (v *Version) tableAround(at string) *table {
	for v.tableAt[at] == nil && at != "." {
		at = path.Dir(at)
	}
	return v.tableAt[at]
}

func (v *Version) isOneFile() bool { return v.source.Catalog.IsOneFile }

func (v *Version) hold(f *shardFile) {
	f.versions.Add(1)
	v.files = append(v.files, f)
}

// allShards returns the shards of the whole dataset, also those outside the source.
func (v *Version) allShards() ([]*shard, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.others == nil && v.source.Others != nil {
		if err := v.openOthers(); err != nil {
			return nil, fmt.Errorf("cannot open the rest of the dataset, which the edits may change too: %w", err)
		}
	}
	return append(v.ownShards(), v.others...), nil
}

func (v *Version) openOthers() error {
	listed, err := v.source.Others()
	if err != nil {
		return err
	}
	others := []*shard{}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		s := &shard{inRoot: name}
		if err := s.open(v.env.Opener, listed[name], false); err != nil {
			return err
		}
		v.hold(s.shardFile)
		others = append(others, s)
	}
	v.others = others
	return nil
}

// Close releases what no other version shares.
func (v *Version) Close() (err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, t := range v.tables {
		if t.names != nil {
			err = errors.Join(err, t.names.Close())
		}
	}
	for _, f := range v.files {
		err = errors.Join(err, f.release())
	}
	v.files, v.successor = nil, successor{}
	return err
}

// State implements view.Editor.
func (v *Version) State() []byte { return v.state }

// MaxFileSize implements view.Editor.
func (v *Version) MaxFileSize() int64 { return v.maxSize }

// LargestShard returns the length of the largest file.
func (v *Version) LargestShard() (size int64) {
	for _, s := range v.ownShards() {
		size = max(size, s.Object.Info().Size)
	}
	return size
}

// Unstored lists the files that the tree shows and no row holds.
func (v *Version) Unstored() (paths []string) {
	for _, p := range v.pins.all {
		if p.Kind == unstoredKind {
			paths = append(paths, p.Path)
		}
	}
	return paths
}

// ownShards returns the shards of the source, without the rest of its dataset.
func (v *Version) ownShards() (shards []*shard) {
	for _, t := range v.tables {
		shards = append(shards, t.shards...)
	}
	return shards
}

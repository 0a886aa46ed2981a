package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/history"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// CheckHistory fails for a location that cannot be given a history.
func CheckHistory(location string) error {
	if store.IsRemote(location) || exists(filepath.Join(location, "_delta_log")) {
		return store.Failure(location, errors.New("only a plain table on disk can be given a history; a Hub repository and a Delta table keep their own"))
	}
	return nil
}

// StartHistory gives a table a history, unless it has one. Every commit and job then adds to
// it. The caller holds the table's lock.
func StartHistory(ctx context.Context, s *store.Store, location string) error {
	if err := CheckHistory(location); err != nil {
		return err
	}
	if err := finishAround(ctx, s, location, nil); err != nil {
		return err
	}
	return history.Start(ctx, location)
}

// OpenHistory is history.Open, after any commit that is half in place has been finished.
func OpenHistory(ctx context.Context, s *store.Store, location string) (*history.History, error) {
	if tables := history.Over(location); len(tables) > 0 {
		if info, err := os.Stat(tables[0]); err == nil && info.IsDir() {
			if _, err := Survey(s, tables[0]); err != nil {
				return nil, err
			}
		}
	}
	return history.Open(ctx, s, location)
}

// installWithHistory is install, after the version that it replaces has been kept.
func (t *localCommitter) installWithHistory(ctx context.Context, current Identity, c Change) error {
	inSource := func(name string) string { return filepath.Join(t.source, name) }
	commit := history.Commit{Message: c.Message, Put: map[string]string{}}
	for _, f := range c.Files {
		draft := filepath.Join(t.DraftDir(c.InFolder), f.Draft)
		if !exists(draft) { // an earlier attempt has moved it
			draft = inSource(f.Draft)
		}
		commit.Put[inSource(f.Name)] = draft
	}
	for _, r := range c.Renamed {
		commit.Put[inSource(r.To)] = inSource(r.From)
		commit.Remove = append(commit.Remove, inSource(r.From))
	}
	for _, name := range c.Obsolete {
		commit.Remove = append(commit.Remove, inSource(name))
	}
	hasBegun := false
	err := history.Record(ctx, t.disk, commit, func() error {
		hasBegun = true
		return t.install(ctx, current, c)
	})
	if err != nil && !hasBegun {
		return Untouched(err)
	}
	return err
}

// publishFolderWithHistory is publishFolder, after the version that it replaces has been kept.
func (d *Output) publishFolderWithHistory(ctx context.Context) error {
	commit := history.Commit{Message: d.Message, Put: map[string]string{}, Remove: []string{d.path}}
	for _, f := range d.change.Files {
		commit.Put[filepath.Join(d.path, f.Name)] = filepath.Join(d.scratch, f.Name)
	}
	if len(history.Over(d.path)) > 0 {
		if err := carryExternals(d.path, d.scratch); err != nil {
			return fmt.Errorf("the external files of its older versions could not be kept: %w", err)
		}
	}
	return history.Record(ctx, sys.OS{}, commit, func() error { return publishFolder(d.scratch, d.path) })
}

// carryExternals gives a new folder of shards the external files of the one that it replaces.
func carryExternals(oldShards, newShards string) error {
	from, to := filepath.Join(oldShards, store.ExternalOfShards), filepath.Join(newShards, store.ExternalOfShards)
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, info.Mode().Perm()); err != nil {
		return err
	}
	for _, entry := range entries {
		if _, isSum := store.ParseSum(entry.Name()); !isSum {
			continue
		}
		if err := os.Link(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return errors.Join(sys.OS{}.Sync(to), sys.OS{}.Sync(newShards))
}

// Revert commits the files of an older version of a local table, byte for byte, and reports
// whether any differed. The caller holds the table's lock, and named the part of the table
// that is at the path named: no shard outside that is changed unasked.
func Revert(ctx context.Context, table, named string, old *history.Snapshot, message string) (changed bool, err error) {
	if err := old.CheckWhole(); err != nil {
		return false, err
	}
	if len(old.Names()) == 0 {
		return false, fmt.Errorf("%s did not exist in that version; choose another from `parquetfs log`", table)
	}
	committer := newLocalCommitter(jobDisk{}, table, filepath.Dir(table))
	current, err := committer.Identify(ctx)
	if err != nil {
		return false, err
	}
	wanted := Identity{}
	for _, name := range old.Names() {
		wanted[name] = "old"
	}
	wanted = wanted.withoutUnusedCards()
	info, err := os.Stat(table)
	isFolder := err == nil && info.IsDir()
	if wasOneFile := wanted[""] != ""; err == nil && wasOneFile == isFolder {
		return false, fmt.Errorf("%s has since turned from a file into a folder, or the reverse; move it away, and revert again", table)
	}
	var put, obsolete []string
	for _, name := range old.Names() {
		if wanted[name] != "" && !old.IsCurrent(name) {
			put = append(put, name)
		}
	}
	for name := range current {
		if wanted[name] == "" {
			obsolete = append(obsolete, name)
		}
	}
	for _, name := range slices.Concat(put, obsolete) {
		if path := filepath.Join(table, name); !IsCard(name) && !strings.HasPrefix(path+string(filepath.Separator), named+string(filepath.Separator)) {
			return false, fmt.Errorf("%s would change too, since the versions are those of all of %s; revert that", path, table)
		}
	}
	if len(put)+len(obsolete) == 0 {
		return false, nil
	}

	drafts, keep := NewDrafts(jobDisk{}, committer, isFolder), false
	defer func() { drafts.Close(keep) }()
	for _, name := range put {
		if err := draftCopy(ctx, drafts, old, name); err != nil {
			return false, err
		}
	}
	c := drafts.Change()
	c.Obsolete, c.Message = obsolete, message
	_, err = committer.Publish(ctx, current, c)
	keep = err != nil && exists(filepath.Join(table, store.MarkerName)) // whoever comes next finishes it with them
	return err == nil, err
}

func draftCopy(ctx context.Context, drafts *Drafts, old *history.Snapshot, name string) error {
	object, err := old.Open(name)
	if err != nil {
		return err
	}
	defer object.Close()
	out, err := drafts.Create()
	if err != nil {
		return err
	}
	for off, size := int64(0), object.Info().Size; off < size; off += sys.WriteBackStep {
		if err := errors.Join(ctx.Err(), object.CopyTo(out, off, min(sys.WriteBackStep, size-off))); err != nil {
			return err
		}
	}
	return out.Finish(name)
}

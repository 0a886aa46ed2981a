package job

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/history"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

// VerifyHistory reports each fault in a table's own history. It returns how many versions
// that has, which is 0 if there is none.
func VerifyHistory(ctx context.Context, location string, report func(error)) (versions int, err error) {
	if !slices.Contains(history.Over(location), workspace.Resolved(location)) {
		return 0, nil
	}
	s := store.New(store.Config{})
	defer s.Close()
	h, err := publish.OpenHistory(ctx, s, location)
	if err != nil {
		report(err)
		return 0, ctx.Err()
	}
	return len(h.Versions()), h.Verify(ctx, report)
}

// warnOfLostVersions follows a write, since replacing a damaged table is what loses the
// versions that needed its bytes. The new table is whole, so this fails nothing.
func warnOfLostVersions(ctx context.Context, notify func(string), location string) {
	s := store.New(store.Config{})
	defer s.Close()
	h, err := history.Open(ctx, s, location)
	if err != nil { // there is no history, or the next writer will say what is wrong with it
		return
	}
	if err := h.CheckLosses(); err != nil {
		notify("warning: " + err.Error())
	}
}

// Keep says which versions a prune keeps: the newest Count, or those of the last Span. The
// newest always stays. The zero value keeps them all.
type Keep struct {
	Count int
	Span  time.Duration
}

// dropped returns the versions that do not stay, which are the oldest ones.
func (k Keep) dropped(versions []history.Version) []history.Version {
	if len(versions) == 0 || k == (Keep{}) {
		return nil
	}
	if k.Count > 0 {
		return versions[:max(len(versions)-k.Count, 0)]
	}
	oldest := time.Now().Add(-k.Span)
	n := 0
	for n < len(versions)-1 && versions[n].Time.Before(oldest) {
		n++
	}
	return versions[:n]
}

// planHistory works out which of the table's own versions go.
func (p *pruner) planHistory(env *datafile.Env, keep Keep) error {
	if keep == (Keep{}) && !slices.Contains(history.Over(p.table), p.table) {
		return nil
	}
	log, err := catalog.OpenLog(p.ctx, env, p.table)
	if err != nil {
		return err
	}
	if log.Lake != nil {
		if keep == (Keep{}) {
			return nil
		}
		return fmt.Errorf("the %s table %s keeps its own versions; drop them with the engine that writes it", log.Lake.Format, log.Lake.Location)
	}
	h := log.History
	if h.Table() != p.table {
		return fmt.Errorf("the versions of %s are those of all of %s; prune that", p.table, h.Table())
	}
	p.versions = h.Versions()
	p.dropped = keep.dropped(p.versions)
	return nil
}

func (p *pruner) dropVersions(isDryRun bool, count *publish.Pruned) error {
	if len(p.dropped) > 0 && !isDryRun {
		if err := history.DropBefore(p.ctx, p.table, p.versions[len(p.dropped)].Number); err != nil {
			return err
		}
	}
	count.Removed, count.Kept = int64(len(p.dropped)), int64(len(p.versions)-len(p.dropped))
	for _, v := range p.dropped {
		count.Bytes += v.Kept
	}
	return nil
}

// readVersions adds what the shards of older versions name, in every history that holds
// the pruned table, or a table in one of dirs.
func (p *pruner) readVersions(opener *datafile.Opener, dirs []string, wanted map[[sha256.Size]byte]bool) error {
	tables := history.Over(p.table)
	for _, dir := range dirs {
		tables = append(tables, history.In(dir)...)
	}
	slices.Sort(tables)
	named, seen := names{}, map[string]bool{}
	for _, table := range slices.Compact(tables) {
		h, err := publish.OpenHistory(p.ctx, opener.Store, table)
		if err != nil {
			return err
		}
		versions := h.Versions()
		if table == p.table {
			versions = versions[len(p.dropped):]
		}
		for i, v := range versions {
			if err := p.readVersion(opener, h, v.Number, dirs, named, seen); err != nil {
				return fmt.Errorf("version %d of %s may name external files: %w; %v drops that version",
					v.Number, table, err, setting.Keep.To(strconv.Itoa(max(len(versions)-1-i, 1))).In("prune", naming.ShellWord(table)))
			}
		}
	}
	for _, sums := range named {
		maps.Copy(wanted, sums)
	}
	return nil
}

// readVersion reads the shards that lie in one of dirs, but for those that it has seen.
func (p *pruner) readVersion(opener *datafile.Opener, h *history.History, number int64, dirs []string, into names, seen map[string]bool) error {
	snapshot, err := h.Snapshot(number)
	if err != nil {
		return err
	}
	for _, name := range snapshot.Names() {
		path := filepath.Join(h.Table(), name)
		isShard := name == "" || store.Stem(name) != name
		isNear := slices.Contains(dirs, filepath.Dir(path)) || strings.HasPrefix(path, p.table+string(filepath.Separator))
		if !isShard || !isNear {
			continue
		}
		object, err := snapshot.Open(name)
		if err != nil {
			return err
		}
		if seen[object.Info().Version] {
			_ = object.Close()
			continue
		}
		seen[object.Info().Version] = true
		f, err := opener.Open(object, path, filepath.Dir(path))
		if err != nil {
			return err
		}
		if err := errors.Join(p.readNames(f, into), f.Close()); err != nil {
			return err
		}
	}
	return nil
}

package history

import (
	"context"
	"slices"
	"strconv"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/setting"
)

// Verify reads every byte that a version needs, and reports each fault.
func (h *History) Verify(ctx context.Context, report func(error)) error {
	note := func(err error) {
		if err != nil && ctx.Err() == nil {
			report(err)
		}
	}
	for _, f := range h.index.Files {
		note(h.checkFile(ctx, &f))
	}
	for _, v := range h.index.Versions {
		if v.KeptSize == 0 {
			continue
		}
		kept, err := h.openKept(h.store.Open, &v)
		if err == nil {
			err = kept.check(ctx)
			_ = kept.Close()
		}
		note(err)
	}
	note(h.CheckLosses())
	return ctx.Err()
}

// CheckLosses names the newest version that lacks bytes, since pruning must go that far.
func (h *History) CheckLosses() error {
	versions := h.index.Versions
	for i, v := range slices.Backward(versions) {
		// A version that only inherits a loss is older than the one that had it first.
		if v.delta().hasLosses() {
			return corrupt.Errorf("version %d of %s, and perhaps older ones, need bytes that were lost when another program replaced, "+
				"removed or damaged the table; %v drops them", v.Number, h.table, setting.Keep.To(strconv.Itoa(len(versions)-1-i)).In("prune", naming.ShellWord(h.table)))
		}
	}
	return nil
}

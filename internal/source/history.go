package source

import (
	"cmp"
	"context"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/history"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
)

// StartHistory gives the source, or the dataset that it is a part of, a history if the
// write options ask for one. The caller holds its lock.
func (w *Writable) StartHistory(ctx context.Context) error {
	if !w.flags.History {
		return nil
	}
	return publish.StartHistory(ctx, w.env.Store, cmp.Or(w.root, w.location))
}

// LacksHistory reports whether the source is a table on disk that could keep a history, and does not.
func (w *Writable) LacksHistory() bool {
	return publish.CheckHistory(w.location) == nil && len(history.Over(w.location)) == 0
}

// MentionHistory tells the user of a table on disk whose commits could not be undone.
func (w *Writable) MentionHistory() {
	if w.LacksHistory() {
		w.env.Notify(fmt.Sprintf("%s has no history, so a commit cannot be undone; %v keeps its versions", store.Display(w.location), setting.History))
	}
}

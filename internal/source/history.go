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

// CheckMessage refuses a message if the source keeps no versions that could hold it.
func (w *Writable) CheckMessage(message string) error {
	_, notOnHub := store.ParseHub(w.location)
	switch {
	case message == "" || w.isDelta || notOnHub == nil:
		return nil
	case w.LacksHistory():
		return setting.Errorf("%s has no history, so the message would be lost; leave it out, or open the table with %v", w.location, setting.History)
	case store.IsRemote(w.location):
		return fmt.Errorf("%s keeps no versions, so the message would be lost; leave it out", store.Display(w.location))
	}
	return nil
}

// MentionHistory tells the user of a table on disk whose commits could not be undone.
func (w *Writable) MentionHistory() {
	if w.LacksHistory() {
		w.env.Notify(fmt.Sprintf("%s has no history, so a commit cannot be undone; %v keeps its versions", store.Display(w.location), setting.History))
	}
}

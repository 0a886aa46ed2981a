package workspace

import (
	"fmt"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
)

// UsePullRequest makes the next commit open a pull request, and later ones go to it.
func (w *Workspace) UsePullRequest() error { return w.source.Store().UsePullRequest(w.location) }

// withoutHubTimer turns timed commits off for a source on the Hub.
func (o Options) withoutHubTimer(location string) (Options, error) {
	if _, err := store.ParseHub(location); err != nil {
		return o, nil
	}
	if o.CommitAfter > 0 {
		return o, store.Failure(location, fmt.Errorf("commits to the Hub have an hourly quota, so none is made on a timer; leave out %v", setting.CommitAfter))
	}
	o.CommitAfter = -1
	return o, nil
}

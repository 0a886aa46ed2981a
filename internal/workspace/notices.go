package workspace

import (
	"context"
	"sync"

	"github.com/parquetfs/parquetfs/internal/overlay"
)

const maxKeptNotices = 100

// notifier passes notices on. Nobody is listening during a timed commit, so it keeps those
// notices, and repeats them to whoever next asks for a commit.
type notifier struct {
	notify func(string) // may be nil

	mu       sync.Mutex
	isTimed  bool
	messages []string
}

func (n *notifier) say(message string) {
	n.mu.Lock()
	if n.isTimed && len(n.messages) < maxKeptNotices {
		n.messages = append(n.messages, message)
	}
	n.mu.Unlock()
	if n.notify != nil {
		n.notify(message)
	}
}

func (n *notifier) setTimed(isTimed bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.isTimed = isTimed
}

func (n *notifier) repeat() {
	n.mu.Lock()
	messages := n.messages
	n.messages = nil
	n.mu.Unlock()
	for _, message := range messages {
		if n.notify != nil {
			n.notify("at an earlier commit: " + message)
		}
	}
}

// timed is a workspace as its schedule drives it.
type timed struct{ *Workspace }

func (t timed) Commit(ctx context.Context) (overlay.Result, error) {
	t.notifier.setTimed(true)
	defer t.notifier.setTimed(false)
	return t.commit(ctx, "")
}

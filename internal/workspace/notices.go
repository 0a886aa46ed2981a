package workspace

import (
	"context"
	"sync"

	"github.com/parquetfs/parquetfs/internal/overlay"
)

const mostUnheard = 100

// unheard keeps the notices of timed commits, which nobody waits for, to give them
// again to whoever next asks for a commit.
type unheard struct {
	notify func(string) // may be nil

	mu       sync.Mutex
	isTimed  bool
	messages []string
}

func (u *unheard) say(message string) {
	u.mu.Lock()
	if u.isTimed && len(u.messages) < mostUnheard {
		u.messages = append(u.messages, message)
	}
	u.mu.Unlock()
	if u.notify != nil {
		u.notify(message)
	}
}

func (u *unheard) setTimed(isTimed bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.isTimed = isTimed
}

func (u *unheard) repeat() {
	u.mu.Lock()
	messages := u.messages
	u.messages = nil
	u.mu.Unlock()
	for _, message := range messages {
		if u.notify != nil {
			u.notify("at an earlier commit: " + message)
		}
	}
}

// timed is a workspace as its schedule drives it.
type timed struct{ *Workspace }

func (t timed) Commit(ctx context.Context) (overlay.Result, error) {
	t.unheard.setTimed(true)
	defer t.unheard.setTimed(false)
	return t.logged(ctx, t.Overlay.Commit)
}

package daemon

import "sync"

// mostNotices bounds what is kept for a client that has stopped asking.
const mostNotices = 100

// Progress is what a daemon has done and said since it last told a client.
type Progress struct {
	Bytes   int64    `json:"bytes,omitempty"`
	Notices []string `json:"notices,omitempty"`
}

// Clients are the commands that are waiting for an answer.
type Clients struct {
	mu     sync.Mutex
	unsent map[*Progress]struct{}
}

// Advance tells them that a commit has worked through more bytes.
func (c *Clients) Advance(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for progress := range c.unsent {
		progress.Bytes += bytes
	}
}

// Notify passes a notice on to them.
func (c *Clients) Notify(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for progress := range c.unsent {
		if len(progress.Notices) < mostNotices {
			progress.Notices = append(progress.Notices, message)
		}
	}
}

// join adds a client. take returns the progress since its last call.
func (c *Clients) join() (take func() Progress, leave func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsent == nil {
		c.unsent = map[*Progress]struct{}{}
	}
	progress := new(Progress)
	c.unsent[progress] = struct{}{}
	take = func() (taken Progress) {
		c.mu.Lock()
		defer c.mu.Unlock()
		taken, *progress = *progress, Progress{}
		return taken
	}
	return take, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.unsent, progress)
	}
}

package daemon

import "sync"

// mostNotices bounds what is kept for a client that has stopped asking.
const mostNotices = 100

// News is what a daemon has done and said since it last told a client.
type News struct {
	Bytes   int64    `json:"bytes,omitempty"`
	Notices []string `json:"notices,omitempty"`
}

// Audience is the clients that are waiting for an answer.
type Audience struct {
	mu     sync.Mutex
	untold map[*News]struct{}
}

// Advance tells them that a commit has worked through more bytes.
func (a *Audience) Advance(bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for news := range a.untold {
		news.Bytes += bytes
	}
}

// Notify passes a notice on to them.
func (a *Audience) Notify(message string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for news := range a.untold {
		if len(news.Notices) < mostNotices {
			news.Notices = append(news.Notices, message)
		}
	}
}

// join adds a client. take returns its news, once each.
func (a *Audience) join() (take func() News, leave func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.untold == nil {
		a.untold = map[*News]struct{}{}
	}
	news := new(News)
	a.untold[news] = struct{}{}
	take = func() (taken News) {
		a.mu.Lock()
		defer a.mu.Unlock()
		taken, *news = *news, News{}
		return taken
	}
	return take, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.untold, news)
	}
}

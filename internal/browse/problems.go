package browse

import (
	"slices"
	"sync"
)

// problems collects the first few faults that a piece of work went on past. It is
// safe for concurrent use.
type problems struct {
	mu       sync.Mutex
	messages []string
}

func (p *problems) note(err error) {
	const most = 3
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && len(p.messages) < most && !slices.Contains(p.messages, err.Error()) {
		p.messages = append(p.messages, err.Error())
	}
}

// Problems says what could not be read. With any, the result is not to be relied on.
func (p *problems) Problems() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.messages)
}

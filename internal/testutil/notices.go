package testutil

import (
	"strings"
	"sync"
	"testing"
)

// Notices collects what the user is told, from any goroutine.
type Notices struct {
	mu    sync.Mutex
	lines []string
}

// Add is a Notify function.
func (n *Notices) Add(line string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lines = append(n.lines, line)
}

// String has a line for each notice.
func (n *Notices) String() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Join(n.lines, "\n")
}

// Count says how often some text was said.
func (n *Notices) Count(part string) int { return strings.Count(n.String(), part) }

// WantOnce fails the test unless some text was said exactly once.
func (n *Notices) WantOnce(t testing.TB, part string) {
	t.Helper()
	if count := n.Count(part); count != 1 {
		t.Errorf("%q was said %d times in %q", part, count, n)
	}
}

package main

import (
	"fmt"
	"time"
)

// listingProgress counts on a terminal the shards that a slow first listing has read.
func (c *console) listingProgress() func(done, total int) {
	var due time.Time // zero between listings
	var shown bool
	return func(done, total int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		switch now := time.Now(); {
		case done == total:
			due = (time.Time{})
			if shown {
				_, _ = c.stderr.WriteString("\r\x1b[K")
			}
			shown = false
		case due.IsZero():
			due = now.Add(progressDelay)
		case now.After(due) && c.bar == nil:
			// The cursor goes back, so that a message replaces this one.
			_, _ = fmt.Fprintf(c.stderr, "\r\x1b[Klisting: %d of %d shards\r", done, total)
			due, shown = now.Add(progressInterval), true
		}
	}
}

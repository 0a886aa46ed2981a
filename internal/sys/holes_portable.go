//go:build !(linux || darwin || freebsd) || portable

package sys

// Data knows of no holes here. See holes_seek.go.
func (Handle) Data(off, size int64) (start, end int64) { return min(off, size), size }

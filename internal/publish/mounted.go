package publish

import "strings"

// IsMountedAt reports whether the holder of the source's lock serves a mount at dir.
func (s Staging) IsMountedAt(dir string) bool {
	text, held, _ := s.readLock()
	_, served, _ := strings.Cut(text, " ")
	return held && served == dir+"\n"
}

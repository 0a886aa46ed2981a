package celltext

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads text that a user saved. A byte order mark is dropped, and UTF-16 that
// has one becomes UTF-8. Anything else passes as it is, so it may not be valid UTF-8.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

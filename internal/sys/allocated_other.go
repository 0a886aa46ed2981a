//go:build !unix

package sys

import "io/fs"

// Allocated is the space that a file takes. Here files have no holes.
func Allocated(info fs.FileInfo) int64 { return info.Size() }

// Package sparsetest makes content with holes.
package sparsetest

import (
	"io"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Content is a view.Sparse with text in some stretches, and holes elsewhere.
type Content struct {
	Size int64
	// Stretches are in order. Their bytes depend on nothing but their offsets.
	Stretches []view.Range
	// Read counts the bytes that were read, in holes too.
	Read atomic.Int64
}

// Random returns content of a few MiB, with holes and data of all sizes.
func Random(seed uint64) *Content {
	random, c := rand.New(rand.NewPCG(seed, 1)), new(Content)
	for i := range 1 + random.IntN(6) {
		size := 1 + random.Int64N(1<<[]int{4, 13, 17, 19, 22}[random.IntN(5)])
		if (uint64(i)+seed)%2 == 0 {
			size = min(size, 1500<<10)
			c.Stretches = append(c.Stretches, view.Range{Off: c.Size, Size: size})
		}
		c.Size += size
	}
	return c
}

// Data implements view.Sparse.
func (c *Content) Data(off int64) (start, end int64, err error) {
	for _, s := range c.Stretches {
		if off < s.Off+s.Size {
			return max(off, s.Off), s.Off + s.Size, nil
		}
	}
	return c.Size, c.Size, nil
}

// ReadAt implements io.ReaderAt.
func (c *Content) ReadAt(p []byte, off int64) (n int, err error) {
	n = int(max(0, min(int64(len(p)), c.Size-off)))
	if n < len(p) {
		err = io.EOF
	}
	c.Read.Add(int64(n))
	clear(p[:n])
	for _, s := range c.Stretches {
		for at := max(s.Off, off); at < min(s.Off+s.Size, off+int64(n)); at++ {
			mixed := uint64(at) * 0x9E3779B97F4A7C15
			p[at-off] = 'a' + byte((mixed^mixed>>29)*0xBF58476D1CE4E5B9>>60)
		}
	}
	return n, err
}

// Bytes returns a part of the content.
func (c *Content) Bytes(off, size int64) []byte {
	p := make([]byte, size)
	n, _ := c.ReadAt(p, off)
	return p[:n]
}

// Write makes a sparse file of the content.
func (c *Content) Write(t testing.TB, path string) {
	file := testutil.Must(os.Create(path))
	for _, s := range c.Stretches {
		testutil.Must(file.WriteAt(c.Bytes(s.Off, s.Size), s.Off))
	}
	testutil.Check(t, file.Truncate(c.Size))
	testutil.Check(t, file.Close())
}

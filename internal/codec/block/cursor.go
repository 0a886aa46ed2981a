package block

import (
	"errors"
	"io"
)

var errCutShort = errors.New("it is cut short")

// Reads start small after a skip and grow while they are used up, so that a
// walk over long literals reads little, and one over dense tags reads seldom.
const (
	firstRead   = 64
	longestRead = 128 << 10
)

// cursor reads a block's stored bytes in order.
type cursor struct {
	data   io.ReaderAt
	size   int64
	ahead  []byte // read, and not yet consumed
	next   int64  // the offset just past ahead
	stride int64
	buf    *scratch
	// failure is the error of data, if it gave one. Decoders may reword or
	// swallow it, so it is kept to tell it from damage.
	failure error
}

func newCursor(s Stored) *cursor {
	return &cursor{data: s.Data, size: s.Size, stride: firstRead, buf: newScratch(min(s.Size, longestRead))}
}

func (c *cursor) release() { c.buf.release() }

func (c *cursor) offset() int64 { return c.next - int64(len(c.ahead)) }

// peek makes ahead hold n bytes, at most firstRead, or all that are left.
func (c *cursor) peek(n int) error {
	if len(c.ahead) >= n || c.next == c.size {
		return nil
	}
	off := c.offset()
	buf := c.buf.bytes[:min(c.stride, c.size-off)]
	if err := readFull(c.data, buf, off); err != nil {
		c.ahead, c.next, c.failure = nil, off, err
		return err
	}
	c.ahead, c.next = buf, off+int64(len(buf))
	c.stride = min(c.stride*8, longestRead)
	return nil
}

func (c *cursor) skip(n int64) error {
	beyond := n - int64(len(c.ahead))
	switch {
	case beyond <= 0:
		c.ahead = c.ahead[n:]
		return nil
	case beyond > c.size-c.next:
		return errCutShort
	case beyond > 4<<10:
		c.stride = firstRead
	}
	c.ahead, c.next = nil, c.next+beyond
	return nil
}

// take consumes at least one byte and at most n. They are valid until the next
// call on the cursor.
func (c *cursor) take(n int64) ([]byte, error) {
	if len(c.ahead) == 0 {
		if err := c.peek(1); err != nil {
			return nil, err
		}
		if len(c.ahead) == 0 {
			return nil, errCutShort
		}
	}
	taken := c.ahead[:min(n, int64(len(c.ahead)))]
	c.ahead = c.ahead[len(taken):]
	return taken, nil
}

// fixed consumes exactly n bytes, at most firstRead.
func (c *cursor) fixed(n int) ([]byte, error) {
	if len(c.ahead) < n {
		if err := c.peek(n); err != nil {
			return nil, err
		}
		if len(c.ahead) < n {
			return nil, errCutShort
		}
	}
	taken := c.ahead[:n]
	c.ahead = c.ahead[n:]
	return taken, nil
}

func (c *cursor) Read(p []byte) (int, error) {
	if c.offset() == c.size {
		return 0, io.EOF
	}
	taken, err := c.take(int64(len(p)))
	return copy(p, taken), err
}

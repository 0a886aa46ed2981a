package block

import (
	"errors"
	"io"
)

var errBadCopy = errors.New("a copy reaches back too far")

// historyStep is how much a history gathers before it writes.
const historyStep = 256 << 10

// history is the output side of an LZ77 stream. The libraries for snappy and
// LZ4 decode only whole blocks in memory; this keeps just what a copy can reach.
type history struct {
	w       io.Writer
	reach   int
	recent  []byte
	written int64 // bytes before recent
}

func (h *history) size() int64 { return h.written + int64(len(h.recent)) }

// literal moves n bytes from the input to the output.
func (h *history) literal(c *cursor, n int64) error {
	for n > 0 {
		part, err := c.take(n)
		if err != nil {
			return err
		}
		h.recent = append(h.recent, part...)
		n -= int64(len(part))
		if err := h.trim(); err != nil {
			return err
		}
	}
	return nil
}

// repeat outputs n bytes that start distance bytes back.
func (h *history) repeat(distance, n int64) error {
	if distance <= 0 || distance > int64(min(len(h.recent), h.reach)) {
		return errBadCopy
	}
	for n > 0 {
		from := len(h.recent) - int(distance)
		step := int(min(n, historyStep))
		n -= int64(step)
		for step > 0 { // an overlapping copy doubles what there is to copy from
			part := h.recent[from:min(len(h.recent), from+step)]
			h.recent = append(h.recent, part...)
			step -= len(part)
		}
		if err := h.trim(); err != nil {
			return err
		}
	}
	return nil
}

func (h *history) trim() error {
	if len(h.recent) < h.reach+h.reach/4+historyStep {
		return nil
	}
	return h.flush(h.reach)
}

// flush writes all but the last keep bytes.
func (h *history) flush(keep int) error {
	n := len(h.recent) - keep
	_, err := h.w.Write(h.recent[:n])
	h.written += int64(n)
	h.recent = append(h.recent[:0], h.recent[n:]...)
	return err
}

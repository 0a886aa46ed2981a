package block

import (
	"errors"
	"io"
)

var errBadCopy = errors.New("a copy reaches back too far")

// windowStep is how much a window gathers before it writes.
const windowStep = 256 << 10

// window is the output side of an LZ77 stream. The libraries for snappy and
// LZ4 decode only whole blocks in memory; this keeps just what a copy can reach.
type window struct {
	out     io.Writer
	reach   int
	recent  []byte
	written int64 // bytes before recent
}

func (w *window) size() int64 { return w.written + int64(len(w.recent)) }

// literal moves n bytes from the input to the output.
func (w *window) literal(c *cursor, n int64) error {
	for n > 0 {
		part, err := c.take(n)
		if err != nil {
			return err
		}
		w.recent = append(w.recent, part...)
		n -= int64(len(part))
		if err := w.trim(); err != nil {
			return err
		}
	}
	return nil
}

// repeat outputs n bytes that start distance bytes back.
func (w *window) repeat(distance, n int64) error {
	if distance <= 0 || distance > int64(min(len(w.recent), w.reach)) {
		return errBadCopy
	}
	for n > 0 {
		from := len(w.recent) - int(distance)
		step := int(min(n, windowStep))
		n -= int64(step)
		for step > 0 { // an overlapping copy doubles what there is to copy from
			part := w.recent[from:min(len(w.recent), from+step)]
			w.recent = append(w.recent, part...)
			step -= len(part)
		}
		if err := w.trim(); err != nil {
			return err
		}
	}
	return nil
}

func (w *window) trim() error {
	if len(w.recent) < w.reach+w.reach/4+windowStep {
		return nil
	}
	return w.flush(w.reach)
}

// flush writes all but the last keep bytes.
func (w *window) flush(keep int) error {
	n := len(w.recent) - keep
	_, err := w.out.Write(w.recent[:n])
	w.written += int64(n)
	w.recent = append(w.recent[:0], w.recent[n:]...)
	return err
}

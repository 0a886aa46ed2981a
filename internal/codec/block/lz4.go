package block

import (
	"encoding/binary"
	"errors"
	"io"
)

// An LZ4 block is a run of sequences, the last of which ends after its literals:
//
//	token | more literal length | literals | distance (2) | more match length
//
// The token's halves are the two lengths, where 15 means that more follows.
const (
	lz4Reach    = 1<<16 - 1
	lz4MinMatch = 4
	lz4More     = 15
)

// Hadoop's framing repeats a plain size (4, big-endian), then as many LZ4 blocks
// as give that much, each after its stored size (4, big-endian).
const hadoopHeaderSize = 8

func streamLZ4(w io.Writer, c *cursor) error {
	out := window{out: w, reach: lz4Reach}
	if err := decodeSequences(&out, c, c.size); err != nil {
		return err
	}
	return out.flush(0)
}

// decodeSequences decodes an LZ4 block that ends at the stored offset end.
func decodeSequences(out *window, c *cursor, end int64) error {
	start := out.size()
	for {
		b, err := c.fixed(1)
		if err != nil {
			return err
		}
		token := b[0]
		length, err := readLZ4Length(c, token>>4)
		if err != nil {
			return err
		}
		if length > end-c.offset() { // also when the sequence before ran past the end
			return errCutShort
		}
		if err := out.literal(c, length); err != nil {
			return err
		}
		if c.offset() == end && token&lz4More == 0 {
			return nil
		}
		b, err = c.fixed(2)
		if err != nil {
			return err
		}
		distance := int64(binary.LittleEndian.Uint16(b))
		if distance > out.size()-start {
			return errBadCopy
		}
		length, err = readLZ4Length(c, token&lz4More)
		if err != nil {
			return err
		}
		if err := out.repeat(distance, length+lz4MinMatch); err != nil {
			return err
		}
	}
}

func readLZ4Length(c *cursor, half byte) (int64, error) {
	length := int64(half)
	for more := half == lz4More; more; {
		b, err := c.fixed(1)
		if err != nil {
			return 0, err
		}
		length += int64(b[0])
		more = b[0] == 0xFF
	}
	return length, nil
}

// streamLegacyLZ4 decodes either of the forms that were written as LZ4.
func streamLegacyLZ4(w io.Writer, c *cursor) error {
	if err := c.peek(hadoopHeaderSize); err != nil {
		return err
	}
	if !hadoopFramed(c.ahead, c.size) {
		return streamLZ4(w, c)
	}
	out := window{out: w, reach: lz4Reach}
	for c.offset() < c.size {
		plain, err := readHadoopSize(c)
		if err != nil {
			return err
		}
		// Arrow follows a plain size of 0 with an empty block; Hadoop ends there.
		end := out.size() + plain
		for first := c.offset() < c.size; first || out.size() < end; first = false {
			stored, err := readHadoopSize(c)
			if err == nil && stored > 0 {
				err = decodeSequences(&out, c, c.offset()+stored)
			}
			if err != nil {
				return err
			}
		}
		if out.size() != end {
			return errors.New("a Hadoop frame holds more than its stated size")
		}
	}
	return out.flush(0)
}

// hadoopFramed tells the forms apart. A bare block starts with a literal, so
// with a byte of 0x10 or more. A Hadoop frame does so only from 256 MiB, and
// writers of such frames put one in a block.
func hadoopFramed(head []byte, size int64) bool {
	if len(head) >= 4 && head[0] < 0x10 {
		return true
	}
	if len(head) < hadoopHeaderSize {
		return false
	}
	plain, stored := int64(binary.BigEndian.Uint32(head)), int64(binary.BigEndian.Uint32(head[4:]))
	return stored == size-hadoopHeaderSize && plain <= stored*0xFF
}

func readHadoopSize(c *cursor) (int64, error) {
	b, err := c.fixed(4)
	if err != nil {
		return 0, err
	}
	return int64(binary.BigEndian.Uint32(b)), nil
}

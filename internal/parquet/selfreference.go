package parquet

import (
	"bytes"
	"fmt"
	"hash"
	"hash/maphash"
	"io"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/crypt"
)

// A self-reference is a long value that is stored outside any page, ahead of its row
// group. This file reads, writes and copies its bytes. Package filevalue records where they are.

// UnknownSize stands for a length that the caller does not know.
const UnknownSize = block.Unknown

var selfReferenceSeed = maphash.MakeSeed()

// SelfReference returns the value in a range of the file that is compressed and
// encrypted like this chunk's pages. plainSize is the value's length, or
// UnknownSize, which under some codecs costs decoding it.
func (c *Chunk) SelfReference(offset, size, plainSize int64) (Blob, error) {
	// Two ranges may share an offset, so their sizes are hashed into the key's owner. The top
	// bit keeps that apart from the owners that cache.NewOwner counts.
	owner := maphash.Comparable(selfReferenceSeed, [3]int64{int64(c.owner), size, plainSize}) | 1<<63
	key := func(kind uint32) cache.Key { return cache.Key{Owner: owner, Kind: kind, A: offset} }
	plain, err := cache.Load(c.file.blocks.Cache(), key(kindSelfReference), func() (block.Block, int64, error) {
		if err := c.file.checkRange(offset, size); err != nil {
			return nil, 0, err
		}
		c.file.willReadSmall(offset, size)
		stored := block.Stored{
			Key: key(kindBlock), Data: io.NewSectionReader(c.file.source, offset, size), Size: size,
			Codec: c.codec(), Plain: plainSize, Secret: c.file.Encrypted(),
		}
		if c.cipher != nil {
			held, err := c.file.blocks.Hold(key(kindPlaintext), func() ([]byte, error) { return c.decryptSelfReference(offset, size) })
			if err != nil {
				return nil, 0, err
			}
			stored.Data, stored.Size = held, held.Size()
		}
		plain, err := c.file.blocks.Open(stored)
		if err != nil {
			return nil, 0, err
		}
		return plain, plain.Footprint(), nil
	})
	if err != nil {
		return Blob{}, c.wrap(fmt.Errorf("the self-reference at byte %d: %w", offset, err))
	}
	blob := Blob{from: plain, size: plain.Size(), name: c.name, checked: c.hasTags() || c.trustsFrames(plain)}
	if c.cipher == nil && c.codec() == block.Uncompressed {
		blob.origin = offset
	}
	return blob, nil
}

func (c *Chunk) decryptSelfReference(offset, size int64) ([]byte, error) {
	// The stated length is compared first, so that a wrong size reads nothing.
	start, err := c.file.readData(offset, min(size, crypt.LengthSize))
	if err != nil {
		return nil, err
	}
	module := start
	if len(start) == crypt.LengthSize && crypt.Size(start) == size {
		module, err = c.file.readData(offset, size)
		if err != nil {
			return nil, err
		}
	}
	return c.cipher.Decrypt(module, c.place(crypt.SelfReference, offset))
}

// MaxSelfReferenceSize is the length of the longest value that
// WriteSelfReference takes.
func (c *ColumnWriter) MaxSelfReferenceSize() int64 {
	if c.cipher != nil {
		return c.MaxValueSize()
	}
	return c.compressor.MaxSize()
}

// WriteSelfReference stores a value ahead of the open row group, compressed and
// encrypted like this column's pages, and returns its range. It adds no entry.
// sum is as for AppendFrom.
func (c *ColumnWriter) WriteSelfReference(value io.Reader, size int64, sum hash.Hash) (offset, stored int64, err error) {
	switch limit := c.MaxSelfReferenceSize(); {
	case size > limit && c.cipher != nil:
		return 0, 0, fmt.Errorf("%w: it has %d bytes, and an encrypted value can have only %d", ErrTooLarge, size, limit)
	case size > limit && c.codec != block.Zstd:
		return 0, 0, fmt.Errorf("%w: it has %d bytes, and %v can compress only %d; the zstd codec takes more", ErrTooLarge, size, c.codec, limit)
	case size > limit:
		return 0, 0, fmt.Errorf("%w: it has %d bytes, and a value can have only %d", ErrTooLarge, size, limit)
	}
	input := c.input(value, size, sum)
	if sink := c.writer.sink; c.cipher == nil {
		sink.align(copyFramesByRange(input.Reuse, func(_ []byte, at piece) error { sink.queue(at); return nil }), 0)
	}
	offset, stored, err = c.writer.writeRange(func(out io.Writer) error {
		if c.cipher == nil {
			_, err := c.compressor.Stream(out, input)
			return err
		}
		var compressed bytes.Buffer
		if _, err := c.compressor.Stream(&compressed, input); err != nil {
			return err
		}
		return c.encryptSelfReference(out, compressed.Bytes())
	})
	if err == nil {
		c.writer.countStream(input)
	}
	return offset, stored, err
}

func (c *ColumnWriter) encryptSelfReference(out io.Writer, compressed []byte) error {
	if len(compressed) > crypt.MaxPlain {
		return fmt.Errorf("%w: an encrypted value can take only 2 GiB after compression", ErrTooLarge)
	}
	_, err := out.Write(c.cipher.Encrypt(compressed, c.place(crypt.SelfReference, c.writer.sink.offset)))
	return err
}

// WriteRange stores bytes as they are ahead of the open row group, for a file
// whose self-references are raw, and returns their offset.
func (w *Writer) WriteRange(value io.Reader, size int64) (offset int64, err error) {
	offset, _, err = w.writeRange(func(out io.Writer) error {
		n, err := io.Copy(out, contextReader{w.ctx, value})
		if err == nil && n != size {
			err = fmt.Errorf("the value has %d bytes, not %d", n, size)
		}
		return err
	})
	return offset, err
}

// writeRange survives a failure to read the value, which leaves only a gap.
func (w *Writer) writeRange(write func(out io.Writer) error) (offset, size int64, err error) {
	if w.err != nil {
		return 0, 0, w.err
	}
	offset = w.sink.offset
	err = write(w.sink)
	if w.sink.err != nil {
		err = w.fail(w.sink.err)
	}
	return offset, w.sink.offset - offset, err
}

// CopySelfReference stores a self-reference of another file's chunk ahead of the
// open row group, and returns its new range. It is decompressed only if this
// column has another codec, or just one of the two is encrypted.
func (c *ColumnWriter) CopySelfReference(from *Chunk, offset, size int64) (newOffset, stored int64, err error) {
	switch {
	case !c.storesLike(from):
		value, err := from.SelfReference(offset, size, UnknownSize)
		if err != nil {
			return 0, 0, err
		}
		return c.WriteSelfReference(io.NewSectionReader(value, 0, value.Size()), value.Size(), nil)
	case c.cipher == nil:
		c.writer.alignSelfReference(from, offset, size)
		newOffset, err = c.writer.CopyRange(from.file, offset, size)
		return newOffset, size, err
	}
	c.writer.stats.Copied += size
	return c.writer.writeRange(func(out io.Writer) error {
		compressed, err := from.decryptSelfReference(offset, size)
		if err != nil {
			return from.wrap(err)
		}
		return c.encryptSelfReference(out, compressed)
	})
}

// CopyRange stores a range of another file as it is ahead of the open row group,
// and returns its new offset.
func (w *Writer) CopyRange(from *File, offset, size int64) (int64, error) {
	if err := from.checkRange(offset, size); err != nil {
		return 0, fmt.Errorf("%s: %w", from.Name(), err)
	}
	w.stats.Copied += size
	w.sink.queue(piece{source: from.source, offset: offset, size: size})
	return w.sink.offset - size, w.err
}

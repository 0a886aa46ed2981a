// Package avrofile reads the records of an Avro container file that may come from
// anyone.
//
// hamba/avro parses the schema and the primitives. Its own container reader
// allocates whatever a block claims, inflates without a bound, and takes a file
// that is cut short for a whole one, so the blocks and the nesting are walked here.
package avrofile

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/golang/snappy"
	"github.com/hamba/avro/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

const (
	maxBlock = 256 << 20 // bytes, decompressed
	maxTotal = 1 << 30   // of all blocks
	syncSize = 16
)

// File is an open container.
type File struct {
	// Metadata holds the pairs in its header.
	Metadata map[string]string

	schema avro.Schema
	sync   []byte
	rest   []byte
}

var errCutShort = errors.New("it ends too soon")

// Open reads a file's header.
func Open(data []byte) (*File, error) {
	rest, isAvro := bytes.CutPrefix(data, []byte("Obj\x01"))
	if !isAvro {
		return nil, errors.New("it is not an Avro file")
	}
	f := &File{Metadata: map[string]string{}, rest: rest}
	for {
		pairs, ok := f.long()
		if pairs < 0 {
			pairs = -pairs
			_, ok = f.long() // their size
		}
		for i := int64(0); ok && i < pairs; i++ {
			key, hasKey := f.sized()
			value, hasValue := f.sized()
			f.Metadata[string(key)], ok = string(value), hasKey && hasValue
		}
		if !ok || len(f.rest) < syncSize {
			return nil, errCutShort
		}
		if pairs == 0 {
			break
		}
	}
	f.sync, f.rest = f.rest[:syncSize], f.rest[syncSize:]
	var err error
	f.schema, err = avro.ParseWithCache(f.Metadata["avro.schema"], "", new(avro.SchemaCache))
	if err != nil {
		return nil, fmt.Errorf("its schema is not valid: %.200s", err.Error())
	}
	return f, nil
}

func (f *File) long() (int64, bool) {
	number, n := binary.Varint(f.rest)
	f.rest = f.rest[max(n, 0):]
	return number, n > 0
}

func (f *File) sized() (data []byte, ok bool) {
	size, ok := f.long()
	if !ok || size < 0 || size > int64(len(f.rest)) {
		return nil, false
	}
	data, f.rest = f.rest[:size], f.rest[size:]
	return data, true
}

// Each passes on the records, once.
func (f *File) Each(use func(Value) error) error {
	for total := 0; len(f.rest) > 0; {
		records, hasCount := f.long()
		stored, hasData := f.sized()
		if !hasCount || !hasData || len(f.rest) < syncSize {
			return errCutShort
		}
		var marked bool
		f.rest, marked = bytes.CutPrefix(f.rest, f.sync)
		if !marked || records < 0 {
			return errors.New("a block is not framed as it should be")
		}
		block, err := decompress(f.Metadata["avro.codec"], stored)
		if err != nil {
			return err
		}
		total += len(block)
		if total > maxTotal {
			return fmt.Errorf("it is %w of %d bytes", corrupt.ErrOverLimit, maxTotal)
		}
		if err := decodeBlock(f.schema, block, records, use); err != nil {
			return err
		}
	}
	return nil
}

var errLargeBlock = fmt.Errorf("a block is %w of %d bytes", corrupt.ErrOverLimit, maxBlock)

func decompress(codec string, stored []byte) ([]byte, error) {
	var stream io.Reader
	switch codec {
	case "", "null":
		return stored, nil
	case "snappy":
		return decodeSnappy(stored)
	case "deflate":
		stream = flate.NewReader(bytes.NewReader(stored))
	case "zstandard":
		decoder, err := zstd.NewReader(bytes.NewReader(stored), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlock))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		stream = decoder
	default:
		return nil, fmt.Errorf("the Avro codec %.40q: %w", codec, errors.ErrUnsupported)
	}
	block, err := io.ReadAll(io.LimitReader(stream, maxBlock+1))
	if len(block) > maxBlock {
		return nil, errLargeBlock
	}
	return block, err
}

func decodeSnappy(stored []byte) ([]byte, error) {
	end := len(stored) - crc32.Size
	if end < 0 {
		return nil, errCutShort
	}
	if size, _ := snappy.DecodedLen(stored[:end]); size > maxBlock {
		return nil, errLargeBlock
	}
	block, err := snappy.Decode(nil, stored[:end])
	if err == nil && crc32.ChecksumIEEE(block) != binary.BigEndian.Uint32(stored[end:]) {
		err = errors.New("a block does not match its checksum")
	}
	return block, err
}

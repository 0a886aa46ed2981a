package block

import (
	"fmt"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Codec is a compression codec, by its number in Parquet.
type Codec int32

// The codecs that Parquet defines.
const (
	Uncompressed Codec = iota
	Snappy
	Gzip
	LZO // neither read nor written
	Brotli
	LZ4 // deprecated in Parquet: Hadoop's framing, or a bare block
	Zstd
	LZ4Raw
)

func (c Codec) String() string {
	names := [...]string{"none", "snappy", "gzip", "lzo", "brotli", "lz4", "zstd", "lz4_raw"}
	if c < 0 || int(c) >= len(names) {
		return fmt.Sprintf("codec %d", int32(c))
	}
	return names[c]
}

// ParseCodec returns the codec with this name, if new files may use it.
func ParseCodec(name string) (Codec, error) {
	var names []string
	for _, c := range []Codec{Zstd, Snappy, Gzip, LZ4Raw, Brotli, Uncompressed} {
		if strings.EqualFold(name, c.String()) {
			return c, nil
		}
		names = append(names, c.String())
	}
	return 0, fmt.Errorf("cannot write the codec %q; choose one of %s", name, strings.Join(names, ", "))
}

func (c Codec) checkSupported() error {
	if c == LZO || c < Uncompressed || c > LZ4Raw {
		return corrupt.Unsupported("compression with " + c.String())
	}
	return nil
}

// damaged blames a decoder's error on the bytes.
func (c Codec) damaged(err error) error {
	return corrupt.Errorf("damaged %v block: %w", c, err)
}

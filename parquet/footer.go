package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/codec/thrift"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// The end of a file, for each footer mode:
//
//	plain:      footer                           | length (4) | PAR1
//	signed:     footer | nonce (12) | tag (16)   | length (4) | PAR1
//	encrypted:  crypto metadata | footer, encrypted | length (4) | PARE
const (
	magic          = "PAR1"
	magicEncrypted = "PARE"
	trailerSize    = 8
)

func (f *File) readFooter(size int64) error {
	if size < int64(len(magic))+trailerSize {
		return f.diagnose(size)
	}
	trailer, err := readAt(f.source, size-trailerSize, trailerSize)
	if err != nil {
		return err
	}
	ending := string(trailer[4:])
	if ending != magic && ending != magicEncrypted {
		return f.diagnose(size)
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	f.dataEnd = size - trailerSize - length
	if f.dataEnd < int64(len(magic)) {
		return corrupt.Errorf("the footer claims %d bytes, more than the file has; %s", length, wayOut)
	}
	if length > maxFooterSize {
		return corrupt.Errorf("the footer has %d bytes, over the footer size limit of %d MiB; rewrite the table with fewer row groups",
			length, maxFooterSize>>20)
	}
	footer, err := readAt(f.source, f.dataEnd, length)
	if err != nil {
		return err
	}
	if ending == magicEncrypted {
		if footer, err = f.decryptFooter(footer); err != nil {
			return err
		}
	}
	end, err := thrift.Unmarshal(footer, &f.footer)
	if err != nil {
		return fmt.Errorf("the footer is damaged: %w; %s", err, wayOut)
	}
	if f.decryptor == nil && f.footer.EncryptionAlgorithm != nil {
		if err := f.verifyFooter(footer[:end], footer[end:]); err != nil {
			return err
		}
	}
	return f.checkDigests(footer[:end])
}

// diagnose says what a file without a Parquet ending is instead.
func (f *File) diagnose(size int64) error {
	if size == 0 {
		return corrupt.Errorf("the file is empty (0 bytes), not Parquet; download or write it again")
	}
	head, err := readAt(f.source, 0, min(size, 512))
	if err != nil {
		return err
	}
	text := bytes.ToLower(bytes.TrimLeft(head, "\ufeff \t\r\n"))
	switch {
	case bytes.HasPrefix(head, []byte(magic)), bytes.HasPrefix(head, []byte(magicEncrypted)):
		return corrupt.Errorf("the file starts like Parquet but has no footer, so it is truncated: "+
			"a download was cut off at %d bytes, or it is still being written; finish or repeat the download, "+
			"or save what is left of a table that parquetfs wrote with `parquetfs extract --salvage`", size)
	case bytes.HasPrefix(text, []byte("version https://git-lfs")):
		return corrupt.Errorf("this is a Git LFS pointer, not the Parquet data; run `git lfs pull` in its repository")
	case bytes.HasPrefix(text, []byte("<")) && bytes.Contains(text, []byte("html")):
		return corrupt.Errorf("this is an HTML page, not Parquet: a server probably sent an error or a login page; " +
			"check the URL and your access, and download it again")
	}
	return corrupt.Errorf("this is not a Parquet file: it neither starts nor ends with %s; check the path", magic)
}

package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/parquetfs/parquetfs/internal/codec/format"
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
		return corrupt.Errorf("the footer claims %d bytes, more than the file has; %w", length, corrupt.ErrRestore)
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
		footer, err = f.decryptFooter(footer)
		if err != nil {
			return err
		}
	}
	if f.options.DeferRowGroups && f.decryptor == nil && f.deferRowGroups(footer) {
		return nil
	}
	end, err := thrift.Unmarshal(footer, &f.footer)
	if errors.Is(err, thrift.ErrTooLarge) {
		return fmt.Errorf("the footer is too large: %w; rewrite the table with fewer row groups", err)
	}
	if err != nil {
		return fmt.Errorf("the footer is damaged: %w; %w", err, corrupt.ErrRestore)
	}
	if f.decryptor == nil && f.footer.EncryptionAlgorithm != nil {
		if err := f.verifyFooter(footer[:end], footer[end:]); err != nil {
			return err
		}
	}
	return f.checkDigests(footer[:end])
}

// deferredGroup is a row group whose columns are decoded when one of them is opened.
type deferredGroup struct {
	outline *format.GroupOutline
	once    sync.Once
}

// deferRowGroups decodes all but the row groups' columns, which are nearly all of a large
// footer. It reports false for one that must be checked whole.
func (f *File) deferRowGroups(footer []byte) bool {
	var outline format.Outline
	if _, err := thrift.Unmarshal(footer, &outline); err != nil || len(outline.RowGroups) == 0 {
		return false
	}
	// The first row group is decoded now, since Encryption looks there for the columns' keys.
	// Encoding the outline and decoding it as a footer converts one to the other.
	groups, brief := outline.RowGroups, File{}
	outline.RowGroups = groups[:1]
	_, err := thrift.Unmarshal(thrift.Marshal(&outline), &brief.footer)
	if err != nil || brief.footer.EncryptionAlgorithm != nil || strings.HasPrefix(brief.CreatedBy(), "parquetfs") {
		return false
	}
	f.footer, f.deferred = brief.footer, make([]deferredGroup, len(groups))
	f.footer.RowGroups = slices.Grow(f.footer.RowGroups, len(groups)-1)
	undescribed := make([]format.ColumnChunk, len(f.footer.RowGroups[0].Columns))
	for i := 1; i < len(groups); i++ {
		f.footer.RowGroups = append(f.footer.RowGroups, format.RowGroup{NumRows: groups[i].NumRows, Columns: undescribed})
		f.deferred[i].outline = &groups[i]
	}
	return true
}

// decodeDeferred decodes the columns of a deferred row group. If they are damaged it leaves them
// without metadata, so that they fail to open.
func (f *File) decodeDeferred(group int) {
	if group >= len(f.deferred) || f.deferred[group].outline == nil {
		return
	}
	f.deferred[group].once.Do(func() {
		var whole format.RowGroup
		_, err := thrift.Unmarshal(thrift.Marshal(f.deferred[group].outline), &whole)
		if to := &f.footer.RowGroups[group]; err == nil && len(whole.Columns) == len(to.Columns) && !hasEncryptedColumns(whole) {
			*to = whole
		}
	})
}

func hasEncryptedColumns(group format.RowGroup) bool {
	return slices.ContainsFunc(group.Columns, func(c format.ColumnChunk) bool { return c.Crypto != nil })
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
			"it was cut off at %d bytes, or is still being written; %w", size, corrupt.ErrRestore)
	case bytes.HasPrefix(text, []byte("version https://git-lfs")):
		return corrupt.Errorf("this is a Git LFS pointer, not the Parquet data; run `git lfs pull` in its repository")
	case bytes.HasPrefix(text, []byte("<")) && bytes.Contains(text, []byte("html")):
		return corrupt.Errorf("this is an HTML page, not Parquet: a server probably sent an error or a login page; " +
			"check the URL and your access, and download it again")
	}
	return corrupt.Errorf("this is not a Parquet file: it neither starts nor ends with %s; check the path", magic)
}

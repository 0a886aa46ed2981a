// Package chunk decides where to cut data, so that two versions of it are cut
// in the same places and share most of their pieces. It knows nothing of
// Parquet files, and has a rule for each of three scales:
//
//   - [Column] ends pages where Apache Arrow's content-defined chunker does.
//   - [EndsPage] and [EndsGroup] end pages and row groups of whole files by each
//     file's SHA-256. They have no state, so versions fall back into step at
//     the first cut after an edit.
//   - [Frame] cuts a run of bytes into compression frames.
//
// The cuts are part of the format: changing a rule would stop new files from
// sharing bytes with old ones.
package chunk

import (
	"crypto/md5"
	"encoding/binary"
	"sync"

	"github.com/parquetfs/parquetfs/internal/gear"
)

// gearTables returns Arrow's tables. MD5 is only a source of fixed numbers.
var gearTables = sync.OnceValue(func() *[matchesPerCut]gear.Table {
	var tables [matchesPerCut]gear.Table
	var seed [128]byte
	for t := range tables {
		for b := range tables[t] {
			for i := range 64 {
				seed[i], seed[64+i] = byte(t), byte(b)
			}
			sum := md5.Sum(seed[:])
			tables[t][b] = binary.BigEndian.Uint64(sum[:])
		}
	}
	return &tables
})

package foreign

import (
	"errors"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/setting"
)

// A few bytes of run lengths can stand for millions of rows, and a dictionary
// can repeat a long name in each. So the limits grow with the table's size.
const (
	maxEntries = 50_000_000 // in memory
	// maxIndexedEntries leaves room in the 32 bits of an entry's number.
	maxIndexedEntries = 2_000_000_000
	freeEntries       = 1 << 20 // and one more for each stored byte
	maxListLength     = 1 << 18 // a row's values are read together
	maxNameBytes      = 2 << 30
	// freeNameBytes grows by nameExpansion for each stored byte.
	freeNameBytes = 32 << 20
	nameExpansion = 256
	// freeMetadataBytes grows by metadataExpansion for each stored byte.
	freeMetadataBytes = 256 << 20
	metadataExpansion = 1024
	// faultCost counts an unreadable value as many entries: nothing but the
	// footer vouches that it exists, and each takes long to fail.
	faultCost = 16
)

// budget bounds the memory and the time that opening a table takes.
type budget struct {
	table                      string
	size                       int64
	entryLimit, nameLimit      int64
	entries, nameBytes, faults atomic.Int64
}

func (t *Table) size() (size int64) {
	for _, s := range t.sources {
		size += s.Info.Size
	}
	return size
}

func (t *Table) newBudget(inMemory bool) *budget { return newBudget(t.name, t.size(), inMemory) }

func newBudget(table string, size int64, inMemory bool) *budget {
	b := &budget{table: table, size: size}
	b.entryLimit = min(maxIndexedEntries, freeEntries+size)
	b.nameLimit = freeNameBytes + nameExpansion*min(size, 1<<40)
	if inMemory {
		b.entryLimit, b.nameLimit = min(b.entryLimit, maxEntries), min(b.nameLimit, maxNameBytes)
	}
	return b
}

func (b *budget) spendEntries(n int64) error {
	if b.entries.Add(n) <= b.entryLimit {
		return nil
	}
	if b.entryLimit == maxEntries || b.entryLimit == maxIndexedEntries {
		return corrupt.Errorf("%s: it has more rows, values and directories than the limit of %d entries; "+
			"open fewer shards at a time, or pick one column with %v", b.table, b.entryLimit, setting.Columns)
	}
	return corrupt.Errorf("%s: it claims more rows, values and directories than the limit of %d entries for a table of %d bytes; "+
		"it is probably damaged, but if its values really repeat that much, write it again without compression or a dictionary", b.table, b.entryLimit, b.size)
}

// spendList charges for the entries of a row beyond the first.
func (b *budget) spendList(length int) error {
	if length > maxListLength {
		return corrupt.Errorf("%s: a row has more than the limit of %d entries in one payload column; pick another with %v", b.table, maxListLength, setting.Columns)
	}
	return b.spendEntries(int64(max(length-1, 0)))
}

func metadataLimit(size int64) int64 { return freeMetadataBytes + metadataExpansion*min(size, 1<<40) }

// spendFault gives the fault itself as the reason when there are too many.
func (b *budget) spendFault(fault error) error {
	if !isLasting(fault) {
		return fault
	}
	// Their errors are held in memory, wherever the index is.
	if b.spendEntries(faultCost) != nil || b.faults.Add(faultCost) > maxEntries {
		return corrupt.Errorf("%s: too many of its values cannot be read to list them within the limit of %d entries: %w", b.table, min(b.entryLimit, maxEntries), fault)
	}
	return nil
}

func (b *budget) spendName(length int) error {
	if b.nameBytes.Add(int64(length)) <= b.nameLimit {
		return nil
	}
	return corrupt.Errorf("%s: its names take more than the limit of %d MiB; pick shorter ones with %v or %v", b.table, b.nameLimit>>20, setting.NameColumn, setting.Name)
}

// isLasting reports whether trying again would give the same error. No other
// may have a say in a name, or names would depend on the moment.
func isLasting(err error) bool { return errors.Is(err, corrupt.Err) || errors.Is(err, keys.ErrMissing) }

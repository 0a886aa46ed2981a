// Package names is the name index: the tree of another writer's table, with every
// collision settled. It knows nothing of Parquet.
//
// A [Builder] is given the path that each value asks for, in the order of the rows.
// Where several want one name, the highest [Priority] wins, and then the lowest row. Only
// then do the losers get other names, so that none displaces anything:
//
//	row  asks for  gets     and its sidecar
//	0    a.png     a.png    a.txt
//	1    a.png     a~1.png  a~1.txt
//	2    a.jpg     a.jpg    a~2.txt
//	3    d         d~3      d~3.txt
//	4    d/b.png   d/b.png  d/b.txt
//
// A sidecar has no entry. It is named after its file once every entry has its name,
// even if it is null, so that no name depends on what the cells hold.
//
// The result is an [Index], the same bytes in a file or in memory, which is searched
// where it lies. A [Filter] is a bitmap over it that hides some rows, and changes no name.
//
// So that a table need not fit in memory, the entries go to scratch space, and each name
// makes a claim. The claims are sorted into parts by their hashes, and the winners of one
// part at a time are written as a hash table. Entries that lost are then renamed, and
// after them sidecars, so there are at most three rounds, and most often one.
//
// The same entries always give the same bytes. So an index with a damaged block is built
// again while it is in use, and no entry's number changes.
package names

import (
	"encoding/binary"
	"slices"

	"github.com/parquetfs/parquetfs/internal/naming"
)

// Root is the number of the top directory. Every other entry comes after its parent.
const Root = 0

// Kind says what an entry is.
type Kind uint8

// The kinds of entry.
const (
	Implied   Kind = iota // a directory that no row stands for
	Directory             // one that has a row
	File
	Symlink
	Generated   // a file that no row stands for
	Placeholder // it only keeps its name from the others
)

// Priority is the strength of a claim to a name. The least is the strongest.
type Priority uint8

// The priorities, of which the caller gives only the exported ones.
const (
	ofAnotherTable Priority = iota
	ofDirectory
	ofReserved
	Stored
	MadeUp
	ofSidecar
)

// Flags describes an entry.
type Flags uint8

// The flags. The caller sets all but the last two.
const (
	Altered    Flags = 1 << iota // the stored name was not safe
	Numbered                     // the path has the row's number in it
	Positional                   // the path has a position in a list in it
	Templated                    // the path is from a template
	External                     // the bytes are in another file
	Displaced                    // another entry got the name that it asked for
	Unlisted                     // it only leads to reserved paths, or is one
)

// Entry is a file, a link or a directory.
type Entry struct {
	Name string
	// Checksum goes into its inode number.
	Checksum string
	// Row, Column and Nth are the caller's address of the value. An implied directory
	// has the Row of the first entry below it.
	Row         int64
	Column, Nth uint32
	// FirstRow is the row that first needed the entry, and so follows the order of the
	// entries. It differs from Row only if a directory's own row came later.
	FirstRow int64
	Parent   uint32
	Kind     Kind
	Priority Priority
	Flags    Flags

	Children, Subdirectories uint32
	firstChild               uint32
	// sidecars holds the names of those that were displaced, each after its number
	// and its length.
	sidecars string
}

// IsDir reports whether the entry is a directory.
func (e *Entry) IsDir() bool { return e.Kind <= Directory }

// HasRow reports whether a row stands for the entry.
func (e *Entry) HasRow() bool { return e.Kind >= Directory && e.Kind <= Symlink }

// Sidecar returns the name of a file's nth sidecar, given its extension.
func (e *Entry) Sidecar(nth int, extension string) (name string, isDisplaced bool) {
	for rest := e.sidecars; len(rest) >= 2; {
		end := min(2+int(rest[1]), len(rest))
		if int(rest[0]) == nth {
			return rest[2:end], true
		}
		rest = rest[end:]
	}
	return naming.Stem(e.Name) + "." + extension, false
}

func (e *Entry) renameSidecar(nth int, name string) {
	e.sidecars += string([]byte{byte(nth), byte(len(name))}) + name
}

// A record is its length, three bytes, some numbers and the texts, with each length and
// number as a varint.
const (
	recordBytes      = 3
	fileNumbers      = 6
	directoryNumbers = fileNumbers + 4
)

func (e *Entry) numberCount() int {
	if e.IsDir() {
		return directoryNumbers
	}
	return fileNumbers
}

func (e *Entry) append(data []byte) []byte {
	start := len(data)
	data = append(data, 0, byte(e.Kind), byte(e.Priority), byte(e.Flags)) // the 0 is room for the length
	data = binary.AppendUvarint(data, uint64(e.Parent))
	data = binary.AppendUvarint(data, uint64(e.Row))
	data = binary.AppendUvarint(data, uint64(e.Column))
	data = binary.AppendUvarint(data, uint64(e.Nth))
	data = binary.AppendUvarint(data, uint64(len(e.Name)))
	data = binary.AppendUvarint(data, uint64(len(e.Checksum)))
	if e.IsDir() {
		data = binary.AppendUvarint(data, uint64(e.FirstRow))
		data = binary.AppendUvarint(data, uint64(e.Children))
		data = binary.AppendUvarint(data, uint64(e.Subdirectories))
		data = binary.AppendUvarint(data, uint64(e.firstChild))
	}
	data = append(data, e.Name...)
	data = append(data, e.Checksum...)
	data = append(data, e.sidecars...)
	length := len(data) - start - 1
	if length >= 0x80 { // its varint has several bytes
		return slices.Replace(data, start, start+1, binary.AppendUvarint(nil, uint64(length))...)
	}
	data[start] = byte(length)
	return data
}

// cutRecord splits off the first record, less its length.
func cutRecord(data []byte) (record, rest []byte, ok bool) {
	length, width := binary.Uvarint(data)
	if width <= 0 || length > uint64(len(data)-width) {
		return nil, nil, false
	}
	data = data[width:]
	return data[:length], data[length:], true
}

// parse takes a record, and the same as a string, in which the texts then lie.
func (e *Entry) parse(record []byte, text string) bool {
	if len(record) < recordBytes || Kind(record[0]) > Placeholder {
		return false
	}
	e.Kind, e.Priority, e.Flags = Kind(record[0]), Priority(record[1]), Flags(record[2])
	at := recordBytes
	var numbers [directoryNumbers]uint64
	for i := range e.numberCount() {
		number, width := binary.Uvarint(record[at:])
		if width <= 0 {
			return false
		}
		numbers[i] = number
		at += width
	}
	record = record[at:]
	name, checksum := numbers[4], numbers[5]
	if name > uint64(len(record)) || checksum > uint64(len(record))-name {
		return false
	}
	text = text[len(text)-len(record):]
	e.Name, e.Checksum, e.sidecars = text[:name], text[name:name+checksum], text[name+checksum:]
	e.Parent, e.Row, e.Column, e.Nth = uint32(numbers[0]), int64(numbers[1]), uint32(numbers[2]), uint32(numbers[3])
	e.FirstRow, e.Children, e.Subdirectories, e.firstChild = int64(numbers[6]), uint32(numbers[7]), uint32(numbers[8]), uint32(numbers[9])
	if !e.IsDir() {
		e.FirstRow = e.Row
	}
	return true
}

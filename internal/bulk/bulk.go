// Package bulk describes an edit of many rows at once, as `parquetfs edit` takes it. It
// is only the request: package edit turns it into the same changes that a mount makes.
package bulk

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Request is one commit. Columns are dropped and renamed first, and then classes. All
// that follows uses the new names, but Where sees the table as it was.
type Request struct {
	DropColumns   []string
	RenameColumns []Rename
	// Classes are renamed, merged or dropped in order.
	Classes []ClassChange

	// Where selects the rows for Set, Delete and MoveTo. Without those, it selects the
	// rows that From may name. "" selects all.
	Where  string
	Set    []Assignment
	Delete bool
	MoveTo string // a split

	// From sets columns of the rows whose files it names, and wins over Set.
	From *Sheet
	// Add holds new rows.
	Add *Sheet

	Progress Progress
}

// Progress is told, for each row, how many rows of a stage of the planning are done. It may be nil.
type Progress func(stage string, done, total int)

// Report calls p, unless it is nil.
func (p Progress) Report(stage string, done, total int) {
	if p != nil {
		p(stage, done, total)
	}
}

// Plan is a request that has been worked out.
type Plan struct {
	change.Set
	// Write writes the new version's files. The Set must have no problem.
	Write func(view.Create) (view.Written, error)
}

// ActsOnSelection reports whether anything but From uses Where.
func (r *Request) ActsOnSelection() bool { return len(r.Set) > 0 || r.Delete || r.MoveTo != "" }

// SelectsForSheet reports whether Where limits the rows that From may name.
func (r *Request) SelectsForSheet() bool { return r.Where != "" && !r.ActsOnSelection() }

// Rename gives something another name.
type Rename struct{ Old, New string }

// ClassChange renames a class, or merges it into one that has the new name. If New is ""
// it drops the class.
type ClassChange struct {
	// Column may name a field inside one, as in objects.category.
	Column string
	Rename
}

// Assignment gives a column one value.
type Assignment struct {
	Column string
	Value  Value
}

// Sheet is rows that were read from a file or a folder.
type Sheet struct {
	Name    string
	Columns []Column
	Rows    []Row
	// IsOneClass is set if all the files lie in one folder, which would be a class if there
	// were a second.
	IsOneClass bool
}

// Column is a column of a Sheet.
type Column struct {
	Name string
	// Field and Feature are its type in a table that lacks it. Feature is as a footer
	// spells it. Field is nil for a column of files.
	Field   *parquet.Node
	Feature string
	// IsFolder marks the column that has the name of each file's folder. That may name a
	// new class.
	IsFolder bool
	// Doubt says why its cells cannot be read as numbers, and Remark what is surprising
	// about its type. Both are usually nil.
	Doubt, Remark error
}

// Row is a row of a Sheet.
type Row struct {
	// Line counts in the sheet's file. It is 0 in a folder's sheet, whose rows have a Split.
	Line  int
	Split string
	// FileName names a file of the table or, in a folder's sheet, the row's first file.
	FileName string
	// Folder is the name of that file's folder, unless that is the sheet's own, or a split's.
	Folder string
	// Values follows the sheet's Columns.
	Values []Value
}

// Value is a cell whose column's type is not known yet. The zero value is an empty
// cell, which says nothing.
type Value struct {
	// Text is as a user typed it, unless IsJSON.
	Text   string
	IsJSON bool
	// Number, unless "", is what Text means in a column of numbers, such as 0.5 for 0,5.
	// It is null for a word such as NA.
	Number string
	File   *File
}

// File is a file that a new row holds.
type File struct {
	Name    string // to store
	Size    int64
	ModTime time.Time
	io.ReaderAt
}

// Null is the value of a cell that is set to null.
var Null = Value{Text: "null", IsJSON: true}

// Typed reads a value from a command line, where NULL is a null.
func Typed(text string) Value {
	switch text {
	case "NULL":
		return Null
	case "":
		return Value{Text: `""`, IsJSON: true}
	}
	return Value{Text: text}
}

// String quotes the start of the value, for a message.
func (v Value) String() string {
	if v.IsJSON {
		return fmt.Sprintf("%.60s", v.Text)
	}
	return fmt.Sprintf("%.60q", v.Text)
}

// IsEmpty reports whether the value says nothing.
func (v Value) IsEmpty() bool { return v == Value{} }

// Cell reads the value for a top-level field.
func (v Value) Cell(rules celltext.Rules, field *parquet.Node) (celltext.Cell, error) {
	text, classes := v.Text, rules.Labels[field]
	switch {
	case v.IsJSON:
		return rules.ParseJSON(field, json.RawMessage(text))
	case v.Number == "", !HoldsNumbers(rules, field) && !v.isClassNumber(classes):
	case v.Number == "null":
		return rules.Null(field)
	default: // pandas writes whole numbers as 2.0, in a column that has a gap
		text = strings.TrimSuffix(v.Number, ".0")
	}
	if err := checkClassNumber(text, classes); err != nil {
		return nil, fmt.Errorf("%s %w", field.Name, err)
	}
	return rules.Parse(field, []byte(text))
}

// checkClassNumber refuses a class's number where other numbers would pass for names. With
// the classes "1", "2" and "3", a column of the numbers 0, 1 and 2 would be half right.
func checkClassNumber(text string, classes []string) error {
	asClassNumber := func(text string) (int, bool) {
		number, err := strconv.Atoi(strings.TrimSpace(text))
		return number, err == nil && number >= 0 && number < len(classes)
	}
	_, isNumber := asClassNumber(text)
	if !isNumber || slices.Contains(classes, text) || slices.Contains(classes, strings.TrimSpace(text)) {
		return nil
	}
	for own, name := range classes {
		if number, ok := asClassNumber(name); ok && number != own {
			return fmt.Errorf("takes only the names of its classes, since the class named %q has the number %d", name, own)
		}
	}
	return nil
}

// isClassNumber reports whether the value is such as 2.0, and no class is called so.
func (v Value) isClassNumber(classes []string) bool {
	return classes != nil && strings.HasSuffix(v.Number, ".0") && !slices.Contains(classes, strings.TrimSpace(v.Text))
}

// HoldsNumbers reports whether a field holds one number, which stands for no class.
func HoldsNumbers(rules celltext.Rules, field *parquet.Node) bool {
	isNumber := celltext.IsInteger(field) || field.Type == parquet.Float || field.Type == parquet.Double
	return isNumber && field.MaxRep() == 0 && rules.Labels[field] == nil
}

// Match returns the one of some columns that a sheet's header means. A spreadsheet's user
// may write Image Size for image_size.
func Match(header string, columns []string) (column string, found bool) {
	var alike []string
	for _, name := range columns {
		if name == header {
			return name, true
		}
		if Respell(name) == Respell(header) {
			alike = append(alike, name)
		}
	}
	if len(alike) != 1 {
		return header, false
	}
	return alike[0], true
}

var asUnderscores = strings.NewReplacer(" ", "_", "-", "_")

// Respell puts a name in lower case, with _ between its words.
func Respell(name string) string { return asUnderscores.Replace(strings.ToLower(name)) }

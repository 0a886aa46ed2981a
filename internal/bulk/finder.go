package bulk

import (
	"fmt"
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/setting"
)

// Finder finds the file that each row of a sheet names: by its whole path, or else by an
// end of it that no other has. It is shown every file once. R identifies a table's row.
type Finder[R comparable] struct {
	wanted map[string]*match[R]
	// isSelective says that it is shown only the files that a condition selects.
	isSelective bool
}

type match[R comparable] struct {
	row     R
	path    string
	other   string // the path of another row that fits as well
	isWhole bool
}

// NewFinder starts looking for the files that a request's sheet names.
func NewFinder[R comparable](r *Request) *Finder[R] {
	f := &Finder[R]{make(map[string]*match[R], len(r.From.Rows)), r.SelectsForSheet()}
	for _, row := range r.From.Rows {
		f.wanted[normalName(row.FileName)] = new(match[R])
	}
	return f
}

// normalName takes a path as Windows and macOS may spell it.
func normalName(name string) string {
	return norm.NFC.String(path.Clean(strings.ReplaceAll(name, `\`, "/")))
}

// See considers one of the table's files.
func (f *Finder[R]) See(at string, row R) {
	whole := normalName(at)
	for end := whole; end != ""; _, end, _ = strings.Cut(end, "/") {
		if m := f.wanted[end]; m != nil {
			m.consider(at, row, end == whole)
		}
	}
}

// consider prefers a file whose whole path fits to any whose path only ends so.
func (m *match[R]) consider(at string, row R, isWhole bool) {
	switch {
	case m.path == "", isWhole && !m.isWhole:
		*m = match[R]{row: row, path: at, isWhole: isWhole}
	case m.isWhole == isWhole && m.row != row:
		m.other = at
	}
}

// Find returns the row that a row of the sheet names. Its error continues
// the sentence of a Problem.
func (f *Finder[R]) Find(named Row) (row R, err error) {
	switch m := f.wanted[normalName(named.FileName)]; {
	case m.path == "" && f.isSelective:
		return row, fmt.Errorf("names %q, which is not among the files that %v selects; correct or remove the line", named.FileName, setting.Where)
	case m.path == "":
		return row, fmt.Errorf("names %q, and no file has that path; spell it as `parquetfs ls -R` does with the same options, or remove the line", named.FileName)
	case m.other != "":
		return row, fmt.Errorf("names %q, which fits both %s and %s; give more of its path", named.FileName, m.path, m.other)
	default:
		return m.row, nil
	}
}

// Problem says what is wrong with a row of the sheet.
func (s *Sheet) Problem(row Row, format string, args ...any) change.Problem {
	message := fmt.Sprintf(format, args...)
	if row.Line == 0 {
		return change.Problem{Path: row.FileName, Message: message}
	}
	return change.Problem{Path: s.Name, Message: fmt.Sprintf("line %d %s", row.Line, message)}
}

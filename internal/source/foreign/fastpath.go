package foreign

import (
	"cmp"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Fast paths for the common rows of a column with no list. Each leaves any other row,
// and every fault, to the general code.

// inlineTest returns a function that is true of a row of the group that surely holds its
// bytes, in a column that has no other field but perhaps a path.
func (r *reader) inlineTest(g *group) func(row int64) bool {
	if len(r.Lists) > 0 || r.Inline == nil || r.Inline.MaxRep() > 0 || cmp.Or(r.URI, r.Offset, r.Size, r.ContentType, r.Checksum) != nil {
		return func(int64) bool { return false }
	}
	var paths *column
	if r.Path != nil {
		paths = r.columnOf(r.Path)
	}
	values, present, defined := r.columnOf(r.Inline), r.Node.MaxDef(), r.Inline.MaxDef()
	// Only our own files say more of one page than of the whole chunk.
	nullability, varies, isKnown := parquet.MaybeNull, g.file.HasDigests(), false
	lengths := g.storedLengths()
	return func(row int64) bool {
		if lengths != nil && lengths[row-g.FirstRow] == parquet.NullLength {
			return false
		}
		if paths != nil {
			entries, err := paths.read(row)
			if err != nil || len(entries) != 1 {
				return false
			}
			if row == g.FirstRow+int64(len(paths.surveyed)) && len(paths.surveyed) < maxSurveyed && len(entries[0].Value) <= view.MaxName {
				paths.surveyed = append(paths.surveyed, entries[0].Value)
			}
			if entries[0].Def < present {
				return false
			}
		}
		if lengths != nil {
			return true
		}
		if varies || !isKnown {
			nullability, isKnown = values.cursor.Nullability(row), true
		}
		if nullability != parquet.MaybeNull {
			return nullability == parquet.NeverNull
		}
		values.row = -1
		entries, err := values.cursor.Levels(row)
		return err == nil && len(entries) == 1 && entries[0].Def == defined
	}
}

// maxSurveyed bounds the paths that a reader holds on to.
const maxSurveyed = 1 << 12

func (r *reader) forgetSurvey() {
	for _, c := range r.columns {
		c.surveyed = c.surveyed[:0]
	}
}

// read returns any row, whichever the reader stands at.
func (c *column) read(row int64) ([]parquet.Entry, error) {
	c.row = -1
	return c.cursor.Row(row)
}

// plainNames reads stored names that are shown as they are.
type plainNames struct {
	column   *column // nil if the table has other rules
	firstRow int64   // of the group
	// unspent is what has not been charged to the budget, which all cores share.
	unspent int
}

func (l *labeller) plainNames(g *group) plainNames {
	r := l.reader
	if l.template != nil || r.Checksum != nil || r.IsAudio() || r.HoldsTree || len(r.Lists) > 0 || len(r.Names) == 0 {
		return plainNames{}
	}
	if n := r.Names[0]; n != r.TreePath && n != r.URI && n.Type == parquet.ByteArray && n.Annotation != parquet.AsDecimal {
		return plainNames{column: r.columnOf(n), firstRow: g.FirstRow}
	}
	return plainNames{}
}

// of returns nil unless the row has such a name.
func (p *plainNames) of(row int64) []byte {
	if p.column == nil {
		return nil
	}
	var name []byte
	if i := row - p.firstRow; i < int64(len(p.column.surveyed)) {
		name = p.column.surveyed[i]
	} else if entries, err := p.column.read(row); err == nil && len(entries) == 1 {
		name = entries[0].Value
	}
	if !isPlainName(name) {
		return nil
	}
	return name
}

func (p *plainNames) spend(allowance *budget, length int) error {
	p.unspent += length
	if p.unspent < 64<<10 {
		return nil
	}
	length, p.unspent = p.unspent, 0
	return allowance.spendName(length)
}

// isPlainName is true of most names that naming.Safe leaves alone, and of no other.
func isPlainName(name []byte) bool {
	last := byte('/')
	for _, c := range name {
		if c == ':' || c == '\\' || c == 0 || last == '/' && (c == '/' || c == '.') {
			return false
		}
		last = c
	}
	return last != '/' && len(name) <= view.MaxName
}

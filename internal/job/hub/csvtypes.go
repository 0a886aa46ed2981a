package hub

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// missing is what stands for no value in a column of numbers. It is pandas' list.
var missing = []string{
	"", "NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "None", "null", "NULL",
	"nan", "-nan", "NaN", "-NaN", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN",
}

var (
	plainNumber  = regexp.MustCompile(`^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$`)
	decimalComma = regexp.MustCompile(`^[-+]?\d+,\d+([eE][-+]?\d+)?$`)
	thousands    = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	leadingZero  = regexp.MustCompile(`^[-+]?0\d[\d.,]*$`)
	// bareExponent is more often a code, such as 2310009E13, than a number. People
	// write numbers as 1e3.
	bareExponent = regexp.MustCompile(`^(\d+E|\d\d+e)\d+$`)
	// formattedNumber has a currency, a percent sign, grouped digits or the like.
	formattedNumber = regexp.MustCompile(`^[-+−('\p{Sc}\p{Zs}]*\d[\d.,'’\p{Zs}]*[-)%\p{Sc}\p{Zs}]*$`)
)

// spelling is a way in which a cell can be written.
type spelling int

const (
	asMissing     spelling = iota
	asMissingWord          // such as NA
	asBoolean
	asInteger
	asLongInteger // too long for a float
	asZeroPadded
	asPlusInteger  // such as +44
	asBareExponent // such as 12E5
	asFloat
	asCommaFloat
	asAmbiguous // 1,234 or 1.234, where a comma may be the decimal mark
	asFormatted
	asText
	asPadded // text with a space before or after it
)

func spellingOf(cell string, separator rune) spelling {
	number := strings.TrimSpace(cell)
	whole, err := strconv.ParseInt(number, 10, 64)
	switch {
	case cell == "":
		return asMissing
	case slices.Contains(missing, cell):
		return asMissingWord
	case strings.EqualFold(cell, "true"), strings.EqualFold(cell, "false"):
		return asBoolean
	case leadingZero.MatchString(number):
		return asZeroPadded
	case bareExponent.MatchString(number):
		return asBareExponent
	case err == nil && number[0] == '+' && isExactAsFloat(whole):
		return asPlusInteger
	case err == nil && number[0] == '+':
		return asFormatted
	case err == nil && !isExactAsFloat(whole):
		return asLongInteger
	case err == nil:
		return asInteger
	case separator != ',' && thousands.MatchString(number) && (separator == ';' || strings.Contains(number, ",")):
		return asAmbiguous
	case plainNumber.MatchString(number) && strings.Trim(number, "+-0123456789") != "":
		return asFloat
	case separator != ',' && decimalComma.MatchString(number):
		return asCommaFloat
	case formattedNumber.MatchString(number):
		return asFormatted
	case strings.Trim(cell, " ") != cell:
		return asPadded
	}
	return asText
}

// locatedCell is a cell, and where it is.
type locatedCell struct {
	path string
	line int
	cell string
}

func (s locatedCell) errorf(format string, args ...any) error {
	return atLine(s.path, s.line, fmt.Errorf(format, args...))
}

type csvColumn struct {
	first map[spelling]locatedCell
	// The marks of the ambiguous numbers.
	hasPoint, hasComma bool
	hasMinus           bool // some cell starts with one
	kind               kind
}

// csvColumns types the columns of all of a dataset's CSV files, by all their cells.
type csvColumns struct {
	byName    map[string]*csvColumn
	respelled []string // the files whose header was
}

// columnName is pandas' for a column without one.
func columnName(s *sheet, i int) string { return cmp.Or(s.header[i], fmt.Sprint("Unnamed: ", i)) }

func (c *csvColumns) survey(path string) error {
	if c.byName == nil {
		c.byName = map[string]*csvColumn{}
	}
	s := &sheet{path: path}
	err := s.each(func(line int, cells []string) error {
		for i, cell := range cells {
			name := columnName(s, i)
			if c.byName[name] == nil {
				c.byName[name] = &csvColumn{first: map[spelling]locatedCell{}}
			}
			column, how := c.byName[name], spellingOf(cell, s.separator)
			if !column.has(how) {
				column.first[how] = locatedCell{path, line, cell}
			}
			column.hasMinus = column.hasMinus || strings.HasPrefix(strings.TrimSpace(cell), "-")
			if how == asAmbiguous {
				column.hasPoint = column.hasPoint || strings.Contains(cell, ".")
				column.hasComma = column.hasComma || strings.Contains(cell, ",")
			}
		}
		return nil
	})
	if s.respelled {
		c.respelled = append(c.respelled, path)
	}
	return err
}

func (c *csvColumn) has(spellings ...spelling) bool {
	return slices.ContainsFunc(spellings, func(s spelling) bool { return c.first[s].path != "" })
}

func (c *csvColumn) isEmpty() bool { return len(c.first) == 1 && c.has(asMissing) }

func (c *csvColumns) notifyOfRenaming(notify func(string)) {
	for _, path := range c.respelled {
		notify(path + ": its header has file_name in another spelling, so all its names were put in lower case, with _ between words")
	}
}

// settle gives each column its kind, once every file has been surveyed.
func (c *csvColumns) settle(notify func(string)) error {
	c.notifyOfRenaming(notify)
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		column := c.byName[name]
		if namesFiles(name) {
			column.kind = file
			continue
		}
		if err := column.settle(name); err != nil {
			return err
		}
		if remark := column.remark(name); remark != nil {
			notify(remark.Error())
		}
	}
	return nil
}

// hasCodes reports whether cells such as +44 or 12E5 have no neighbour that shows them to be
// quantities. As numbers they would lose their spelling.
func (c *csvColumn) hasCodes() bool {
	return !c.has(asFloat, asCommaFloat) && (c.has(asBareExponent) || c.has(asPlusInteger) && !c.hasMinus)
}

func (c *csvColumn) settle(name string) error {
	hasNumbers := c.has(asInteger, asLongInteger, asPlusInteger, asFloat, asCommaFloat, asAmbiguous)
	point, comma := c.has(asFloat) || c.hasPoint, c.has(asCommaFloat) || c.hasComma
	switch {
	case c.has(asText, asPadded, asFormatted, asZeroPadded), c.hasCodes(), c.has(asBoolean) && hasNumbers,
		c.has(asMissingWord) && !hasNumbers, c.has(asLongInteger) && (point || comma):
		c.kind = text
	case c.has(asBoolean):
		c.kind = boolean
	case point && comma, c.has(asAmbiguous) && !c.has(asFloat, asCommaFloat):
		c.kind = float
		at := cmp.Or(c.first[asAmbiguous], c.first[asCommaFloat])
		return at.errorf("it is not clear whether %q in the column %q has a decimal mark or groups thousands; "+
			"save the file with commas between columns, decimal points, and no thousands marks", at.cell, name)
	case point, comma, !hasNumbers:
		c.kind = float
	default:
		c.kind = integer
	}
	return nil
}

// remark names a cell that is read otherwise than a person might expect.
func (c *csvColumn) remark(name string) error {
	switch {
	case c.has(asPadded):
		at := c.first[asPadded]
		return at.errorf("%.40q in the column %q keeps the spaces around it, as in datasets", at.cell, name)
	case c.has(asFormatted) && !c.has(asText):
		at := c.first[asFormatted]
		return at.errorf("the column %q stays text, since %q is not a plain number such as -1234.5", name, at.cell)
	case c.has(asText) && c.has(asInteger, asLongInteger, asFloat, asCommaFloat):
		at := c.first[asText]
		return at.errorf("the column %q stays text, since %.40q is not a number", name, at.cell)
	case c.hasCodes() && !c.has(asText, asZeroPadded):
		at := cmp.Or(c.first[asBareExponent], c.first[asPlusInteger])
		return at.errorf("the column %q stays text, since %q looks like a code; if it is a quantity, write it in digits alone", name, at.cell)
	case c.kind == text && c.has(asLongInteger) && c.has(asFloat, asCommaFloat):
		at := c.first[asLongInteger]
		return at.errorf("the column %q stays text, since it has fractions, and %s would lose digits among them", name, at.cell)
	}
	return nil
}

// read gives visit each row of a file that was surveyed.
func (c *csvColumns) read(path string, visit func(line int, row value) error) error {
	s := &sheet{path: path}
	return s.each(func(line int, cells []string) error {
		fields := make([]value, 0, len(cells))
		for i, cell := range cells {
			name := columnName(s, i)
			column := c.byName[name]
			if column == nil {
				return errChanged
			}
			if s.header[i] == "" && column.isEmpty() {
				continue // a spreadsheet saves the empty columns that it has touched
			}
			v, err := column.parse(cell)
			if err != nil {
				return fmt.Errorf("%q does not fit the column %q; correct it", cell, name)
			}
			if column.kind != file {
				v.typed = new(bulkCell(cell, s.separator))
			}
			fields = append(fields, v.named(name))
		}
		return visit(line, value{kind: record, items: fields})
	})
}

func (c *csvColumn) parse(cell string) (v value, err error) {
	v.kind = c.kind
	switch {
	case c.kind == file && cell == "":
		v.kind = null
	case cell == "", (c.kind == integer || c.kind == float) && slices.Contains(missing, cell):
		v.absent = true
	case c.kind == boolean:
		return truth(strings.EqualFold(cell, "true")), nil
	case c.kind == integer:
		v.whole, err = strconv.ParseInt(strings.TrimSpace(cell), 10, 64)
	case c.kind == float:
		v.real, err = strconv.ParseFloat(strings.Replace(strings.TrimSpace(cell), ",", ".", 1), 64)
	default:
		v.kind, v.text = text, cell
	}
	return v, err
}

package hub

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/bulk"
)

// maxTitleLines is how far down the header is looked for.
const maxTitleLines = 50

// sheet is an open metadata.csv.
type sheet struct {
	path      string
	header    []string
	line      int // the header's
	separator rune
	// padded is set if spaces surround the header's names, and so the cells too.
	padded bool
	// respelled is set if the header had file_name in another spelling, such as
	// "File Name". Every name is then spelled as that one must be.
	respelled bool
}

func namesFiles(key string) bool { return fileColumn(key, "file") != "" }

// takeHeader takes a line for the header if it has a column of files under some
// separator.
func (s *sheet) takeHeader(line string) bool {
	s.header = nil
	for _, separator := range ",;\t|" {
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
		names, _ := reader.Read() // a title need not be CSV
		for i, name := range names {
			names[i] = strings.TrimSpace(name)
		}
		if len(names) > len(s.header) && slices.ContainsFunc(names, func(name string) bool { return namesFiles(bulk.Respell(name)) }) {
			s.header, s.separator = names, separator
		}
	}
	s.padded = strings.Contains(line, string(s.separator)+" ") || strings.Contains(line, " "+string(s.separator))
	s.respelled = !slices.ContainsFunc(s.header, namesFiles)
	for i, name := range s.header {
		if s.respelled {
			s.header[i] = bulk.Respell(name)
		}
	}
	return s.header != nil
}

func (s *sheet) findHeader(lines *bufio.Reader) error {
	for s.line = 1; s.line <= maxTitleLines; s.line++ {
		line, err := lines.ReadString('\n')
		switch {
		case strings.Contains(strings.TrimRight(line, "\r\n"), "\r"):
			return atLine(s.path, s.line, errMixedEndings)
		case strings.Contains(line, "\x00"):
			return atLine(s.path, s.line, errNotUTF8)
		case s.takeHeader(line):
			if !utf8.ValidString(line) {
				return atLine(s.path, s.line, errNotUTF8)
			}
			if len(s.header) > maxColumns {
				return atLine(s.path, s.line, fmt.Errorf("it is over the limit of %d columns; remove some", maxColumns))
			}
			return nil
		case err != nil && !errors.Is(err, io.EOF):
			return err
		}
	}
	return fmt.Errorf("%s: none of its first %d lines is a header with a column file_name; name the column of files so, "+
		"and separate columns with commas, semicolons or tabs", s.path, maxTitleLines)
}

// each gives visit each row that is not empty, with a cell for each name of the header.
func (s *sheet) each(visit func(line int, cells []string) error) error {
	f, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer f.Close()
	lines := bufio.NewReader(newLineReader(f))
	if err := s.findHeader(lines); err != nil {
		return err
	}
	reader := csv.NewReader(lines)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = s.separator, -1, s.padded && s.separator != '\t'
	for {
		cells, err := reader.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return atLine(s.path, s.line+syntax.StartLine, fmt.Errorf("%w; put the whole cell in quotes, and double the quotes in it", syntax.Err))
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if isBlank(cells) {
			continue
		}
		line, _ := reader.FieldPos(0)
		cells, err = s.fit(cells)
		if err == nil {
			err = visit(s.line+line, cells)
		}
		if err != nil {
			return atLine(s.path, s.line+line, err)
		}
	}
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func (s *sheet) fit(cells []string) ([]string, error) {
	if len(cells) > len(s.header) && !isBlank(cells[len(s.header):]) {
		if strings.Contains(strings.Join(cells, ""), "\r") {
			return nil, errMixedEndings
		}
		return nil, fmt.Errorf("it has %d cells and the header %d; put quotes around a cell that holds %q", len(cells), len(s.header), s.separator)
	}
	fitted := make([]string, len(s.header))
	copy(fitted, cells)
	for i, cell := range fitted {
		if !utf8.ValidString(cell) {
			return nil, errNotUTF8
		}
		if s.padded {
			fitted[i] = strings.TrimSpace(cell)
		}
	}
	return fitted, nil
}

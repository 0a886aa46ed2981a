package hub

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/bulk"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// ReadSheet reads a file of values as Pack reads metadata.csv or metadata.jsonl.
func ReadSheet(ctx context.Context, location string, notify func(string)) (*bulk.Sheet, error) {
	head, err := readHead(location)
	if err != nil {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")), bytes.HasPrefix(head, []byte("PAR1")):
		return nil, fmt.Errorf("%s is not text; save it as CSV UTF-8", location)
	case bytes.HasPrefix(head, []byte("{")), strings.HasPrefix(extension(location), "json"):
		return readJSONSheet(ctx, location)
	}
	return readCSVSheet(ctx, location, notify)
}

// readHead returns the first bytes of a file's text that are not blank.
func readHead(location string) ([]byte, error) {
	info, err := os.Stat(location)
	if err != nil {
		return nil, pathError(location, err)
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name a CSV or JSON Lines file", location)
	}
	if !info.Mode().IsRegular() { // it is read more than once
		return nil, fmt.Errorf("%s is not a regular file; save the values in one", location)
	}
	f, err := os.Open(location)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	head, _ := bufio.NewReader(celltext.Decode(f)).Peek(1024) // reading meets any error again
	return bytes.TrimSpace(head), nil
}

var errNoFileName = errors.New("the row names no file; give it a file_name, spelled so, or remove it")

func readCSVSheet(ctx context.Context, location string, notify func(string)) (*bulk.Sheet, error) {
	var surveyed csvColumns
	if err := surveyed.survey(location); err != nil {
		return nil, err
	}
	surveyed.notifyOfRenaming(notify)
	out, in := &bulk.Sheet{Name: location}, &sheet{path: location}
	var places []int // of each of out's columns in the header
	err := in.each(func(line int, cells []string) (err error) {
		if places == nil {
			out.Columns, places, err = surveyed.bulkColumns(in)
		}
		if err != nil {
			return err
		}
		row := bulk.Row{Line: line, FileName: cells[slices.Index(in.header, fileNameKey)], Values: make([]bulk.Value, len(places))}
		for i, place := range places {
			row.Values[i] = bulkCell(cells[place], in.separator)
		}
		if row.FileName == "" {
			return errNoFileName
		}
		out.Rows = append(out.Rows, row)
		return ctx.Err()
	})
	return out, err
}

// bulkColumns types the columns of a surveyed file, and says where each is in its header.
func (c *csvColumns) bulkColumns(s *sheet) (columns []bulk.Column, places []int, err error) {
	if !slices.Contains(s.header, fileNameKey) {
		return nil, nil, errNoFileName
	}
	places = []int{}
	for i, header := range s.header {
		name := columnName(s, i)
		column := c.byName[name]
		switch {
		case column == nil:
			return nil, nil, errChanged
		case header != "" && slices.Index(s.header, header) < i:
			return nil, nil, fmt.Errorf("two columns are called %q; rename one", header)
		case header == fileNameKey, header == "" && column.isEmpty():
			continue
		}
		doubt := column.settle(name)
		typed := (&shape{name: name, kind: column.kind}).bulkColumn()
		typed.Doubt, typed.Remark = doubt, column.remark(name)
		columns, places = append(columns, typed), append(places, i)
	}
	return columns, places, nil
}

func bulkCell(cell string, separator rune) bulk.Value {
	switch spellingOf(cell, separator) {
	case asMissingWord:
		return bulk.Value{Text: cell, Number: "null"}
	case asFloat, asBareExponent, asCommaFloat, asAmbiguous:
		return bulk.Value{Text: cell, Number: strings.Replace(strings.TrimSpace(cell), ",", ".", 1)}
	}
	return bulk.Value{Text: cell}
}

func (s *shape) bulkColumn() bulk.Column {
	if s.kind == file {
		return bulk.Column{Name: s.name}
	}
	if s.kind == class {
		s = &shape{name: s.name, kind: text}
		return bulk.Column{Name: s.name, Field: s.node(s.name), Feature: s.feature(), IsFolder: true}
	}
	return bulk.Column{Name: s.name, Field: s.node(s.name), Feature: s.feature()}
}

func readJSONSheet(ctx context.Context, location string) (*bulk.Sheet, error) {
	top, room := new(shape), maxColumns
	isFileName := func(v value) bool { return v.name == fileNameKey }
	err := readJSONLines(location, func(_ int, row value) error {
		row.items = slices.DeleteFunc(row.items, isFileName)
		return errors.Join(top.widen(row, &room), ctx.Err())
	})
	if err != nil {
		return nil, err
	}
	out := top.newSheet(location)
	err = readJSONLines(location, func(line int, row value) error {
		name := row.field(fileNameKey)
		if !holds(text, name.kind) || name.text == "" {
			return errNoFileName
		}
		values, err := top.bulkValues(row)
		out.Rows = append(out.Rows, bulk.Row{Line: line, FileName: name.text, Values: values})
		return errors.Join(err, ctx.Err())
	})
	return out, err
}

func (s *shape) newSheet(name string) *bulk.Sheet {
	out := &bulk.Sheet{Name: name}
	for _, field := range s.items {
		out.Columns = append(out.Columns, field.bulkColumn())
	}
	return out
}

// ReadFolder reads the rows that Pack would write.
func ReadFolder(ctx context.Context, location string, sidecars []string, notify func(string)) (*bulk.Sheet, error) {
	p := &packer{Writer: &Writer{ctx: ctx, options: Options{Notify: notify}}}
	defer p.closeFiles()
	in, err := p.input(location, sidecars)
	if err != nil {
		return nil, err
	}
	top, err := p.survey(in, new(maxColumns))
	if err != nil {
		return nil, err
	}
	out := top.newSheet(location)
	out.IsOneClass = in.isOneClass
	for _, split := range in.splits {
		err := in.rows(split, func(v value) error {
			defer p.closeFiles()
			values, err := top.bulkValues(v)
			first := slices.IndexFunc(v.items, func(field value) bool { return field.kind == file })
			row := bulk.Row{Split: split.Name, FileName: location, Values: values}
			if first >= 0 {
				row.FileName = v.items[first].stored.path
				row.Folder = p.classFolder(row.FileName)
			}
			out.Rows = append(out.Rows, row)
			return errors.Join(err, ctx.Err())
		})
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

// bulkValues returns a record's value for each of the shape's fields.
func (s *shape) bulkValues(row value) ([]bulk.Value, error) {
	values := make([]bulk.Value, len(s.items))
	for _, v := range row.items {
		i := slices.IndexFunc(s.items, func(field *shape) bool { return field.name == v.name })
		if i < 0 {
			continue
		}
		var err error
		values[i], err = s.items[i].bulkValue(v)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (s *shape) bulkValue(v value) (bulk.Value, error) {
	switch {
	case v.typed != nil:
		return *v.typed, nil
	case v.kind == file:
		content, err := v.open()
		if err != nil {
			return bulk.Value{}, err
		}
		info, err := os.Stat(v.stored.path)
		if err != nil {
			return bulk.Value{}, err
		}
		return bulk.Value{File: &bulk.File{Name: path.Base(v.text), Size: content.Size(), ModTime: info.ModTime(), ReaderAt: v.stored}}, nil
	case v.kind == class:
		return bulk.Value{Text: s.classes[v.whole]}, nil
	case s.kind == file:
		return bulk.Value{}, nil
	}
	text, err := s.appendJSON(nil, v)
	return bulk.Value{Text: string(text), IsJSON: true}, err
}

// appendJSON spells a value as celltext reads it into a column of the shape.
func (s *shape) appendJSON(out []byte, v value) (_ []byte, err error) {
	switch {
	case v.kind == null, v.absent, v.kind == record && s.items == nil:
		return append(out, "null"...), nil
	case !holds(s.kind, v.kind):
		return nil, errChanged
	case v.kind == file:
		return nil, fmt.Errorf("files inside the list or object %s cannot be added to a table; give each a column of its own", s.name)
	case v.kind == list, v.kind == record:
		return s.appendItems(out, v)
	case v.kind == blob:
		content, err := v.open()
		if err != nil {
			return nil, err
		}
		bytes, err := io.ReadAll(content)
		return celltext.AppendString(out, base64.StdEncoding.AppendEncode(nil, bytes)), err
	case v.kind == boolean:
		return strconv.AppendBool(out, v.whole == 1), nil
	case v.kind == integer && s.kind != longInteger:
		return strconv.AppendInt(out, v.whole, 10), nil
	case v.kind == float && !math.IsNaN(v.real) && !math.IsInf(v.real, 0):
		return strconv.AppendFloat(out, v.real, 'f', -1, 64), nil
	case v.kind == float:
		v.text = fmt.Sprint(v.real)
	}
	return celltext.AppendString(out, []byte(v.text)), nil
}

func (s *shape) appendItems(out []byte, v value) (_ []byte, err error) {
	brackets := "[]"
	if v.kind == record {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for n, item := range v.items {
		if n > 0 {
			out = append(out, ',')
		}
		i := 0
		if v.kind == record {
			out = append(celltext.AppendString(out, []byte(item.name)), ':')
			i = slices.IndexFunc(s.items, func(field *shape) bool { return field.name == item.name })
		}
		if i < 0 {
			return nil, errChanged
		}
		out, err = s.items[i].appendJSON(out, item)
		if err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}

// storedFile is a file, or a member of a tar file. It holds no descriptor, since a folder
// may have more files than a process can open.
type storedFile struct {
	path   string
	offset int64
}

func (s storedFile) ReadAt(p []byte, off int64) (int, error) {
	f, err := os.Open(s.path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.ReadAt(p, s.offset+off)
}

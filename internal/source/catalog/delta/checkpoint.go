package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// checkpointColumns has the fields of action, as a checkpoint's columns. Its removes are
// only there for vacuuming.
var checkpointColumns = map[string][]string{
	"add":                {"path", "partitionValues", "size", "modificationTime", "deletionVector"},
	"metaData":           {"id", "name", "description", "createdTime", "format", "schemaString", "partitionColumns", "configuration"},
	"protocol":           {"minReaderVersion", "readerFeatures", "minWriterVersion", "writerFeatures"},
	"sidecar":            {"path"},
	"checkpointMetadata": {"version", "tags"},
}

// readCheckpoint gives an empty state that of a checkpoint.
func (s *state) readCheckpoint(folder lake.Folder, c *checkpoint) error {
	var sidecars []string
	files := c.files
	use := func(a action) error {
		if a.Sidecar != nil {
			sidecars = append(sidecars, decodePath(a.Sidecar.Path, logFolder+"_sidecars/"))
			return lake.CheckFile(a.Sidecar.Path, len(sidecars))
		}
		if a.CheckpointMetadata != nil {
			if count, err := strconv.Atoi(a.CheckpointMetadata.Tags["numOfAddFiles"]); err == nil {
				files = &count
			}
		}
		before := len(s.files)
		if err := s.apply(a); err != nil || a.Add == nil || len(s.files) > before {
			return err
		}
		return fmt.Errorf("it adds %s twice", a.Add.Path)
	}
	for _, path := range c.parts {
		if err := readActions(folder, path, use); err != nil {
			return err
		}
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(sidecars))) {
		if err := readActions(folder, path, use); err != nil {
			return err
		}
	}
	switch {
	case s.protocol == nil || s.metadata == nil:
		return lake.Damaged(c.parts[0], errors.New("it has no protocol or no schema"))
	case files != nil && *files > len(s.files):
		return lake.Damaged(c.parts[0], fmt.Errorf("it has %d data files, and should have %d", len(s.files), *files))
	}
	return nil
}

func readActions(folder lake.Folder, path string, use func(action) error) error {
	if strings.HasSuffix(path, ".json") {
		data, err := lake.ReadFile(folder, path)
		if err != nil {
			return err
		}
		if err := eachAction(data, use); err != nil {
			return lake.Damaged(path, err)
		}
		return nil
	}
	file, object, err := folder.OpenParquet(path)
	if err != nil {
		return err
	}
	defer object.Close()
	// It has the removes too.
	if file.Rows() > 2*lake.MaxFiles {
		return fmt.Errorf("%s: %w", path, lake.ErrTooManyFiles)
	}
	return eachRow(file, func(row int64, text []byte) error {
		var a action
		err := json.Unmarshal(text, &a)
		if err == nil {
			err = use(a)
		}
		if err != nil {
			return lake.Damaged(path, fmt.Errorf("row %d: %w", row, err))
		}
		return nil
	})
}

// eachRow spells the rows of a checkpoint as the lines of a commit.
func eachRow(file *parquet.File, use func(row int64, text []byte) error) (err error) {
	var columns, omitted []*parquet.Node
	for _, column := range file.Schema().Root().Children {
		fields := checkpointColumns[column.Name]
		for _, field := range column.Children {
			if !slices.Contains(fields, field.Name) {
				omitted = append(omitted, field)
			}
		}
		if fields != nil {
			columns = append(columns, column)
		}
	}
	reader := celltext.NewReader(file, nil, omitted)
	var text []byte
	var total int64
	for row := range file.Rows() {
		text = append(text[:0], '{')
		for _, column := range columns {
			start := len(text)
			text = append(append(append(text, '"'), column.Name...), `":`...)
			value := len(text)
			text, err = reader.AppendJSON(text, column, row)
			if err != nil {
				return err
			}
			text = append(text, ',')
			if string(text[value:]) == "null," {
				text = text[:start]
			}
		}
		if len(text) == 1 {
			continue
		}
		total += int64(len(text))
		if total > 4*lake.MaxLogFile {
			return fmt.Errorf("%s: its actions are over the limit of %d bytes", file.Name(), int64(4*lake.MaxLogFile))
		}
		text[len(text)-1] = '}'
		if err := use(row, text); err != nil {
			return err
		}
	}
	return nil
}

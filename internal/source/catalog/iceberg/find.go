package iceberg

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/task"
)

const (
	metadataFolder = "./metadata/"
	hintName       = "version-hint.text"
)

// UndecidedError is the error for a folder that does not say which of its metadata
// files is current.
type UndecidedError struct {
	Files int
	// Newest is the path of the one that was written last.
	Newest string
}

func (e *UndecidedError) Error() string {
	return fmt.Sprintf("only its catalog knows which of %d Iceberg metadata files is current, since the newest may be a commit that failed, "+
		"or belong to a table that was dropped", e.Files)
}

var (
	numberedName = regexp.MustCompile(`^v?(\d{1,18})[-.]`)
	hadoopName   = regexp.MustCompile(`^v\d{1,18}(\.gz)?\.metadata\.json(\.gz)?$`)
)

// numberOf is -1 for a metadata file that has none.
func numberOf(name string) int64 {
	match := numberedName.FindStringSubmatch(name)
	if match == nil {
		return -1
	}
	number, _ := strconv.ParseInt(match[1], 10, 64)
	return number
}

// FindMetadata returns the path of the current metadata file, or "" if there is none at all.
func FindMetadata(folder lake.Folder) (string, error) {
	names, err := folder.Names(metadataFolder)
	if err != nil {
		return "", err
	}
	hasHint := slices.Contains(names, hintName)
	names = slices.DeleteFunc(names, func(name string) bool { return !store.IsIcebergMetadata(name) })
	if len(names) == 0 {
		return "", nil
	}
	if hasHint {
		names, err = followHint(folder, names)
		if err != nil {
			return "", err
		}
	}
	if len(names) > 1 {
		return "", &UndecidedError{Files: len(names), Newest: metadataFolder + newest(folder, names)}
	}
	return metadataFolder + names[0], nil
}

// followHint returns the files that the hint may mean. A Hadoop table commits by
// creating the next version's file, and writes the hint only afterwards.
func followHint(folder lake.Folder, names []string) ([]string, error) {
	data, err := lake.ReadFile(folder, metadataFolder+hintName)
	if err != nil {
		return nil, err
	}
	hadoop := map[int64][]string{}
	var current []string
	// Writers put a number there, or a file's name with or without its ending.
	hint := strings.TrimSpace(string(data))
	number, err := strconv.ParseUint(hint, 10, 63)
	isNumber := err == nil
	for _, name := range names {
		if hadoopName.MatchString(name) {
			hadoop[numberOf(name)] = append(hadoop[numberOf(name)], name)
		}
		if name == hint || strings.HasPrefix(name, hint+".") || isNumber && numberOf(name) == int64(number) {
			current = append(current, name)
		}
	}
	if isNumber && hadoop[int64(number)] != nil {
		current = hadoop[int64(number)]
	}
	if len(current) == 0 {
		return nil, corrupt.Errorf("metadata/%s says %.80q, but there is no such metadata file; restore it, or give a metadata file as the source", hintName, hint)
	}
	version := numberOf(current[0])
	for version >= 0 && hadoop[version+1] != nil {
		version++
		current = hadoop[version]
	}
	if i := slices.IndexFunc(names, func(name string) bool { return numberOf(name) > version }); i >= 0 && version >= 0 {
		folder.Notify(fmt.Sprintf("showing metadata/%s, as %s says, but there is also metadata/%s; to see that, give it as the source",
			current[0], hintName, names[i]))
	}
	return current, nil
}

// newest passes over files that cannot be read, as a commit that failed may leave one.
func newest(folder lake.Folder, names []string) string {
	times := make([]int64, len(names))
	var group task.Group
	group.SetLimit(16)
	for i, name := range names {
		group.Go(func() error {
			times[i], _ = lastUpdated(folder, metadataFolder+name)
			return nil
		})
	}
	_ = group.Wait() // the error that needs the name says enough
	last := 0
	for i, name := range names {
		if times[i] > times[last] || times[i] == times[last] && numberOf(name) >= numberOf(names[last]) {
			last = i
		}
	}
	return names[last]
}

// lastUpdated reads no further than it must, since a table may keep thousands of large files.
func lastUpdated(folder lake.Folder, path string) (milliseconds int64, err error) {
	object, err := folder.Open(path)
	if err != nil {
		return 0, err
	}
	defer object.Close()
	stored := bufio.NewReader(io.NewSectionReader(object, 0, object.Info().Size))
	var text io.Reader = stored
	if start, _ := stored.Peek(len(gzipMagic)); bytes.Equal(start, gzipMagic) {
		text, err = gzip.NewReader(stored)
		if err != nil {
			return 0, err
		}
	}
	decoder := json.NewDecoder(io.LimitReader(text, maxMetadata))
	if _, err := decoder.Token(); err != nil {
		return 0, err
	}
	for {
		key, err := decoder.Token()
		if err != nil {
			return 0, err
		}
		if key == "last-updated-ms" {
			err = decoder.Decode(&milliseconds)
			return milliseconds, err
		}
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return 0, err
		}
	}
}

package iceberg

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/store"
)

const (
	metadataFolder = "./metadata/"
	hintName       = "version-hint.text"
	wayOut         = "give the metadata file that the table's catalog names as the source"
)

var numberedName = regexp.MustCompile(`^v?(\d{1,18})[-.]`)

// numberOf is -1 for a metadata file that has none.
func numberOf(name string) int64 {
	match := numberedName.FindStringSubmatch(name)
	if match == nil {
		return -1
	}
	number, _ := strconv.ParseInt(match[1], 10, 64)
	return number
}

// findMetadata returns the path of the current metadata file.
func findMetadata(folder lake.Folder) (string, error) {
	names, err := folder.Names(metadataFolder)
	if err != nil {
		return "", err
	}
	hasHint := slices.Contains(names, hintName)
	names = slices.DeleteFunc(names, func(name string) bool { return !store.IsIcebergMetadata(name) })
	highest := int64(-1)
	for _, name := range names {
		highest = max(highest, numberOf(name))
	}
	hint, isCurrent := "", func(name string) bool { return numberOf(name) == highest }
	if hasHint {
		data, err := lake.ReadFile(folder, metadataFolder+hintName)
		if err != nil {
			return "", err
		}
		// Writers put a number there, or a file's name with or without its ending.
		hint = strings.TrimSpace(string(data))
		number, err := strconv.ParseUint(hint, 10, 63)
		isCurrent = func(name string) bool {
			return name == hint || strings.HasPrefix(name, hint+".") || err == nil && numberOf(name) == int64(number)
		}
	}
	current := slices.DeleteFunc(names, func(name string) bool { return !isCurrent(name) })
	switch {
	case len(current) == 0:
		return "", corrupt.Errorf("metadata/%s says %.80q, but there is no such metadata file; restore it, or %s", hintName, hint, wayOut)
	case len(current) > 1:
		return "", fmt.Errorf("either metadata/%s or metadata/%s may be current; %s", current[0], current[1], wayOut)
	case !hasHint:
		folder.Notify(fmt.Sprintf("showing metadata/%s, the highest-numbered; a catalog may know better, and then %s", current[0], wayOut))
	case numberOf(current[0]) < highest:
		folder.Notify(fmt.Sprintf("showing metadata/%s, as %s says, but there is a version %d; to see that, give its file as the source",
			current[0], hintName, highest))
	}
	return metadataFolder + current[0], nil
}

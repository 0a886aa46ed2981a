package publish

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Other programs keep files beside a table that describe its shards, and believe them.

// checkSummaries refuses to change a shard that a summary file describes. pyarrow and Dask
// take row groups and statistics from _metadata, and Spark takes the schema from either.
func (t *localCommitter) checkSummaries(names []string) error {
	isChecked := map[string]bool{}
	for _, name := range names {
		for dir := filepath.Dir(filepath.Join(t.source, name)); !isChecked[dir]; dir = filepath.Dir(dir) {
			isChecked[dir] = true
			for _, summary := range []string{filepath.Join(dir, "_metadata"), filepath.Join(dir, "_common_metadata")} {
				if startsWith(summary, "PAR1") {
					return fmt.Errorf("%s describes the shards as they are now, and would mislead the programs that read it; "+
						"remove _metadata and _common_metadata, and try again. The table is complete without them", summary)
				}
			}
			isBelowSource := strings.HasPrefix(dir, t.source+string(filepath.Separator))
			if !isBelowSource && !strings.Contains(filepath.Base(dir), "=") {
				break
			}
		}
	}
	return nil
}

// removeChecksums removes the .NAME.crc that Hadoop keeps beside a file. Spark refuses a
// file that differs from it, and reads one that has none.
func (t *localCommitter) removeChecksums(names []string) error {
	for _, name := range names {
		dir, base := filepath.Split(filepath.Join(t.source, name))
		checksum := filepath.Join(dir, "."+base+".crc")
		if !startsWith(checksum, "crc\x00") {
			continue
		}
		if err := t.disk.Remove(checksum); err != nil {
			return err
		}
	}
	return nil
}

func startsWith(path, magic string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start := make([]byte, len(magic))
	_, err = io.ReadFull(f, start)
	return err == nil && string(start) == magic
}

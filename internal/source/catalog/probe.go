package catalog

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/task"
)

const (
	// probeBatch files of a folder are looked into at once, for as long as some of
	// each batch are Parquet.
	probeBatch = 16
	// maxMisses files of a source may turn out not to be. After that, only those
	// that are named as engines name them are looked into.
	maxMisses = 256
)

// probe picks the files that are Parquet by their magic.
func (l *lister) probe(source string, bare []store.Listed) (found []store.Listed, err error) {
	likely, others := map[string][]store.Listed{}, map[string][]store.Listed{}
	for _, file := range bare {
		if dir, name := path.Split(file.Path); isShardName(name) {
			likely[dir] = append(likely[dir], file)
		} else {
			others[dir] = append(others[dir], file)
		}
	}
	var misses, examined int
	for pass, folders := range []map[string][]store.Listed{likely, others} {
		for _, dir := range slices.Sorted(maps.Keys(folders)) {
			for batch := range slices.Chunk(folders[dir], probeBatch) {
				if misses >= maxMisses && (pass > 0 || !engineName.MatchString(path.Base(batch[0].Path))) {
					break
				}
				hits, err := parquetAmong(batch)
				if err != nil {
					return nil, err
				}
				found, examined, misses = append(found, hits...), examined+len(batch), misses+len(batch)-len(hits)
				if len(hits) == 0 {
					break
				}
			}
		}
	}
	if examined < len(bare) {
		l.noticef("%s: %d files without an ending were skipped, since the first ones are not Parquet; if some of them are, rename those to end in .parquet",
			store.Display(source), len(bare)-examined)
	}
	return found, nil
}

func isShardName(name string) bool {
	return engineName.MatchString(name) || mergedName.MatchString(name) || numberedName.MatchString(name)
}

func parquetAmong(files []store.Listed) (hits []store.Listed, err error) {
	isHit := make([]bool, len(files))
	var group task.Group
	for i := range files {
		group.Go(func() error {
			file := &files[i]
			object, err := file.Open()
			var head, tail string
			if err == nil {
				defer object.Close()
				file.ModTime = object.Info().ModTime
				head, tail, err = readEnds(object)
			}
			// One that is unreadable or cut short counts, so that its table fails instead
			// of coming out short. Every page header starts with 0x15.
			isHit[i] = isMagic(tail) && strings.HasPrefix(head, tail) || head == "PAR1\x15" || err != nil && isShardName(path.Base(file.Path))
			return nil
		})
	}
	err = group.Wait()
	for i, file := range files {
		if isHit[i] {
			hits = append(hits, file)
		}
	}
	return hits, err
}

func isMagic(text string) bool { return text == "PAR1" || text == "PARE" }

// readEnds returns a file's first five bytes and, if those are Parquet's, its last four.
func readEnds(object store.Object) (head, tail string, err error) {
	const smallest = 12
	var first [5]byte
	var last [4]byte
	size := object.Info().Size
	if size < smallest {
		return "", "", nil
	}
	_, err = object.ReadAt(first[:], 0)
	if err == nil && isMagic(string(first[:4])) {
		_, err = object.ReadAt(last[:], size-4)
	}
	return string(first[:]), string(last[:]), err
}

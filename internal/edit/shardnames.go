package edit

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
)

var (
	// setName is that of a shard that knows how many there are, such as train-00001-of-00003.parquet.
	setName = regexp.MustCompile(`^(.+-)(\d{1,9})-of-(\d{1,9})((?:-[0-9a-f]+)?\.parquet)$`)
	// countedName is that of one that has only its own number, such as part-7.parquet.
	countedName = regexp.MustCompile(`^((?:.*/)?(?:part-|data_|))(\d{1,9})(\.parquet)$`)
)

// firstShardName names the first shard of a new table after those of the one beside it.
func (v *Version) firstShardName(dir string, model *table) (string, error) {
	like := model.shards[0]
	split := path.Base(dir)
	name := path.Join(dir, path.Base(like.name))
	if path.Dir(like.name) != model.Path { // the file's name gives the directory
		name = dir + ".parquet"
	}
	if set := setName.FindStringSubmatch(like.name); set != nil && path.Dir(like.name) != model.Path {
		name = fmt.Sprintf("%s-%0*d-of-%0*d.parquet", dir, len(set[2]), 0, len(set[3]), 1)
	}
	if like.card != nil || like.Value(card.FooterKey) != "" {
		if err := card.CheckSplitName(split); err != nil && !strings.Contains(split, "=") {
			return "", refuse(syscall.EPERM, "%v", err)
		}
	}
	if catalog.DirectoryFor(name) != dir || strings.HasPrefix(split, "_") || strings.HasPrefix(split, ".") {
		return "", refuse(syscall.EPERM, "a table cannot be called %s; give its folder another name", split)
	}
	return name, nil
}

// isWholeSet reports whether some shards are called PREFIX-K-of-N, and none is missing.
func isWholeSet(outputs []*output) bool {
	first := setName.FindStringSubmatch(outputs[0].name)
	var count int
	for _, out := range outputs {
		if out.name == "" { // it is yet to be named
			continue
		}
		count++
		if set := setName.FindStringSubmatch(out.name); first == nil || set == nil || set[1] != first[1] || set[3] != first[3] {
			return false
		}
	}
	return first != nil && number(first[3]) == count
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // the patterns let only numbers pass
	return n
}

// canAddShard reports whether the names of a table's shards say what the next is called.
func (v *Version) canAddShard(outputs []*output) bool {
	return !v.isOneFile() && (isWholeSet(outputs) || countedName.MatchString(outputs[len(outputs)-1].name))
}

// nameShards names the new shards among those that are kept, and corrects every K-of-N.
func nameShards(outputs, kept []*output) {
	if !isWholeSet(outputs) {
		nameCounted(outputs)
		return
	}
	first := setName.FindStringSubmatch(outputs[0].name)
	for i, out := range kept {
		ending := ".parquet"
		if set := setName.FindStringSubmatch(out.name); set != nil {
			ending = set[4]
		}
		out.name = fmt.Sprintf("%s%0*d-of-%0*d%s", first[1], len(first[2]), number(first[2])+i, len(first[3]), len(kept), ending)
	}
}

func nameCounted(outputs []*output) {
	for i, out := range outputs {
		if out.old != nil || out.name != "" {
			continue
		}
		last := countedName.FindStringSubmatch(outputs[i-1].name)
		name := ""
		isTaken := func(other *output) bool { return other.name == name }
		for next := number(last[2]) + 1; name == "" || slices.ContainsFunc(outputs, isTaken); next++ {
			name = fmt.Sprintf("%s%0*d%s", last[1], len(last[2]), next, last[3])
		}
		out.name = name
	}
}

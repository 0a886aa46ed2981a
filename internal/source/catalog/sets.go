package catalog

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/store"
)

var setMember = regexp.MustCompile(`^(.+-)(\d{1,9})-of-(\d{1,9})(-[0-9a-f]+)?$`)

// shardSet is the files of one folder that are called PREFIX-K-of-N.
type shardSet struct {
	width   int           // of K
	members map[int][]int // each K, by N
}

// checkSets finds the shards that a table lacks, or has twice, going by their names.
func (c *Catalog) checkSets(d *Directory) {
	sets := map[string]*shardSet{}
	for _, shard := range d.Shards {
		if shard.Lake != nil {
			continue
		}
		match := setMember.FindStringSubmatch(store.Stem(shard.name))
		if match == nil {
			continue
		}
		prefix := store.Display(store.Sibling(shard.Location, match[1]))
		if sets[prefix] == nil {
			sets[prefix] = &shardSet{width: len(match[2]), members: map[int][]int{}}
		}
		k, _ := strconv.Atoi(match[2])
		n, _ := strconv.Atoi(match[3])
		sets[prefix].members[n] = append(sets[prefix].members[n], k)
	}
	for _, prefix := range slices.Sorted(maps.Keys(sets)) {
		for _, flaw := range sets[prefix].flaws() {
			c.Flaws = append(c.Flaws, fmt.Errorf("%s*: %s", prefix, flaw))
		}
	}
}

func (s *shardSet) flaws() (flaws []string) {
	const twice = ", so rows may show twice; remove the files that are out of date"
	var sizes []string
	for _, n := range slices.Sorted(maps.Keys(s.members)) {
		of, members := "-of-"+s.spell(n), slices.Sorted(slices.Values(s.members[n]))
		sizes = append(sizes, of)
		var doubled, missing []string
		next, end := 0, n
		if members[0] > 0 && members[len(members)-1] >= n { // counted from 1
			next, end = 1, n+1
		}
		for i, k := range append(members, end) {
			switch last := min(k, end) - 1; {
			case k < next && i < len(members):
				doubled = append(doubled, s.spell(k))
			case last == next:
				missing = append(missing, s.spell(next))
			case last > next:
				missing = append(missing, s.spell(next)+" to "+s.spell(last))
			}
			next = k + 1
		}
		if doubled != nil {
			flaws = append(flaws, "two sets of shards are mixed, each with shard "+listFew(slices.Compact(doubled))+" of "+s.spell(n)+twice)
		}
		if missing != nil {
			flaws = append(flaws, "shard "+listFew(missing)+" of "+s.spell(n)+" is missing, so the table is incomplete; fetch the rest to see all of it")
		}
	}
	if len(sizes) > 1 {
		flaws = append(flaws, "the sets "+strings.Join(sizes, " and ")+" are mixed"+twice)
	}
	return flaws
}

func (s *shardSet) spell(number int) string { return fmt.Sprintf("%0*d", s.width, number) }

func listFew(items []string) string {
	const most = 8
	if len(items) > most {
		items = append(items[:most:most], "...")
	}
	return strings.Join(items, ", ")
}

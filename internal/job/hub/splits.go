package hub

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
)

// splitsOf puts each of some sorted files in exactly one split. `datasets` would leave out
// those without a split's word, so here words count only if every file has one. If only
// some do, the words are either an accident, as in "train station.png", or the other
// files are strays, which is an error.
func (p *packer) splitsOf(names []string) ([]card.Split, error) {
	if !slices.ContainsFunc(names, func(name string) bool { return !card.IsShardName(name) }) {
		return card.DefaultSplits(names), nil
	}
	attempts := []sorting{sortBy(names, byFolder(commonFolder(names))), sortBy(names, byFolder("")), sortBy(names, byFileName)}
	for _, s := range attempts {
		if s.others == nil {
			return s.splits, nil
		}
	}
	for i, s := range attempts {
		isByFolder := i < len(attempts)-1
		holdsOut := slices.ContainsFunc(s.splits, func(split card.Split) bool { return split.Name != card.Train })
		if isByFolder && len(s.splits) > 1 || holdsOut && 2*len(s.others) < len(names) {
			return nil, p.strayError(s)
		}
	}
	if i := slices.IndexFunc(attempts, func(s sorting) bool { return s.splits != nil }); i >= 0 {
		p.notifyf("every row is in the split %s: %q has the word for a split in its path, but %q has none",
			card.Train, attempts[i].splits[0].Files[0], attempts[i].others[0])
	}
	return []card.Split{{Name: card.Train, Files: names}}, nil
}

// sorting is the splits that one rule finds, and the files that it puts in none.
type sorting struct {
	splits []card.Split
	others []string
}

func sortBy(names []string, splitOf func(name string) string) sorting {
	files := map[string][]string{}
	for _, name := range names {
		split := splitOf(name)
		files[split] = append(files[split], name)
	}
	s := sorting{others: files[""]}
	for _, name := range card.StandardSplits() {
		if files[name] != nil {
			s.splits = append(s.splits, card.Split{Name: name, Files: files[name]})
		}
	}
	return s
}

func (p *packer) strayError(s sorting) error {
	stray, last := p.path(s.others[0]), s.splits[len(s.splits)-1]
	if len(s.others) > 1 {
		stray += fmt.Sprintf(" (and %d more)", len(s.others)-1)
	}
	return fmt.Errorf("%s is in no split, but %s is in the split %s; move it into a split or out of %s, "+
		"or for just one split, move everything into a new folder called %s", stray, p.path(last.Files[0]), last.Name, p.dir, card.Train)
}

// commonFolder returns the folder that holds all of some sorted files, with its slash.
func commonFolder(names []string) string {
	dir, _ := path.Split(names[0])
	for !strings.HasPrefix(names[len(names)-1], dir) {
		dir, _ = path.Split(strings.TrimSuffix(dir, "/"))
	}
	return dir
}

// byFolder goes by the outermost folder below top that names a split, since a class may
// be called train too.
func byFolder(top string) func(name string) string {
	known := map[string]string{}
	return func(name string) string {
		for folder := range strings.SplitSeq(path.Dir(strings.TrimPrefix(name, top)), "/") {
			if _, isKnown := known[folder]; !isKnown {
				known[folder] = card.SplitNamedBy(folder + "/")
			}
			if known[folder] != "" {
				return known[folder]
			}
		}
		return ""
	}
}

func byFileName(name string) string { return card.SplitNamedBy(path.Base(name)) }

package hub

import (
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
)

// splitsOf puts each of some sorted files in exactly one split. `datasets` would leave out
// those without a split's word, so here words count only if every file has one.
func (p *packer) splitsOf(names []string) []card.Split {
	if !slices.ContainsFunc(names, func(name string) bool { return !card.IsShardName(name) }) {
		return card.DefaultSplits(names)
	}
	var worded, wordless string
	for _, wordOf := range []func(string) string{byFolder(commonFolder(names)), byFolder(""), byFileName} {
		files := map[string][]string{}
		for _, name := range names {
			word := wordOf(name)
			files[word] = append(files[word], name)
		}
		var splits []card.Split
		for _, name := range card.UsualSplits() {
			if files[name] != nil {
				splits = append(splits, card.Split{Name: name, Files: files[name]})
			}
		}
		if files[""] == nil {
			return splits
		}
		if splits != nil && worded == "" {
			worded, wordless = splits[0].Files[0], files[""][0]
		}
	}
	if worded != "" {
		p.notifyf("every row is in the split %s: %q has the word for a split in its path, but %q has none", card.Train, worded, wordless)
	}
	return []card.Split{{Name: card.Train, Files: names}}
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

package card

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"
)

// Train is the split of files that nothing puts in another.
const Train = "train"

// Config is one table of a dataset. Two may share files.
type Config struct {
	Name   string
	Splits []Split
}

// Has reports whether a file is in one of the config's splits.
func (c Config) Has(file string) bool {
	return slices.ContainsFunc(c.Splits, func(s Split) bool { return slices.Contains(s.Files, file) })
}

// size counts the config's files.
func (c Config) size() (count int) {
	for _, split := range c.Splits {
		count += len(split.Files)
	}
	return count
}

// files returns those of a split, or nil.
func (c Config) files(split string) []string {
	for _, s := range c.Splits {
		if s.Name == split {
			return s.Files
		}
	}
	return nil
}

// Split is a part of a config's rows.
type Split struct {
	Name  string
	Files []string // in the order of their rows
}

var splitName = lazily(`^[\pL\pN_]+(\.[\pL\pN_]+)*$`)

// CheckSplitName says why `datasets` would refuse a name for a split.
func CheckSplitName(name string) error {
	if !splitName().MatchString(name) || strings.EqualFold(name, "all") {
		return fmt.Errorf("%q cannot name a split; use letters, digits and _, and not the word all", name)
	}
	return nil
}

// declaredConfigs sorts files by the value of the key configs.
func declaredConfigs(list *yaml.Node, files []string) ([]Config, error) {
	files = slices.Sorted(slices.Values(files))
	var configs []Config
	for _, declared := range items(list) {
		name := textOf(child(declared, "config_name"))
		if name == "" || slices.ContainsFunc(configs, func(other Config) bool { return other.Name == name }) {
			return nil, fmt.Errorf("line %d: a config has no config_name of its own; give it one", declared.Line)
		}
		splits, err := declaredSplits(declared, files)
		if err != nil {
			return nil, err
		}
		configs = append(configs, Config{name, splits})
	}
	return configs, nil
}

func declaredSplits(config *yaml.Node, files []string) (splits []Split, err error) {
	dir := path.Clean(textOf(child(config, "data_dir")))
	if dir != "." {
		var below []string
		for _, file := range files {
			if rest, found := strings.CutPrefix(file, dir+"/"); found {
				below = append(below, rest)
			}
		}
		files = below
	}
	switch declared := items(child(config, "data_files")); {
	case len(declared) == 0:
		splits = DefaultSplits(files)
	case declared[0].Kind != yaml.MappingNode:
		splits = []Split{{Name: Train}}
		splits[0].Files, err = matchAll(declared, files)
	default:
		splits, err = namedSplits(declared, files)
	}
	for _, split := range splits {
		for i, file := range split.Files {
			split.Files[i] = path.Join(dir, file)
		}
	}
	return splits, err
}

func namedSplits(declared []*yaml.Node, files []string) (splits []Split, err error) {
	for _, entry := range declared {
		split, globs := Split{Name: textOf(child(entry, "split"))}, items(child(entry, "path"))
		if !splitName().MatchString(split.Name) || globs == nil || slices.ContainsFunc(splits, func(s Split) bool { return s.Name == split.Name }) {
			return nil, fmt.Errorf("line %d: each entry of data_files needs a path, and a split of its own that is named with letters, digits and _", entry.Line)
		}
		split.Files, err = matchAll(globs, files)
		if err != nil {
			return nil, err
		}
		splits = append(splits, split)
	}
	return splits, nil
}

// Python's globs have no braces and no escapes.
var notSpecial = strings.NewReplacer(`{`, `\{`, `}`, `\}`, `\`, `\\`)

// matchAll gives a file once for each glob that it matches, as `datasets` does.
func matchAll(globs []*yaml.Node, files []string) (matched []string, err error) {
	const maxStars = 16 // matching backtracks
	for _, glob := range globs {
		pattern := notSpecial.Replace(path.Clean(glob.Value))
		if glob.Kind != yaml.ScalarNode || !doublestar.ValidatePattern(pattern) || strings.Count(pattern, "*") > maxStars {
			return nil, fmt.Errorf("line %d: %q is not a pattern of paths with at most %d stars; correct it", glob.Line, glob.Value, maxStars)
		}
		spelledOut := hiddenParts(pattern)
		for _, file := range files {
			if doublestar.MatchUnvalidated(pattern, file) && hiddenParts(file) == spelledOut {
				matched = append(matched, file)
			}
		}
	}
	return matched, nil
}

func hiddenParts(name string) int {
	return strings.Count("/"+name, "/.") + strings.Count("/"+path.Dir(name), "/__")
}

// isHidden reports whether only a pattern that spells out the path finds it.
func isHidden(name string) bool { return hiddenParts(name) > 0 }

// lazily compiles a pattern when it is first used, and not whenever the program starts.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

const separator = `[-._ 0-9]`

var (
	shardName = lazily(`^data/([\pL\pN_]+(?:\.[\pL\pN_]+)*)-\d{5}-of-\d{5}[^/]*\.[^/]*$`)
	// standardSplits come first, in this order.
	standardSplits = []string{Train, "validation", "test"}
	splitWords     = [][]string{{"train", "training"}, {"validation", "valid", "dev", "val"}, {"test", "testing", "eval", "evaluation"}}
	inFolder       = wordRules(`(^|/)WORD/`, `(^|/)WORD`+separator+`[^/]*/`, separator+`WORD/`, separator+`WORD`+separator+`[^/]*/`)
	inFileName     = wordRules(`(^|/)WORD`+separator+`[^/]*$`, separator+`WORD`+separator+`[^/]*$`)
)

type wordRule struct {
	word    string
	pattern func() *regexp.Regexp
}

// wordRules gives the rules of each standard split, in the order that they are tried.
func wordRules(forms ...string) [][]wordRule {
	rules := make([][]wordRule, len(splitWords))
	for i, words := range splitWords {
		for _, word := range words {
			for _, form := range forms {
				rules[i] = append(rules[i], wordRule{word, lazily(strings.Replace(form, "WORD", word, 1))})
			}
		}
	}
	return rules
}

// IsShardName reports whether a path is like data/SPLIT-00000-of-00001.parquet, which
// is in that split whatever other files there are.
func IsShardName(name string) bool { return shardName().MatchString(name) }

// IsSplitFolder reports whether a folder of this name puts its files in a split.
func IsSplitFolder(name string) bool { return byWords(inFolder, []string{name + "/"}) != nil }

// StandardSplits lists the splits that words stand for, in order.
func StandardSplits() []string { return slices.Clone(standardSplits) }

// SplitNamedBy returns the split whose word is in a file's name, or in a folder's, which
// ends with a slash. It is "" if there is none, or more than one.
func SplitNamedBy(name string) string {
	rules := inFileName
	if strings.HasSuffix(name, "/") {
		rules = inFolder
	}
	if splits := byWords(rules, []string{name}); len(splits) == 1 {
		return splits[0].Name
	}
	return ""
}

// DefaultSplits sorts files by the first of these that any of them has: a name
// like data/SPLIT-00000-of-00001.parquet, a word for a split in a folder's name,
// or one in its own. Failing all three, every file is in Train.
func DefaultSplits(files []string) []Split {
	files = slices.DeleteFunc(slices.Sorted(slices.Values(files)), isHidden)
	if splits := byShardName(files); splits != nil {
		return splits
	}
	for _, rules := range [][][]wordRule{inFolder, inFileName} {
		if splits := byWords(rules, files); splits != nil {
			return splits
		}
	}
	return []Split{{Train, files}}
}

func byShardName(files []string) (splits []Split) {
	found := map[string][]string{}
	for _, file := range files {
		if match := shardName().FindStringSubmatch(file); match != nil {
			found[match[1]] = append(found[match[1]], file)
		}
	}
	for _, name := range slices.Concat(standardSplits, slices.Sorted(maps.Keys(found))) {
		if found[name] != nil {
			splits = append(splits, Split{name, found[name]})
			delete(found, name)
		}
	}
	return splits
}

func byWords(rules [][]wordRule, files []string) (splits []Split) {
	for i, name := range standardSplits {
		split, taken := Split{Name: name}, make([]bool, len(files))
		for _, rule := range rules[i] {
			for j, file := range files {
				if !taken[j] && strings.Contains(file, rule.word) && rule.pattern().MatchString(file) {
					split.Files, taken[j] = append(split.Files, file), true
				}
			}
		}
		if split.Files != nil {
			splits = append(splits, split)
		}
	}
	return splits
}

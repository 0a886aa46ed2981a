package card

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// followShards changes data_files so that each split has the shards that it should.
func (u *update) followShards(before []Config) error {
	wanted, err := u.wantedConfigs(before)
	if err != nil {
		return err
	}
	if !u.draft.HasConfigs() && !u.agrees(wanted[0], DefaultSplits(u.newShards)) {
		// The names of the files no longer tell, so the card must.
		if u.draft.holder("configs") == nil {
			u.draft.readme = &document{name: Name}
		}
		holder := u.draft.holder("configs")
		holder.top = cmp.Or(holder.top, &yaml.Node{Kind: yaml.MappingNode})
		set(holder.top, "configs", sequence(mapping("config_name", text(wanted[0].Name))))
	}
	for _, doc := range u.draft.documents() {
		for _, config := range wanted {
			declared := declarationIn(doc.get("configs"), config.Name)
			switch {
			case declared == nil || configNamed(before, config.Name).size() == 0:
			case config.size() == 0:
				removeValue(doc.get("configs"), declared)
			default:
				if err := u.redeclare(declared, config); err != nil {
					return fmt.Errorf("%s: %w", doc.name, err)
				}
			}
		}
	}
	return nil
}

// wantedConfigs says which shards each split should have after the edit.
func (u *update) wantedConfigs(before []Config) (wanted []Config, err error) {
	had, has := 0, 0
	for _, config := range before {
		now := Config{Name: config.Name}
		for _, split := range config.Splits {
			files := u.successors(split.Files)
			if len(files) > 0 || len(split.Files) == 0 {
				now.Splits = append(now.Splits, Split{split.Name, files})
			}
		}
		for _, shard := range u.Shards {
			if shard.Old != "" || shard.Split == "" || ownerOf(before, shard.Like) != config.Name {
				continue
			}
			if err := CheckSplitName(shard.Split); err != nil {
				return nil, err
			}
			now.add(shard.Split, shard.New)
		}
		for _, split := range now.Splits {
			rows, isKnown := sumRows(split.Files, u.rows)
			if isKnown && rows == 0 && u.sizeChangeOf(config.files(split.Name), split.Files).isEdited {
				return nil, fmt.Errorf("the split %s would have shards but no rows, which `datasets` refuses", split.Name)
			}
		}
		wanted = append(wanted, now)
		had, has = had+config.size(), has+now.size()
	}
	if had > 0 && has == 0 {
		return nil, errors.New("the dataset would have no rows left, which `datasets` refuses; keep some, or remove the dataset itself")
	}
	return wanted, nil
}

// successors returns the shards that take the place of a split's.
func (u *update) successors(files []string) (now []string) {
	for _, file := range files {
		if shard, isEdited := u.byOld[file]; !isEdited {
			now = append(now, file)
		} else if shard.New != "" {
			now = append(now, shard.New)
		}
	}
	for _, shard := range u.Shards {
		if shard.Old == "" && shard.Split == "" && slices.Contains(files, shard.Like) {
			now = append(now, shard.New)
		}
	}
	return now
}

// ownerOf names the smallest config that has a shard. A larger one gathers others.
func ownerOf(configs []Config, shard string) string {
	var owner Config
	for _, config := range configs {
		if config.Has(shard) && (owner.Name == "" || config.size() < owner.size()) {
			owner = config
		}
	}
	return owner.Name
}

func (c *Config) add(split, file string) {
	i := slices.IndexFunc(c.Splits, func(s Split) bool { return s.Name == split })
	if i < 0 {
		i = len(c.Splits)
		c.Splits = append(c.Splits, Split{Name: split})
	}
	c.Splits[i].Files = append(c.Splits[i].Files, file)
}

// agrees reports whether some splits have the shards that a config should. They may
// also have new shards that were made for another config.
func (u *update) agrees(wanted Config, splits []Split) bool {
	got := Config{Splits: splits}
	for _, split := range slices.Concat(wanted.Splits, splits) {
		files := slices.DeleteFunc(slices.Clone(got.files(split.Name)), func(file string) bool {
			shard, isEdited := u.byNew[file]
			return isEdited && shard.Old == "" && !wanted.Has(file)
		})
		if !sameFiles(files, wanted.files(split.Name)) {
			return false
		}
	}
	return len(splits) == len(wanted.Splits)
}

func sameFiles(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// redeclare makes an entry of configs find the wanted shards, and changes as little
// of it as it can.
func (u *update) redeclare(declared *yaml.Node, wanted Config) error {
	isRight := func() bool {
		splits, err := declaredSplits(declared, u.newShards)
		return err == nil && u.agrees(wanted, splits)
	}
	dir := path.Clean(textOf(child(declared, "data_dir")))
	dataFiles := child(declared, "data_files")
	isBySplit := dataFiles != nil && dataFiles.Kind == yaml.SequenceNode && child(cmp.Or(dataFiles.Content...), "split") != nil
	if isBySplit {
		removeEntries(dataFiles, func(e entry) bool {
			return !slices.ContainsFunc(wanted.Splits, func(s Split) bool { return s.Name == textOf(child(e[0], "split")) })
		})
		for _, entry := range dataFiles.Content {
			u.renamePaths(child(entry, "path"), dir)
		}
	} else {
		u.renamePaths(dataFiles, dir)
	}
	if isRight() {
		return nil
	}
	if !isBySplit {
		// `datasets` fails if the first config has both, since it then ignores data_dir.
		removeKey(declared, "data_dir")
		dir = "."
		set(declared, "data_files", sequence())
		dataFiles = child(declared, "data_files")
	}
	for _, split := range wanted.Splits {
		u.redeclareSplit(dataFiles, split, dir)
	}
	if !isRight() {
		return fmt.Errorf("line %d: the data_files of the config %s cannot be made to find the new shards; remove its data_dir, and give whole paths", declared.Line, wanted.Name)
	}
	return nil
}

// renamePaths follows the shards that are named in full, since `datasets` refuses
// such a name if there is no file.
func (u *update) renamePaths(paths *yaml.Node, dir string) {
	for _, n := range slices.Clone(items(paths)) {
		shard, isEdited := u.byOld[path.Join(dir, n.Value)]
		switch {
		case !isEdited || shard.New == shard.Old:
		case shard.New == "":
			removeValue(paths, n)
		default:
			overwrite(n, text(patternFor(shard.New, dir)))
		}
	}
}

var escapeGlob = strings.NewReplacer(`[`, `[[]`, `*`, `[*]`, `?`, `[?]`)

// patternFor returns the pattern that finds just one file from a folder.
func patternFor(file, dir string) string {
	return escapeGlob.Replace(strings.TrimPrefix(file, dir+"/"))
}

var shardNumbers = lazily(`-\d+-of-\d+[^/]*$`)

// redeclareSplit gives a split the first of these that finds its shards: the paths
// that it has, a pattern such as data/train-*, or a list of them all.
func (u *update) redeclareSplit(dataFiles *yaml.Node, split Split, dir string) {
	if len(split.Files) == 0 {
		return
	}
	i := slices.IndexFunc(dataFiles.Content, func(n *yaml.Node) bool { return textOf(child(n, "split")) == split.Name })
	if i < 0 {
		i = len(dataFiles.Content)
		dataFiles.Content = append(dataFiles.Content, mapping("split", text(split.Name)))
	}
	entry := dataFiles.Content[i]
	finds := func(paths *yaml.Node) bool {
		trial := put(mapping("data_dir", text(dir)), "data_files", paths)
		splits, err := declaredSplits(trial, u.newShards)
		return err == nil && len(splits) == 1 && sameFiles(splits[0].Files, split.Files)
	}
	if paths := child(entry, "path"); len(items(paths)) > 0 && finds(paths) {
		return
	}
	paths := text(shardNumbers().ReplaceAllString(patternFor(split.Files[0], dir), "-*"))
	if !finds(paths) {
		paths = sequence()
		for _, file := range split.Files {
			paths.Content = append(paths.Content, text(patternFor(file, dir)))
		}
	}
	set(entry, "path", paths)
}

// Package card reads and updates the description of a Hugging Face dataset: which
// files make up each config and split, what the columns mean, and how many rows to
// expect. The `datasets` library is the reference.
//
// The description is in up to three files at the top of a repository. The YAML front
// matter of README.md is the card itself. Each top-level key of .huggingface.yaml
// replaces the card's. dataset_infos.json speaks for the configs that neither has
// under dataset_info. Each shard's footer also says what its own columns mean, which
// counts only where those files do not.
//
// All of these are read into one kind of tree. [Dataset.Apply] changes a copy of the
// tree, and then replaces just the text that differs.
package card

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

// The files that describe a dataset.
const (
	Name         = "README.md"
	OverrideName = ".huggingface.yaml"
	LegacyName   = "dataset_infos.json"
)

// Names lists the files that describe a dataset.
func Names() []string { return []string{Name, OverrideName, LegacyName} }

// MaxSize is the length of the longest such file that is read.
const MaxSize = 16 << 20

// DefaultConfig is the name of the config of a dataset that declares none.
const DefaultConfig = "default"

// Dataset is the description of a dataset. Its methods take nil for a dataset that
// has none, and never change it.
type Dataset struct {
	readme, override, legacy *document // each may be nil
}

// InvalidError says that a file of the description is wrong, or cannot be understood.
type InvalidError struct {
	File string
	// HasClasses is false if the file plainly names no class.
	HasClasses bool
	Err        error
}

func (e *InvalidError) Error() string { return e.File + ": " + e.Err.Error() }
func (e *InvalidError) Unwrap() error { return e.Err }

// These tell how much a file that cannot be parsed matters.
var (
	describesData = lazily(`(?m)^(dataset_info|configs):`)
	namesClasses  = lazily(`class_label|ClassLabel`)
)

// Load reads a description. For a file that does not exist, read must return an error
// that matches fs.ErrNotExist. The result is nil if none does.
func Load(read func(name string) ([]byte, error)) (*Dataset, error) {
	found := map[string]*document{}
	for _, name := range Names() {
		text, err := read(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		d, err := parse(name, string(text))
		switch {
		case err == nil:
			found[name] = d
		case name != Name || describesData().Match(text): // or else it is just a README
			return nil, &InvalidError{name, namesClasses().Match(text), err}
		}
	}
	if len(found) == 0 {
		return nil, nil
	}
	return &Dataset{found[Name], found[OverrideName], found[LegacyName]}, nil
}

func (d *Dataset) documents() []*document {
	return slices.DeleteFunc([]*document{d.readme, d.override, d.legacy}, func(doc *document) bool { return doc == nil })
}

// holder returns the document whose value of a top-level key counts, or nil.
func (d *Dataset) holder(key string) *document {
	switch {
	case d == nil:
		return nil
	case d.override != nil && slices.ContainsFunc(entriesOf(d.override.top), func(e entry) bool { return e[0].Value == key }):
		return d.override
	}
	return d.readme
}

func (d *Dataset) declarations() *yaml.Node { return d.holder("configs").get("configs") }

// declaration returns a config's entry of configs, or nil.
func (d *Dataset) declaration(config string) *yaml.Node {
	return declarationIn(d.declarations(), config)
}

func declarationIn(configs *yaml.Node, config string) *yaml.Node {
	for _, declared := range items(configs) {
		if textOf(child(declared, "config_name")) == config {
			return declared
		}
	}
	return nil
}

// infos returns what a document, which may be nil, records of each config.
func (d *document) infos() map[string]*yaml.Node {
	infos := map[string]*yaml.Node{}
	if d == nil || d.name != LegacyName {
		for _, info := range items(d.get("dataset_info")) {
			infos[cmp.Or(textOf(child(info, "config_name")), DefaultConfig)] = info
		}
		return infos
	}
	entries := entriesOf(d.top)
	if len(entries) == 1 { // it is named after the repository
		return map[string]*yaml.Node{DefaultConfig: entries[0][1]}
	}
	for _, e := range entries {
		infos[e[0].Value] = e[1]
	}
	return infos
}

// infos returns the record that counts for each config.
func (d *Dataset) infos() map[string]*yaml.Node {
	if d == nil {
		return nil
	}
	infos := d.legacy.infos()
	maps.Copy(infos, d.holder("dataset_info").infos())
	return infos
}

// HasConfigs is false if only the names of files say which split they are in.
func (d *Dataset) HasConfigs() bool { return len(items(d.declarations())) > 0 }

// IsBlank reports whether nothing is said of configs, splits or columns.
func (d *Dataset) IsBlank() bool { return !d.HasConfigs() && len(d.infos()) == 0 }

// Configs sorts a repository's shards, given as slash-separated paths from its top.
// A shard may be in no split, and a declared split may have no shard.
func (d *Dataset) Configs(shards []string) ([]Config, error) {
	if d.HasConfigs() {
		configs, err := declaredConfigs(d.declarations(), shards)
		if err != nil {
			return nil, &InvalidError{d.holder("configs").name, d.hasClasses(), err}
		}
		return configs, nil
	}
	name := DefaultConfig
	if names := slices.Collect(maps.Keys(d.infos())); len(names) == 1 {
		name = names[0]
	}
	return []Config{{name, DefaultSplits(shards)}}, nil
}

func (d *Dataset) hasClasses() bool {
	return slices.ContainsFunc(d.documents(), func(doc *document) bool { return namesClasses().MatchString(doc.text[doc.start:doc.end]) })
}

// Features returns what the columns of a shard mean, in the first config that has the
// shard and says so. `datasets` believes it over the shard's own footer.
func (d *Dataset) Features(shard string) Features {
	configs, _ := d.Configs([]string{shard}) // none, if they cannot be understood
	for _, config := range configs {
		if !config.Has(shard) {
			continue
		}
		if features := d.ConfigFeatures(config.Name); features.list != nil {
			return features
		}
	}
	return Features{}
}

// ConfigFeatures returns what the columns of a config mean.
func (d *Dataset) ConfigFeatures(config string) Features {
	features := cmp.Or(child(d.declaration(config), "features"), child(d.infos()[config], "features"))
	if features == nil || features.Kind == yaml.SequenceNode {
		return Features{features}
	}
	list, _ := fieldList(features) // nil, if it cannot be understood
	return Features{list}
}

// splitRecords returns what a config's record says of each split, by name.
func splitRecords(info *yaml.Node) map[string]*yaml.Node {
	records := map[string]*yaml.Node{}
	for _, e := range entriesOf(child(info, "splits")) {
		if len(e) == 2 {
			records[e[0].Value] = e[1]
		} else {
			records[textOf(child(e[0], "name"))] = e[0]
		}
	}
	return records
}

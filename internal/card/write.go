package card

import (
	"cmp"

	"go.yaml.in/yaml/v3"
)

// NewConfig is a config of a card that is being written.
type NewConfig struct {
	Name     string
	Features Features
	Splits   []NewSplit
	Stored   int64 // the length of all its shards
}

// Count is the size of a split.
type Count struct {
	Rows  int64
	Bytes int64 // of the values, uncompressed
}

// NewSplit is a split of a NewConfig.
type NewSplit struct {
	Name string
	Glob string // finds its shards
	Count
}

// Rewrite returns the README of a dataset with other files. It keeps the text, and
// what the front matter says besides, such as the licence.
func (d *Dataset) Rewrite(configs []NewConfig) ([]byte, error) {
	d = cmp.Or(d, new(Dataset))
	declared, infos := sequence(), sequence()
	for _, config := range configs {
		declared.Content = append(declared.Content, d.declare(config))
		infos.Content = append(infos.Content, d.newInfo(config))
	}
	if len(configs) == 1 {
		infos = infos.Content[0]
	}
	readme := cmp.Or(d.readme, &document{name: Name})
	top := &yaml.Node{Kind: yaml.MappingNode, Content: pairsExcept(readme.top, "configs", "dataset_info")}
	put(put(top, "configs", declared), "dataset_info", infos)
	text, err := readme.rewritten(top)
	return []byte(text), err
}

func (d *Dataset) declare(config NewConfig) *yaml.Node {
	files := sequence()
	for _, split := range config.Splits {
		files.Content = append(files.Content, put(mapping("split", text(split.Name)), "path", text(split.Glob)))
	}
	declared := put(mapping("config_name", text(config.Name)), "data_files", files)
	declared.Content = append(declared.Content, pairsExcept(d.declaration(config.Name), "config_name", "data_files", "data_dir")...)
	return declared
}

func (d *Dataset) newInfo(config NewConfig) *yaml.Node {
	info := mapping("config_name", text(config.Name))
	if config.Features.list != nil {
		put(info, "features", config.Features.list)
	}
	splits, total := sequence(), int64(0)
	for _, split := range config.Splits {
		entry := put(mapping("name", text(split.Name)), "num_bytes", number(split.Bytes))
		splits.Content = append(splits.Content, put(entry, "num_examples", number(split.Rows)))
		total += split.Bytes
	}
	// `datasets` compares the counts with what a config's own filter leaves.
	if child(d.declaration(config.Name), "filters") == nil {
		put(info, "splits", splits)
	}
	return put(put(info, "download_size", number(config.Stored)), "dataset_size", number(total))
}

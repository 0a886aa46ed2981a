package card

import (
	"bytes"
	"errors"

	"go.yaml.in/yaml/v3"
)

// NewConfig is a config of a card that is being written.
type NewConfig struct {
	Name     string
	Features Features
	Splits   []NewSplit
	Stored   int64 // the length of all its shards
}

// NewSplit is a split of a NewConfig.
type NewSplit struct {
	Name string
	Glob string // finds its shards
	Count
}

// Rewrite returns the card of a dataset with other files. It keeps the text, and
// what the front matter says besides, such as the licence.
func (c *Card) Rewrite(configs []NewConfig) ([]byte, error) {
	declared, infos := sequence(), sequence()
	for _, config := range configs {
		declared.Content = append(declared.Content, c.declare(config))
		infos.Content = append(infos.Content, c.newInfo(config))
	}
	if len(configs) == 1 {
		infos = infos.Content[0]
	}
	top := &yaml.Node{Kind: yaml.MappingNode, Content: pairsExcept(c.top, "configs", "dataset_info")}
	put(put(top, "configs", declared), "dataset_info", infos)

	out := bytes.NewBufferString("---\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := errors.Join(encoder.Encode(top), encoder.Close()); err != nil {
		return nil, err
	}
	out.WriteString("---\n" + c.text[c.body:])
	return out.Bytes(), nil
}

func (c *Card) declaration(config string) *yaml.Node {
	for _, declared := range items(child(c.top, "configs")) {
		if textOf(child(declared, "config_name")) == config {
			return declared
		}
	}
	return nil
}

func (c *Card) declare(config NewConfig) *yaml.Node {
	files := sequence()
	for _, split := range config.Splits {
		files.Content = append(files.Content, put(mapping("split", text(split.Name)), "path", text(split.Glob)))
	}
	declared := put(mapping("config_name", text(config.Name)), "data_files", files)
	declared.Content = append(declared.Content, pairsExcept(c.declaration(config.Name), "config_name", "data_files", "data_dir")...)
	return declared
}

func (c *Card) newInfo(config NewConfig) *yaml.Node {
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
	if child(c.declaration(config.Name), "filters") == nil {
		put(info, "splits", splits)
	}
	return put(put(info, "download_size", number(config.Stored)), "dataset_size", number(total))
}

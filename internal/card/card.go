// Package card reads and writes the README.md of a Hugging Face dataset. Its YAML
// front matter says which files make up each config and split, what the columns
// mean, and how many rows to expect. The `datasets` library is the reference.
package card

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Name is the card's name, at the top of a repository.
const Name = "README.md"

// MaxSize is the length of the longest card that is read.
const MaxSize = 16 << 20

// DefaultConfig is the name of the config of a dataset that declares none.
const DefaultConfig = "default"

// Card is a README. The zero value is that of a repository without one.
type Card struct {
	text       string
	start, end int        // of the YAML in text
	body       int        // where the text after the front matter starts
	top        *yaml.Node // a mapping without aliases, or nil
}

var frontMatter = lazily(`(?s)\A\s*---(?:\r\n|\r|\n)(.*?)(?:\r\n|\r|\n)---[ \t]*(?:\r\n|\n|\z)`)

// Parse reads a README, which need not have front matter.
func Parse(text []byte) (*Card, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("it is over the limit of %d MiB for a dataset card; shorten it", MaxSize>>20)
	}
	c := &Card{text: string(text)}
	at := frontMatter().FindStringSubmatchIndex(c.text)
	if at == nil {
		return c, nil
	}
	c.start, c.end, c.body = at[2], at[3], at[1]
	if !utf8.Valid(text[c.start:c.end]) {
		return nil, errors.New("its front matter is not UTF-8; save it as that")
	}
	var document yaml.Node
	// The empty line stands for the dashes, so that errors count as an editor does.
	err := yaml.Unmarshal([]byte("\n"+c.text[c.start:c.end]), &document)
	if err == nil && len(document.Content) > 0 {
		budget := maxNodes
		c.top, err = expand(document.Content[0], 0, &budget)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("its front matter is not valid: %w; correct it", err)
	case isNull(c.top):
		c.top = nil
	case c.top.Kind != yaml.MappingNode:
		return nil, errors.New("its front matter is not a YAML mapping; correct it")
	}
	return c, nil
}

// Bytes returns the README, with any updates.
func (c *Card) Bytes() []byte { return []byte(c.text) }

// info returns a config's entry of dataset_info, or nil.
func (c *Card) info(config string) *yaml.Node {
	infos := child(c.top, "dataset_info")
	for _, info := range items(infos) {
		name := child(info, "config_name")
		if textOf(name) == config || name == nil && config == DefaultConfig {
			return info
		}
	}
	return nil
}

func (c *Card) splitInfo(config, split string) *yaml.Node {
	return named(child(c.info(config), "splits"), split)
}

// Count is the size of a split.
type Count struct {
	Rows  int64
	Bytes int64 // of the values, uncompressed
}

// Count returns what dataset_info records of a split, if it has the split.
func (c *Card) Count(config, split string) (Count, bool) {
	info := c.splitInfo(config, split)
	return Count{Rows: numberOf(child(info, "num_examples")), Bytes: numberOf(child(info, "num_bytes"))}, info != nil
}

// Features returns what dataset_info says that a config's columns mean.
// `datasets` believes it over the shards.
func (c *Card) Features(config string) Features {
	if list := child(c.info(config), "features"); list != nil && list.Kind == yaml.SequenceNode {
		return Features{list}
	}
	return Features{}
}

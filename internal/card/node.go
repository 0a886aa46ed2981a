package card

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Aliases can make a short text stand for a huge tree, or an endless one.
const (
	maxNodes = 1 << 20
	maxDepth = 100
)

// expand copies a tree, with each alias replaced by what it stands for.
func expand(n *yaml.Node, depth int, budget *int) (*yaml.Node, error) {
	if *budget--; *budget < 0 || depth > maxDepth {
		return nil, fmt.Errorf("it is over the limit of %d values or %d levels", maxNodes, maxDepth)
	}
	if n.Kind == yaml.AliasNode {
		return expand(n.Alias, depth+1, budget)
	}
	out := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line, Column: n.Column}
	for _, item := range n.Content {
		item, err := expand(item, depth+1, budget)
		if err != nil {
			return nil, err
		}
		out.Content = append(out.Content, item)
	}
	return out, nil
}

func isNull(n *yaml.Node) bool { return n == nil || n.Tag == "!!null" }

// child returns the value of a key, or nil if there is none or it is null. As in
// PyYAML, the last of two wins, and merged mappings give way.
func child(n *yaml.Node, key string) (found *yaml.Node) {
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(n.Content, 2) {
		switch {
		case pair[0].Tag == "!!merge":
			for _, merged := range items(pair[1]) {
				if found == nil {
					found = child(merged, key)
				}
			}
		case pair[0].Value == key:
			found = pair[1]
		}
	}
	if isNull(found) {
		return nil
	}
	return found
}

// items takes anything but a sequence for a sequence of one.
func items(n *yaml.Node) []*yaml.Node {
	switch {
	case n == nil:
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

// named finds an item of a list by its name key.
func named(list *yaml.Node, name string) *yaml.Node {
	for _, item := range items(list) {
		if own := child(item, "name"); own != nil && own.Value == name {
			return item
		}
	}
	return nil
}

// pairsExcept returns a mapping's keys and values, without some.
func pairsExcept(n *yaml.Node, keys ...string) (content []*yaml.Node) {
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].Tag != "!!merge" && !slices.Contains(keys, pair[0].Value) {
			content = append(content, pair...)
		}
	}
	return content
}

func textOf(n *yaml.Node) string {
	if n == nil {
		return ""
	}
	return n.Value
}

// numberOf takes a float too, as older cards have for their sizes.
func numberOf(n *yaml.Node) int64 {
	number, _ := strconv.ParseFloat(strings.ReplaceAll(textOf(n), "_", ""), 64)
	return int64(number)
}

func sameTree(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameTree)
}

var (
	plainWord = lazily(`^[A-Za-z][A-Za-z0-9_./*-]*$`)
	// PyYAML reads YAML 1.1, in which all of these are something other than text.
	reservedWord = lazily(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

// text makes a scalar that every reader takes for a string.
func text(value string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	if !plainWord().MatchString(value) || reservedWord().MatchString(value) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// spell is a text node as it is written. Go's escapes are all YAML's too.
func spell(n *yaml.Node) string {
	if n.Style == yaml.DoubleQuotedStyle {
		return strconv.Quote(n.Value)
	}
	return n.Value
}

func literal(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

func number(value int64) *yaml.Node { return literal(strconv.FormatInt(value, 10)) }

func sequence() *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode}
}

func mapping(key string, value *yaml.Node) *yaml.Node {
	return put(&yaml.Node{Kind: yaml.MappingNode}, key, value)
}

func put(to *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	to.Content = append(to.Content, text(key), value)
	return to
}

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

var errTooLarge = fmt.Errorf("it is over the limit of %d values or %d levels", maxNodes, maxDepth)

// expand copies a tree, with each alias replaced by what it stands for.
func expand(n *yaml.Node, depth int, budget *int) (*yaml.Node, error) {
	*budget--
	if *budget < 0 || depth > maxDepth {
		return nil, errTooLarge
	}
	if n.Kind == yaml.AliasNode {
		return expand(n.Alias, depth+1, budget)
	}
	out := new(*n)
	out.Anchor, out.Content = "", nil
	for _, item := range n.Content {
		item, err := expand(item, depth+1, budget)
		if err != nil {
			return nil, err
		}
		out.Content = append(out.Content, item)
	}
	return out, nil
}

func clone(n *yaml.Node) *yaml.Node {
	if n == nil {
		return nil
	}
	out := new(*n)
	out.Content = make([]*yaml.Node, len(n.Content))
	for i, item := range n.Content {
		out.Content[i] = clone(item)
	}
	return out
}

// entry is a key and its value, or one item of a sequence.
type entry []*yaml.Node

func entriesOf(n *yaml.Node) []entry {
	switch {
	case n == nil:
		return nil
	case n.Kind == yaml.MappingNode:
		return slices.Collect(slices.Chunk(entry(n.Content), 2))
	}
	return slices.Collect(slices.Chunk(entry(n.Content), 1))
}

// removeEntries removes from a collection, which may be nil.
func removeEntries(n *yaml.Node, unwanted func(entry) bool) {
	if n != nil {
		n.Content = slices.Concat(slices.DeleteFunc(entriesOf(n), unwanted)...)
	}
}

func removeKey(n *yaml.Node, key string) {
	removeEntries(n, func(e entry) bool { return len(e) == 2 && e[0].Value == key })
}

// removeValue removes an item of a sequence, or a value of a mapping with its key.
func removeValue(n, value *yaml.Node) {
	removeEntries(n, func(e entry) bool { return e[len(e)-1] == value })
}

// overwrite gives a node another value, in the same place.
func overwrite(n, with *yaml.Node) {
	n.Kind, n.Style, n.Tag, n.Value, n.Content = with.Kind, with.Style, with.Tag, with.Value, with.Content
}

// set gives a key of a mapping a value, whether or not it has one.
func set(n *yaml.Node, key string, value *yaml.Node) {
	if old := child(n, key); old != nil {
		overwrite(old, value)
		return
	}
	removeKey(n, key) // it may be there, and null
	put(n, key, value)
}

// setNumber changes a number, if there is one.
func setNumber(n *yaml.Node, value int64) {
	if n != nil && numberOf(n) != value {
		overwrite(n, number(value))
	}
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
	if a == nil || b == nil {
		return a == b
	}
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameTree)
}

var (
	plainWord = lazily(`^[A-Za-z][A-Za-z0-9_./*-]*$`)
	// PyYAML reads YAML 1.1, in which all of these are something other than text.
	reservedWord = lazily(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

func isPlainWord(value string) bool {
	return plainWord().MatchString(value) && !reservedWord().MatchString(value)
}

// text makes a scalar that every reader takes for a string.
func text(value string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	if !isPlainWord(value) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func literal(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

func number(value int64) *yaml.Node { return literal(strconv.FormatInt(value, 10)) }

func sequence(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: items}
}

func mapping(key string, value *yaml.Node) *yaml.Node {
	return put(&yaml.Node{Kind: yaml.MappingNode}, key, value)
}

func put(to *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	to.Content = append(to.Content, text(key), value)
	return to
}

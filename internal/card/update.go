package card

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The updates change only what the card already records, and no other byte. One
// that fails has changed nothing.

// SetCount updates a split's num_examples and num_bytes, and its config's
// dataset_size.
func (c *Card) SetCount(config, split string, count Count) error {
	return c.update(func(d *Card) (edits []edit) {
		own := d.splitInfo(config, split)
		if own == nil {
			return nil
		}
		edits = slices.Concat(d.setNumber(child(own, "num_examples"), count.Rows), d.setNumber(child(own, "num_bytes"), count.Bytes))
		var total int64
		for _, info := range items(child(d.info(config), "splits")) {
			total += numberOf(child(info, "num_bytes"))
		}
		return append(edits, d.setNumber(child(d.info(config), "dataset_size"), total)...)
	})
}

// SetStored updates a config's download_size, the length of all its shards.
func (c *Card) SetStored(config string, size int64) error {
	return c.update(func(d *Card) []edit { return d.setNumber(child(d.info(config), "download_size"), size) })
}

// AddClass gives a top-level ClassLabel one more name, unless it has that name.
func (c *Card) AddClass(config, column, name string) error {
	if !utf8.ValidString(name) {
		return fmt.Errorf("%q cannot name a class, since it is not UTF-8", name)
	}
	return c.update(func(d *Card) []edit {
		features := d.Features(config)
		names, classes := features.classNames(column), features.Classes(column)
		if names == nil || slices.Contains(classes, name) {
			return nil
		}
		return []edit{d.appendName(names, len(classes), text(name))}
	})
}

// edit replaces a range of the text.
type edit struct {
	start, end int
	text       string
}

// update lets plan change a copy's tree and say how to change the text to match,
// and keeps the result only if the two then agree. They do not when an alias
// shares the value with another place.
func (c *Card) update(plan func(*Card) []edit) error {
	draft, err := Parse(c.Bytes())
	if err != nil {
		return err
	}
	edits := plan(draft)
	if edits == nil {
		return nil
	}
	slices.SortFunc(edits, func(a, b edit) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for _, e := range edits {
		if e.start >= done {
			out.WriteString(c.text[done:e.start] + e.text)
			done = e.end
		}
	}
	updated, err := Parse([]byte(out.String() + c.text[done:]))
	if err != nil || updated.top == nil || !sameTree(updated.top, draft.top) {
		return fmt.Errorf("line %d cannot be updated in place; write dataset_info without YAML's anchors, tags and long strings, or remove it",
			strings.Count(c.text[:edits[0].start], "\n")+1)
	}
	*c = *updated
	return nil
}

var lineBreak = lazily(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

// offset finds a node in the text. Its column counts characters.
func (c *Card) offset(n *yaml.Node) int {
	at := c.start
	if breaks := lineBreak().FindAllStringIndex(c.text[c.start:c.end], max(n.Line-2, 0)); breaks != nil {
		at += breaks[len(breaks)-1][1]
	}
	for range n.Column - 1 {
		_, width := utf8.DecodeRuneInString(c.text[at:c.end])
		at += width
	}
	return at
}

var quoted = lazily(`(?s)\A(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)

// endOf finds the end of a scalar that is quoted, or plain and on one line.
func (c *Card) endOf(n *yaml.Node) int {
	at := c.offset(n)
	if spelling := quoted().FindString(c.text[at:c.end]); spelling != "" {
		return at + len(spelling)
	}
	return min(at+len(n.Value), c.end)
}

func (c *Card) setNumber(n *yaml.Node, value int64) []edit {
	if n == nil || n.Kind != yaml.ScalarNode || numberOf(n) == value {
		return nil
	}
	e := edit{c.offset(n), c.endOf(n), strconv.FormatInt(value, 10)}
	n.Value = e.text
	return []edit{e}
}

// appendName adds to a list, or to a mapping from numbers, in its own style.
func (c *Card) appendName(names *yaml.Node, index int, name *yaml.Node) edit {
	added, item := []*yaml.Node{name}, spell(name)
	if names.Kind == yaml.MappingNode {
		added, item = []*yaml.Node{text(strconv.Itoa(index)), name}, fmt.Sprintf("'%d': %s", index, item)
	}
	at := min(c.offset(names)+1, c.end) // after the bracket of an empty one
	if len(names.Content) > 0 {
		at = c.endOf(names.Content[len(names.Content)-1])
		if names.Style&yaml.FlowStyle != 0 {
			item = ", " + item
		} else {
			if names.Kind == yaml.SequenceNode {
				item = "- " + item
			}
			// The closing dashes are on a later line, so this one has an end.
			at += strings.IndexAny(c.text[at:], "\r\n")
			item = lineBreak().FindString(c.text[at:]) + strings.Repeat(" ", names.Column-1) + item
		}
	}
	names.Content = append(names.Content, added...)
	return edit{at, at, item}
}

package card

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// document is one of the files that describe a dataset, or JSON from a footer.
type document struct {
	name       string
	text       string
	start, end int        // of the YAML or JSON in text
	body       int        // where a README's text starts, after the front matter
	top        *yaml.Node // a mapping without aliases, or nil
}

func (d *document) isJSON() bool { return d.name != Name && d.name != OverrideName }

// get returns the value of a top-level key. d may be nil.
func (d *document) get(key string) *yaml.Node {
	if d == nil {
		return nil
	}
	return child(d.top, key)
}

var frontMatter = lazily(`(?s)\A\s*---(?:\r\n|\r|\n)(.*?)(?:\r\n|\r|\n)---[ \t]*(?:\r\n|\n|\z)`)

// parse reads a document, whose name says in which syntax it is.
func parse(name, text string) (*document, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("it is over the limit of %d MiB for a dataset card; shorten it", MaxSize>>20)
	}
	d := &document{name: name, text: text, end: len(text), body: len(text)}
	subject := "it"
	if name == Name {
		at := frontMatter().FindStringSubmatchIndex(text)
		if at == nil {
			return &document{name: name, text: text}, nil
		}
		d.start, d.end, d.body = at[2], at[3], at[1]
		subject = "its front matter"
	}
	if !utf8.ValidString(text[d.start:d.end]) {
		return nil, fmt.Errorf("%s is not UTF-8; save it as that", subject)
	}
	read := parseYAML
	if d.isJSON() {
		read = parseJSON
	}
	top, err := read(text[:d.end], d.start)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is not valid: %w; correct it", subject, err)
	case isNull(top):
		return d, nil
	case top.Kind != yaml.MappingNode:
		return nil, fmt.Errorf("%s is not a mapping of keys to values; correct it", subject)
	}
	d.top = top
	return d, nil
}

// parseYAML reads text from an offset. Its lines are numbered as in all of text.
func parseYAML(text string, start int) (*yaml.Node, error) {
	linesBefore := len(lineBreak().FindAllStringIndex(text[:start], -1))
	source := append(bytes.Repeat([]byte("\n"), linesBefore), text[start:]...)
	var parsed yaml.Node
	if err := yaml.Unmarshal(source, &parsed); err != nil || len(parsed.Content) == 0 {
		return nil, err
	}
	budget := maxNodes
	return expand(parsed.Content[0], 0, &budget)
}

// encodeYAML writes a tree in the layout that `datasets` does.
func encodeYAML(n *yaml.Node) (string, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(n), encoder.Close())
	return out.String(), err
}

// rewritten returns the text with all its YAML written anew from a tree.
func (d *document) rewritten(top *yaml.Node) (string, error) {
	text, err := encodeYAML(top)
	if d.name == Name {
		text = "---\n" + text + "---\n" + d.text[d.body:]
	}
	return text, err
}

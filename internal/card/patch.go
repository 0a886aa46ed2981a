package card

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// draft returns a copy of a document whose tree may be changed. Its entries may be
// removed, changed in place, or added at the end of their collection.
func (d *document) draft() *document {
	if d == nil {
		return nil
	}
	draft := *d
	draft.top = clone(d.top)
	return &draft
}

// patched returns the text that says what a draft's tree does. It changes only the
// bytes of the values that differ. Where that would change another value too, as
// through an alias, the YAML is written anew.
func (d *document) patched(top *yaml.Node) (string, error) {
	if sameTree(d.top, top) {
		return d.text, nil
	}
	if d.top != nil {
		p := newPatcher(d)
		p.compare(d.top, top)
		text := p.result()
		if again, err := parse(d.name, text); err == nil && sameTree(again.top, top) {
			return text, nil
		}
	}
	if d.isJSON() {
		return inline(top, true), nil
	}
	text, err := d.rewritten(top)
	if again, _ := parse(d.name, text); err != nil || again == nil || !sameTree(again.top, top) {
		return "", errors.New("its YAML cannot be updated; write it without tags and merges")
	}
	return text, nil
}

// patcher collects the replacements that turn one tree's text into another's.
type patcher struct {
	*document
	lines        []int // where each starts, and then where the last ends
	newline      string
	replacements []replacement
	// The last place that was found, since a long line would be slow to count again.
	line, column, at int
}

type replacement struct {
	start, end int
	text       string
}

var lineBreak = lazily(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

func newPatcher(d *document) *patcher {
	p := &patcher{document: d, lines: []int{0}, newline: "\n"}
	if strings.Contains(d.text[:d.body], "\r\n") {
		p.newline = "\r\n"
	}
	for _, at := range lineBreak().FindAllStringIndex(d.text[:d.body], -1) {
		p.lines = append(p.lines, at[1])
	}
	p.lines = append(p.lines, d.body)
	return p
}

func (p *patcher) replace(start, end int, text string) {
	p.replacements = append(p.replacements, replacement{start, max(start, end), text})
}

func (p *patcher) result() string {
	slices.SortStableFunc(p.replacements, func(a, b replacement) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for _, r := range p.replacements {
		if r.start >= done {
			out.WriteString(p.text[done:r.start])
			out.WriteString(r.text)
			done = r.end
		}
	}
	return out.String() + p.text[done:]
}

func (p *patcher) compare(old, now *yaml.Node) {
	if sameTree(old, now) {
		return
	}
	if old.Kind != now.Kind || len(old.Content) == 0 {
		p.replace(p.startOf(old), p.endOf(old), inline(now, p.isJSON()))
		return
	}
	entries, added := entriesOf(old), entriesOf(now)
	isKept := make([]bool, len(entries))
	for i, e := range entries {
		isKept[i] = len(added) > 0 && added[0][0].Line == e[0].Line && added[0][0].Column == e[0].Column
		if isKept[i] {
			for part := range e {
				p.compare(e[part], added[0][part])
			}
			added = added[1:]
		}
	}
	if old.Style&yaml.FlowStyle != 0 {
		p.editBrackets(entries, isKept, added)
	} else {
		p.editLines(old, isKept, added)
	}
}

// editBrackets removes and adds entries that commas set apart.
func (p *patcher) editBrackets(entries []entry, isKept []bool, added []entry) {
	endOf := func(e entry) int { return p.endOf(e[len(e)-1]) }
	first := p.startOf(entries[0][0])
	separator := ", "
	if space := p.text[len(strings.TrimRight(p.text[:first], " \t\r\n")):first]; strings.Contains(space, "\n") {
		separator = "," + space
	}
	lastKept := len(entries) - 1
	for lastKept >= 0 && !isKept[lastKept] {
		lastKept--
	}
	for i := range lastKept {
		if !isKept[i] {
			p.replace(p.startOf(entries[i][0]), p.startOf(entries[i+1][0]), "")
		}
	}
	start, tail := first, inlineEntries(added, p.isJSON())
	if lastKept >= 0 {
		start, tail = endOf(entries[lastKept]), slices.Insert(tail, 0, "")
	}
	p.replace(start, endOf(entries[len(entries)-1]), strings.Join(tail, separator))
}

// editLines removes and adds entries that each have lines of their own.
func (p *patcher) editLines(collection *yaml.Node, isKept []bool, added []entry) {
	entries := entriesOf(collection)
	for i, e := range entries {
		if !isKept[i] {
			p.replace(p.lineStart(e[0].Line), p.blockEnd(collection, e), "")
		}
	}
	if len(added) == 0 {
		return
	}
	// If this fails, the result does not match the tree, which is checked.
	text, _ := encodeYAML(&yaml.Node{Kind: collection.Kind, Content: slices.Concat(added...)})
	at := p.blockEnd(collection, entries[len(entries)-1])
	var out strings.Builder
	if !strings.HasSuffix(p.text[:at], "\n") {
		out.WriteString(p.newline)
	}
	for line := range strings.Lines(text) {
		out.WriteString(strings.Repeat(" ", collection.Column-1) + strings.TrimSuffix(line, "\n") + p.newline)
	}
	p.replace(at, at, out.String())
}

func (p *patcher) lineStart(line int) int { return p.lines[min(line, len(p.lines))-1] }

// blockEnd finds the end of the last line that is indented below an entry.
func (p *patcher) blockEnd(collection *yaml.Node, e entry) int {
	last := e[0].Line
	for line := last + 1; p.lineStart(line) < p.end; line++ {
		text := p.text[p.lineStart(line):p.lineStart(line+1)]
		content := strings.TrimLeft(text, " ")
		if strings.TrimSpace(content) == "" || content[0] == '#' {
			continue
		}
		column := len(text) - len(content) + 1
		isOwnList := column == collection.Column && collection.Kind == yaml.MappingNode && strings.HasPrefix(content, "- ")
		if column <= collection.Column && !isOwnList {
			break
		}
		last = line
	}
	return p.lineStart(last + 1)
}

// startOf finds a node in the text. In YAML its column counts characters.
func (p *patcher) startOf(n *yaml.Node) int {
	if p.isJSON() {
		return n.Column - 1
	}
	if n.Line != p.line {
		p.line, p.column, p.at = n.Line, 1, p.lineStart(n.Line)
	}
	for ; p.column < n.Column; p.column++ {
		_, width := utf8.DecodeRuneInString(p.text[p.at:])
		p.at += width
	}
	for ; p.column > n.Column; p.column-- {
		_, width := utf8.DecodeLastRuneInString(p.text[:p.at])
		p.at -= width
	}
	return p.at
}

var quoted = lazily(`(?s)\A(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)

// endOf finds the end of a collection in brackets, or of a scalar that is quoted or
// on one line.
func (p *patcher) endOf(n *yaml.Node) int {
	at := p.startOf(n)
	if n.Kind == yaml.ScalarNode {
		if spelling := quoted().FindString(p.text[at:]); spelling != "" {
			return at + len(spelling)
		}
		return min(at+len(n.Value), len(p.text))
	}
	if len(n.Content) > 0 {
		at = p.endOf(n.Content[len(n.Content)-1])
	}
	return at + strings.IndexAny(p.text[at:], "]}") + 1
}

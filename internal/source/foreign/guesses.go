package foreign

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/layout"
)

// A poor guess stands, so that no path changes, and a notice names the flag that does better.

// notice is a message that goes after the table's name.
type notice struct{ Topic, Text string }

// judgeGuesses judges the choice of columns by the same rows of each.
func judgeGuesses(groups []*group) (notices []notice) {
	add := func(topic, text string) {
		if text != "" {
			notices = append(notices, notice{topic, text})
		}
	}
	for _, g := range groups {
		add("base64", g.judgeBase64())
	}
	s := groups[0].file
	if len(s.env.Options.Columns) > 0 {
		return notices
	}
	if text := judgeShortText(groups); text != "" {
		add("short text", text)
	} else {
		add("passed over", s.judgePassedOver())
	}
	add("audio", s.judgeAudio())
	return notices
}

// adviceOnRepeats is what to say if names repeat.
func (p *payload) adviceOnRepeats() string {
	if len(p.Names) == 0 {
		return ""
	}
	template := "{row}.{ext}"
	if p.file.showsText(p.Column) { // the extension of a name may not be the text's own
		template = "{row}.txt"
	}
	flags := nameFlag(template)
	for _, n := range p.file.Schema().Columns() {
		if p.file.Classes()[n] != nil && p.DescribedBy(n) { // each class was probably a folder
			flags = nameFlag("{"+n.Path()+"}/{name}") + " or " + flags
			break
		}
	}
	return fmt.Sprintf("; values of %s repeat, so try %s", p.Names[0].Path(), flags)
}

func nameFlag(template string) string {
	return fmt.Sprintf("%v %s", setting.Name, naming.ShellWord(template))
}

// firstValues returns the starts of a group's first few values, and nil if one of
// them cannot be read.
func (g *group) firstValues(size int64) (heads [][]byte) {
	const count = 4
	r := g.newReader()
	for i := 0; i < len(g.slots) && len(heads) < count; i++ {
		if !g.slots[i].isStored() {
			continue
		}
		r.moveTo(g, i)
		c, err := r.open()
		if err != nil {
			return nil
		}
		data, err := head(c, size)
		if err != nil {
			return nil
		}
		heads = append(heads, data)
	}
	return heads
}

func (g *group) judgeBase64() string {
	if !g.file.showsText(g.Column) {
		return ""
	}
	heads := g.firstValues(naming.SniffSize)
	isPlain := func(text []byte) bool {
		// Where the text was cut, one of any two lengths can end Base64.
		data, ok := decodeBase64(text)
		if !ok && len(text) == naming.SniffSize {
			data, ok = decodeBase64(bytes.TrimSpace(text)[:max(0, len(bytes.TrimSpace(text))-1)])
		}
		const shortest = 32 // a mere word can decode to the first bytes of some format
		_, extension := naming.Sniff(data)
		return !ok || len(data) < shortest || extension == unknownExtension
	}
	if len(heads) == 0 || slices.ContainsFunc(heads, isPlain) {
		return ""
	}
	return fmt.Sprintf("the column %s seems to hold files in Base64; pass %v to show them", g.Node.Path(), setting.Decode.To("base64"))
}

// holdsShortText recognises strings from a writer that does not mark them as such.
func (g *group) holdsShortText() bool {
	const longest = 64
	info, ok := g.inlineChunk()
	if !ok || g.Node.Type != parquet.ByteArray || celltext.IsText(g.Node) || info.PlainSize/max(info.Entries, 1) > 4*longest {
		return false
	}
	heads := g.firstValues(longest + 1)
	return len(heads) > 0 && !slices.ContainsFunc(heads, func(text []byte) bool {
		return len(text) > longest || !utf8.Valid(text) || bytes.ContainsFunc(text, unicode.IsControl)
	})
}

// judgeShortText speaks only if some other column would do better.
func judgeShortText(groups []*group) string {
	var texts []string
	for _, n := range groups[0].file.Schema().Columns() {
		if celltext.IsText(n) && naming.IsTextColumn(n.Name) && !layout.IsAdded(groups[0].file.File, n) {
			texts = append(texts, n.Path())
		}
	}
	if len(groups) == 1 && texts == nil {
		return ""
	}
	var short, better []string
	for _, g := range groups {
		if g.holdsShortText() {
			short = append(short, g.Node.Path())
		} else {
			better = append(better, g.Node.Path())
		}
	}
	if better == nil {
		better = texts
	}
	if short == nil || better == nil {
		return ""
	}
	return fmt.Sprintf("the values of %s are shown as files, but seem to be short text; to leave them out, pass %s",
		strings.Join(short, " and "), columnFlags(better))
}

func (s *shard) judgePassedOver() string {
	var shown, passed []string
	for _, p := range s.payloads {
		shown = append(shown, p.Node.Path())
	}
	for _, n := range s.Schema().Columns() {
		if n.Type == parquet.ByteArray && n.Annotation == parquet.Unannotated && !s.hasUseFor(n) {
			passed = append(passed, n.Path())
		}
	}
	if passed == nil {
		return ""
	}
	return fmt.Sprintf("the binary values of %s are not shown; to show them too, pass %s",
		strings.Join(passed, " and "), columnFlags(slices.Concat(shown, passed)))
}

func (s *shard) judgeAudio() string {
	var audio []string
	for _, field := range s.Schema().Root().Children {
		found, _ := filevalue.Find(s.Schema(), field.Name)
		for _, column := range found {
			isSidecar := slices.ContainsFunc(s.layout.Sidecars, func(c layout.Sidecar) bool { return c.Node == column.Node })
			if column.IsAudio() && !isSidecar {
				audio = append(audio, column.Node.Path())
			}
		}
	}
	if audio == nil {
		return ""
	}
	return fmt.Sprintf("the samples in %s are not shown; to show them as WAV files, pass %s", strings.Join(audio, " and "), columnFlags(audio))
}

// hasUseFor reports whether a binary column is shown, or is plainly not of files.
func (s *shard) hasUseFor(n *parquet.Node) bool {
	for above := n.Parent(); above != nil; above = above.Parent() {
		if above.Annotation == parquet.AsOther { // a VARIANT
			return true
		}
	}
	return s.layout.HoldsPayload(n) || naming.ColumnRank(n.Name) >= 0 || n.Path() == s.env.Options.NameColumn || layout.IsAdded(s.File, n) ||
		celltext.IsPair(n.Parent()) && n.Parent().Children[0] == n ||
		slices.ContainsFunc(s.layout.Sidecars, func(c layout.Sidecar) bool { return layout.IsWithin(n, c.Node) })
}

// columnFlags can be pasted into a shell, whatever a table calls its columns.
func columnFlags(paths []string) string {
	flags := make([]string, len(paths))
	for i, path := range paths {
		flags[i] = setting.Columns.To(naming.ShellWord(path)).String()
	}
	return strings.Join(flags, " ")
}

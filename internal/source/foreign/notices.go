package foreign

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/parquet"
)

// report tells the user now what would otherwise surprise them later. A poor guess
// stands, so that no path changes, and its notice names the flag that does better.
func (t *table) report() {
	t.reportNames()
	t.reportDamage()
	i := slices.IndexFunc(t.groups, func(g *group) bool { return len(g.slots) > 0 && !g.isHidden })
	if i >= 0 && !t.hasTreeColumns {
		t.reportGuesses(t.groups[i])
	}
}

// reportGuesses judges the choice of columns by the first group that has slots.
func (t *table) reportGuesses(first *group) {
	var groups []*group // the same rows of each payload column
	for _, p := range t.payloads {
		if p.file == first.file {
			groups = append(groups, p.groups[first.ordinal])
		}
	}
	for _, g := range groups {
		t.reportBase64(g)
	}
	if len(t.env.Options.Columns) == 0 && !t.reportShortText(groups) {
		t.reportPassedOver(first.file)
	}
}

// referencesToTry is how many external references are opened with a table.
const referencesToTry = 4

func (t *table) reportNames() {
	var tally nameTally
	var tried int
	var example *group // with a repeated name
	for i := range t.entries {
		e := &t.entries[i]
		if e.flags&hidden != 0 {
			continue
		}
		g := t.groupOf(e)
		if tally.count(e) {
			example = g
		}
		if e.kind == metadataFile && e.flags&displaced != 0 {
			tally.metadataName = t.nameOf(e)
		}
		if e.kind == regular && tried < referencesToTry && g.slots[e.slot].placement() == filevalue.External {
			_, _ = g.size(int(e.slot)) // says which flag to pass, if one is needed
			tried++
		}
	}
	if example != nil {
		tally.advice = example.adviceOnRepeats()
	}
	tally.report(t.env, t.name)
}

// nameTally is what there is to say of a table's names.
type nameTally struct {
	files, changed, repeated int
	advice                   string // for the last file that is repeated
	metadataName             string // "" unless it is not the usual one
}

// count reports whether an entry is a file whose stored name another has.
func (n *nameTally) count(e *entry) bool {
	isRepeated := e.flags&displaced != 0 && e.claim == stored
	if e.flags&altered != 0 || isRepeated {
		n.changed++
	}
	if e.kind != regular {
		return false
	}
	if n.files++; isRepeated {
		n.repeated++
	}
	return isRepeated
}

func (n *nameTally) report(env *datafile.Env, table string) {
	if o := env.Options; n.changed > 0 {
		message := fmt.Sprintf("%s: %s changed to be safe and unique", table, countNames(n.changed))
		if 2*n.repeated > n.files && o.Name == "" && o.NameColumn == "" {
			message += n.advice
		}
		env.NotifyOnce("changed names", message)
	}
	if n.metadataName != "" {
		env.NotifyOnce("metadata name", fmt.Sprintf("%s has a file called %s, so --metadata writes %s", table, metadataName, n.metadataName))
	}
}

func (p *payload) adviceOnRepeats() string {
	if len(p.names) == 0 {
		return ""
	}
	return fmt.Sprintf("; the values of %s mostly repeat, so try --name '%s'", p.names[0].Path(), p.betterTemplate())
}

// betterTemplate does without the extension of a name that is not the text's own.
func (p *payload) betterTemplate() string {
	if p.file.showsText(p.Column) {
		return "{row}.txt"
	}
	return "{row}.{ext}"
}

func countNames(n int) string {
	if n == 1 {
		return "1 name was"
	}
	return fmt.Sprintf("%d names were", n)
}

func (t *table) reportDamage() {
	var misnamed, undecided int
	for _, g := range t.groups {
		if !g.isHidden {
			misnamed, undecided = misnamed+len(g.misnamed)-g.undecided, undecided+g.undecided
		}
	}
	if misnamed > 0 {
		t.env.NotifyOnce("damaged names", fmt.Sprintf("%s: %s not readable; those files are listed by row number, and reading them fails",
			t.name, countNames(misnamed)))
	}
	if undecided > 0 {
		t.env.NotifyOnce("undecided", fmt.Sprintf("%s: a column that --where needs is damaged; the files that it leaves in doubt (%d) are listed, "+
			"and reading them fails", t.name, undecided))
	}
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

func (t *table) reportBase64(g *group) {
	if !g.file.showsText(g.Column) {
		return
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
	if len(heads) > 0 && !slices.ContainsFunc(heads, isPlain) {
		t.env.NotifyOnce("base64", fmt.Sprintf("%s: the column %s seems to hold files in Base64; pass --decode base64 to show them", t.name, g.Node.Path()))
	}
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

// reportShortText speaks only if some other column would do better.
func (t *table) reportShortText(groups []*group) bool {
	var texts []string
	for _, n := range groups[0].file.Schema().Columns() {
		if celltext.IsText(n) && naming.IsTextColumn(n.Name) && !isAdded(groups[0].file.File, n) {
			texts = append(texts, n.Path())
		}
	}
	if len(groups) == 1 && texts == nil {
		return false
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
		return false
	}
	t.env.NotifyOnce("short text", fmt.Sprintf("%s: the values of %s are shown as files, but seem to be short text; to leave them out, pass %s",
		t.name, strings.Join(short, " and "), columnFlags(better)))
	return true
}

func (t *table) reportPassedOver(s *shard) {
	var shown, passed []string
	for _, c := range s.columns {
		shown = append(shown, c.Node.Path())
	}
	for _, n := range s.Schema().Columns() {
		if n.Type == parquet.ByteArray && n.Annotation == parquet.Unannotated && !s.hasUseFor(n) {
			passed = append(passed, n.Path())
		}
	}
	if passed != nil {
		t.env.NotifyOnce("passed over", fmt.Sprintf("%s: the binary values of %s are not shown; to show them too, pass %s",
			t.name, strings.Join(passed, " and "), columnFlags(slices.Concat(shown, passed))))
	}
}

// hasUseFor reports whether a binary column is shown, or is plainly not of files.
func (s *shard) hasUseFor(n *parquet.Node) bool {
	for above := n.Parent(); above != nil; above = above.Parent() {
		if above.Annotation == parquet.AsOther { // a VARIANT
			return true
		}
	}
	return s.holdsPayload(n) || naming.ColumnRank(n.Name) >= 0 || n.Path() == s.env.Options.NameColumn || isAdded(s.File, n) ||
		celltext.IsPair(n.Parent()) && n.Parent().Children[0] == n ||
		slices.ContainsFunc(s.sidecars, func(c sidecarColumn) bool { return isWithin(n, c.node) })
}

var plainWord = regexp.MustCompile(`^[\w.-]+$`)

// columnFlags can be pasted into a shell, whatever a table calls its columns.
func columnFlags(paths []string) string {
	flags := make([]string, len(paths))
	for i, path := range paths {
		if !plainWord.MatchString(path) {
			path = "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
		}
		flags[i] = "--column " + path
	}
	return strings.Join(flags, " ")
}

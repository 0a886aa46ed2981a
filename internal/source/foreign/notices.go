package foreign

import (
	"fmt"
	"sort"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/names"
)

// report is what indexing found, besides the names.
type report struct {
	Sections []section
	Tally    tally
	Guesses  []notice
	Renamed  []Renamed
	// Flaw is the error of the first value that is unreadable or misnamed.
	Flaw             string
	RepeatsDirectory bool
}

// section is the entries of one payload column of one shard.
type section struct {
	Shard      int
	First, End uint32
	// Advice is what to say if the names mostly repeat.
	Advice string
}

// tally is what there is to say of the entries that are shown.
type tally struct {
	Files, Changed, Repeated, Undecided int
	// LastRepeat is the last file whose stored name another has.
	LastRepeat   uint32
	MetadataName string // "" unless it is not metadata.jsonl
	// References holds the first few files that are external.
	References []uint32
}

func (n *tally) count(number uint32, e *names.Entry) {
	const referencesToTry = 4
	isDisplaced := e.Flags&names.Displaced != 0
	isRepeated := isDisplaced && e.Priority != names.MadeUp
	if e.Flags&names.Unlisted == 0 && (e.Flags&names.Altered != 0 || isRepeated) {
		n.Changed++
	}
	if e.Kind == names.Generated && isDisplaced {
		n.MetadataName = e.Name
	}
	if e.Kind != names.File {
		return
	}
	n.Files++
	if isRepeated {
		n.Repeated++
		n.LastRepeat = number
	}
	if e.Flags&names.External != 0 && len(n.References) < referencesToTry {
		n.References = append(n.References, number)
	}
}

// notify tells the user now what would otherwise surprise them later.
func (t *Table) notify() {
	shown := t.report.Tally
	if t.filter != nil {
		shown = t.filter.Tally
	}
	for _, number := range shown.References {
		if n, err := t.locate(idOf(number, -1)); err == nil && n.group != nil {
			_, _ = n.size() // says which flag to pass, if one is needed
		}
	}
	if shown.Changed > 0 {
		t.env.NotifyOnce("changed names", fmt.Sprintf("%s: %s changed to be safe and unique%s", t.name, countNames(shown.Changed), t.adviceOn(&shown)))
	}
	if shown.MetadataName != "" {
		t.env.NotifyOnce("metadata name", fmt.Sprintf("%s has a file called %s, so %v writes %s", t.name, metadataName, setting.Metadata, shown.MetadataName))
	}
	var misnamed int
	for number := range t.misnamed {
		if t.passesFilter(number) {
			misnamed++
		}
	}
	if misnamed > 0 {
		t.env.NotifyOnce("damaged names", fmt.Sprintf("%s: %s not readable; those files are listed by row number, and reading them fails",
			t.name, countNames(misnamed)))
	}
	if shown.Undecided > 0 {
		t.env.NotifyOnce("undecided", fmt.Sprintf("%s: a column that %v needs is damaged; the files that it leaves in doubt (%d) are listed, "+
			"and reading them fails", t.name, setting.Where, shown.Undecided))
	}
	for _, guess := range t.report.Guesses {
		t.env.NotifyOnce(guess.Topic, t.name+": "+guess.Text)
	}
}

func (t *Table) adviceOn(shown *tally) string {
	o, sections := t.env.Options, t.report.Sections
	i := sort.Search(len(sections), func(i int) bool { return sections[i].End > shown.LastRepeat })
	if 2*shown.Repeated <= shown.Files || o.Name != "" || o.NameColumn != "" || i == len(sections) {
		return ""
	}
	return sections[i].Advice
}

func countNames(n int) string {
	if n == 1 {
		return "1 name was"
	}
	return fmt.Sprintf("%d names were", n)
}

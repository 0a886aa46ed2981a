package foreign

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"sort"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/names"
	"github.com/parquetfs/parquetfs/internal/view"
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
	// Advice is what to say if names repeat.
	Advice string
}

// tally is what there is to say of the entries that are shown.
type tally struct {
	Files, Changed, Repeated, Undecided int
	// LastChanged is the last entry whose name was changed, and LastRepeat the last
	// file whose stored name another has.
	LastChanged, LastRepeat uint32
	MetadataName            string // "" unless it is not metadata.jsonl
	// References holds the first few files that are external.
	References []uint32
}

func (n *tally) count(number uint32, e *names.Entry) {
	const referencesToTry = 4
	isDisplaced := e.Flags&names.Displaced != 0
	isRepeated := isDisplaced && e.Priority != names.MadeUp
	if e.Flags&names.Unlisted == 0 && (e.Flags&names.Altered != 0 || isRepeated) {
		n.Changed++
		n.LastChanged = number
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

func (t *Table) shownTally() *tally {
	if t.filter != nil {
		return &t.filter.Tally
	}
	return &t.report.Tally
}

// HasFiles reports whether any row's file is shown.
func (t *Table) HasFiles() bool { return t.shownTally().Files > 0 }

// findDoubt returns the error that ends every listing, or nil. A file whose name is lost can
// belong in any directory, and a backup of that directory must not succeed without it.
func (t *Table) findDoubt() error {
	for number, cause := range t.misnamed {
		// Whoever lacks a key still gets the rest of the table.
		if t.passesFilter(number) && errors.Is(cause, corrupt.Err) {
			err := corrupt.Errorf("%s has a damaged name, so any of its directories may lack a file", t.name)
			return &view.Loss{Err: err, IsTableWide: true}
		}
	}
	if t.shownTally().Undecided > 0 {
		err := corrupt.Errorf("%s has damage in a column that %v needs, so files that do not match may be listed", t.name, setting.Where)
		return &view.Loss{Err: err, IsTableWide: true}
	}
	return nil
}

// countMisnamed counts the files that are shown under their row's number because their name is damaged.
func (t *Table) countMisnamed() (count int) {
	for number := range t.misnamed {
		if t.passesFilter(number) {
			count++
		}
	}
	return count
}

// notify tells the user now what would otherwise surprise them later.
func (t *Table) notify() {
	shown := t.shownTally()
	for _, number := range shown.References {
		if n, err := t.locate(idOf(number, -1)); err == nil && n.group != nil {
			_, _ = n.size() // says which flag to pass, if one is needed
		}
	}
	if shown.Changed > 0 {
		t.env.NotifyOnce("changed names", fmt.Sprintf("%s: %s changed to be safe and unique%s%s",
			t.name, countNames(shown.Changed), t.exampleOf(shown), t.adviceOn(shown)))
	}
	if shown.MetadataName != "" {
		t.env.NotifyOnce("metadata name", fmt.Sprintf("%s has a file called %s, so %v writes %s", t.name, metadataName, setting.Metadata, shown.MetadataName))
	}
	if misnamed := t.countMisnamed(); misnamed > 0 {
		t.env.NotifyOnce("damaged names", fmt.Sprintf("%s: %s not readable; those files are listed by row number, and reading them fails; "+
			"`parquetfs extract` saves the others",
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

// exampleOf gives none for an encrypted table, since notices go to a log.
func (t *Table) exampleOf(shown *tally) string {
	changed, err := t.names.Path(cmp.Or(shown.LastRepeat, shown.LastChanged))
	if err != nil || t.outline.IsEncrypted {
		return ""
	}
	return fmt.Sprintf(", as in %q", path.Join(t.at.Path, changed))
}

func (t *Table) adviceOn(shown *tally) string {
	o, sections := t.env.Options, t.report.Sections
	i := sort.Search(len(sections), func(i int) bool { return sections[i].End > shown.LastRepeat })
	if shown.Repeated == 0 || o.Name != "" || o.NameColumn != "" || i == len(sections) {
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

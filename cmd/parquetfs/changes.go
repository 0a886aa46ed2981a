package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
)

// jsonChange is a change as `diff --json` and `status --json` give it.
type jsonChange struct {
	Change change.Kind `json:"change"`
	jsonEntry
	From    string              `json:"from,omitempty"`
	RawFrom []byte              `json:"raw_from,omitempty"`
	Columns map[string]jsonCell `json:"columns,omitempty"`
}

type jsonCell struct {
	Old json.RawMessage `json:"old"`
	New json.RawMessage `json:"new"`
}

func newJSONChange(c change.Change) jsonChange {
	j := jsonChange{Change: c.Kind, jsonEntry: newJSONEntry(c.Path, c.Type), Columns: map[string]jsonCell{}}
	j.From, j.RawFrom = jsonName(c.From)
	for _, cell := range c.Cells {
		j.Columns[cell.Column] = jsonCell{cell.Old, cell.New}
	}
	return j
}

// printChangesField opens a JSON object with its field "changes", and prints what follows that.
func (a *app) printChangesField(changes []change.Change, then string) error {
	if err := a.printf(`{"changes":`); err != nil {
		return err
	}
	array := jsonArray[jsonChange]{console: a.console}
	for _, c := range changes {
		if err := array.add(newJSONChange(c)); err != nil {
			return err
		}
	}
	return array.end(then)
}

// tableField gives the field "table" of that object, with the comma before it.
func tableField(changes []change.TableChange) string {
	text, _ := json.Marshal(append([]change.TableChange{}, changes...)) // plain data cannot fail
	return `,"table":` + string(asciiJSON(text))
}

// printChangeLines prints a line for each change, with its kind in a column of this width.
func (a *app) printChangeLines(set change.Set, width int) {
	// A failure to print sticks, so the caller sees it with its last line.
	for _, c := range set.Changes {
		_ = a.printf("%-*s %s\n", width, c.Kind, a.describeChange(c))
	}
	for _, c := range set.Table {
		_ = a.printf("%-*s %s\n", width, c.Of, a.shown(describeTableChange(c)))
	}
}

// describeChange gives what follows a change's kind on its line.
func (a *app) describeChange(c change.Change) string {
	slash := ""
	if c.Type == syscall.S_IFDIR {
		slash = "/"
	}
	parts := []string{a.shown(c.Path + slash)}
	if c.Kind == change.Renamed {
		parts[0] = a.shown(c.From+slash) + " -> " + parts[0]
	}
	for _, cell := range c.Cells {
		values := cellText(cell.New, cell.IsClass)
		if c.Kind != change.Added {
			values = cellText(cell.Old, cell.IsClass) + " -> " + values
		}
		parts = append(parts, a.shown(cell.Column+": "+values))
	}
	return strings.Join(parts, "   ")
}

func describeTableChange(c change.TableChange) string {
	text := fmt.Sprintf("%s is %s", c.Name, c.Kind)
	if c.Kind == change.Renamed {
		text = c.From + " -> " + c.Name
	}
	if c.Column != "" {
		text = c.Column + ": " + text
	}
	return text
}

// cellText shortens a long value, which --json gives whole.
func cellText(value json.RawMessage, isClass bool) string {
	const longest = 200
	var class *string
	if isClass && json.Unmarshal(value, &class) == nil && class != nil {
		return *class
	}
	if text := []rune(string(value)); len(text) > longest {
		return fmt.Sprintf("%s... (%d characters)", string(text[:longest]), len(text))
	}
	return string(value)
}

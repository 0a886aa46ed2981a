package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/bulk"
	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/job/hub"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

// editFlags are those of the command edit.
type editFlags struct {
	bulk.Request
	from, add string
	dryRun    bool
}

func (a *app) editCommand() *cobra.Command {
	var e editFlags
	return withFlags(&cobra.Command{
		Use: "edit SOURCE", SuggestFor: []string{"update", "set", "relabel", "delete", "rm", "mv", "add"},
		Annotations: map[string]string{surplusHint: "--where chooses the rows"},
		Short:       "change columns, classes, splits and rows, without mounting",
		Long: `Makes all the changes that the flags ask for, or none. A dataset's README.md is updated to match, and the
			files' bytes are copied as they are stored.` + "\n\n" +
			`--where selects the rows for --set, --delete and --move-to, and sees the table as it was. Columns and
			classes are renamed first, so --set, --from and --add use the new names.`,
		Example: `parquetfs edit --from scores.csv dataset
			parquetfs edit --dry-run --delete --where "score < 0.2" dataset
			parquetfs edit --rename-class label:kitten=cat dataset`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			// The editor must see the rows that are not selected, too.
			e.Where, a.Read.Where = a.Read.Where, ""
			if err := e.check(); err != nil {
				return err
			}
			if a.json && !e.dryRun {
				return usagef("--json prints the changes of --dry-run; give both, or neither")
			}
			return a.edit(cmd.Context(), operands[0], &e)
		},
	}, slices.Concat(e.flags(), []flag{a.jsonFlag(), a.messageFlag(), a.stagingFlag()}), slices.Concat(a.readGroups(), a.writeGroups())...)
}

func (e *editFlags) flags() []flag {
	return []flag{
		{name: "set", value: "COLUMN=VALUE", help: "set a column in the selected rows; NULL is a null; repeatable", set: onto(&e.Set, parseAssignment)},
		{name: "from", value: "FILE", help: "set or add columns from CSV or JSON Lines with a column file_name", set: into(&e.from, parseText)},
		{name: "add", value: "DIR", help: "add the rows that 'pack --format hub' would read from this folder", set: into(&e.add, parseText)},
		{name: "delete", help: "remove the rows that --where selects", set: into(&e.Delete, parseSwitch)},
		{name: "move-to", value: "SPLIT", help: "move the rows that --where selects to this split, which may be new", set: into(&e.MoveTo, parseText)},
		{name: "rename-class", value: "COLUMN:OLD=NEW", help: "rename a class, or merge it into NEW if that exists; repeatable", set: onto(&e.Classes, parseClassRename)},
		{name: "drop-class", value: "COLUMN:NAME", help: "drop a class that has no rows; repeatable", set: onto(&e.Classes, parseClass)},
		{name: "rename-column", value: "OLD=NEW", help: "rename a column; repeatable", set: onto(&e.RenameColumns, parseRename)},
		{name: "drop-column", value: "NAME", help: "drop a column; repeatable", set: onto(&e.DropColumns, parseText)},
		{name: "dry-run", help: "print the changes as status would, and store nothing", set: into(&e.dryRun, parseSwitch)},
	}
}

func parseAssignment(text string) (bulk.Assignment, error) {
	column, value, found := strings.Cut(text, "=")
	if !found || column == "" {
		return bulk.Assignment{}, errors.New("write COLUMN=VALUE")
	}
	return bulk.Assignment{Column: column, Value: bulk.Typed(value)}, nil
}

func parseRename(text string) (bulk.Rename, error) {
	before, after, _ := strings.Cut(text, "=")
	if before == "" || after == "" {
		return bulk.Rename{}, errors.New("write OLD=NEW")
	}
	return bulk.Rename{Old: before, New: after}, nil
}

func parseClass(text string) (bulk.ClassChange, error) {
	column, name, _ := strings.Cut(text, ":")
	if column == "" || name == "" {
		return bulk.ClassChange{}, errors.New("write COLUMN:NAME, as in label:cat")
	}
	return bulk.ClassChange{Column: column, Rename: bulk.Rename{Old: name}}, nil
}

func parseClassRename(text string) (bulk.ClassChange, error) {
	column, names, _ := strings.Cut(text, ":")
	rename, err := parseRename(names)
	if column == "" || err != nil {
		return bulk.ClassChange{}, errors.New("write COLUMN:OLD=NEW, as in label:kitten=cat")
	}
	return bulk.ClassChange{Column: column, Rename: rename}, nil
}

// check refuses the flags that would be ignored, or could be taken in two ways.
func (e *editFlags) check() error {
	changesTable := len(e.Classes)+len(e.DropColumns)+len(e.RenameColumns) > 0
	switch {
	case !e.ActsOnSelection() && !changesTable && e.from == "" && e.add == "":
		return usagef("edit needs something to do, such as --set, --from or --delete")
	case e.Delete && e.Where == "":
		return usagef("--delete needs --where, to say which rows")
	case e.MoveTo != "" && e.Where == "":
		return usagef("--move-to needs --where, to say which rows")
	case e.Delete && (e.MoveTo != "" || len(e.Set) > 0):
		return usagef("--delete removes the rows that --set and --move-to would change; make two edits, each with its --where")
	case e.Where != "" && !e.ActsOnSelection() && e.from == "":
		return usagef("--where selects rows only for --set, --from, --delete and --move-to; leave it out")
	}
	values := map[string]bulk.Value{}
	for _, set := range e.Set {
		if earlier, isSet := values[set.Column]; isSet && earlier != set.Value {
			return usagef("--set gives %s two values; leave one out", set.Column)
		}
		values[set.Column] = set.Value
	}
	return nil
}

func (a *app) edit(ctx context.Context, location string, e *editFlags) error {
	if err := job.CheckMessage(location, a.Read, a.Write); err != nil {
		return err
	}
	if e.dryRun {
		var set change.Set
		err := a.whileEditing(ctx, e, func(ctx context.Context, options workspace.Options) (err error) {
			set, err = workspace.Preview(ctx, location, options, &e.Request)
			return err
		})
		if err != nil {
			return err
		}
		return a.printStatus(set, problemText)
	}
	var counts change.Counts
	err := a.whileEditing(ctx, e, func(ctx context.Context, options workspace.Options) error {
		result, err := workspace.Edit(ctx, location, options, &e.Request)
		counts = result.Counts
		return err
	})
	if refused, isRefused := errors.AsType[*change.Refused](err); isRefused {
		return a.refusedEdit(refused.Problems)
	}
	if err != nil {
		return err
	}
	if counts == (change.Counts{}) {
		return a.printf("nothing to change\n")
	}
	return a.printCounts(counts)
}

// whileEditing reads the files that an edit names, and shows the progress of work.
func (a *app) whileEditing(ctx context.Context, e *editFlags, work func(context.Context, workspace.Options) error) (err error) {
	var progress stages
	var written atomic.Int64
	progress.begin("reading " + a.shown(cmp.Or(e.from, e.add, "the table")))
	defer a.showMeter(ctx, progress.read)()
	options := a.editing()
	options.Progress = func(bytes int64) { progress.set(meter{label: "writing", done: written.Add(bytes)}) }
	e.Progress = progress.countRows
	if e.from != "" {
		e.From, err = hub.ReadSheet(ctx, e.from, a.notice)
	}
	if e.add != "" && err == nil {
		e.Add, err = hub.ReadFolder(ctx, e.add, a.Read.Sidecars, a.notice)
		options.Read.Sidecars = nil // they are DIR's, and may name columns that the table lacks
	}
	if err != nil {
		return err
	}
	progress.begin("reading the table")
	return work(ctx, options)
}

// problemText gives a problem as a whole sentence.
func problemText(p change.Problem) string {
	if p.Path == "." {
		return "the table " + p.Message
	}
	return p.Path + " " + p.Message
}

func (a *app) refusedEdit(problems []change.Problem) error {
	const most = 20
	for _, p := range problems[:min(len(problems), most)] {
		a.notice(problemText(p))
	}
	more := ""
	if len(problems) > most {
		more = "; --dry-run lists them all"
	}
	return fmt.Errorf("nothing was changed, because of %s%s", counted(int64(len(problems)), "problem", "problems"), more)
}

package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

func (a *app) statusCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "status DIR|SOURCE", SuggestFor: []string{"pending", "changes"},
		Short: "show the edits that are waiting to be committed",
		Long: `Lists what a commit would store: the files that are added, removed, renamed and modified, and each
			column with its old and its new value. It takes a live mount, or a SOURCE whose journal has edits.` + "\n\n" +
			`An edit that cannot be stored is a problem. While there is one, nothing is committed, and the exit status is 1.`,
		Example: "parquetfs status mnt",
		RunE: func(cmd *cobra.Command, operands []string) error {
			e, err := a.findEdited(cmd.Context(), operands[0])
			if err != nil {
				return err
			}
			set, err := a.waitingChanges(cmd.Context(), e)
			if err != nil {
				return err
			}
			return a.printStatus(set, e.describeProblem)
		},
	}, []flag{a.jsonFlag(), a.stagingFlag()}, a.readGroups()...)
}

func (a *app) waitingChanges(ctx context.Context, e edited) (change.Set, error) {
	if e.mount == nil && !e.isWaiting {
		return change.Set{}, source.CheckExists(e.source, a.readOnce())
	}
	if e.mount == nil {
		return workspace.Status(ctx, e.source, a.editing())
	}
	reply, err := a.call(ctx, *e.mount, "ask", daemon.Request{Action: daemon.Status})
	if err != nil {
		return change.Set{}, err
	}
	if reply.Error != "" {
		return change.Set{}, errors.New(reply.Error)
	}
	return reply.Changes.Set, nil
}

// printStatus prints a change set, and fails if it has a problem.
func (a *app) printStatus(set change.Set, describe func(change.Problem) string) error {
	printSet := a.printChanges
	if a.json {
		printSet = a.printChangesAsJSON
	}
	if err := printSet(set, describe); err != nil || len(set.Problems) == 0 {
		return err
	}
	return exitStatus(exitFailed)
}

func (a *app) printChanges(set change.Set, describe func(change.Problem) string) error {
	const width = len(change.Modified)
	a.printChangeLines(set, width)
	for _, p := range set.Problems {
		_ = a.printf("%-*s %s\n", width, "problem", a.shown(describe(p)))
	}
	return a.printf("%s\n", cmp.Or(set.Counts().String(), "nothing to commit"))
}

type jsonProblem struct {
	Path    string `json:"path"`
	RawPath []byte `json:"raw_path,omitempty"`
	Message string `json:"message"`
}

func (a *app) printChangesAsJSON(set change.Set, describe func(change.Problem) string) error {
	if err := a.printChangesField(set.Changes, tableField(set.Table)+`,"problems":`); err != nil {
		return err
	}
	array := jsonArray[jsonProblem]{console: a.console}
	for _, p := range set.Problems {
		problem := jsonProblem{Message: describe(p)}
		problem.Path, problem.RawPath = jsonName(p.Path)
		if err := array.add(problem); err != nil {
			return err
		}
	}
	return array.end("}")
}

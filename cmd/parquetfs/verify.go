package main

import (
	"context"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/cli"
	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/store"
)

// verdict is the output of verify --json. Its fields are promised for good.
type verdict struct {
	OK       bool     `json:"ok"`
	Files    int64    `json:"files"`
	Bytes    int64    `json:"bytes"`
	Problems []string `json:"problems"`
}

func (a *app) verifyCommand() cli.Command {
	return cli.Command{
		Name: "verify", Operands: "SOURCE", Guesses: []string{"check", "fsck", "test", "validate"},
		Summary: "read every value, and check all that can be checked",
		About: `Checks digests, page CRCs, authentication tags and the checksums of values. It goes on
			past a bad value, names each one, and then exits with status 1.`,
		Examples: []string{"parquetfs verify photos.parquet"},
		Flags:    []cli.Flag{a.jsonFlag()},
		Groups:   a.readGroups(),
		Run: func(operands []string) error {
			a.Read.NoVerify = false
			return a.withSource(operands[0], func(src *source.Source) error {
				return a.verify(src, store.Display(operands[0]))
			})
		},
	}
}

func (a *app) verify(src *source.Source, name string) error {
	problems := []string{}
	advance, stop := a.progress("verifying", sizeOf(src))
	read, err := job.Verify(context.Background(), src, func(err error) {
		a.problem(err)
		if a.json {
			a.mu.Lock()
			defer a.mu.Unlock()
			problems = append(problems, err.Error())
		}
	}, advance)
	stop()
	if err != nil {
		return err
	}
	found := a.problems.Load()
	amount := fmt.Sprintf("%s, %s", counted(read.Files, "file", "files"), formatSize(read.Bytes))
	switch {
	case a.json:
		return printJSON(a.console, verdict{found == 0, read.Files, read.Bytes, problems})
	case found > 0:
		return fmt.Errorf("%s: %s; 'parquetfs extract' saves what is intact: %s", name, counted(found, "problem", "problems"), amount)
	}
	return a.printf("%s: ok: %s\n", a.shown(name), amount)
}

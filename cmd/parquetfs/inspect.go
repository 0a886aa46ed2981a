package main

import (
	"github.com/parquetfs/parquetfs/internal/cli"
	"github.com/parquetfs/parquetfs/internal/table"
)

func (a *app) inspectCommand() cli.Command {
	var pages bool
	return cli.Command{
		Name: "inspect", Operands: "SOURCE", Guesses: []string{"info", "schema", "show", "stat", "describe"},
		Summary: "show the schema, payload columns, placements and encryption",
		About: `Describes each Parquet file of SOURCE: its schema, which columns hold files, where their
			values are placed, its dialect of self-reference, and how it is encrypted.`,
		Examples: []string{"parquetfs inspect train.parquet", "parquetfs inspect --pages --json photos.parquet"},
		Flags:    []cli.Flag{{Name: "pages", Help: "list every page too", Set: into(&pages, parseSwitch)}, a.jsonFlag()},
		Groups:   a.readGroups(),
		Run: func(operands []string) error {
			return a.withSource(operands[0], func(source *table.Source) error {
				reports, err := source.Inspect(pages)
				if err != nil {
					return err
				}
				return printJSON(a.console, reports)
			})
		},
	}
}

package main

import (
	"context"
	"slices"

	"github.com/parquetfs/parquetfs/internal/cli"
	"github.com/parquetfs/parquetfs/internal/job"
)

func (a *app) convertCommand() cli.Command {
	return cli.Command{
		Name: "convert", Operands: "SOURCE OUT", Guesses: []string{"repack", "rewrite", "encrypt", "decrypt"},
		Summary: "rewrite a table in another format, codec, chunking or key",
		About: `Writes SOURCE again as OUT, which appears only when it is whole. The table's other
			columns are kept, and an encrypted table stays encrypted unless --decrypt is given.`,
		Examples: []string{"parquetfs convert --format huggingface photos.parquet hf.parquet", "parquetfs convert --keys keys.txt --decrypt secret.parquet plain.parquet"},
		Flags: []cli.Flag{
			a.forceFlag(),
			{Name: "decrypt", Help: "write an encrypted table as plaintext", Set: into(&a.Write.Decrypt, parseSwitch)},
		},
		Groups: slices.Concat(a.writeGroups(), a.readGroups()),
		Run: func(operands []string) error {
			source, out := operands[0], operands[1]
			a.awaitCommit(source)
			return a.writeTable("converting", out, unknownSize, func(ctx context.Context, settings job.Options) (job.Summary, error) {
				summary, err := job.Convert(ctx, []string{source}, out, settings)
				if err == nil && a.Write.FooterKey == "" {
					a.warnOfUnusedKeys(source, summary.SourceEncrypted)
				}
				return summary, err
			})
		},
	}
}

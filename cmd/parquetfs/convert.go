package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/job"
)

func (a *app) convertCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "convert SOURCE OUT", SuggestFor: []string{"repack", "rewrite", "encrypt", "decrypt"},
		Short: "rewrite a table in another format, codec, chunking or key",
		Long: `Writes SOURCE again as OUT, which appears only when it is whole. The table's other
			columns are kept, and an encrypted table stays encrypted unless --decrypt is given.

			With --format hub, OUT is a Hugging Face dataset, in a folder or at an hf:// URL. It keeps the
			rows, splits, columns and features of SOURCE.`,
		Example: `parquetfs convert --format huggingface photos.parquet hf.parquet
			parquetfs convert --format hub --where "label='cat'" dataset cats
			parquetfs convert --keys keys.txt --decrypt secret.parquet plain.parquet`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			location, out := operands[0], operands[1]
			if err := job.CheckConvert(a.Read, a.Write); err != nil {
				return usagef("%w", err)
			}
			a.awaitCommit(location)
			return a.writeTable(cmd.Context(), "converting", out, unknownSize, func(ctx context.Context, options job.Options) (job.Summary, error) {
				summary, err := job.Convert(ctx, []string{location}, out, options)
				if err == nil && a.Write.FooterKey == "" {
					a.warnOfUnusedKeys(location, summary.SourceEncrypted)
				}
				return summary, err
			})
		},
	}, []flag{
		a.forceFlag(),
		a.salvageFlag(),
		{name: "decrypt", help: "write an encrypted table as plaintext", set: into(&a.Write.Decrypt, parseSwitch)},
	}, slices.Concat(a.writeGroups(), a.readGroups())...)
}

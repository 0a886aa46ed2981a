package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/store"
)

func (a *app) packCommand() *cobra.Command {
	return withFlags(&cobra.Command{
		Use: "pack DIR OUT", SuggestFor: []string{"create", "make", "archive", "import"},
		Annotations: map[string]string{surplusHint: "pack takes one directory, not a list of files"},
		Short:       "write a directory as a table",
		Long: `Stores the files, directories and symbolic links below DIR, with their attributes.
			OUT is a file, or with --shard-size a folder, on disk or at an s3:// URL. It appears only when it is
			whole. An entry that cannot be read is named and left out, and the exit status is 1.

			With --force, a table that parquetfs wrote keeps its write options and its encryption unless
			flags say otherwise, and its pages that have not changed are copied.

			With --format hub, OUT is a Hugging Face dataset, in a folder or at an hf:// URL. It has the rows,
			labels and splits that the datasets library would load from DIR. DIR may also be a WebDataset tar file.`,
		Example: `parquetfs pack photos photos.parquet
			parquetfs pack --format hub --sidecar txt=caption images dataset
			parquetfs pack --keys keys.txt --footer-key k1 papers secret.parquet`,
		RunE: func(cmd *cobra.Command, operands []string) error {
			return a.pack(cmd.Context(), operands[0], operands[1])
		},
	}, []flag{
		a.forceFlag(),
		a.messageFlag(),
		{name: "sidecar", value: "EXT[=COLUMN]", help: "with --format hub, take a column from the file beside each one; repeatable", set: onto(&a.Read.Sidecars, parseText)},
	}, slices.Concat(a.writeGroups(), []flagGroup{a.keyGroup(), a.generalGroup()})...)
}

// checkWrite finds wrong usage of the flags for writing. Only a job can write
// the hub format, which is a folder of tables.
func (a *app) checkWrite() error {
	if name := a.command.Name(); a.Write.Format == job.Hub && name != "pack" && name != "convert" {
		return errors.New("--format hub is for pack and convert; to edit a dataset, mount its folder with --rw and no --format")
	}
	return job.CheckWrite(a.Write)
}

func (a *app) pack(ctx context.Context, dir, out string) error {
	switch w := a.Write; {
	case a.Read.Sidecars != nil && w.Format != job.Hub:
		return usagef("--sidecar needs --format hub; the other formats store a sidecar as a file of its own")
	case w.FooterKey != "", w.Format == job.Hub, a.force:
	case w.ColumnKeys != nil || w.Cipher != "" || w.PlaintextFooter || w.NoStoreAADPrefix:
		return usagef("the flags for encrypting need --footer-key ID, which names a key in the --keys file")
	}
	return a.writeTable(ctx, "packing", out, sizeOfDir(dir), func(ctx context.Context, options job.Options) (job.Summary, error) {
		summary, err := job.Pack(ctx, dir, out, options)
		if err == nil && a.keysNamed && a.Write.FooterKey == "" && a.Write.Format != job.Hub && !summary.Encrypted {
			a.noticef("warning: %s is not encrypted by --keys alone; add --footer-key ID", store.Display(out))
		}
		return summary, err
	})
}

// otherFormat matches the endings by which a user may hope to choose another format than Parquet.
var otherFormat = regexp.MustCompile(`(?i)\.(arrow|csv|json|jsonl|tar|tgz|tsv|zip)(\.(bz2|gz|xz|zst))?$`)

// writeTable runs pack or convert.
func (a *app) writeTable(ctx context.Context, label, out string, measure func(context.Context) int64, write func(context.Context, job.Options) (job.Summary, error)) error {
	if otherFormat.MatchString(out) {
		return usagef("%s would be a Parquet file, since parquetfs writes no other kind; give it a name that ends in .parquet", store.Display(out))
	}
	var summary job.Summary
	err := interruptibly(ctx, func(ctx context.Context) (err error) {
		advance, stop := a.progress(ctx, label, measure)
		defer stop()
		summary, err = write(ctx, job.Options{Read: a.readOnce(), Write: a.Write, Force: a.force, Problem: a.problem, Progress: advance})
		return err
	})
	if err != nil {
		return err
	}
	one, many := "entry", "entries"
	if a.Write.Format == job.Hub {
		one, many = "row", "rows"
	}
	a.noticef("wrote %s: %s, %s stored in %s", store.Display(out),
		counted(summary.Entries, one, many), formatSize(summary.Bytes), formatSize(summary.Stored))
	if summary.Failed > 0 && a.Read.Salvage {
		return fmt.Errorf("%s lacks what could not be read; see the %s above", store.Display(out), counted(summary.Failed, "error", "errors"))
	}
	if summary.Failed > 0 {
		return fmt.Errorf("%s had to be left out", counted(summary.Failed, "entry", "entries"))
	}
	return nil
}

func sizeOfDir(dir string) func(context.Context) int64 {
	return func(ctx context.Context) (total int64) {
		if info, err := os.Stat(dir); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
		_ = fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if info, err := entry.Info(); err == nil {
					total += info.Size()
				}
			}
			return ctx.Err()
		})
		return total
	}
}

package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/parquetfs/parquetfs/internal/cli"
	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/store"
)

func (a *app) packCommand() cli.Command {
	return cli.Command{
		Name: "pack", Operands: "DIR OUT", Guesses: []string{"create", "make", "archive", "import"},
		Summary: "write a directory as a table",
		About: `Stores the files, directories and symbolic links below DIR, with their attributes.
			OUT is a file or an s3:// URL, or with --shard-size a folder, and appears only when it is
			whole. An entry that cannot be read is named and left out, and the exit status is 1.`,
		Examples: []string{"parquetfs pack photos photos.parquet", "parquetfs pack --keys keys.txt --footer-key k1 papers papers.parquet"},
		Flags:    []cli.Flag{a.forceFlag()},
		Groups:   slices.Concat(a.writeGroups(), []cli.Group{a.keyGroup(), a.generalGroup()}),
		Run:      func(operands []string) error { return a.pack(operands[0], operands[1]) },
	}
}

func (a *app) pack(dir, out string) error {
	switch w := a.Write; {
	case w.FooterKey != "":
	case w.ColumnKeys != nil || w.Cipher != "" || w.PlaintextFooter || w.NoStoreAADPrefix:
		return cli.Usagef("the flags for encrypting need --footer-key ID, which names a key in the --keys file")
	case a.keysNamed:
		a.noticef("warning: %s is not encrypted by --keys alone; add --footer-key ID", store.Display(out))
	}
	return a.writeTable("packing", out, sizeOfDir(dir), func(ctx context.Context, settings job.Options) (job.Summary, error) {
		return job.Pack(ctx, dir, out, settings)
	})
}

// writeTable runs pack or convert.
func (a *app) writeTable(label, out string, measure func(context.Context) int64, write func(context.Context, job.Options) (job.Summary, error)) error {
	var summary job.Summary
	err := interruptibly(func(ctx context.Context) (err error) {
		advance, stop := a.progress(label, measure)
		defer stop()
		summary, err = write(ctx, job.Options{Read: a.readOnce(), Write: a.Write, Force: a.force, Problem: a.problem, Progress: advance})
		return err
	})
	if err != nil {
		return err
	}
	a.noticef("wrote %s: %s, %s stored in %s", store.Display(out),
		counted(summary.Entries, "entry", "entries"), formatSize(summary.Bytes), formatSize(summary.Stored))
	if summary.Failed > 0 {
		return fmt.Errorf("%s had to be left out", counted(summary.Failed, "entry", "entries"))
	}
	return nil
}

func sizeOfDir(dir string) func(context.Context) int64 {
	return func(ctx context.Context) (total int64) {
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

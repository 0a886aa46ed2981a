package job

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/history"
	"github.com/parquetfs/parquetfs/internal/job/hub"
	"github.com/parquetfs/parquetfs/internal/job/scan"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

// Pack writes the tree in dir as a table, or in the hub format its rows as a dataset.
// A table of ours that it replaces gives it the write options that are not set.
func Pack(ctx context.Context, dir, out string, j Options) (summary Summary, err error) {
	if j.Write.Format == Hub {
		return j.writeDataset(ctx, out, func(w *hub.Writer) error { return w.Pack(dir, j.Read.Sidecars) })
	}
	env, err := datafile.NewEnv(j.Read)
	if err != nil {
		return summary, err
	}
	defer func() { err = errors.Join(err, env.Close()) }()
	old, err := j.openReplaced(env, out)
	if err != nil {
		return summary, err
	}
	plan := packed.Plan{Options: schema.Options(j.Write).Over(old.options)}
	plan.Predecessor = old.predecessor(ctx, env, plan)
	defer plan.Predecessor.Close()
	tree, err := scan.Open(dir)
	if err != nil {
		return summary, err
	}
	defer tree.Close()
	if plan.Format == schema.HuggingFace {
		plan.Feature = commonFeature(tree.Names)
	} else {
		tree.Ignore(out, history.Folder(out))
		// Hard links need columns of their own, so they are looked for before the first row.
		plan.HasLinks, err = tree.FindLinks(ctx)
		if err != nil {
			return summary, notWritten(out, err)
		}
	}
	var inherited *parquet.Encryption
	if j.Write.FooterKey == "" {
		inherited, err = old.encryption(&plan, out)
		if err != nil {
			return summary, err
		}
	}
	plan.Encryption, err = schema.Encryption(inherited, j.Write, j.Read.AADPrefix, env.Keys)
	if err != nil {
		return summary, err
	}
	var failed int64
	problem := func(err error) {
		failed++
		if j.Problem != nil {
			j.Problem(err)
		}
	}
	summary, err = j.write(ctx, env, out, plan, func(o *output) error {
		tree.Ignore(append(o.draft.Scratch(), out)...)
		if o.externalFolder != "" {
			if workspace.Resolved(dir) == workspace.Resolved(o.externalFolder) {
				return fmt.Errorf("its external files would go into %s, which is being packed; choose another name", dir)
			}
			tree.Ignore(o.externalFolder)
		}
		return tree.Scan(ctx, scan.Visitor{
			Problem: problem,
			Skipped: func(path, kind string) {
				env.Notify(fmt.Sprintf("%s: skipped, since it is a %s", filepath.Join(dir, path), kind))
			},
			Entry: func(e *packed.Entry) error {
				fatal, err := o.add(e)
				if err != nil {
					err = fmt.Errorf("%s: %w", filepath.Join(dir, e.Path), err)
					if !fatal {
						problem(err)
						return nil
					}
				}
				return err
			},
		})
	})
	summary.Failed = failed
	return summary, err
}

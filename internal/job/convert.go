package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

// Convert writes the tree of a source as a new table, with the other columns of
// each file's row. A value that cannot be read fails it, since the output would
// pass for a whole copy.
func Convert(ctx context.Context, sources []string, out string, j Options) (summary Summary, err error) {
	s, err := task.Await(ctx, func() (*source.Source, error) { return source.Open(sources, j.Read) })
	if err != nil {
		return summary, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	files, err := s.Files()
	if err != nil {
		return summary, err
	}
	c := &converter{source: s}
	plan, err := c.plan(ctx, files, j)
	if err != nil {
		return summary, err
	}
	summary, err = j.write(ctx, s.Env(), out, plan, func(o *output) error {
		return walkInOrder(ctx, s, func(it packed.Item[view.ID]) error {
			e, err := c.entry(ctx, it)
			if err == nil {
				_, err = o.add(e)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", it.Path, err)
			}
			return ctx.Err()
		})
	})
	summary.SourceEncrypted = s.Encrypted()
	if lost := c.others.rowsNotSeen(); err == nil && lost > 0 {
		s.Env().Notify(fmt.Sprintf("rows left out because they hold no file: %d; their other columns are only in the source", lost))
	}
	return summary, err
}

func walkInOrder(ctx context.Context, s *source.Source, visit func(packed.Item[view.ID]) error) error {
	return packed.Walk(view.Root, func(dir packed.Item[view.ID]) (items []packed.Item[view.ID], err error) {
		err = s.List(ctx, dir.Node, 0, func(e view.Entry) bool {
			items = append(items, packed.Item[view.ID]{Path: naming.Join(dir.Path, e.Name), IsDir: e.Type == syscall.S_IFDIR, Node: e.ID})
			return true
		})
		return items, err
	}, visit)
}

type converter struct {
	source *source.Source
	others *otherColumns
	buffer []byte
}

func (c *converter) plan(ctx context.Context, files []*datafile.File, j Options) (plan packed.Plan, err error) {
	stored, err := schema.OptionsOf(files[0].File)
	if err != nil {
		return plan, err
	}
	// Whether the output is one file or a folder is for the command line to say.
	stored.ShardSize = 0
	plan.Options = schema.Options(j.Write).Over(stored)
	taken := schema.TreeFieldNames()
	if plan.Format == schema.HuggingFace {
		plan.Feature = commonFeature(func(yield func(string) bool) {
			_ = view.Walk(ctx, c.source, view.Root, ".", func(name string, _ view.Entry) error { // the real walk will report a fault
				if !yield(name) {
					return fs.SkipAll
				}
				return nil
			})
		})
		taken = []string{plan.Feature.Column()}
	}
	if c.others, err = findOtherColumns(files, j.Read, taken); err != nil {
		return plan, err
	}
	plan.Extras = c.others.fields
	plan.Features = packed.KeepFeatures(files[0].Value(packed.HuggingFaceKey), c.others.renamed)
	old, err := c.carryEncryption(files, &plan, j)
	if err != nil {
		return plan, err
	}
	plan.Encryption, err = schema.Encryption(old, j.Write, j.Read.AADPrefix, c.source.Env().Keys)
	return plan, err
}

// carryEncryption returns the first encrypted file's encryption, in terms of the
// new columns. What was under a key of its own stays under it.
func (c *converter) carryEncryption(files []*datafile.File, plan *packed.Plan, j Options) (*parquet.Encryption, error) {
	for _, f := range files {
		if !f.Encrypted() || j.Write.Decrypt {
			continue
		}
		encryption, err := f.Encryption()
		if err != nil {
			return nil, err
		}
		if j.Write.FooterKey == "" && bytes.Contains(bytes.ReplaceAll(encryption.FooterKey.Metadata, []byte(" "), nil), []byte(`"internalStorage":false`)) {
			return nil, fmt.Errorf("%s keeps its key material in a file beside it, which a new table cannot share; "+
				"pass --footer-key ID, or --decrypt", f.Name())
		}
		target, payload, err := plan.Schema()
		if err != nil {
			return nil, err
		}
		oldKeys := encryption.ColumnKeys
		encryption.ColumnKeys = map[string]parquet.Key{}
		for _, column := range f.Schema().Columns() {
			if key := oldKeys[column.Path()]; key.Bytes != nil {
				for _, heir := range c.others.heirs(f, column, target, payload) {
					encryption.ColumnKeys[heir] = key
				}
			}
		}
		return encryption, nil
	}
	return nil, nil
}

func (c *converter) entry(ctx context.Context, it packed.Item[view.ID]) (e *packed.Entry, err error) {
	s, id := c.source, it.Node
	e = &packed.Entry{Path: it.Path}
	if e.Attr, err = s.Stat(ctx, id); err != nil {
		return nil, err
	}
	if !s.StoresMode(id) {
		e.Attr.Mode |= syscall.S_IWUSR
	}
	if e.Xattrs, err = s.Xattrs(ctx, id); err != nil {
		return nil, err
	}
	origin, err := s.Origin(ctx, id)
	if err != nil {
		return nil, err
	}
	if origin.File != nil {
		e.Extras = c.others.of(origin.File, origin.Row)
	}
	switch e.Attr.Mode & syscall.S_IFMT {
	case syscall.S_IFLNK:
		e.Target, err = s.Readlink(ctx, id)
	case syscall.S_IFREG:
		e.Payload, err = packed.Load(it.Path, view.Content(ctx, s, id, e.Attr.Size), e.Attr.Size, &c.buffer)
		if origin.ContentType != "" {
			e.Payload.ContentType = origin.ContentType
		}
	}
	return e, err
}

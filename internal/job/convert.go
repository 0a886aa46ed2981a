package job

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/job/hub"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Convert writes the tree of a source as a new table, with the other columns of
// each file's row, or in the hub format its rows as a dataset. Unless it is to
// salvage, a value that cannot be read fails it, since the output would pass for
// a whole copy.
func Convert(ctx context.Context, sources []string, out string, j Options) (summary Summary, err error) {
	if j.Write.Format == Hub {
		return convertDataset(ctx, sources, out, j)
	}
	lost := &losses{ctx: ctx, job: j}
	s, err := task.Await(ctx, func() (*source.Source, error) { return source.Open(sources, j.Read) })
	if err != nil {
		return summary, lost.advise(err)
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	c := &converter{source: s, lost: lost, listErrors: map[string]bool{}}
	files, err := c.files()
	if err != nil {
		return summary, lost.advise(err)
	}
	plan, err := c.plan(ctx, files, j)
	if err != nil {
		return summary, err
	}
	summary, err = j.write(ctx, s.Env(), out, plan, func(o *output) error {
		return packed.Walk(view.Root,
			func(dir item) ([]item, error) { return c.list(ctx, dir) },
			func(it item) error { return cmp.Or(c.add(ctx, o, it), ctx.Err()) })
	})
	summary.SourceEncrypted = s.Encrypted()
	if err == nil {
		c.notifyOfRows(sources)
	}
	return lost.finish(s, summary, err)
}

type item = packed.Item[view.ID]

type converter struct {
	source *source.Source
	lost   *losses
	others *otherColumns
	buffer []byte
	// listErrors has those reported so far, since one damaged page can fail several listings.
	listErrors map[string]bool
}

// files reads the source's footers. Under salvage, the walk reports any that is lost.
func (c *converter) files() ([]*datafile.File, error) {
	files, err := c.source.Files()
	if err == nil || !c.lost.job.Read.Salvage {
		return files, err
	}
	for _, shard := range c.source.Catalog().Shards() {
		if f, err := shard.Load(c.source.Env().Opener); err == nil {
			files = append(files, f)
		}
	}
	if files == nil {
		return nil, err
	}
	return files, nil
}

func (c *converter) list(ctx context.Context, dir item) (items []item, err error) {
	err = c.source.List(ctx, dir.Node, 0, func(e view.Entry) bool {
		items = append(items, item{Path: naming.Join(dir.Path, e.Name), IsDir: e.Type == syscall.S_IFDIR, Node: e.ID})
		return true
	})
	if err == nil || c.listErrors[err.Error()] {
		return items, nil
	}
	c.listErrors[err.Error()] = true
	return items, c.lost.add(err)
}

func (c *converter) add(ctx context.Context, o *output, it item) error {
	e, err := c.entry(ctx, it)
	if err != nil {
		if err := c.lost.add(fmt.Errorf("%s: %w", it.Path, err)); err != nil || !it.IsDir {
			return err
		}
		// What is in a directory needs it.
		e = &packed.Entry{Path: it.Path, Attr: view.Attr{Mode: syscall.S_IFDIR | 0o755, Mtime: time.Unix(0, 0)}, Extras: appendAbsent}
	}
	fatal, err := o.add(e)
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s: %w", it.Path, err)
	if fatal {
		return err
	}
	return c.lost.add(err)
}

// notifyOfRows says how the output's rows differ from the source's.
func (c *converter) notifyOfRows(sources []string) {
	env := c.source.Env()
	if count := c.others.rowsNotSeen(env.Selection.Where); count > 0 && c.lost.count == 0 {
		env.Notify(fmt.Sprintf("rows left out because they hold no file: %d; their other columns are only in the source", count))
	}
	if c.others.repeats > 0 {
		env.Notify(fmt.Sprintf("rows with several files became one row for each file, which made %d more rows; %v keeps them whole", c.others.repeats, setting.Format.To("hub")))
	}
	if len(sources) > 1 || len(c.source.Catalog().Directories) == 1 {
		return
	}
	repository, err := hub.OpenRepository(c.source, sources[0])
	if err != nil { // these formats have no need of a card
		return
	}
	var splits []string
	for _, config := range repository.Configs {
		for _, split := range config.Splits {
			if len(repository.Configs) > 1 {
				split.Name = config.Name + "/" + split.Name
			}
			if split.Files != nil {
				splits = append(splits, split.Name)
			}
		}
	}
	if len(splits) > 1 {
		notifyOfMerge(&env.Notifier, splits)
	}
}

func (c *converter) plan(ctx context.Context, files []*datafile.File, j Options) (plan packed.Plan, err error) {
	stored, err := schema.OptionsOf(files[0].File)
	if err != nil {
		return plan, err
	}
	// Whether the output is one file or a folder is for the command line to say.
	stored.ShardSize = 0
	if stored.Format == "" { // another writer's pages have no bearing on ours
		stored.PageSize = 0
	}
	plan.Options = schema.Options(j.Write).Over(stored)
	plan.HasLinks = c.hasLinks(ctx, files)
	taken := schema.TreeFieldNames(plan.Shares())
	var settings json.RawMessage
	if plan.Format == schema.HuggingFace {
		plan.Feature = commonFeature(func(yield func(string) bool) {
			_ = view.Walk(ctx, c.source, view.Root, ".", func(name string, _ view.Entry) error { // the real walk will report a fault
				if !yield(name) {
					return fs.SkipAll
				}
				return nil
			})
		})
		// Image is also what files of no known kind are given.
		if own, ownSettings := sourceFeature(files, j.Read); own != "" && (own != "Image" || cmp.Or(plan.Feature, own) == own) {
			plan.Feature, settings = own, ownSettings
		}
		taken = []string{plan.Feature.Column()}
	}
	c.others, err = findOtherColumns(files, j.Read, taken)
	if err != nil {
		return plan, err
	}
	plan.Extras = c.others.fields
	plan.Features = packed.KeepFeatures(files[0].FeaturesKey(), c.others.renamed)
	if settings != nil {
		plan.Features = withFeature(plan.Features, plan.Feature.Column(), settings)
	}
	old, err := c.carryEncryption(files, &plan, j)
	if err != nil {
		return plan, err
	}
	plan.Encryption, err = schema.Encryption(old, j.Write, j.Read.AADPrefix, c.source.Env().Keys)
	return plan, err
}

func (c *converter) hasLinks(ctx context.Context, files []*datafile.File) (found bool) {
	if slices.ContainsFunc(files, func(f *datafile.File) bool { return packed.IsTree(f) && schema.Shares(f.Schema()) }) {
		_ = view.Walk(ctx, c.source, view.Root, ".", func(_ string, e view.Entry) error { // the real walk will report a fault
			found = e.Link != 0
			if found {
				return fs.SkipAll
			}
			return nil
		})
	}
	return found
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
		if err := checkKeyMaterial(f, encryption); err != nil && j.Write.FooterKey == "" {
			return nil, fmt.Errorf("%w, or %v", err, setting.Decrypt)
		}
		target, payload, err := plan.Schema()
		if err != nil {
			return nil, err
		}
		oldKeys := encryption.ColumnKeys
		encryption.ColumnKeys = map[string]parquet.Key{}
		for _, column := range f.Schema().Columns() {
			if key := oldKeys[column.Path()]; key.Bytes != nil {
				for _, successor := range c.others.successors(f, column, target, payload) {
					encryption.ColumnKeys[successor] = key
				}
			}
		}
		return encryption, nil
	}
	return nil, nil
}

func checkKeyMaterial(f *datafile.File, e *parquet.Encryption) error {
	if bytes.Contains(bytes.ReplaceAll(e.FooterKey.Metadata, []byte(" "), nil), []byte(`"internalStorage":false`)) {
		return fmt.Errorf("%s keeps its key material in a file beside it, which a new table cannot share; pass %v", f.Name(), setting.FooterKey.To("ID"))
	}
	return nil
}

func (c *converter) entry(ctx context.Context, it item) (e *packed.Entry, err error) {
	s, id := c.source, it.Node
	e = &packed.Entry{Path: it.Path}
	e.Attr, err = s.Stat(ctx, id)
	if err != nil {
		return nil, err
	}
	if !s.StoresMode(id) {
		e.Attr.Mode |= syscall.S_IWUSR
	}
	e.Xattrs, err = s.Xattrs(ctx, id)
	if err != nil {
		return nil, err
	}
	origin, err := s.Origin(ctx, id)
	if err != nil {
		return nil, err
	}
	e.Extras = appendAbsent
	if origin.File != nil {
		extras, err := c.others.of(origin.File, origin.Row)
		if err == nil {
			e.Extras = extras
		} else if err := c.lost.add(fmt.Errorf("the other columns of %s: %w", it.Path, err)); err != nil {
			return nil, err
		}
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

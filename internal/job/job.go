// Package job runs the commands that work through a whole source: [Pack], [Convert],
// [Verify], [Inspect], [Prune] and [Revert].
//
// Pack and Convert are the same job with different inputs. Each first works out a
// packed.Plan, which fixes the new table's schema, options and encryption. It then walks its
// input in path order and gives each entry to a packed.Writer. The output stays hidden until
// it is whole, so a job that fails or is killed leaves what was there before. For the hub
// format, which is a dataset and not one table, package hub takes the place of that writer.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// Options is the settings of Pack and Convert.
type Options struct {
	Read  option.Read
	Write option.Write
	Force bool
	// Problem hears of each entry that Pack leaves out, or Convert under
	// Read.Salvage. The job goes on, and counts it in Summary.Failed.
	Problem func(error)
	// Progress hears of payload bytes as they are done, from any goroutine.
	Progress func(bytes int64)
}

// Summary counts what a job wrote.
type Summary struct {
	Entries, Failed, SelfRefs int64
	// Bytes is the length of all files, and Stored that of the output.
	Bytes, Stored int64
	// Cost says how many payload bytes were compressed, and how many stored ones copied.
	view.Cost
	// Encrypted says so of the output. SourceEncrypted is set by Convert.
	Encrypted, SourceEncrypted bool
}

// output is a table that a job is writing.
type output struct {
	ctx            context.Context
	job            Options
	env            *datafile.Env
	plan           packed.Plan
	draft          *publish.Output
	writer         *packed.Writer
	formatWarnings formatWarnings
	// externalFolder is where the external files will be, or "".
	externalFolder string
	skippedLinks   int // symbolic links, which the huggingface format has no place for
}

// write runs fill, and puts the result in place only if all goes well.
func (j Options) write(ctx context.Context, env *datafile.Env, out string, plan packed.Plan, fill func(*output) error) (Summary, error) {
	if err := plan.Validate(); err != nil {
		return Summary{}, err
	}
	if err := checkExternal(&plan, out); err != nil {
		return Summary{}, fmt.Errorf("%s: %w", store.Display(out), err)
	}
	if err := j.checkOutput(out); err != nil {
		return Summary{}, err
	}
	plan.TempDir = publish.TempDirFor(out)
	if err := env.Store.PrepareToWrite(out, j.Write); err != nil {
		return Summary{}, err
	}
	draft, err := publish.NewOutput(env.Store, out, plan.ShardSize > 0, j.Force)
	if err != nil {
		return Summary{}, err
	}
	defer draft.Abort()
	draft.Message, draft.StartsHistory = j.Write.Message, j.Write.History
	var folder string
	if plan.WritesExternal() {
		plan.Externals, folder, err = draft.Externals(ctx, env.Store)
		if err != nil {
			return Summary{}, notWritten(out, err)
		}
		defer plan.Externals.Close()
	}
	writer, err := packed.NewWriter(plan, draft.Create)
	defer writer.Abort()
	if err != nil {
		return Summary{}, fmt.Errorf("%s: %w", store.Display(out), err)
	}
	o := &output{ctx: ctx, job: j, env: env, plan: plan, draft: draft, externalFolder: folder, writer: writer}
	if err := fill(o); err != nil {
		return Summary{}, notWritten(out, plan.Advise(err, plan.Encryption != nil))
	}
	written, err := writer.Close()
	if err == nil && plan.Externals != nil {
		err = plan.Externals.Publish()
	}
	if err != nil {
		return Summary{}, notWritten(out, err)
	}
	if err := draft.Publish(ctx); err != nil {
		return Summary{}, err
	}
	if plan.Externals != nil {
		written.Stored += plan.Externals.Written()
	}
	o.notify(written)
	if plan.Encryption != nil {
		o.notifyOfExposure(out)
	}
	warnOfLostVersions(ctx, env.Notify, out)
	return Summary{
		Entries: written.Entries, SelfRefs: written.SelfRefs, Bytes: written.Bytes, Stored: written.Stored,
		Cost: written.Cost, Encrypted: plan.Encryption != nil,
	}, nil
}

// notify tells the user what they might not expect of the table that was written.
func (o *output) notify(written packed.Summary) {
	env, plan := o.env, &o.plan
	env.NotePageVersion(plan.PageVersion, plan.Encryption != nil)
	if plan.Externals != nil && plan.Externals.Written() > 0 {
		env.Notify(fmt.Sprintf("the longest files are in %s, which must be moved and copied along with the table", o.externalFolder))
	}
	if written.SelfRefs > 0 {
		env.Notify(packed.SelfRefNotice(written.SelfRefs))
	}
	if notice := written.DedupeNotice(); notice != "" {
		env.Notify(notice)
	}
	if o.skippedLinks > 0 {
		env.Notify(fmt.Sprintf("symbolic links left out: %d; the huggingface format holds only files, and portable holds them all", o.skippedLinks))
	}
	o.formatWarnings.notify(&env.Notifier)
}

// checkExternal refuses a threshold that the output cannot have, and drops one of never.
func checkExternal(plan *packed.Plan, out string) error {
	switch {
	case !plan.WritesExternal():
		plan.ExternalThreshold = nil
	case store.IsRemote(out):
		return fmt.Errorf("%w; write it to disk and upload it with its folder, or pass %v", publish.ErrRemoteExternals, setting.ExternalThreshold.To("never"))
	}
	return plan.CheckExternal(plan.Encryption != nil)
}

func notWritten(out string, err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		// The path would be that of a temporary file.
		if inner, ok := errors.AsType[*os.PathError](err); ok {
			err = inner.Err
		}
		err = fmt.Errorf("%w; free some space and try again", err)
	}
	return fmt.Errorf("%s was not written: %w", store.Display(out), err)
}

// add reports fatal for a failure after which the job cannot go on. Any other
// has left out only this entry.
func (o *output) add(e *packed.Entry) (fatal bool, err error) {
	if !o.plan.Holds(e.Attr.Mode) {
		if e.Attr.Mode&syscall.S_IFMT == syscall.S_IFLNK {
			o.skippedLinks++
		}
		return false, nil
	}
	large := &progressReader{ReaderAt: e.Payload.Reader, output: o, size: e.Payload.Size}
	if e.Payload.Reader != nil {
		e.Payload.Reader = large
	}
	if err := o.writer.Add(e); err != nil {
		return o.writer.Err() != nil || o.ctx.Err() != nil || errors.Is(err, parquet.ErrTooLarge), err
	}
	if o.plan.Format == schema.HuggingFace {
		o.formatWarnings.add(e, o.plan.Feature)
	}
	o.progress(e.Payload.Length() - large.done)
	return false, nil
}

func (o *output) progress(bytes int64) {
	if o.job.Progress != nil && bytes > 0 {
		o.job.Progress(bytes)
	}
}

// progressReader reports progress through a large file, and lets it be interrupted.
type progressReader struct {
	io.ReaderAt
	output              *output
	size, done, holeEnd int64
}

func (w *progressReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := w.output.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.ReaderAt.ReadAt(p, offset)
	// The writer looks ahead, so only bytes that follow on are counted.
	if end := offset + int64(n); offset <= max(w.done, w.holeEnd) && end > w.done {
		w.output.progress(end - w.done)
		w.done = end
	}
	return n, err
}

// Data implements view.Sparse. A hole is counted with the bytes after it.
func (w *progressReader) Data(offset int64) (start, end int64, err error) {
	start, end, err = view.DataIn(w.ReaderAt, w.size, offset)
	if offset <= w.done {
		w.holeEnd = start
	}
	return start, end, cmp.Or(err, w.output.ctx.Err())
}

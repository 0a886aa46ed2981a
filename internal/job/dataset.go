package job

import (
	"context"
	"errors"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/job/hub"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/option"
)

// Hub is the format that is a whole dataset: tables by split, and a card.
const Hub = "hub"

// CheckWrite finds wrong usage of a job before anything is read.
func CheckWrite(w option.Write) error {
	if w.Format == Hub {
		w.Format = ""
		switch {
		case w.FooterKey != "" || w.ColumnKeys != nil || w.Cipher != "" || w.PlaintextFooter || w.NoStoreAADPrefix:
			return fmt.Errorf("the hub format cannot be encrypted, since the Hub could not read it; leave out the flags for encrypting, or use another %v", setting.Format)
		case w.SelfRefThreshold != nil && *w.SelfRefThreshold != option.Never:
			return fmt.Errorf("the hub format has no self-references; leave out %v, or use %v", setting.SelfRefThreshold, setting.Format.To("file"))
		case schema.Options(w).Dedupes():
			return fmt.Errorf("the hub format needs the bytes in every row; leave out %v, or use %v", setting.Dedupe, setting.Format.To("portable"))
		case schema.Options(w).WritesExternal():
			return fmt.Errorf("the hub format keeps every file in its tables; leave out %v, or use %v", setting.ExternalThreshold, setting.Format.To("file"))
		}
	}
	return source.CheckWrite(w)
}

// CheckConvert finds options for reading that would do nothing in Convert.
func CheckConvert(r option.Read, w option.Write) error {
	if w.Format == Hub && (r.Columns != nil || r.NameColumn != "" || r.Name != "" || r.Metadata || r.Sidecars != nil || r.Decode != "") {
		return fmt.Errorf("%v keeps every column as it is; leave out %v, %v, %v, %v, %v and %v, or use another %v", setting.Format.To("hub"), setting.Columns, setting.NameColumn, setting.Name, setting.Metadata, setting.Sidecars, setting.Decode, setting.Format)
	}
	return nil
}

// writeDataset runs fill, and puts the result in place only if all goes well.
func (j Options) writeDataset(ctx context.Context, out string, fill func(*hub.Writer) error) (Summary, error) {
	if err := CheckWrite(j.Write); err != nil {
		return Summary{}, err
	}
	if err := j.checkOutput(out); err != nil {
		return Summary{}, err
	}
	s := store.New(store.ConfigFor(j.Read))
	defer s.Close()
	if err := s.PrepareToWrite(out, j.Write); err != nil {
		return Summary{}, err
	}
	w, err := hub.NewWriter(ctx, out, hub.Options{Store: s, Write: j.Write, Force: j.Force, Notify: j.Read.Notify, Progress: j.Progress})
	if err != nil {
		return Summary{}, err
	}
	defer w.Abort()
	if err := fill(w); err != nil {
		return Summary{}, notWritten(out, err)
	}
	written, err := w.Publish()
	return Summary{Entries: written.Rows, Bytes: written.Bytes, Stored: written.Stored}, err
}

func convertDataset(ctx context.Context, sources []string, out string, j Options) (summary Summary, err error) {
	if len(sources) != 1 {
		return summary, errors.New("the hub format takes one source")
	}
	if err := CheckConvert(j.Read, j.Write); err != nil {
		return summary, err
	}
	s, err := task.Await(ctx, func() (*source.Source, error) { return source.List(sources, j.Read) })
	if err != nil {
		return summary, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	repository, err := task.Await(ctx, func() (*hub.Repository, error) { return hub.OpenRepository(s, sources[0]) })
	if err != nil {
		return summary, err
	}
	lost := &losses{ctx: ctx, job: j}
	summary, err = j.writeDataset(ctx, out, func(w *hub.Writer) error { return w.Convert(repository, lost.add) })
	summary.SourceEncrypted = s.Encrypted()
	return lost.finish(s, summary, err)
}

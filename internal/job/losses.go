package job

import (
	"context"
	"errors"

	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source"
)

// losses decides what becomes of Convert when a part of its source cannot be read.
type losses struct {
	ctx   context.Context
	job   Options
	count int64
}

// add returns nil if the job may go on without the part.
func (l *losses) add(err error) error {
	if err == nil || !l.job.Read.Salvage || l.ctx.Err() != nil {
		return l.advise(err)
	}
	l.count++
	if l.job.Problem != nil {
		l.job.Problem(err)
	}
	return nil
}

func (l *losses) advise(err error) error {
	if errors.Is(err, corrupt.Err) && !errors.Is(err, crypt.ErrWrongKey) && !l.job.Read.Salvage && !setting.Mentions(err, setting.Salvage) {
		return setting.Errorf("%w; to write all that can still be read, pass %v", err, setting.Salvage)
	}
	return err
}

// finish completes the job's result.
func (l *losses) finish(s *source.Source, summary Summary, err error) (Summary, error) {
	if err == nil {
		err = l.add(s.Incomplete())
	}
	summary.Failed = l.count
	return summary, l.advise(err)
}

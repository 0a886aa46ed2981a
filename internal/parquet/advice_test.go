package parquet

import (
	"errors"
	"fmt"
	"testing"

	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

type failingSource struct{ err error }

func (s failingSource) ReadAt([]byte, int64) (int, error) { return 0, s.err }

func TestOnlyDamageWithoutAdviceGetsOurs(t *testing.T) {
	damage := corrupt.Errorf("it is damaged")
	_, inSource := (&rangeSource{failingSource{damage}}).ReadAt(nil, 0)
	for err, gets := range map[error]bool{
		damage:                                 true,
		fmt.Errorf("a; b.parquet: %w", damage): true,
		withAdvice(damage):                     false,
		inSource:                               false,
		crypt.ErrAuthentication:                false,
		corrupt.Unsupported("lzo"):             false,
		errors.New("the disk failed"):          false,
	} {
		want := err.Error()
		if gets {
			want += "; " + corrupt.ErrRestore.Error()
		}
		if got := withAdvice(err).Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

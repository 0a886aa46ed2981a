package parquet

import (
	"errors"
	"fmt"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
)

// wayOut ends a message about damage.
var wayOut = setting.Errorf("fetch the file again, restore it from a backup, or save what is intact with %v", setting.Salvage.In("extract"))

// advise adds wayOut to a verdict that has no advice of its own, which would
// follow a semicolon.
func advise(err error) error {
	if !errors.Is(err, ErrCorrupt) || strings.Contains(err.Error(), "; ") {
		return err
	}
	return fmt.Errorf("%w; %w", err, wayOut)
}

// unsupported is the error for a valid feature that this package lacks.
func unsupported(feature string) error {
	return corrupt.Errorf("%s is %w; rewrite the table without it, or leave that column out", feature, errUnsupported{})
}

type errUnsupported struct{}

func (errUnsupported) Error() string        { return "unsupported" }
func (errUnsupported) Is(target error) bool { return target == errors.ErrUnsupported }

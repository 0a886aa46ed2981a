package overlay

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/view"
)

// A file whose attributes are lost to damage must still be found, or it could
// not be removed, and mv and cp give up on a name that they cannot stat. So it
// shows as a placeholder that nobody can take for a sound file: one byte from 1970,
// which cannot be read. It can be removed, or cut to nothing, which makes it a
// new file. Any other call gives the damage.

const replacedMode = 0o644

func placeholder() view.Attr {
	return view.Attr{Mode: syscall.S_IFREG | 0o200, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()), Links: 1, Size: 1, Mtime: time.Unix(0, 0)}
}

// emptying returns the steps that cut a file to nothing. What damage hides of its
// old attributes goes with its old bytes.
func (o *Overlay) emptying(n *node, cut record) ([]step, error) {
	if n.damage != nil {
		cut.mode = syscall.S_IFREG | replacedMode
	}
	steps := []step{{cut, n, nil}}
	if !n.linked() {
		return steps, n.damage
	}
	_, err := o.xattrsOf(n)
	if errors.Is(err, corrupt.Err) {
		return append(steps, step{record{op: opXattrs}, n, nil}), nil
	}
	return steps, err
}

// unlessComplete drops the error of a listing that has given every name.
func unlessComplete(err error) error {
	if view.IsComplete(err) {
		return nil
	}
	return err
}

//go:build unix

package fs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// rememberedFaults bounds the memory that keeps the log free of repeats.
const rememberedFaults = 4096

// faults turns errors into answers for the kernel, and logs their reasons,
// which an errno cannot carry.
type faults struct {
	log  *slog.Logger
	mu   sync.Mutex
	seen map[string]bool
}

func newFaults(log *slog.Logger) *faults {
	return &faults{log: log, seen: map[string]bool{}}
}

// status passes a plain answer on, and makes anything else EIO.
func (f *faults) status(op string, err error, about ...slog.Attr) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok && view.IsAnswer(err) {
		if errno == syscall.ENODATA {
			errno = sys.NoXattr
		}
		return fuse.Status(errno)
	}
	if errors.Is(err, context.Canceled) {
		return fuse.EINTR
	}
	f.report(op, err, about...)
	return fuse.EIO
}

// report logs an error, unless it did so lately: the kernel retries a failed
// read page by page.
func (f *faults) report(op string, err error, about ...slog.Attr) {
	details := append(slices.Clip(about), slog.String("error", err.Error()))
	text := fmt.Sprintf("%q", details)
	f.mu.Lock()
	repeat := f.seen[text]
	if len(f.seen) >= rememberedFaults {
		clear(f.seen)
	}
	f.seen[text] = true
	f.mu.Unlock()
	if !repeat {
		f.log.LogAttrs(context.Background(), slog.LevelError, op+" failed", details...)
	}
}

func (f *faults) panicked(value any) fuse.Status {
	f.log.Error("a request met a bug in parquetfs", "panic", value, "stack", string(debug.Stack()))
	return fuse.EIO
}

//go:build unix

package fs

import (
	"context"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// stopPoll is how often a caller that was interrupted is looked at again. The
// kernel tells only of its first signal.
const stopPoll = 50 * time.Millisecond

// request is the context of a call that only reads. It ends when the caller is
// asked to stop. Other signals are waited out: Go programs raise them constantly,
// few programs expect EINTR from stat, and a mapped page would turn it into SIGBUS.
//
// It costs a goroutine only once something waits on it.
type request struct {
	context.Context
	interrupt <-chan struct{}
	caller    uint32

	mu            sync.Mutex
	stopped, over chan struct{}
}

func newRequest(interrupt <-chan struct{}, in *fuse.InHeader) *request {
	return &request{Context: context.Background(), interrupt: interrupt, caller: in.Pid}
}

func (r *request) Done() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped == nil {
		r.stopped, r.over = make(chan struct{}), make(chan struct{})
		go r.watch(r.over)
	}
	return r.stopped
}

func (r *request) watch(over <-chan struct{}) {
	select {
	case <-r.interrupt:
	case <-over:
		return
	}
	for !sys.IsStopping(r.caller) {
		select {
		case <-time.After(stopPoll):
		case <-over:
			return
		}
	}
	close(r.stopped)
}

func (r *request) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.stopped:
		return context.Canceled
	default:
		return nil
	}
}

// end must be called before the handler returns.
func (r *request) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over != nil {
		close(r.over)
	}
}

//go:build unix

package fs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

// backend is what a Server serves.
type backend interface {
	fuse.RawFileSystem
	// mounted is called once the kernel lists the mount.
	mounted(device, dir string) error
	Encrypted() bool
	// close makes the last commit, and releases everything.
	close() error
}

// Server is a mounted tree. Its methods may be called from any goroutine.
type Server struct {
	dir     string
	device  string
	backend backend
	kernel  *fuse.Server
	gone    chan struct{} // closed when the kernel has let go
	done    chan struct{} // closed when err is set
	once    sync.Once
	err     error
}

// Mount shows sources at the directory dir, and returns once that is ready. A
// source is a Parquet file, a folder of them, or a Delta or Iceberg table, given by path
// or by URL. For s3:// URLs, also import package s3.
func Mount(dir string, sources []string, o Options) (*Server, error) {
	if len(sources) == 0 {
		return nil, errors.New("nothing to mount: name a source")
	}
	if o.Writable && len(sources) > 1 {
		return nil, errors.New("a writable mount takes one source: name one file, or the folder that holds the shards")
	}
	if err := sys.CheckFUSE(); err != nil {
		return nil, fmt.Errorf("%w; %s", err, withoutFUSE)
	}
	dir, err := mountPoint(dir)
	if err != nil {
		return nil, err
	}
	if err := workspace.CheckApart(dir, sources, o.Writable, o.editing()); err != nil {
		return nil, err
	}
	f := newFaults(o.logger())
	b, err := openBackend(sources, o, f)
	if err != nil {
		return nil, err
	}
	return serve(dir, b, kernelOptions(sourceName(sources[0]), o, f))
}

func openBackend(sources []string, o Options, f *faults) (backend, error) {
	if o.Writable {
		edits, err := workspace.Open(context.Background(), sources[0], o.editing())
		if err != nil {
			return nil, err
		}
		return newWritable(edits, f), nil
	}
	tree, err := source.OpenToMount(sources, o.Read)
	if err != nil {
		return nil, err
	}
	return newReadOnly(tree, f), nil
}

func serve(dir string, b backend, options *fuse.MountOptions) (*Server, error) {
	kernel, err := attach(dir, b, options)
	if err != nil {
		return nil, errors.Join(err, b.close())
	}
	s := &Server{dir: dir, backend: b, kernel: kernel, gone: make(chan struct{}), done: make(chan struct{})}
	go func() {
		kernel.Serve()
		close(s.gone)
		s.finish()
	}()
	// WaitMount opens a file in the mount, which the root's mode may forbid.
	err = kernel.WaitMount()
	if err == nil || errors.Is(err, os.ErrPermission) {
		s.device, err = sys.DeviceAt(dir)
	}
	if err == nil {
		err = b.mounted(s.device, dir)
	}
	if err != nil {
		_ = detach(dir, true)
		s.finish()
		return nil, errors.Join(err, s.err)
	}
	sys.WidenReadahead(s.device, kernelReadahead)
	return s, nil
}

func (s *Server) finish() {
	s.once.Do(func() {
		s.err = s.backend.close()
		close(s.done)
	})
}

func (s *Server) unmounted() bool {
	select {
	case <-s.gone:
		return true
	case <-s.done:
		return true
	default:
		return false
	}
}

// Encrypted reports whether any file of the source that has been opened so far
// is encrypted.
func (s *Server) Encrypted() bool { return s.backend.Encrypted() }

// Commit makes the edits so far a new, durable version of the source. Reads and
// writes go on meanwhile. After a failure nothing is lost, and Commit can be
// called again. If there are problems, the error is a *change.Refused.
func (s *Server) Commit() (Committed, error) { return s.CommitContext(context.Background()) }

// CommitContext is a Commit that gives up, with nothing lost, when ctx ends.
func (s *Server) CommitContext(ctx context.Context) (Committed, error) { return s.CommitAs(ctx, "") }

// CommitAs is CommitContext with a message, for a source that keeps its versions. Any
// other refuses a message.
func (s *Server) CommitAs(ctx context.Context, message string) (Committed, error) {
	if s.unmounted() {
		return Committed{}, s.Wait()
	}
	if w, isWritable := s.backend.(*writable); isWritable {
		return w.commit(ctx, message)
	}
	return Committed{}, nil
}

// UsePullRequest does what Options.Write.CreatePR does, from now on.
func (s *Server) UsePullRequest() error {
	if w, isWritable := s.backend.(*writable); isWritable {
		return w.edits.UsePullRequest()
	}
	return nil
}

// Status says what a commit would store now, and what keeps it from doing so.
func (s *Server) Status(ctx context.Context) (change.Set, error) {
	w, isWritable := s.backend.(*writable)
	if !isWritable {
		return change.Set{}, nil
	}
	if err := w.flushMappings(ctx); err != nil {
		return change.Set{}, err
	}
	return w.edits.Status(ctx)
}

// Discard gives up the edits that are waiting: those at or below some paths in the mount
// or, without any, all of them. The mount shows that at once.
func (s *Server) Discard(ctx context.Context, paths ...string) error {
	w, isWritable := s.backend.(*writable)
	if !isWritable {
		return nil
	}
	if err := w.flushMappings(ctx); err != nil {
		return err
	}
	stale, err := w.edits.Discard(ctx, paths)
	// The kernel refuses to hear of what it has not cached, which is as good.
	for _, name := range stale.Names {
		s.kernel.EntryNotify(uint64(name.Dir), name.Name)
	}
	for _, id := range stale.Nodes {
		s.kernel.InodeNotify(uint64(id), 0, -1)
	}
	return err
}

// Unmount commits, unmounts, and commits what came between. If the first commit
// fails, or the mount is in use, which gives an error that matches
// syscall.EBUSY, the tree stays mounted.
func (s *Server) Unmount() error { return s.UnmountContext(context.Background()) }

// UnmountContext is an Unmount that leaves the tree mounted, with nothing lost,
// if ctx ends before the first commit does.
func (s *Server) UnmountContext(ctx context.Context) error {
	if _, err := s.CommitContext(ctx); err != nil || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	return s.leave(false)
}

// Detach is Unmount for a process that has to exit. It unmounts even if the
// mount is in use or the commit fails, in which case the journal keeps the
// edits. Programs that still have files open get errors from then on.
func (s *Server) Detach() error {
	_, err := s.Commit()
	if !errors.Is(err, errUnflushed) {
		err = nil // it shows again in the last commit
	}
	return cmp.Or(s.leave(true), err)
}

func (s *Server) leave(lazy bool) error {
	var err error
	if top, _ := sys.DeviceAt(s.dir); top != s.device {
		// Whatever is there now is not ours to unmount.
		if !lazy {
			err = fmt.Errorf("unmount %s: %w: the mount is covered by another, or detached and still in use", s.dir, syscall.EBUSY)
		}
	} else if !s.unmounted() {
		err = detach(s.dir, lazy)
	}
	if err != nil {
		// Someone else may have unmounted it a moment ago.
		select {
		case <-s.gone:
		case <-s.done:
		case <-time.After(100 * time.Millisecond):
			if !lazy {
				return err
			}
			s.finish()
			return errors.Join(err, s.err)
		}
	}
	// A copy of the mount in another namespace can keep the kernel from letting
	// go, so do not wait for that.
	s.finish()
	return s.err
}

// Wait returns when the tree has been unmounted, by anyone, and the last commit
// is over. It returns that commit's error.
func (s *Server) Wait() error {
	<-s.done
	return s.err
}

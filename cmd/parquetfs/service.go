//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/fs"
	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

// service is a mount that is up, in the process that serves it.
type service struct {
	*mounting
	server        *fs.Server
	source        string // the first, by a path that does not depend on the working directory
	place         daemon.Place
	signals       chan os.Signal
	stopListening func()
}

// start mounts, and goes into the background unless told not to.
func (m *mounting) start() (*service, error) {
	log, err := m.openLog()
	if err != nil {
		return nil, err
	}
	var detached atomic.Bool
	clients := new(daemon.Clients)
	m.CommitProgress = clients.Advance
	m.Log = slog.New(slog.NewTextHandler(log, nil))
	m.Read.Notify = func(message string) {
		clients.Notify(message)
		if !detached.Load() {
			m.notice(message)
		}
		if log != os.Stderr {
			m.Log.Warn(message)
		}
	}

	s := &service{mounting: m, signals: make(chan os.Signal, 1)}
	s.source = workspace.Resolved(m.sources[0])
	s.place.Server = store.Server(s.source)
	s.place.CacheDir, _ = store.CacheDir(s.Read.CacheDir) // without one, no URL can be mounted for writing
	signal.Notify(s.signals, stopSignals()...)
	if err := s.mount(); err != nil {
		return nil, err
	}
	mount, _, err := daemon.Find(m.dir)
	if err == nil {
		s.stopListening, err = mount.Listen(clients, s.answer)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the control socket for %s: %w", m.dir, err), s.server.Detach())
	}

	m.warnOfUnusedKeys(m.sources[0], s.server.Encrypted() || len(m.sources) > 1 || isFolder(m.sources[0]))
	var names []string
	for _, source := range m.sources {
		names = append(names, store.Display(source))
	}
	mounted := fmt.Sprintf("mounted %s at %s", strings.Join(names, ", "), m.dir)
	if len(names) > 3 {
		mounted = fmt.Sprintf("mounted %d sources at %s", len(names), m.dir)
	}
	if m.foreground {
		m.notice(mounted + "; Ctrl-C unmounts")
		return s, nil
	}
	m.Log.Info(mounted, "pid", os.Getpid(), "writable", m.Writable, "version", version())
	m.noticef("%s (pid %d, log %s)", mounted, os.Getpid(), log.Name())
	detached.Store(true)
	if err := daemon.Detach(log); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot go into the background: %w", err), s.server.Detach())
	}
	return s, nil
}

// mount can be interrupted, since opening a source may wait on a network or a
// lock for long.
func (s *service) mount() error {
	mounted := make(chan error, 1)
	go func() {
		mounted <- task.Catch(func() (err error) {
			s.server, err = fs.Mount(s.dir, s.sources, s.Options)
			return err
		})
	}()
	select {
	case err := <-mounted:
		return err
	case <-s.signals:
	}
	interrupted := errors.New("interrupted; nothing was mounted")
	select {
	case err := <-mounted:
		if err == nil {
			return errors.Join(interrupted, s.server.Detach())
		}
	case <-time.After(time.Second): // the kernel's part is over sooner, so it has not begun
	}
	return interrupted
}

// wait serves until the mount is gone, and returns the last commit's error.
func (s *service) wait() error {
	go func() {
		for received := range s.signals {
			s.Log.Info("unmounting", "signal", received)
			if err := task.Catch(s.server.Detach); err != nil {
				s.Log.Error("unmounting failed", "error", err)
			}
		}
	}()
	err := s.server.Wait()
	s.stopListening()
	s.Log.Info("unmounted " + s.dir)
	return err
}

func (s *service) answer(ctx context.Context, request daemon.Request) (reply daemon.Reply) {
	err := task.Catch(func() (err error) {
		reply, err = s.carryOut(ctx, request)
		return err
	})
	reply.Place = s.place
	if err != nil {
		reply.Error, reply.Busy, reply.Conflict = err.Error(), errors.Is(err, syscall.EBUSY), errors.Is(err, workspace.ErrConflict)
	}
	if refused, isRefused := errors.AsType[*change.Refused](err); isRefused {
		reply.Changes = &daemon.Changes{Set: change.Set{Problems: refused.Problems}}
	}
	return reply
}

func (s *service) carryOut(ctx context.Context, request daemon.Request) (daemon.Reply, error) {
	if request.CreatePR {
		if err := s.server.UsePullRequest(); err != nil {
			return daemon.Reply{}, err
		}
	}
	switch request.Action {
	case daemon.Locate:
		return daemon.Reply{}, nil
	case daemon.Status:
		set, err := s.server.Status(ctx)
		return daemon.Reply{Changes: &daemon.Changes{Set: set}}, err
	case daemon.Discard:
		return daemon.Reply{}, s.server.Discard(ctx, request.Paths...)
	case daemon.Commit, daemon.Unmount:
		write := s.Write
		write.Message = request.Message
		if err := job.CheckMessage(s.source, s.Read, write); err != nil {
			return daemon.Reply{}, err
		}
		done, err := s.server.CommitAs(ctx, request.Message)
		if err == nil && request.Action == daemon.Unmount {
			err = s.server.UnmountContext(ctx)
		}
		return daemon.Reply{Changed: done.Changed, Compressed: done.Compressed, Copied: done.Copied, Counts: done.Counts}, err
	}
	return daemon.Reply{}, fmt.Errorf("this daemon, version %s, is too old for that; unmount and mount again", version())
}

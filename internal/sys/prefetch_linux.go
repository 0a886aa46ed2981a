package sys

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Prefetcher opens files of this process's own FUSE mount, and advises the kernel
// to load them. That is safe for two reasons.
//
// It goes through a copy of the mount that is attached nowhere, so the real one is
// never busy. And each of its threads has a table of descriptors of its own, without
// /dev/fuse. So if the process is killed while a thread waits for an answer, the
// device still closes, and the kernel lets the thread go.
type Prefetcher struct {
	// Threads are the pids in the requests that it causes.
	Threads         []uint32
	files, listings chan request
}

const (
	// The kernel loads a file in the background, so one thread can ask for them all. But
	// a listing holds its thread until the answer comes, and it takes several to keep
	// ahead of a program.
	listingThreads = 4
	maxQueued      = 1024
)

type request struct {
	path  string
	bytes int64
}

// NewPrefetcher takes a mount's directory and its device number, as MAJOR:MINOR. It
// fails where this user may not make a mount namespace.
func NewPrefetcher(dir, device string) (*Prefetcher, error) {
	// The copy comes with a new mount namespace. Unless it is root's, that needs a new user
	// namespace, which the kernel gives to no process with several threads, so to no Go
	// program. A child has to hold both until the threads have the copy open. It only waits
	// for the end of its input, and cat is the cheapest program that every system has for that.
	child := exec.Command("cat")
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		child.SysProcAttr.Cloneflags = unix.CLONE_NEWUSER
		child.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		child.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	}
	input, err := child.StdinPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = input.Close(), child.Wait() }()

	p := &Prefetcher{files: make(chan request, maxQueued), listings: make(chan request, maxQueued)}
	queues := append(slices.Repeat([]chan request{p.listings}, listingThreads), p.files)
	for _, queue := range queues {
		ready := make(chan error, 1)
		go p.run(fmt.Sprintf("/proc/%d/root%s", child.Process.Pid, dir), device, queue, ready)
		if err := <-ready; err != nil {
			p.Close()
			return nil, err
		}
	}
	return p, nil
}

// Fetch starts to load the first bytes of a file or, given 0, loads a listing. It
// drops the request if too many are waiting.
func (p *Prefetcher) Fetch(path string, bytes int64) {
	queue := p.files
	if bytes == 0 {
		queue = p.listings
	}
	select {
	case queue <- request{path, bytes}:
	default:
	}
}

// Close lets go of the mount, which the kernel keeps alive until then.
func (p *Prefetcher) Close() {
	close(p.files)
	close(p.listings)
}

// run never unlocks its thread, which therefore ends with it, and closes the copy.
func (p *Prefetcher) run(dir, device string, queue <-chan request, ready chan<- error) {
	runtime.LockOSThread()
	if unix.Gettid() == unix.Getpid() {
		// The first thread cannot end, and /proc/self stands for it.
		defer runtime.UnlockOSThread()
		other := make(chan error, 1)
		go p.run(dir, device, queue, other)
		ready <- <-other
		return
	}
	p.Threads = append(p.Threads, uint32(unix.Gettid()))
	top, err := -1, dropDescriptors()
	if err == nil {
		top, err = unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	}
	if err == nil {
		if found, _ := deviceAt(top, "", unix.AT_EMPTY_PATH); found != device {
			err = errors.New("another mount is in its place")
		}
	}
	ready <- err
	if err != nil {
		return
	}
	listing := make([]byte, 32<<10)
	for r := range queue {
		r.load(top, listing)
	}
}

func (r request) load(top int, listing []byte) {
	fd, err := unix.Openat2(top, r.path, &unix.OpenHow{
		Flags: unix.O_RDONLY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
	if err != nil {
		return
	}
	defer unix.Close(fd)
	if r.bytes > 0 {
		_ = unix.Fadvise(fd, 0, r.bytes, unix.FADV_WILLNEED)
		return
	}
	for range 16 { // the start of a large directory is enough
		if n, _ := unix.Getdents(fd, listing); n <= 0 {
			return
		}
	}
}

// dropDescriptors leaves this thread only the descriptors of Go's poller, which the
// runtime may use from any thread.
func dropDescriptors() error {
	const folder = "/proc/self/fd/"
	entries, err := os.ReadDir(folder)
	kept := []uint{math.MaxUint32}
	for _, entry := range entries {
		if target, _ := os.Readlink(folder + entry.Name()); target == "anon_inode:[eventpoll]" || target == "anon_inode:[eventfd]" {
			fd, _ := strconv.Atoi(entry.Name())
			kept = append(kept, uint(fd))
		}
	}
	slices.Sort(kept)
	var from uint
	for _, fd := range kept {
		if err == nil && fd > from {
			err = unix.CloseRange(from, fd-1, unix.CLOSE_RANGE_UNSHARE)
		}
		from = fd + 1
	}
	return err
}

// DeviceAt returns the device number, as MAJOR:MINOR, of what is on top at dir.
// It sends that filesystem no request.
func DeviceAt(dir string) (string, error) { return deviceAt(unix.AT_FDCWD, dir, 0) }

func deviceAt(fd int, path string, flags int) (string, error) {
	var st unix.Statx_t
	if err := unix.Statx(fd, path, flags|unix.AT_STATX_DONT_SYNC, 0, &st); err != nil {
		return "", PathError("stat", path, err)
	}
	return fmt.Sprintf("%d:%d", st.Dev_major, st.Dev_minor), nil
}

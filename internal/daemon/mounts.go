package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/sys"
)

// Mount is a parquetfs line of the kernel's mount table.
type Mount struct {
	Dir      string
	Source   string
	Owner    int
	Writable bool

	id     string
	device string // major:minor, which bind mounts and other namespaces share
}

// ErrNotMounted says that a path is not in a parquetfs mount.
var ErrNotMounted = errors.New("not a parquetfs mount")

// Mounts lists the parquetfs mounts that this process can see.
func Mounts() ([]Mount, error) {
	lines, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("fuse.parquetfs"))
	var mounts []Mount
	for _, line := range lines {
		mounts = append(mounts, mountOf(line))
	}
	return mounts, err
}

func mountOf(line *mountinfo.Info) Mount {
	m := Mount{id: strconv.Itoa(line.ID), device: fmt.Sprint(line.Major, ":", line.Minor), Dir: line.Mountpoint, Source: line.Source}
	for option := range strings.SplitSeq(line.VFSOptions, ",") {
		if owner, ok := strings.CutPrefix(option, "user_id="); ok {
			m.Owner, _ = strconv.Atoi(owner)
		}
		m.Writable = m.Writable || option == "rw"
	}
	return m
}

// Find returns the mount that holds path, and whether path is its top. It asks
// nothing of the top, so it works on a dead mount and on one's own.
func Find(path string) (m Mount, top bool, err error) {
	fd, err := unix.Open(filepath.Clean(path), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return Mount{}, false, err
	}
	defer unix.Close(fd)
	resolved, linkErr := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
	info, infoErr := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", fd))
	mounts, err := Mounts()
	if err := errors.Join(linkErr, infoErr, err); err != nil {
		return Mount{}, false, err
	}
	for _, m := range mounts {
		if bytes.Contains(info, []byte("mnt_id:\t"+m.id+"\n")) {
			return m, resolved == m.Dir, nil
		}
	}
	return Mount{}, false, ErrNotMounted
}

// Dead reports whether the mount's daemon has gone.
func (m Mount) Dead() bool {
	err := unix.Statfs(m.Dir, new(unix.Statfs_t))
	return errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.ECONNABORTED)
}

// Remove unmounts without the daemon's help. If lazy, it does so even when the
// mount is in use.
func (m Mount) Remove(lazy bool) error { return sys.Unmount(m.Dir, lazy) }

// Users names the processes, of those that this user may look at, that work in
// the mount or hold one of its files open.
func (m Mount) Users() []string {
	inside := func(link string) bool {
		target, _ := os.Readlink(link)
		return strings.HasPrefix(target+"/", m.Dir+"/")
	}
	var users []string
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		pid := filepath.Base(process)
		links, _ := filepath.Glob(process + "/fd/*")
		if pid != strconv.Itoa(os.Getpid()) && slices.ContainsFunc(append(links, process+"/cwd", process+"/exe"), inside) {
			name, _ := os.ReadFile(process + "/comm")
			users = append(users, fmt.Sprintf("%s (pid %s)", bytes.TrimSpace(name), pid))
		}
	}
	return users
}

package sys

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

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
	m := Mount{ID: strconv.Itoa(line.ID), Device: fmt.Sprint(line.Major, ":", line.Minor), Dir: line.Mountpoint, Source: line.Source}
	for option := range strings.SplitSeq(line.VFSOptions, ",") {
		if owner, ok := strings.CutPrefix(option, "user_id="); ok {
			m.Owner, _ = strconv.Atoi(owner)
		}
		m.Writable = m.Writable || option == "rw"
	}
	return m
}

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

// MountHolding returns the ID of the mount that holds a path, and the path without
// its links. It sends that filesystem no request about its top.
func MountHolding(path string) (id, resolved string, err error) {
	fd, err := unix.Open(filepath.Clean(path), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", "", err
	}
	defer unix.Close(fd)
	resolved, linkErr := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
	info, infoErr := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", fd))
	_, id, _ = strings.Cut(string(info), "mnt_id:\t")
	id, _, _ = strings.Cut(id, "\n")
	return id, resolved, errors.Join(linkErr, infoErr)
}

// NewSocketAddress returns an abstract address for the mount's daemon,
//
//	@parquetfs/DEVICE/TIME-RANDOM
//
// which nobody can take first, since it is random. TIME tells the daemon from that
// of an earlier mount which had the same device number and is still committing.
func (m Mount) NewSocketAddress() (string, error) {
	var now unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return fmt.Sprintf("%s%016x-%s", m.socketPrefix(), now.Nano(), rand.Text()), err
}

func (m Mount) socketPrefix() string { return "@parquetfs/" + m.Device + "/" }

// SocketAddresses lists those that may be the daemon's. Later ones sort higher.
func (m Mount) SocketAddresses() ([]string, error) {
	sockets, err := os.ReadFile("/proc/net/unix")
	return slices.DeleteFunc(strings.Fields(string(sockets)), func(field string) bool {
		return !strings.HasPrefix(field, m.socketPrefix())
	}), err
}

// PeerUser returns the user at the other end of a socket, or -1.
func PeerUser(socket uintptr) int {
	peer, err := unix.GetsockoptUcred(int(socket), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return -1
	}
	return int(peer.Uid)
}

// BlockSignals sends the signals that stop the program to other threads, until
// restore. A thread that waits for a stopped daemon would never handle one.
func BlockSignals() (restore func()) {
	var blocked, before unix.Sigset_t
	blocked.Val[0] = 1<<(unix.SIGHUP-1) | 1<<(unix.SIGINT-1) | 1<<(unix.SIGTERM-1)
	runtime.LockOSThread()
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &before)
	return func() {
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
		runtime.UnlockOSThread()
	}
}

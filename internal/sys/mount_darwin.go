package sys

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// See mount_linux.go, daemon_linux.go and prefetch_linux.go for what each of these means.

const (
	SourcePrefix                          = "parquetfs:"
	MountsDirectly                        = false
	RenameNoReplaceFlag, RenameSwapFlag   = unix.RENAME_EXCL, unix.RENAME_SWAP
	NoXattr                               = unix.ENOATTR
	CapNoOpendir, CapHandlesKillPrivilege = 0, 0
)

func MountFlags(options []string) (uintptr, []string) { return 0, options }
func CloseDeviceOnExec()                              {}
func WidenReadahead(string, int)                      {}

type Prefetcher struct{ Threads []uint32 }

func NewPrefetcher(_, _ string) (*Prefetcher, error) { return nil, errors.ErrUnsupported }
func (*Prefetcher) Fetch(string, int64)              {}
func (*Prefetcher) Close()                           {}

func CheckFUSE() error {
	if _, err := os.Stat("/Library/Filesystems/macfuse.fs"); err != nil {
		return errors.New("mounting needs macFUSE: install it")
	}
	return nil
}

func Unmount(dir string, lazy bool) error {
	if lazy {
		return unix.Unmount(dir, unix.MNT_FORCE)
	}
	return unix.Unmount(dir, 0)
}

// allMounts asks no filesystem, so it works on a dead one.
func allMounts() (mounts []Mount, err error) {
	count, _ := unix.Getfsstat(nil, unix.MNT_NOWAIT)
	lines := make([]unix.Statfs_t, count+8)
	count, err = unix.Getfsstat(lines, unix.MNT_NOWAIT)
	for _, line := range lines[:max(count, 0)] {
		id := fmt.Sprint(line.Fsid.Val[0], ":", line.Fsid.Val[1])
		mounts = append(mounts, Mount{
			Dir: unix.ByteSliceToString(line.Mntonname[:]), Source: unix.ByteSliceToString(line.Mntfromname[:]),
			Owner: int(line.Owner), Writable: line.Flags&unix.MNT_RDONLY == 0, ID: id, Device: id,
		})
	}
	return mounts, err
}

func Mounts() (ours []Mount, err error) {
	mounts, err := allMounts()
	for _, m := range mounts {
		if source, ok := strings.CutPrefix(m.Source, SourcePrefix); ok {
			m.Source = source
			ours = append(ours, m)
		}
	}
	return ours, err
}

func MountHolding(path string) (id, resolved string, err error) {
	path, err = filepath.Abs(path)
	if err != nil {
		return "", "", err
	}
	parent, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return "", "", err
	}
	resolved = filepath.Join(parent, filepath.Base(path))
	mounts, err := allMounts()
	deepest := -1
	for _, m := range mounts {
		if strings.HasPrefix(resolved+"/", strings.TrimSuffix(m.Dir, "/")+"/") && len(m.Dir) >= deepest {
			id, deepest = m.ID, len(m.Dir)
		}
	}
	return id, resolved, err
}

func DeviceAt(dir string) (string, error) {
	id, _, err := MountHolding(dir)
	return id, err
}

func (m Mount) socketPrefix() string { return "/tmp/.parquetfs-" + m.Device + "-" }

func (m Mount) NewSocketAddress() (string, error) {
	return fmt.Sprintf("%s%016x-%s", m.socketPrefix(), time.Now().UnixNano(), rand.Text()), nil
}

func (m Mount) SocketAddresses() ([]string, error) { return filepath.Glob(m.socketPrefix() + "*") }

func PeerUser(socket uintptr) int {
	peer, err := unix.GetsockoptXucred(int(socket), unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return -1
	}
	return int(peer.Uid)
}

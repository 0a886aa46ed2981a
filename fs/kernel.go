package fs

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

const (
	device      = "/dev/fuse"
	maxRequest  = 1 << 20
	withoutFUSE = "ls, cat and extract work without it"
)

// mountFlags returns the flags of mount(2) for options that it knows, and the
// other options, which FUSE itself may know.
func mountFlags(options []string) (flags uintptr, rest []string) {
	known := map[string]uintptr{
		"ro": unix.MS_RDONLY, "nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "noexec": unix.MS_NOEXEC,
		"noatime": unix.MS_NOATIME, "nodiratime": unix.MS_NODIRATIME,
		"lazytime": unix.MS_LAZYTIME, "nosymfollow": unix.MS_NOSYMFOLLOW,
		"sync": unix.MS_SYNCHRONOUS, "dirsync": unix.MS_DIRSYNC,
	}
	for _, option := range options {
		if flag, ok := known[option]; ok {
			flags |= flag
		} else {
			rest = append(rest, option)
		}
	}
	return flags, rest
}

func kernelOptions(name string, o Options, f *faults) *fuse.MountOptions {
	// No access time is stored, and without noatime each read would make the
	// kernel ask for attributes again.
	options := []string{"nosuid", "nodev", "noatime", "default_permissions"}
	if !o.Writable {
		options = append(options, "ro")
	}
	for _, option := range o.MountOptions {
		switch option {
		case "rw", "suid", "dev", "exec", "async", "atime", "diratime", "relatime", "norelatime", "strictatime":
		default:
			options = append(options, option)
		}
	}
	m := &fuse.MountOptions{
		Name:                     "parquetfs",
		FsName:                   strings.NewReplacer(",", "_", `\`, "_").Replace(name),
		Options:                  options,
		AllowOther:               o.AllowOther,
		MaxWrite:                 maxRequest,
		MaxBackground:            32,
		MaxInflightRequestBytes:  64 * maxRequest,
		EnableSymlinkCaching:     true,
		ExplicitDataCacheControl: true,
		DisableSplice:            true,
		// Otherwise the kernel asks for security.capability before every write.
		ExtraCapabilities:    fuse.CAP_HANDLE_KILLPRIV_V2,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH,
		Logger:               slog.NewLogLogger(f.log.Handler(), slog.LevelDebug),
		PanicHandler:         f.panicked,
	}
	if os.Geteuid() == 0 {
		m.DirectMountStrict = true
		m.DirectMountFlags, m.Options = mountFlags(options)
	}
	return m
}

// checkFUSE explains what this machine lacks for mounting.
func checkFUSE() error {
	f, err := os.OpenFile(device, os.O_RDWR, 0)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s is missing: install fuse3 and run `modprobe fuse`, or give a container "+
			"`--device /dev/fuse --cap-add SYS_ADMIN`; %s", device, withoutFUSE)
	}
	if err != nil {
		return fmt.Errorf("%w: mounting needs read and write access to it; %s", err, withoutFUSE)
	}
	_ = f.Close()
	if os.Geteuid() == 0 {
		return nil
	}
	if _, err := sys.FindFusermount(); err != nil {
		return fmt.Errorf("%w; %s", err, withoutFUSE)
	}
	return nil
}

// attach mounts dir. Nothing is answered until the server's Serve runs.
func attach(dir string, handler fuse.RawFileSystem, options *fuse.MountOptions) (*fuse.Server, error) {
	server, err := fuse.NewServer(handler, dir, options)
	switch {
	case err == nil:
		closeDeviceOnExec()
		return server, nil
	case errors.Is(err, syscall.EPERM):
		return nil, fmt.Errorf("mount %s: %w: a container needs `--cap-add SYS_ADMIN`; %s", dir, err, withoutFUSE)
	case errors.Is(err, syscall.EINVAL):
		return nil, fmt.Errorf("mount %s: %w: check the mount options", dir, err)
	case options.DirectMountStrict:
		return nil, fmt.Errorf("mount %s: %w", dir, err)
	}
	advice := "check that you own the directory and may write to it"
	if options.AllowOther {
		advice += ", and that /etc/fuse.conf has user_allow_other"
	}
	return nil, fmt.Errorf("mount %s: %s: %s", dir, strings.TrimSpace(err.Error()), advice)
}

// closeDeviceOnExec mends a leak in go-fuse's direct mount. A child that kept
// the device open would leave the mount hanging after this process died.
func closeDeviceOnExec() {
	const descriptors = "/proc/self/fd/"
	entries, _ := os.ReadDir(descriptors)
	for _, entry := range entries {
		target, _ := os.Readlink(descriptors + entry.Name())
		if fd, err := strconv.Atoi(entry.Name()); err == nil && target == device {
			syscall.CloseOnExec(fd)
		}
	}
}

// widenReadahead lets one request carry a whole large read, where this user may
// tune the mount. The protocol itself can only lower the kernel's 128 KiB.
func widenReadahead(mount string) {
	_ = os.WriteFile("/sys/class/bdi/"+mount+"/read_ahead_kb", []byte(strconv.Itoa(maxRequest>>10)), 0o644)
}

// detach unmounts dir. Unless lazy, a mount that is in use gives EBUSY.
func detach(dir string, lazy bool) error {
	err := sys.Unmount(dir, lazy)
	// A process that has just exited may hold the mount a moment longer.
	for pause := 5 * time.Millisecond; errors.Is(err, syscall.EBUSY) && pause < 200*time.Millisecond; pause *= 2 {
		time.Sleep(pause)
		err = sys.Unmount(dir, lazy)
	}
	if err != nil {
		return fmt.Errorf("unmount %s: %w", dir, err)
	}
	return nil
}

// mountPoint returns the path of dir as the kernel will list it.
func mountPoint(dir string) (string, error) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, syscall.ENOTCONN):
		return "", fmt.Errorf("%s holds a dead mount: run `parquetfs unmount %s` first", dir, dir)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("mount %s: %w", dir, syscall.ENOTDIR)
	}
	return workspace.Resolved(dir), nil
}

// sourceName is what df and mount show.
func sourceName(location string) string {
	if store.IsRemote(location) {
		return store.Display(location)
	}
	return workspace.Resolved(location)
}

package sys

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// findFusermount returns the path of FUSE's setuid helper.
func findFusermount() (string, error) {
	for _, name := range []string{"fusermount3", "/bin/fusermount3", "fusermount", "/bin/fusermount"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("fusermount3 is missing: install the fuse3 package")
}

// Unmount unmounts dir: by the system call where that is allowed, and otherwise
// through the helper. Unless lazy, a mount that is in use gives EBUSY.
func Unmount(dir string, lazy bool) error {
	flags, option := unix.UMOUNT_NOFOLLOW, "-u"
	if lazy {
		flags, option = flags|unix.MNT_DETACH, "-uz"
	}
	if os.Geteuid() == 0 {
		// In a container, root may lack the capability.
		if err := unix.Unmount(dir, flags); !errors.Is(err, unix.EPERM) {
			return err
		}
	}
	program, err := findFusermount()
	if err != nil {
		return err
	}
	command := exec.Command(program, option, "--", dir)
	command.Env = append(os.Environ(), "LC_ALL=C")
	output, err := command.CombinedOutput()
	switch said := strings.TrimSpace(string(output)); {
	case err == nil:
		return nil
	// The helper exits with 1 whatever the cause, and tells that only in words.
	case strings.Contains(strings.ToLower(said), "resource busy"):
		return unix.EBUSY
	default:
		return fmt.Errorf("%s: %w", said, err)
	}
}

const fuseDevice = "/dev/fuse"

// What FUSE calls things here.
const (
	SourcePrefix                          = ""   // the type tells our mounts from others
	MountsDirectly                        = true // as root
	RenameNoReplaceFlag, RenameSwapFlag   = unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE
	NoXattr                               = unix.ENODATA
	CapNoOpendir, CapHandlesKillPrivilege = 1 << 24, 1 << 28
)

// MountFlags returns the flags of mount(2) for options that it knows, and the
// other options, which FUSE itself may know.
func MountFlags(options []string) (flags uintptr, rest []string) {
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

// CheckFUSE explains what this machine lacks for mounting.
func CheckFUSE() error {
	f, err := os.OpenFile(fuseDevice, os.O_RDWR, 0)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s is missing: install fuse3 and run `modprobe fuse`, or give a container "+
			"`--device /dev/fuse --cap-add SYS_ADMIN`", fuseDevice)
	}
	if err != nil {
		return fmt.Errorf("%w: mounting needs read and write access to it", err)
	}
	_ = f.Close()
	if os.Geteuid() == 0 {
		return nil
	}
	_, err = findFusermount()
	return err
}

// CloseDeviceOnExec mends a leak in go-fuse's direct mount. A child that kept
// the device open would leave the mount hanging after this process died.
func CloseDeviceOnExec() {
	const descriptors = "/proc/self/fd/"
	entries, _ := os.ReadDir(descriptors)
	for _, entry := range entries {
		target, _ := os.Readlink(descriptors + entry.Name())
		if fd, err := strconv.Atoi(entry.Name()); err == nil && target == fuseDevice {
			syscall.CloseOnExec(fd)
		}
	}
}

// WidenReadahead lets one request carry a whole large read, where this user may
// tune the mount. The protocol itself can only lower the kernel's 128 KiB.
func WidenReadahead(mount string, bytes int) {
	_ = os.WriteFile("/sys/class/bdi/"+mount+"/read_ahead_kb", []byte(strconv.Itoa(bytes>>10)), 0o644)
}

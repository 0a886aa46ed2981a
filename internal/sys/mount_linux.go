package sys

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

// FindFusermount returns the path of FUSE's setuid helper.
func FindFusermount() (string, error) {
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
	program, err := FindFusermount()
	if err != nil {
		return err
	}
	command := exec.Command(program, option, "--", dir)
	command.Env = append(os.Environ(), "LC_ALL=C")
	output, err := command.CombinedOutput()
	switch said := strings.TrimSpace(string(output)); {
	case err == nil:
		return nil
	case strings.Contains(strings.ToLower(said), "resource busy"):
		return unix.EBUSY
	default:
		return fmt.Errorf("%s: %w", said, err)
	}
}

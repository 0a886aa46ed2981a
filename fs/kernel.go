//go:build unix

package fs

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

const (
	maxRequest = 1 << 20
	// kernelReadahead keeps two requests going for a large file. More is slower again.
	kernelReadahead = 2 * maxRequest

	withoutFUSE = "serve, ls, cat and extract work without it"
)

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
		FsName:                   sys.SourcePrefix + strings.NewReplacer(",", "_", `\`, "_").Replace(name),
		Options:                  options,
		AllowOther:               o.AllowOther,
		MaxWrite:                 maxRequest,
		MaxBackground:            32,
		MaxInflightRequestBytes:  64 * maxRequest,
		EnableSymlinkCaching:     true,
		ExplicitDataCacheControl: true,
		DisableSplice:            true,
		// Otherwise the kernel asks for security.capability before every write.
		ExtraCapabilities:    sys.CapHandlesKillPrivilege,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH,
		Logger:               slog.NewLogLogger(f.log.Handler(), slog.LevelDebug),
		PanicHandler:         f.panicked,
	}
	if sys.MountsDirectly && os.Geteuid() == 0 {
		m.DirectMountStrict = true
		m.DirectMountFlags, m.Options = sys.MountFlags(options)
	}
	return m
}

// attach mounts dir. Nothing is answered until the server's Serve runs.
func attach(dir string, handler fuse.RawFileSystem, options *fuse.MountOptions) (*fuse.Server, error) {
	server, err := fuse.NewServer(handler, dir, options)
	switch {
	case err == nil:
		sys.CloseDeviceOnExec()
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
func sourceName(location string) string { return store.Display(workspace.Resolved(location)) }

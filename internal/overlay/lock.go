package overlay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// The lock file is empty while its holder starts, recovers or makes its last
// commit, and others then wait. While the holder serves a mount, the file names
// that: "MAJOR:MINOR DIRECTORY\n". Since umount returns before the holder hears
// of it, the kernel's list of mounts has the last word.
const (
	pollInterval = 10 * time.Millisecond
	// unlistedGrace is how long a holder may name a mount that is not listed.
	// After that, the mount is in another namespace, or detached but still in use.
	unlistedGrace = 5 * time.Second
)

// ErrLocked is matched by the error for a second writer.
var ErrLocked = errors.New("already mounted for writing")

// acquire takes the lock. It waits for a holder, unless that serves a mount.
func (s *staging) acquire() error {
	path := filepath.Join(s.home, lockName)
	for {
		f, err := s.openLock(path)
		if err != nil {
			return err
		}
		taken, err := sys.TryLock(f)
		// The last holder removes the file before it lets go.
		if taken && stillAt(f, path) {
			s.lock = f
			return f.Truncate(0)
		}
		mount := ""
		if err == nil && !taken {
			mount, err = awaitHolder(f)
		}
		_ = f.Close()
		if err != nil {
			return sys.PathError("lock", path, err)
		}
		if mount != "" {
			return fmt.Errorf("%s is %w at %s: use that mount, or run `parquetfs unmount %[3]s` first",
				store.Display(s.source), ErrLocked, mount)
		}
	}
}

// openLock opens the lock file, whose directory a writer that is leaving may
// remove at any moment.
func (s *staging) openLock(path string) (f *os.File, err error) {
	const attempts = 100
	for range attempts {
		if err = s.makePrivate(s.home); err == nil {
			f, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|sys.NoFollow, 0o600)
		}
		if !errors.Is(err, os.ErrNotExist) {
			break
		}
	}
	return f, err
}

func stillAt(f *os.File, path string) bool {
	held, err := f.Stat()
	named, namedErr := os.Lstat(path)
	return err == nil && namedErr == nil && os.SameFile(held, named)
}

// awaitHolder returns when nobody holds the lock, or at once with the directory
// of the mount that the holder serves.
func awaitHolder(lock *os.File) (mount string, err error) {
	for unlisted := time.Duration(0); ; time.Sleep(pollInterval) {
		if held, err := sys.IsLocked(lock); !held {
			return "", err
		}
		text := make([]byte, 8<<10)
		n, _ := lock.ReadAt(text, 0)
		line, whole := strings.CutSuffix(string(text[:n]), "\n")
		if device, dir, ok := strings.Cut(line, " "); whole && ok {
			if unlisted += pollInterval; unlisted > unlistedGrace || sys.IsMounted(device, dir) {
				return dir, nil
			}
		}
	}
}

// Mounted tells other processes not to wait for the overlay while it is served
// by the mount with a device number, as MAJOR:MINOR, and a directory.
func (o *Overlay) Mounted(device, dir string) error {
	_, err := o.staging.lock.WriteAt([]byte(device+" "+dir+"\n"), 0)
	return err
}

// Await waits for a writer that is unmounted but still committing source, and
// never for a live mount. It reports whether edits are waiting in a journal that
// nobody holds. cacheDir matters only for a remote source.
func Await(source, cacheDir string) (waiting bool, err error) {
	s, err := locateStaging(source, cacheDir)
	if err != nil {
		// Whoever goes on to open the source can say best what is wrong with it.
		return false, nil
	}
	lock, err := os.OpenFile(filepath.Join(s.home, lockName), os.O_RDONLY|sys.NoFollow|sys.NoWait, 0)
	switch {
	case err == nil:
		defer lock.Close()
		if mount, err := awaitHolder(lock); err != nil || mount != "" {
			return false, sys.PathError("lock", lock.Name(), err)
		}
	case errors.Is(err, os.ErrPermission), errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.ENOTDIR):
		return false, nil
	case !errors.Is(err, os.ErrNotExist):
		return false, err
	}
	if err := s.followPointer(); err != nil {
		return false, err
	}
	return s.waiting()
}

package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/task"
)

// A table has one writer, however it is named. A writer locks a file in its own staging
// folder, and only then looks at the staging folders of all other names for the same
// shards, which overlap.go finds. It gives way if one of those is locked or has edits
// waiting. So of two that start together, at least one sees the other.
//
// The lock file says what its holder is doing:
//
//	(empty)                starting, recovering or making a last commit; others wait
//	MAJOR:MINOR DIRECTORY  serving that mount; writers are refused
//	job                    writing for long, without a journal; writers are refused
//	serve                  taking edits from a browser; writers are refused
//
// Since umount returns before the holder hears of it, the kernel's list of mounts has
// the last word.
const (
	lockName  = "lock"
	jobText   = "job\n"
	serveText = "serve\n"

	pollInterval = 10 * time.Millisecond
	// unlistedGrace is how long a holder may name a mount that is not listed.
	// After that, the mount is in another namespace, or detached but still in use.
	unlistedGrace = 5 * time.Second
)

// ErrLocked is matched by the error for a second writer.
var ErrLocked = errors.New("it has another writer")

type lockedError string

func (e lockedError) Error() string { return string(e) }
func (lockedError) Unwrap() error   { return ErrLocked }

// Lock is the right to write a table.
type Lock struct {
	Staging
	disk sys.Disk
	file *os.File
}

// Lock makes the caller the one writer. It waits for a holder that is about to leave.
// It fails if edits are waiting under another of the table's names, but not under this one.
func (s Staging) Lock(ctx context.Context, disk sys.Disk) (*Lock, error) {
	if err := s.CheckServer(); err != nil {
		return nil, err
	}
	for {
		l, err := s.lockOwn(ctx, disk)
		if err != nil {
			return nil, err
		}
		held, err := s.heldOverlap()
		if err == nil && held == nil {
			return l, nil
		}
		l.Release()
		if err == nil {
			err = s.awaitLeaving(ctx, *held)
		}
		if err == nil {
			// The other may have stepped back for us too.
			err = task.Sleep(ctx, mathrand.N(pollInterval))
		}
		if err != nil {
			return nil, err
		}
	}
}

// Hold is Lock for a job, which has no journal, and so must not strand one.
func Hold(ctx context.Context, location, cacheDir string) (*Lock, error) {
	s, err := LocateStaging(location, cacheDir)
	if err != nil {
		return nil, err
	}
	l, err := s.Lock(ctx, jobDisk{})
	if errors.Is(err, syscall.ENAMETOOLONG) { // then nobody can mount it for writing either
		return &Lock{Staging: s}, s.checkIdle(ctx)
	}
	if err != nil {
		return nil, err
	}
	err = s.checkNoEdits(s)
	if err == nil {
		err = l.say(jobText)
	}
	if err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

// checkIdle fails where Hold would, but takes no lock.
func (s Staging) checkIdle(ctx context.Context) error {
	for _, other := range append(s.overlapping(), s) {
		if err := s.awaitLeaving(ctx, other); err != nil {
			return err
		}
		if err := s.checkNoEdits(other); err != nil {
			return err
		}
	}
	return nil
}

// Await waits for a writer that is unmounted but still committing a source, and never
// for a live mount or a job. It returns the names of the source, if any, under which
// edits are waiting in a journal that nobody holds.
func (s Staging) Await(ctx context.Context) (waiting []string, err error) {
	for _, other := range append(s.overlapping(), s) {
		holder, err := other.awaitHolder(ctx)
		if errors.Is(err, fs.ErrPermission) || holder != "" {
			continue
		}
		if err != nil {
			return nil, err
		}
		if has, err := other.HasEdits(); err != nil {
			return nil, err
		} else if has {
			waiting = append(waiting, other.Source)
		}
	}
	return waiting, nil
}

func (s Staging) lockPath() string { return filepath.Join(s.Home, lockName) }

func (s Staging) lockOwn(ctx context.Context, disk sys.Disk) (*Lock, error) {
	for {
		f, err := s.openLock(disk)
		if err != nil {
			return nil, err
		}
		taken, err := sys.TryLock(f)
		// The last holder removes the file before it lets go.
		if taken && isAt(f, s.lockPath()) {
			l := &Lock{Staging: s, disk: disk, file: f}
			if err := errors.Join(f.Truncate(0), s.recordSource()); err != nil {
				l.Release()
				return nil, err
			}
			return l, nil
		}
		_ = f.Close()
		if err != nil {
			return nil, sys.PathError("lock", s.lockPath(), err)
		}
		if err := s.awaitLeaving(ctx, s); err != nil {
			return nil, err
		}
	}
}

// openLock opens the lock file, whose folder a writer that is leaving may remove at
// any moment.
func (s Staging) openLock(disk sys.Disk) (f *os.File, err error) {
	if s.inCache {
		if err := os.MkdirAll(filepath.Dir(s.Home), 0o700); err != nil {
			return nil, err
		}
	}
	const attempts = 100
	for range attempts {
		err = s.MakePrivate(disk, s.Home)
		if err == nil {
			f, err = os.OpenFile(s.lockPath(), os.O_RDWR|os.O_CREATE|sys.NoFollow, 0o600)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return f, err
}

// heldOverlap returns another name of the table whose lock is held, or nil.
func (s Staging) heldOverlap() (*Staging, error) {
	// Journals under two names must not each forbid the other's commit.
	recovering, _ := s.HasEdits()
	for _, other := range s.overlapping() {
		_, held, err := other.readLock()
		if errors.Is(err, fs.ErrPermission) {
			err = s.refusal(other, "is being edited by another user, or has that user's edits waiting in "+other.Home)
		}
		if err != nil || held {
			return &other, err
		}
		if err := s.checkNoEdits(other); err != nil && !recovering {
			return nil, err
		}
	}
	return nil, nil
}

func (s Staging) checkNoEdits(other Staging) error {
	has, err := other.HasEdits()
	if has {
		return s.refusal(other, "has edits waiting in its journal; to apply them, run: parquetfs commit "+naming.ShellWord(store.Display(other.Source)))
	}
	return err
}

// awaitLeaving returns when nobody holds other's lock, or fails if the holder will stay.
func (s Staging) awaitLeaving(ctx context.Context, other Staging) error {
	holder, err := other.awaitHolder(ctx)
	if holder != "" {
		return s.refusal(other, holder)
	}
	return err
}

// refusal says of a table under another name, or the same, why it cannot be written.
func (s Staging) refusal(other Staging, reason string) error {
	subject := store.Display(s.Source)
	if other.Home != s.Home {
		subject += " is in one table with " + store.Display(other.Source) + ", which"
	}
	return lockedError(subject + " " + reason)
}

// awaitHolder returns "" once nobody holds the lock. For a holder that will stay, it
// returns the end of a sentence that says so.
func (s Staging) awaitHolder(ctx context.Context) (string, error) {
	for unlisted := time.Duration(0); ; {
		text, held, err := s.readLock()
		if !held {
			return "", err
		}
		if text == jobText {
			return "is being written by another command; try again when that has ended", nil
		}
		if text == serveText {
			return isServed, nil
		}
		line, whole := strings.CutSuffix(text, "\n")
		if device, dir, ok := strings.Cut(line, " "); whole && ok {
			unlisted += pollInterval
			if unlisted > unlistedGrace || sys.IsMounted(device, dir) {
				return fmt.Sprintf("is already mounted for writing at %s: use that mount, or run `parquetfs unmount %s` first", dir, naming.ShellWord(dir)), nil
			}
		}
		if err := task.Sleep(ctx, pollInterval); err != nil {
			return "", err
		}
	}
}

func (s Staging) readLock() (text string, held bool, err error) {
	f, err := os.OpenFile(s.lockPath(), os.O_RDONLY|sys.NoFollow|sys.NoWait, 0)
	if isAbsent(err) {
		return "", false, nil
	}
	if err != nil {
		return "", false, err
	}
	defer f.Close()
	held, err = sys.IsLocked(f)
	data, _ := io.ReadAll(io.LimitReader(f, 8<<10))
	return string(data), held, sys.PathError("lock", f.Name(), err)
}

func (l *Lock) say(text string) error {
	_, err := l.file.WriteAt([]byte(text), 0)
	return err
}

// Mounted tells others not to wait while the holder serves the mount with a device
// number, as MAJOR:MINOR, and a directory.
func (l *Lock) Mounted(device, dir string) error { return l.say(device + " " + dir + "\n") }

// MountedAt returns the directory of the mount that the lock's last holder served, or "",
// and whether it still holds the lock.
func (s Staging) MountedAt() (dir string, isHeld bool) {
	text, isHeld, _ := s.readLock()
	_, dir, _ = strings.Cut(strings.TrimSuffix(text, "\n"), " ")
	return dir, isHeld
}

// Serving tells others not to wait while the holder takes edits from a browser.
func (l *Lock) Serving() error { return l.say(serveText) }

const isServed = "is being edited through `parquetfs serve`: use its pages, or stop it first"

// CheckNotServed fails while a server holds the table's edits, which no other process can ask it about.
func (s Staging) CheckNotServed() error {
	for _, other := range append(s.overlapping(), s) {
		if text, held, _ := other.readLock(); held && text == serveText {
			return s.refusal(other, isServed)
		}
	}
	return nil
}

// Working tells others not to wait while the holder, a command or a program, edits with no mount.
func (l *Lock) Working() error { return l.say(jobText) }

// Leaving tells others to wait, since the holder is making its last commit.
func (l *Lock) Leaving() { _ = l.file.Truncate(0) }

// Release gives up the lock, and removes the staging folder if nothing is left in it.
// It can be repeated.
func (l *Lock) Release() {
	if l.file == nil {
		return
	}
	if has, err := l.HasEdits(); err == nil && !has {
		_ = os.Remove(filepath.Join(l.Home, sourceName))
		_ = os.Remove(filepath.Join(l.Home, serverName))
	}
	_ = removeLocked(sys.OS{}, l.file, l.lockPath())
	_ = l.disk.Remove(l.Home)
	l.file = nil
}

// IsHeld is false after Release and Drop.
func (l *Lock) IsHeld() bool { return l.file != nil }

// Drop lets go as the end of the process would, and removes nothing.
func (l *Lock) Drop() {
	_ = l.file.Close()
	l.file = nil
}

// removeLocked removes a file and then closes it, so that whoever locks it next can
// tell that it is gone.
func removeLocked(disk sys.Disk, f *os.File, path string) error {
	if runtime.GOOS == "windows" { // it removes no file that is open, so nobody else's either
		_ = f.Close()
	}
	defer f.Close()
	return disk.Remove(path)
}

func isAt(f *os.File, path string) bool {
	held, err := f.Stat()
	named, namedErr := os.Lstat(path)
	return err == nil && namedErr == nil && os.SameFile(held, named)
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !isAbsent(err)
}

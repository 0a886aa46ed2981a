// Package sys holds what differs between operating systems, in a file for each.
// Where a system or a filesystem lacks a call, the fallback is written once, in
// the files that all of them share.
package sys

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// ErrChanged is the error for a file that changed between two looks at it.
var ErrChanged = errors.New("it changed while it was being read, and was left out; pack again when nothing is writing to it")

// Stat is what the system knows of a file. Windows gives no device, inode, owner
// or link count.
type Stat struct {
	Device, Inode  uint64
	Mode, UID, GID uint32 // Mode is as in st_mode
	Size           int64
	Mtime, Ctime   time.Time
	Links          uint64
}

// Stamp changes when a file is replaced or written to. It leaves out ctime, which
// also changes when a file that is still readable is renamed or unlinked.
type Stamp struct {
	Device, Inode uint64
	Size, Mtime   int64
}

// StampOf returns a file's Stamp.
func StampOf(info fs.FileInfo) Stamp {
	s := StatOf(info)
	return Stamp{s.Device, s.Inode, s.Size, s.Mtime.UnixNano()}
}

// IsUnsupported recognises a filesystem, such as NFS, that lacks a call or flag.
func IsUnsupported(err error) bool {
	return errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}

// IsFull recognises a full disk or quota.
func IsFull(err error) bool { return errors.Is(err, errNoSpace) || errors.Is(err, errQuota) }

// RenameNoReplace moves a file to a name that must be free.
func RenameNoReplace(from, to string) error {
	if err := renameExclusive(from, to); !IsUnsupported(err) {
		return err
	}
	return renameByLink(from, to)
}

func renameByLink(from, to string) error {
	if os.Link(from, to) == nil {
		return os.Remove(from)
	}
	if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	}
	return os.Rename(from, to)
}

// Exchange swaps two folders, in one step where the filesystem can.
func Exchange(a, b string) error {
	if err := renameExchange(a, b); !IsUnsupported(err) {
		return err
	}
	return exchangeInSteps(a, b)
}

func exchangeInSteps(a, b string) error {
	aside := a + ".old"
	if err := os.Rename(b, aside); err != nil {
		return err
	}
	if err := os.Rename(a, b); err != nil {
		return errors.Join(err, os.Rename(aside, b))
	}
	return os.Rename(aside, a)
}

// CopyOwner gives f the owner and group of model, as far as this user may.
func CopyOwner(f *os.File, model fs.FileInfo) {
	owner := StatOf(model)
	if f.Chown(int(owner.UID), int(owner.GID)) != nil {
		_ = f.Chown(-1, int(owner.GID))
	}
}

// CopyPermissions gives f the mode of model and, as far as this user may, its owner.
func CopyPermissions(f *os.File, model fs.FileInfo) error {
	CopyOwner(f, model)
	err := f.Chmod(model.Mode())
	if info, statErr := f.Stat(); statErr == nil && info.Mode() == model.Mode() {
		// A filesystem without modes refuses to set even the one it shows.
		return nil
	}
	return err
}

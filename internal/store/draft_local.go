package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// soleFile is the part of a destination that has exactly one file.
type soleFile struct {
	file    *os.File
	created bool
}

func (s *soleFile) create() (*os.File, error) {
	if s.created {
		return nil, errors.New("the output is one file, and has been created already")
	}
	s.created = true
	return s.file, nil
}

func (s *soleFile) finish(*os.File, string) error { return nil }

// fileDraft is a file with no name, so that even a crash leaves nothing behind.
// On a filesystem without O_TMPFILE it has a hidden one.
type fileDraft struct {
	soleFile
	path    string
	scratch string // "" while the file has no name
	force   bool
}

func newFileDraft(location string, force bool) (destination, string, error) {
	path, existing, err := outputPath(location)
	switch {
	case err != nil:
		return nil, "", err
	case strings.HasSuffix(location, "/"), existing != nil && existing.IsDir():
		return nil, "", fmt.Errorf("%w; name a file, or pass --shard-size to write a folder", ErrIsDir)
	case existing != nil && !existing.Mode().IsRegular():
		return nil, "", checkRegular(existing)
	case existing != nil && !force:
		return nil, "", errTaken
	}
	d := &fileDraft{path: path, force: force}
	if d.file, err = os.OpenFile(filepath.Dir(path), os.O_RDWR|unix.O_TMPFILE, 0o666); err == nil {
		if _, err = os.Stat(d.procPath()); err == nil {
			return d, "", nil
		}
		_ = d.file.Close()
	}
	d.scratch = scratchPath(path)
	d.file, err = os.OpenFile(d.scratch, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	return d, d.scratch, withoutPath(err)
}

func (d *fileDraft) procPath() string { return "/proc/self/fd/" + strconv.Itoa(int(d.file.Fd())) }

func (d *fileDraft) publish(context.Context) error {
	if err := d.file.Sync(); err != nil {
		return err
	}
	if d.scratch == "" {
		d.scratch = scratchPath(d.path)
		if err := unix.Linkat(unix.AT_FDCWD, d.procPath(), unix.AT_FDCWD, d.scratch, unix.AT_SYMLINK_FOLLOW); err != nil {
			return err
		}
	}
	rename := RenameNoReplace
	if d.force {
		rename = unix.Rename
	}
	if err := rename(d.scratch, d.path); errors.Is(err, fs.ErrExist) {
		return errTaken
	} else if err != nil {
		return err
	}
	return syncDir(filepath.Dir(d.path))
}

func (d *fileDraft) discard() {
	_ = d.file.Close()
	if d.scratch != "" {
		_ = os.Remove(d.scratch)
	}
}

// folderDraft is a hidden folder that fills with shards.
type folderDraft struct {
	path, scratch string
	force         bool
	open          map[*os.File]bool
}

func newFolderDraft(location string, force bool) (destination, string, error) {
	path, _, err := outputPath(location)
	if err != nil {
		return nil, "", err
	}
	d := &folderDraft{path: path, scratch: scratchPath(path), force: force, open: map[*os.File]bool{}}
	if _, err := d.replaces(path); err != nil {
		return nil, "", err
	}
	return d, d.scratch, withoutPath(os.Mkdir(d.scratch, 0o777))
}

// replaces reports whether dir has shards, and fails if it may not be replaced.
func (d *folderDraft) replaces(dir string) (bool, error) {
	entries, err := os.ReadDir(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case errors.Is(err, unix.ENOTDIR):
		return false, fmt.Errorf("%w, and shards need a folder; remove it or choose another name", fs.ErrExist)
	case err != nil:
		return false, withoutPath(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); !entry.Type().IsRegular() || !strings.HasPrefix(name, "part-") || !isParquet(name) {
			return false, fmt.Errorf("%w and holds %q, which is not a shard, so even --force does not replace it; choose another folder", fs.ErrExist, name)
		}
	}
	if len(entries) > 0 && !d.force {
		return false, errTaken
	}
	return len(entries) > 0, nil
}

func (d *folderDraft) create() (*os.File, error) {
	file, err := os.OpenFile(scratchPath(d.scratch+"/shard"), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		d.open[file] = true
	}
	return file, err
}

func (d *folderDraft) finish(file *os.File, name string) error {
	if !filepath.IsLocal(name) || strings.Contains(name, "/") {
		return fmt.Errorf("%q cannot name a shard", name)
	}
	delete(d.open, file)
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := RenameNoReplace(file.Name(), filepath.Join(d.scratch, name)); err != nil {
		return fmt.Errorf("shard %s: %w", name, err)
	}
	return nil
}

func (d *folderDraft) publish(context.Context) error {
	if err := syncDir(d.scratch); err != nil {
		return err
	}
	replaces, err := d.replaces(d.path)
	if err != nil {
		return err
	}
	if replaces {
		err = exchange(d.scratch, d.path) // discard then removes the old shards
	} else {
		err = unix.Rename(d.scratch, d.path) // replaces only an empty folder
	}
	if errors.Is(err, fs.ErrExist) {
		return errTaken
	} else if err != nil {
		return err
	}
	return syncDir(filepath.Dir(d.path))
}

func (d *folderDraft) discard() {
	for file := range d.open {
		_ = file.Close()
	}
	_ = os.RemoveAll(d.scratch)
}

// IsUnsupported recognises a filesystem, such as NFS, that lacks a call or flag.
func IsUnsupported(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}

// RenameNoReplace moves a file to a name that must be free.
func RenameNoReplace(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if !IsUnsupported(err) {
		return err
	}
	if unix.Link(from, to) == nil {
		return unix.Unlink(from)
	}
	if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	}
	return unix.Rename(from, to)
}

// exchange swaps two folders, in one step where the filesystem can.
func exchange(draft, target string) error {
	err := unix.Renameat2(unix.AT_FDCWD, draft, unix.AT_FDCWD, target, unix.RENAME_EXCHANGE)
	if !IsUnsupported(err) {
		return err
	}
	aside := scratchPath(target)
	if err := unix.Rename(target, aside); err != nil {
		return err
	}
	if err := unix.Rename(draft, target); err != nil {
		return errors.Join(err, os.Rename(aside, target))
	}
	return unix.Rename(aside, draft)
}

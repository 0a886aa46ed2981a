package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/store"
)

// mounting is one run of mount, in the process that will serve it.
type mounting struct {
	*app
	logFile string
	sources []string
	dir     string
}

func (a *app) mountCommand() *cobra.Command {
	m := &mounting{app: a}
	return withFlags(&cobra.Command{
		Use: "mount SOURCE... DIR", SuggestFor: []string{"open"},
		Short: "show tables as a directory",
		// The help's first screen ends after the flags for choosing and naming, so say no more here.
		Long: `Shows the files in SOURCE at DIR, until you run 'parquetfs unmount DIR'.
			SOURCE is a Parquet file, a folder of them, a Delta or Iceberg table, or a URL.`,
		Example: `parquetfs mount photos.parquet mnt
			parquetfs mount --name '{label}/{name}' hf://datasets/OWNER/NAME mnt
			parquetfs mount --rw --sidecar txt=caption dataset mnt`,
		RunE: m.run,
	}, []flag{
		{name: "rw", help: "accept edits, which 'parquetfs commit DIR' stores", set: into(&a.Writable, parseSwitch)},
		{name: "foreground", short: "f", help: "stay in the foreground, and log to standard error", set: into(&a.foreground, parseSwitch)},
	}, slices.Concat(slices.Insert(a.readGroups(), 1, m.mountingGroup(), m.editingGroup()), a.writeGroups())...)
}

func (m *mounting) mountingGroup() flagGroup {
	return flagGroup{
		title: "Mounting",
		about: `mount creates DIR if it is missing, and returns once DIR is ready. It leaves a daemon in the background,
			and prints where that logs. If a file gives an I/O error, the log says why.`,
		flags: []flag{
			{name: "allow-other", help: "let other users in, as far as modes allow", set: into(&m.AllowOther, parseSwitch)},
			{name: "log", value: "FILE", help: "append the log to this file", set: into(&m.logFile, parseText)},
		},
	}
}

func (m *mounting) editingGroup() flagGroup {
	return flagGroup{
		title: "Editing",
		about: `With --rw, or -o writable, SOURCE is created if it is missing. Edits wait in a journal, and 'parquetfs status DIR'
			lists them. They become a new version of SOURCE when you commit or unmount, and when the daemon gets SIGINT or SIGTERM.`,
		flags: []flag{
			{name: "commit-after", value: "TIME", help: "also commit after this long without an edit, or never (default 30s or more for a table that pack wrote, else never)", set: into(&m.CommitAfter, parseDelay)},
			m.stagingFlag(),
		},
	}
}

func (m *mounting) run(_ *cobra.Command, operands []string) error {
	m.sources, m.dir = slices.Clone(operands[:len(operands)-1]), operands[len(operands)-1]
	switch {
	case m.Writable && m.readOnly:
		return usagef("-o ro contradicts --rw and -o writable; leave one out")
	case m.Writable && len(m.sources) > 1:
		return usagef("--rw takes one SOURCE: a file, or the folder that holds the shards")
	}

	if !m.Writable {
		m.warnOfReadOnly()
		for _, source := range m.sources {
			m.awaitCommit(source)
		}
	}
	if err := m.checkMountPoint(); err != nil {
		return err
	}
	if err := m.anchorPaths(); err != nil {
		return err
	}
	_, err := os.Lstat(m.dir)
	created := errors.Is(err, os.ErrNotExist)
	if created {
		if err := os.MkdirAll(m.dir, 0o777); err != nil {
			return fmt.Errorf("cannot create the mount point: %w; choose a DIR that you may write to", err)
		}
	}
	running, err := m.start()
	if err != nil {
		if created {
			_ = os.Remove(m.dir)
		}
		return err
	}
	return running.wait()
}

// warnOfReadOnly tells a user who seems to expect a writable mount that this is none.
func (m *mounting) warnOfReadOnly() {
	switch {
	case !reflect.ValueOf(m.Write).IsZero() || m.Staging != "" || m.CommitAfter != 0:
		m.notice("warning: the mount is read-only, so the flags for writing do nothing; add --rw, or -o writable")
	case m.plainRW && !m.isImplied:
		m.notice("warning: the mount is read-only in spite of -o rw; for edits, give --rw, or -o writable")
	}
}

func (m *mounting) checkMountPoint() error {
	switch there, top, _ := daemon.Find(m.dir); {
	case top && there.Dead():
		return fmt.Errorf("%s is a dead mount, left by a daemon that crashed; to clear it, run: parquetfs unmount %s", m.dir, naming.ShellWord(m.dir))
	case top:
		return fmt.Errorf("%s is already mounted, from %s; choose another DIR, or first run: parquetfs unmount %s", m.dir, there.Source, naming.ShellWord(m.dir))
	}
	switch info, err := os.Stat(m.dir); {
	case errors.Is(err, syscall.ENOTCONN):
		return fmt.Errorf("%s is in a dead mount; clear that with 'fusermount3 -uz', or choose another DIR", m.dir)
	case err == nil && !info.IsDir(), store.IsRemote(m.dir):
		return fmt.Errorf("%s is not a directory; the last argument is where to mount: parquetfs mount SOURCE... DIR", store.Display(m.dir))
	case err != nil && strings.HasSuffix(m.dir, ".parquet"):
		return fmt.Errorf("%s looks like a table, but the last argument is where to mount; to mount there, create that directory first", m.dir)
	}
	return nil
}

// anchorPaths makes every path absolute, since a daemon gives up its working
// directory.
func (m *mounting) anchorPaths() (err error) {
	anchor := func(path string) string {
		if path == "" || filepath.IsAbs(path) || store.IsRemote(path) || strings.HasPrefix(path, "file:") {
			return path
		}
		cwd, cwdErr := syscall.Getwd() // not $PWD, from which .. may lead elsewhere
		if cwdErr != nil {
			err = fmt.Errorf("cannot find %s, since the working directory is gone: %w", path, cwdErr)
		}
		return filepath.Join(cwd, path)
	}
	r := &m.Read
	for _, path := range []*string{&m.dir, &m.logFile, &m.Staging, &r.KeyFile, &r.CacheDir} {
		*path = anchor(*path)
	}
	for _, paths := range [][]string{m.sources, r.AllowExternal} {
		for i := range paths {
			paths[i] = anchor(paths[i])
		}
	}
	for i, mapping := range r.MapExternal {
		if from, to, ok := strings.Cut(mapping, "="); ok {
			r.MapExternal[i] = from + "=" + anchor(to)
		}
	}
	if path := os.Getenv("PARQUETFS_TOKEN_FILE"); path != "" {
		_ = os.Setenv("PARQUETFS_TOKEN_FILE", anchor(path))
	}
	if strings.Contains(r.UnwrapCommand, "/") {
		r.UnwrapCommand = anchor(r.UnwrapCommand)
	}
	return err
}

package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const mib = 1 << 20

// bench is the work directory and the programs under test.
type bench struct {
	work    string
	program string // parquetfs, once given or built
	verbose bool

	images   string // the folder of the images that program made, once known
	buildErr error
	making   time.Duration // spent on inputs so far
}

// input returns the path of something to measure with, making it if need be.
type input func() (string, error)

func (b *bench) trace(format string, args ...any) {
	if b.verbose {
		log.Printf(format, args...)
	}
}

// lock keeps two runs from sharing the work directory.
func (b *bench) lock() (unlock func(), err error) {
	if err := os.MkdirAll(b.work, 0o755); err != nil {
		return nil, err
	}
	dir, err := os.Open(b.work)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("another run is using %s: %w", b.work, err), dir.Close())
	}
	return func() { _ = dir.Close() }, nil
}

// scratch returns a path in the folder that each measurement gets afresh.
func (b *bench) scratch(name string) string { return filepath.Join(b.work, "scratch", name) }

func (b *bench) inScratch(m measure) (float64, error) {
	if err := b.emptyScratch(); err != nil {
		return 0, err
	}
	value, err := m()
	return value, errors.Join(err, b.emptyScratch())
}

func (b *bench) emptyScratch() error {
	if b.isMounted() { // by a run that was killed, or a test that failed
		if err := b.run("fusermount3", "-uz", b.mountPoint()); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(b.scratch("")); err != nil {
		return err
	}
	return os.MkdirAll(b.mountPoint(), 0o755)
}

// kept returns a path in the work directory, having create make it if no earlier
// run did.
func (b *bench) kept(name string, create func(path string) error) (string, error) {
	path := filepath.Join(b.work, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	log.Print("making ", name)
	start, before := time.Now(), b.making
	defer func() { b.making = before + time.Since(start) }() // an input may make others
	draft := filepath.Join(filepath.Dir(path), "draft-"+filepath.Base(path))
	if err := errors.Join(os.RemoveAll(draft), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return "", err
	}
	if err := create(draft); err != nil {
		return "", err
	}
	return path, os.Rename(draft, path)
}

// parquetfs returns the program under test. Images made by any other build of it
// are thrown away.
func (b *bench) parquetfs() (string, error) {
	if b.images == "" && b.buildErr == nil {
		b.buildErr = b.build()
	}
	return b.program, b.buildErr
}

func (b *bench) build() error {
	if b.program == "" {
		b.program = filepath.Join(b.work, "bin", "parquetfs")
		if err := b.run("go", "build", "-buildvcs=false", "-o", b.program, "github.com/parquetfs/parquetfs/cmd/parquetfs"); err != nil {
			return err
		}
	}
	sum := sha256.New()
	if err := copyFile(sum, b.program); err != nil {
		return err
	}
	b.images = filepath.Join("packed", fmt.Sprintf("%.8x", sum.Sum(nil)))
	if _, err := os.Stat(filepath.Join(b.work, b.images)); err != nil {
		return os.RemoveAll(filepath.Join(b.work, "packed"))
	}
	return nil
}

// command prepares a program, and a buffer that gathers its messages.
func (b *bench) command(program string, args ...string) (*exec.Cmd, *bytes.Buffer) {
	cmd, messages := exec.Command(program, args...), new(bytes.Buffer)
	cmd.Stderr = messages
	if program != "go" { // whose build cache must stay where it is
		cmd.Env = append(os.Environ(), "XDG_CACHE_HOME="+b.scratch("cache"), "PARQUETFS_KEYS=")
	}
	b.trace("+ %v", cmd)
	return cmd, messages
}

func explain(cmd *exec.Cmd, messages *bytes.Buffer, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v: %w\n%s", cmd, err, messages)
}

func (b *bench) run(program string, args ...string) error {
	cmd, messages := b.command(program, args...)
	return explain(cmd, messages, cmd.Run())
}

func (b *bench) output(program string, args ...string) (string, error) {
	cmd, messages := b.command(program, args...)
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), explain(cmd, messages, err)
}

// timed returns how many milliseconds the steps take. Writes from before it are
// synced first, so that they are not paid for inside.
func timed(steps ...func() error) (float64, error) {
	unix.Sync()
	if err := touchFreeMemory(); err != nil {
		return 0, err
	}
	start := time.Now()
	for _, step := range steps {
		if err := step(); err != nil {
			return 0, err
		}
	}
	return time.Since(start).Seconds() * 1000, nil
}

// touchFreeMemory evens out a virtual machine whose host takes idle free pages
// away. Getting them back can cost more than the work that is timed, and would
// fall on whichever contender happened to follow a pause.
func touchFreeMemory() error {
	memory, err := unix.Mmap(-1, 0, 1280*mib, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only makes this quicker
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	return unix.Munmap(memory)
}

// step is run, for later.
func (b *bench) step(program string, args ...string) func() error {
	return func() error { return b.run(program, args...) }
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// warm returns the path of an input that has just been read into the page cache.
func warm(in input) (string, error) {
	path, err := in()
	if err != nil {
		return "", err
	}
	return path, copyFile(io.Discard, path)
}

// procField returns a value from a file of "name: value" lines in /proc, or "".
func procField(file, name string) string {
	text, _ := os.ReadFile("/proc/" + file)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

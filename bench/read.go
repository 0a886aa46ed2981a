package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const randomReads = 2000

func (b *bench) find(m *mount) (float64, error) { return timed(b.step("find", m.dir, "-ls")) }

// tar writes to /dev/zero, because for /dev/null it would not read the files.
func (b *bench) tar(m *mount) (float64, error) {
	return timed(b.step("tar", "-cf", "/dev/zero", "-C", m.dir, "."))
}

// randomFiles reads distinct files of w whole.
func (b *bench) randomFiles(w workload, readers int) activity {
	return func(m *mount) (float64, error) {
		paths, sizes, err := b.chooseFiles(w)
		if err != nil {
			return 0, err
		}
		return timed(func() error {
			var group errgroup.Group
			for first := range readers {
				group.Go(func() error {
					buf := make([]byte, mib)
					for i := first; i < len(paths); i += readers {
						if err := readWhole(filepath.Join(m.dir, paths[i]), sizes[i], buf); err != nil {
							return fmt.Errorf("%s: %w", paths[i], err)
						}
					}
					return nil
				})
			}
			return group.Wait()
		})
	}
}

// oneRandomFile is the mean over randomFiles, so it has its share of whatever
// the first reads of a fresh mount must find out.
func (b *bench) oneRandomFile(w workload) activity {
	return func(m *mount) (float64, error) {
		total, err := b.randomFiles(w, 1)(m)
		return total / randomReads, err
	}
}

func (b *bench) chooseFiles(w workload) (paths []string, sizes []int64, err error) {
	dir, err := b.dir(w)
	if err != nil {
		return nil, nil, err
	}
	all, err := listFiles(dir)
	if err != nil {
		return nil, nil, err
	}
	for _, i := range rand.New(seeded(7)).Perm(len(all))[:randomReads] {
		info, err := os.Stat(filepath.Join(dir, all[i]))
		if err != nil {
			return nil, nil, err
		}
		paths, sizes = append(paths, all[i]), append(sizes, info.Size())
	}
	return paths, sizes, nil
}

// Reads go by bare system calls: os.File would also try to poll each file.

func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

func open(path string) (int, error) {
	return uninterrupted(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0) })
}

func pread(fd int, buf []byte, off int64) (int, error) {
	return uninterrupted(func() (int, error) { return unix.Pread(fd, buf, off) })
}

func readWhole(path string, size int64, buf []byte) error {
	fd, err := open(path)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for off := int64(0); ; {
		n, err := pread(fd, buf, off)
		switch {
		case err != nil:
			return err
		case n == 0 && off != size:
			return fmt.Errorf("read %d bytes of %d", off, size)
		case n == 0:
			return nil
		}
		off += int64(n)
	}
}

func randomBlocks(m *mount) (float64, error) {
	return timed(func() error {
		fd, err := open(filepath.Join(m.dir, bigName))
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		const blockSize = 4096
		r, buf := rand.New(seeded(8)), make([]byte, blockSize)
		for range randomReads {
			if n, err := pread(fd, buf, r.Int64N(bigSize/blockSize)*blockSize); n != blockSize {
				return errors.Join(fmt.Errorf("read %d bytes of %d", n, blockSize), err)
			}
		}
		return nil
	})
}

// afterWalk returns a number from one of the daemon's files in /proc.
func (b *bench) afterWalk(m *mount, file, field string) (float64, error) {
	if _, err := b.find(m); err != nil {
		return 0, err
	}
	return m.figure(file, field)
}

// figure reads a number from one of the daemon's files in /proc.
func (m *mount) figure(file, field string) (value float64, err error) {
	if _, err := fmt.Sscan(procField(fmt.Sprint(m.pid, "/", file), field), &value); err != nil {
		return 0, fmt.Errorf("no %s in the daemon's %s: %w", field, file, err)
	}
	return value, nil
}

func (b *bench) walkRSS(m *mount) (float64, error) {
	kib, err := b.afterWalk(m, "status", "VmHWM")
	return kib / 1024, err
}

// readToList returns the MiB that the daemon reads, from anywhere, for a walk.
func (b *bench) readToList(m *mount) (float64, error) {
	read, err := b.afterWalk(m, "io", "rchar")
	return read / mib, err
}

// secondOf measures twice with one cache directory.
func secondOf(m measure) measure {
	return func() (float64, error) {
		if _, err := m(); err != nil {
			return 0, err
		}
		return m()
	}
}

// withTable gives act the program under test and a table in the page cache.
func (b *bench) withTable(table input, act func(program, path string) (float64, error)) measure {
	return func() (float64, error) {
		program, err := b.parquetfs()
		if err != nil {
			return 0, err
		}
		path, err := warm(table)
		if err != nil {
			return 0, err
		}
		return act(program, path)
	}
}

func (b *bench) firstCat(w workload, file string) measure {
	return b.withTable(b.packed(w), func(program, table string) (float64, error) {
		dir := b.mountPoint()
		elapsed, err := timed(b.step(program, "mount", table, dir), b.step("cat", filepath.Join(dir, file)))
		if err != nil {
			return 0, err
		}
		return elapsed, b.run(program, "unmount", dir)
	})
}

func (b *bench) extract(table input) measure {
	return b.withTable(table, func(program, table string) (float64, error) {
		return timed(b.step(program, "extract", table, b.scratch("out")))
	})
}

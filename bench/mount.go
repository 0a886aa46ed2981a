package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// mounter returns a command line that serves the mount point in the foreground.
type mounter func() ([]string, error)

// activity takes a figure from a fresh mount.
type activity func(m *mount) (float64, error)

type mount struct {
	dir     string
	pid     int
	unmount func() error // returns once the daemon has exited
}

func (b *bench) mountPoint() string { return b.scratch("mnt") }

func (b *bench) isMounted() bool {
	parent, err := filepath.EvalSymlinks(b.scratch(""))
	mounts, _ := os.ReadFile("/proc/self/mounts")
	return err == nil && strings.Contains(string(mounts), " "+strings.ReplaceAll(parent, " ", `\040`)+"/mnt ")
}

func (b *bench) mounted(start mounter, act activity) measure {
	return func() (float64, error) {
		line, err := start()
		if err != nil {
			return 0, err
		}
		m, err := b.mount(line)
		if err != nil {
			return 0, err
		}
		value, err := act(m)
		return value, errors.Join(err, m.unmount())
	}
}

func (b *bench) mount(line []string) (*mount, error) {
	cmd, messages := b.command(line[0], line[1:]...)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	var exit error
	go func() {
		exit = explain(cmd, messages, cmd.Wait())
		close(exited)
	}()
	kill := func(cause error) error {
		_ = cmd.Process.Kill()
		<-exited
		return errors.Join(cause, exit)
	}
	for deadline := time.Now().Add(time.Minute); !b.isMounted(); {
		select {
		case <-exited:
			return nil, errors.Join(fmt.Errorf("%s ended without mounting", line[0]), exit)
		case <-time.After(time.Millisecond):
			if time.Now().After(deadline) {
				return nil, kill(errors.New("not mounted after a minute"))
			}
		}
	}
	m := &mount{dir: b.mountPoint(), pid: cmd.Process.Pid}
	m.unmount = func() error {
		if b.isMounted() {
			if err := b.run("fusermount3", "-u", m.dir); err != nil {
				return kill(err)
			}
		}
		<-exited
		return exit
	}
	// This waits for the daemon to answer the kernel.
	if _, err := os.Stat(m.dir); err != nil {
		return nil, kill(err)
	}
	return m, nil
}

func (b *bench) parquetfsMount(table input, flags ...string) mounter {
	return func() ([]string, error) {
		program, err := b.parquetfs()
		if err != nil {
			return nil, err
		}
		path, err := warm(table)
		return slices.Concat([]string{program, "mount", "-f"}, flags, []string{path, b.mountPoint()}), err
	}
}

func (b *bench) encryptedMount(w workload) mounter {
	return func() ([]string, error) {
		keys, err := b.kept("keys", func(path string) error {
			return os.WriteFile(path, fmt.Appendf(nil, "bench=%x\n", noise(seeded(6), 32)), 0o600)
		})
		if err != nil {
			return nil, err
		}
		table := b.packedAs(w.name+"-gcm", w, "--keys", keys, "--footer-key", "bench", "--cipher", "gcm")
		return b.parquetfsMount(table, "--keys", keys)()
	}
}

// writableMount mounts a copy of table, or a new table if that is nil.
func (b *bench) writableMount(table input) mounter {
	return func() ([]string, error) {
		program, err := b.parquetfs()
		path := b.scratch("table.parquet")
		if err == nil && table != nil {
			var original string
			original, err = table()
			if err == nil {
				err = b.run("cp", original, path)
			}
		}
		return []string{program, "mount", "-f", "--rw", path, b.mountPoint()}, err
	}
}

func (b *bench) squashfuse(w workload) mounter {
	return func() ([]string, error) {
		image, err := warm(b.squashed(w))
		return []string{"squashfuse_ll", "-f", image, b.mountPoint()}, err
	}
}

func (b *bench) loopback() ([]string, error) {
	program, err := b.kept("bin/loopback", func(path string) error {
		return b.run("go", "build", "-o", path, "github.com/hanwen/go-fuse/v2/example/loopback")
	})
	if err != nil {
		return nil, err
	}
	backing := b.scratch("backing")
	return []string{program, "-q", b.mountPoint(), backing}, os.Mkdir(backing, 0o755)
}

// inKernelSquashfs needs root.
func (b *bench) inKernelSquashfs(w workload, act activity) measure {
	return func() (float64, error) {
		image, err := warm(b.squashed(w))
		if err == nil {
			err = b.run("mount", "-t", "squashfs", "-o", "loop,ro", image, b.mountPoint())
		}
		if err != nil {
			return 0, err
		}
		value, err := act(&mount{dir: b.mountPoint()})
		return value, errors.Join(err, b.run("umount", b.mountPoint()))
	}
}

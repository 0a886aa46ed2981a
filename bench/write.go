package main

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
)

// packLine returns the command line that packs w into out.
func (b *bench) packLine(w workload, out string, flags ...string) ([]string, error) {
	program, err := b.parquetfs()
	if err != nil {
		return nil, err
	}
	dir, err := b.dir(w)
	return slices.Concat([]string{program, "pack"}, flags, []string{dir, out}), err
}

func (b *bench) mksquashfsLine(w workload, out string) ([]string, error) {
	dir, err := b.dir(w)
	line := []string{"mksquashfs", dir, out, "-comp", "zstd", "-Xcompression-level", "3", "-noappend", "-quiet", "-no-progress"}
	if w.name == many.name {
		line = append(line, "-no-duplicates") // or it takes over ten minutes
	}
	return line, err
}

func (b *bench) runLine(line []string, err error) error {
	if err != nil {
		return err
	}
	return b.run(line[0], line[1:]...)
}

func (b *bench) packed(w workload) input { return b.packedAs(w.name, w) }

func (b *bench) packedAs(name string, w workload, flags ...string) input {
	return func() (string, error) {
		if _, err := b.parquetfs(); err != nil {
			return "", err
		}
		return b.kept(filepath.Join(b.images, name+".parquet"), func(out string) error { return b.runLine(b.packLine(w, out, flags...)) })
	}
}

func (b *bench) squashed(w workload) input {
	return func() (string, error) {
		return b.kept("peers/"+w.name+".squashfs", func(out string) error { return b.runLine(b.mksquashfsLine(w, out)) })
	}
}

func sizeOf(image input) measure {
	return func() (float64, error) {
		path, err := image()
		if err != nil {
			return 0, err
		}
		info, err := os.Stat(path)
		if err != nil {
			return 0, err
		}
		return float64(info.Size()) / mib, nil
	}
}

// writeTime times a command that writes a file, and the sync of that file.
func (b *bench) writeTime(prepare func(out string) ([]string, error)) measure {
	return func() (float64, error) {
		out := b.scratch("out.parquet")
		line, err := prepare(out)
		if err != nil {
			return 0, err
		}
		return timed(b.step(line[0], line[1:]...), b.step("sync", out))
	}
}

func (b *bench) packTime(w workload, flags ...string) measure {
	return b.writeTime(func(out string) ([]string, error) { return b.packLine(w, out, flags...) })
}

func (b *bench) mksquashfsTime(w workload) measure {
	return b.writeTime(func(out string) ([]string, error) { return b.mksquashfsLine(w, out) })
}

func (b *bench) copyAndSync(table input) measure {
	return b.writeTime(func(out string) ([]string, error) {
		path, err := warm(table)
		return []string{"cp", path, out}, err
	})
}

func (b *bench) packRSS(w workload, flags ...string) measure {
	return func() (float64, error) {
		line, err := b.packLine(w, b.scratch("out.parquet"), flags...)
		if err != nil {
			return 0, err
		}
		return b.peakRSS(line...)
	}
}

// peakRSS runs a command, and returns the MiB that it took.
func (b *bench) peakRSS(line ...string) (float64, error) {
	// A child's peak starts out as its parent's, so bring ours down first.
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		return 0, err
	}
	cmd, messages := b.command(line[0], line[1:]...)
	if err := cmd.Run(); err != nil {
		return 0, explain(cmd, messages, err)
	}
	return float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024, nil
}

// copyIn includes the unmount, after which parquetfs commits before it exits.
func (b *bench) copyIn(w workload) activity {
	return func(m *mount) (float64, error) {
		dir, err := b.dir(w)
		if err != nil {
			return 0, err
		}
		return timed(b.step("cp", "-r", dir, m.dir), m.unmount)
	}
}

func (b *bench) commitSmallFile(m *mount) (float64, error) {
	if err := writeFile(filepath.Join(m.dir, smallName), []byte("after the edit\n")); err != nil {
		return 0, err
	}
	return timed(b.step(b.program, "commit", m.dir))
}

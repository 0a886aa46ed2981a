package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

const (
	nights      = 10
	albumPhotos = 100
	manyCommits = 1000
)

var (
	album  = workload{name: "album", generate: albumOf}
	sample = workload{name: "sample", generate: mediaOf(200)}
)

// albumOf makes 100 MiB of photos.
func albumOf(_ *bench, dir, _ string) error {
	source := seeded(11)
	for i := range albumPhotos {
		if err := writeFile(filepath.Join(dir, photoName(i)), noise(source, mib)); err != nil {
			return err
		}
	}
	return nil
}

func photoName(i int) string { return fmt.Sprintf("p%03d.jpg", i) }

func (b *bench) versionTests() []test {
	night := func(name, title, unit string, figure func(backup) measure, limit float64) test {
		return test{
			name: "history/" + name, title: title, unit: unit, exact: unit == "MiB", limit: limit,
			ours: figure(b.packBackup()), rivals: []rival{{name: "restic", peer: true, measure: figure(b.resticBackup())}},
		}
	}
	old := func(name, title string, args ...string) test {
		return test{
			name: "history/" + name, title: title + " in a version 1,000 commits old", unit: "ms", ours: b.readVersion(append(args, "--snapshot", "0")),
			rivals: []rival{{name: "the newest version", maxRatio: 3, measure: b.readVersion(args)}},
		}
	}
	commit := func(name, title string, table input) test {
		return test{
			name: "history/" + name, title: "Commit of one small file with a history, " + title, unit: "ms", ours: b.commitTime(table, true),
			rivals: []rival{{name: "without a history", maxRatio: 1.3, measure: b.commitTime(table, false)}},
		}
	}
	return []test{
		night("space", "Space beyond the first night's, after ten nights of 100 MiB of photos", "MiB", b.spaceOfNights, 15),
		night("night", "A night's run, with one photo changed", "ms", b.nightTime, 0),
		night("restore", "Getting one photo of the first night back", "ms", b.restoreTime, 0),
		old("old-cat", "`cat` of one file", "cat", "TABLE", "d01/f0150.jpg"),
		old("old-extract", "`extract` of 22 MiB", "extract", "TABLE", b.scratch("out")),
		commit("commit", "PHOTOS", b.packed(photos)),
		commit("commit-1000", "22 MiB and 1,000 versions", b.oftenCommitted),
		{
			name: "repack/tree", title: "`pack --force` of TREE with ten changed files", unit: "ms", ours: b.repackTime(tree),
			rivals: []rival{{name: "the first pack", minSpeed: 2, measure: b.packTime(tree)}},
		},
	}
}

// backup is a way to keep the versions of a folder, in the scratch folder "backup".
type backup struct {
	start func() error
	save  func(dir string) error
	// restore returns a step that prints a photo of the first version.
	restore func(dir, photo string) func() error
}

func (b *bench) packBackup() backup {
	table := b.scratch("backup/album.parquet")
	return backup{
		start: func() error {
			_, err := b.parquetfs()
			return errors.Join(err, os.Mkdir(b.scratch("backup"), 0o755))
		},
		save: func(dir string) error { return b.run(b.program, "pack", "--force", "--history", dir, table) },
		restore: func(_, photo string) func() error {
			return b.step(b.program, "cat", "--snapshot", "0", table, photo)
		},
	}
}

func (b *bench) resticBackup() backup {
	restic := func(args ...string) func() error {
		return b.step("env", slices.Concat([]string{"RESTIC_PASSWORD=bench", "restic", "--quiet", "--repo", b.scratch("backup")}, args)...)
	}
	tag := "first"
	return backup{
		start: func() error {
			tag = "first"
			return restic("init")()
		},
		save: func(dir string) error {
			defer func() { tag = "later" }()
			return restic("backup", "--tag", tag, dir)()
		},
		restore: func(dir, photo string) func() error {
			return restic("dump", "--tag", "first", "latest", filepath.Join(dir, photo))
		},
	}
}

// runNights saves the album, and then again with another photo changed each time. It returns
// the space of the first night, and the time of the last.
func (b *bench) runNights(tool backup) (first, last float64, err error) {
	original, err := b.dir(album)
	if err != nil {
		return 0, 0, err
	}
	dir := b.scratch("album")
	if err := errors.Join(b.run("cp", "-a", original, dir), tool.start()); err != nil {
		return 0, 0, err
	}
	if err := tool.save(dir); err != nil {
		return 0, 0, err
	}
	first, err = spaceOf(b.scratch("backup"))
	source := seeded(12)
	for night := 1; night <= nights && err == nil; night++ {
		save := func() error { return tool.save(dir) }
		err = writeFile(filepath.Join(dir, photoName(9*night)), noise(source, mib))
		switch {
		case err != nil:
		case night < nights:
			err = save()
		default:
			last, err = timed(save)
		}
	}
	return first, last, err
}

// spaceOf returns the MiB of the files in a folder.
func spaceOf(dir string) (total float64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += float64(info.Size()) / mib
		}
		return err
	})
	return total, err
}

func (b *bench) spaceOfNights(tool backup) measure {
	return func() (float64, error) {
		first, _, err := b.runNights(tool)
		if err != nil {
			return 0, err
		}
		all, err := spaceOf(b.scratch("backup"))
		b.trace("the first night takes %.1f MiB, and all take %.1f", first, all)
		return all - first, err
	}
}

func (b *bench) nightTime(tool backup) measure {
	return func() (float64, error) {
		_, last, err := b.runNights(tool)
		return last, err
	}
}

func (b *bench) restoreTime(tool backup) measure {
	return func() (float64, error) {
		if _, _, err := b.runNights(tool); err != nil {
			return 0, err
		}
		return timed(tool.restore(b.scratch("album"), photoName(9)))
	}
}

// oftenCommitted is a table in which each of many commits has replaced a random file.
func (b *bench) oftenCommitted() (string, error) {
	if _, err := b.parquetfs(); err != nil {
		return "", err
	}
	const name = "sample.parquet"
	dir, err := b.kept(filepath.Join(b.images, "often-committed"), func(dir string) error {
		table := filepath.Join(dir, name)
		if err := errors.Join(os.Mkdir(dir, 0o755), b.runLine(b.packLine(sample, table, "--history"))); err != nil {
			return err
		}
		_, err := b.mounted(b.parquetfsMount(func() (string, error) { return table, nil }, "--rw"), b.commitOften)()
		return err
	})
	return filepath.Join(dir, name), err
}

func (b *bench) commitOften(m *mount) (float64, error) {
	paths, err := listFiles(m.dir)
	source := seeded(13)
	random := rand.New(source)
	for i := 0; i < manyCommits && err == nil; i++ {
		err = writeFile(filepath.Join(m.dir, paths[random.IntN(len(paths))]), noise(source, 20<<10+random.IntN(180<<10)))
		if err == nil {
			err = b.run(b.program, "commit", m.dir)
		}
	}
	return 0, err
}

// readVersion times a command, in which TABLE stands for the table of many commits.
func (b *bench) readVersion(args []string) measure {
	return func() (float64, error) {
		table, err := warm(b.oftenCommitted)
		if err != nil {
			return 0, err
		}
		line := slices.Clone(args)
		line[slices.Index(line, "TABLE")] = table
		return timed(b.step(b.program, line...))
	}
}

// commitTime is the median of several commits to a copy of a table.
func (b *bench) commitTime(table input, hasHistory bool) measure {
	copied := func() (string, error) {
		path, err := table()
		if err != nil {
			return "", err
		}
		to := b.scratch("copy.parquet")
		if hasHistory && b.run("cp", "-a", path+".history", to+".history") != nil {
			err = os.Mkdir(to+".history", 0o755)
		}
		return to, errors.Join(err, b.run("cp", "-a", path, to))
	}
	return b.mounted(b.parquetfsMount(copied, "--rw"), func(m *mount) (float64, error) {
		times := make([]float64, 5)
		for i := range times {
			if err := writeFile(filepath.Join(m.dir, smallName), fmt.Append(nil, "edit ", i)); err != nil {
				return 0, err
			}
			var err error
			times[i], err = timed(b.step(b.program, "commit", m.dir))
			if err != nil {
				return 0, err
			}
		}
		return median(times), nil
	})
}

func (b *bench) repackTime(w workload) measure {
	return b.writeTime(func(out string) ([]string, error) {
		if err := b.runLine(b.packLine(w, out)); err != nil {
			return nil, err
		}
		return b.packLine(withFilesEdited(w, 0), out, "--force")
	})
}

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

const (
	nights      = 10
	restores    = 5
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
	ours, restic := b.nightly(b.packBackup()), b.nightly(b.resticBackup())
	night := func(name, title, unit string, limit float64, pick func(nightlyFigures) float64) test {
		figure := func(run func() (nightlyFigures, error)) measure {
			return func() (float64, error) {
				figures, err := run()
				return pick(figures), err
			}
		}
		return test{
			name: "history/" + name, title: title, unit: unit, exact: true, limit: limit,
			ours: figure(ours), baselines: []baseline{{name: "restic", peer: true, measure: figure(restic)}},
		}
	}
	old := func(name, title string, args ...string) test {
		return test{
			name: "history/" + name, title: title + " in a version 1,000 commits old", unit: "ms", ours: b.readVersion(append(args, "--snapshot", "0")),
			baselines: []baseline{{name: "the newest version", maxRatio: 3, measure: b.readVersion(args)}},
		}
	}
	commit := func(name, title string, table input) test {
		return test{
			name: "history/" + name, title: "Commit of one small file with a history, " + title, unit: "ms", ours: b.commitTime(table, true),
			baselines: []baseline{{name: "without a history", maxRatio: 1.3, measure: b.commitTime(table, false)}},
		}
	}
	return []test{
		night("space", "Space beyond the first night's, after ten nights of 100 MiB of photos", "MiB", 15, func(f nightlyFigures) float64 { return f.space }),
		night("night", "A night's run, with one photo changed", "ms", 0, func(f nightlyFigures) float64 { return f.night }),
		night("restore", "Getting one photo of the first night back", "ms", 0, func(f nightlyFigures) float64 { return f.restore }),
		old("old-cat", "`cat` of one file", "cat", "TABLE", "d01/f0150.jpg"),
		old("old-extract", "`extract` of 22 MiB", "extract", "TABLE", b.scratch("out")),
		commit("commit", "PHOTOS", b.packed(photos)),
		commit("commit-1000", "22 MiB and 1,000 versions", b.oftenCommitted),
		{
			name: "repack/tree", title: "`pack --force` of TREE with ten changed files", unit: "ms", ours: b.repackTime(tree),
			baselines: []baseline{{name: "the first pack", minSpeed: 2, measure: b.packTime(tree)}},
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

// nightlyFigures is the space that the nights after the first take, and two median times.
type nightlyFigures struct{ space, night, restore float64 }

// nightly runs the nights once for all their figures, since restic takes a second for each.
func (b *bench) nightly(tool backup) func() (nightlyFigures, error) {
	return sync.OnceValues(func() (nightlyFigures, error) { return b.runNights(tool) })
}

// runNights saves the album, and then again with another photo changed each time.
func (b *bench) runNights(tool backup) (figures nightlyFigures, err error) {
	original, err := b.dir(album)
	if err != nil {
		return figures, err
	}
	dir := b.scratch("album")
	save := func() error { return tool.save(dir) }
	if err := errors.Join(b.run("cp", "-a", original, dir), tool.start(), save()); err != nil {
		return figures, err
	}
	first, err := spaceOf(b.scratch("backup"))
	if err != nil {
		return figures, err
	}
	source := seeded(12)
	figures.night, err = medianOf(nights, func(i int) (float64, error) {
		if err := writeFile(filepath.Join(dir, photoName(9*(i+1))), noise(source, mib)); err != nil {
			return 0, err
		}
		return timed(save)
	})
	if err != nil {
		return figures, err
	}
	all, err := spaceOf(b.scratch("backup"))
	if err != nil {
		return figures, err
	}
	figures.space = all - first
	figures.restore, err = medianOf(restores, func(int) (float64, error) { return timed(tool.restore(dir, photoName(9))) })
	return figures, err
}

func medianOf(count int, sample func(i int) (float64, error)) (float64, error) {
	var values []float64
	for i := range count {
		value, err := sample(i)
		if err != nil {
			return 0, err
		}
		values = append(values, value)
	}
	return median(values), nil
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
		return medianOf(5, func(i int) (float64, error) {
			if err := writeFile(filepath.Join(m.dir, smallName), fmt.Append(nil, "edit ", i)); err != nil {
				return 0, err
			}
			return timed(b.step(b.program, "commit", m.dir))
		})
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

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"
)

// workload is a seeded directory of files.
type workload struct {
	name string
	// base is the workload that this one is made from, if any.
	base     *workload
	generate func(b *bench, dir, base string) error
}

const (
	mediaFiles = 5000
	bigName    = "big.bin"
	bigSize    = 512 * mib
	smallName  = "note.txt"
	proseName  = "prose.txt"
	edits      = 10
)

var (
	media  = workload{name: "media", generate: mediaOf(mediaFiles)}
	photos = workload{name: "photos", generate: mediaOf(1200)}
	tree   = workload{name: "tree", generate: copyGoSource}
	big    = workload{name: "big", generate: halfCompressible}
	many   = workload{name: "many", generate: tinyFiles(500_000)}
	ten    = workload{name: "ten", generate: tinyFiles(10)}
	huge   = workload{name: "huge", generate: tinyFiles(5_000_000)}
	linked = workload{name: "linked", base: &many, generate: tenTimes}
	gib    = workload{name: "gib", base: &media, generate: twiceWithANote}
	prose  = workload{name: "prose", base: &tree, generate: joinText}
)

func (b *bench) dir(w workload) (string, error) {
	return b.kept(filepath.Join("workloads", w.name), func(dir string) (err error) {
		var base string
		if w.base != nil {
			base, err = b.dir(*w.base)
			if err != nil {
				return err
			}
		}
		return w.generate(b, dir, base)
	})
}

func writeFile(path string, content []byte) error {
	err := os.WriteFile(path, content, 0o644)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(path), 0o755) == nil {
		err = os.WriteFile(path, content, 0o644)
	}
	return err
}

// listFiles returns the relative paths of the regular files below dir, in order.
func listFiles(dir string) (paths []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}

func seeded(seed byte) *rand.ChaCha8 { return rand.NewChaCha8([32]byte{seed}) }

func noise(source *rand.ChaCha8, n int) []byte {
	b := make([]byte, n)
	_, _ = source.Read(b) // never fails
	return b
}

// mediaOf makes incompressible files of 20 to 200 KiB.
func mediaOf(count int) func(*bench, string, string) error {
	return func(_ *bench, dir, _ string) error {
		source := seeded(1)
		for i := range count {
			content := noise(source, 20<<10+rand.New(source).IntN(180<<10+1))
			if err := writeFile(filepath.Join(dir, fmt.Sprintf("d%02d/f%04d.jpg", i/100, i)), content); err != nil {
				return err
			}
		}
		return nil
	}
}

func copyGoSource(b *bench, dir, _ string) error {
	root, err := b.output("go", "env", "GOROOT")
	if err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(filepath.Join(root, "src")))
}

// halfCompressible makes one file, each 4 KiB of which is half noise, half zeros.
func halfCompressible(_ *bench, dir, _ string) error {
	content := noise(seeded(2), bigSize)
	for block := range slices.Chunk(content, 4096) {
		clear(block[2048:])
	}
	return writeFile(filepath.Join(dir, bigName), content)
}

// tinyFiles makes files of about 100 bytes, a thousand to a directory.
func tinyFiles(count int) func(*bench, string, string) error {
	return func(_ *bench, dir, _ string) error {
		source := seeded(3)
		for i := range count {
			content := fmt.Appendf(nil, "record %d: %x\n", i, noise(source, 32+i%20))
			if err := writeFile(filepath.Join(dir, fmt.Sprintf("d%04d/f%04d.txt", i/1000, i%1000)), content); err != nil {
				return err
			}
		}
		return nil
	}
}

// link copies a tree as hard links, which cost no inodes.
func (b *bench) link(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return b.run("cp", "-al", from, to)
}

func tenTimes(b *bench, dir, base string) error {
	folders, err := os.ReadDir(base)
	if err != nil {
		return err
	}
	for i := range 10 * len(folders) {
		if err := b.link(filepath.Join(base, folders[i%len(folders)].Name()), filepath.Join(dir, fmt.Sprintf("d%04d", i))); err != nil {
			return err
		}
	}
	return nil
}

func twiceWithANote(b *bench, dir, base string) error {
	return errors.Join(
		b.link(base, filepath.Join(dir, "first")),
		os.CopyFS(filepath.Join(dir, "second"), os.DirFS(base)),
		writeFile(filepath.Join(dir, smallName), []byte("before\n")),
	)
}

// joinText makes one file of 100 MiB from the text files of base.
func joinText(_ *bench, dir, base string) error {
	const size = 100 * mib
	paths, err := listFiles(base)
	if err != nil {
		return err
	}
	var text []byte
	for _, path := range paths {
		content, err := os.ReadFile(filepath.Join(base, path))
		if err != nil {
			return err
		}
		if utf8.Valid(content) && !bytes.Contains(content, []byte{0}) {
			text = append(text, content...)
		}
	}
	if len(text) < size {
		return fmt.Errorf("%s has only %d bytes of text", base, len(text))
	}
	return writeFile(filepath.Join(dir, proseName), text[:size])
}

// scattered returns a place in each tenth of n things, the last tenth first.
func scattered(n int, seed byte) (places []int) {
	r := rand.New(seeded(4 + seed))
	for i := edits - 1; i >= 0; i-- {
		places = append(places, i*(n/edits)+r.IntN(n/edits))
	}
	return places
}

const addedLine = "// This line was added by an edit.\n"

// withTextEdited inserts, deletes and overwrites a line's worth, in turn.
func withTextEdited(w workload, seed byte) workload {
	return workload{name: fmt.Sprint(w.name, "-edited", seed), base: &w, generate: func(_ *bench, dir, base string) error {
		text, err := os.ReadFile(filepath.Join(base, proseName))
		if err != nil {
			return err
		}
		for i, at := range scattered(len(text)-len(addedLine), seed) {
			switch i % 3 {
			case 0:
				text = slices.Insert(text, at, []byte(addedLine)...)
			case 1:
				text = slices.Delete(text, at, at+len(addedLine))
			default:
				copy(text[at:], addedLine)
			}
		}
		return writeFile(filepath.Join(dir, proseName), text)
	}}
}

// withFilesEdited changes, deletes and adds a file, in turn.
func withFilesEdited(w workload, seed byte) workload {
	return workload{name: fmt.Sprint(w.name, "-edited", seed), base: &w, generate: func(b *bench, dir, base string) error {
		if err := b.link(base, dir); err != nil {
			return err
		}
		paths, err := listFiles(dir)
		if err != nil {
			return err
		}
		source := seeded(50 + seed)
		for i, at := range scattered(len(paths), seed) {
			path := filepath.Join(dir, paths[at])
			content, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			switch i % 3 {
			case 0: // through a new file, since the old one is shared with base
				err = os.Remove(path)
				if err == nil {
					err = writeFile(path, slices.Insert(content, len(content)/2, []byte(addedLine)...))
				}
			case 1:
				err = os.Remove(path)
			default:
				err = writeFile(path+".new", noise(source, len(content)))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}}
}

package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	testutil.Check(t, err)
	return data
}

func write[T string | []byte](t testing.TB, path string, data T) {
	t.Helper()
	testutil.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testutil.Check(t, os.WriteFile(path, []byte(data), 0o644))
}

// noise returns incompressible bytes that depend only on seed.
func noise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, seed))).Read(data)
	return data
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("missing %q in:\n%s", want, text)
		}
	}
}

// fails expects exit status 1, and a message that holds each of wanted.
func fails(t testing.TB, r clitest.Result, wanted ...string) {
	t.Helper()
	if r.Status != exitFailed {
		t.Errorf("exit status %d, want 1:\n%s", r.Status, r.Stderr)
	}
	contains(t, r.Stderr, wanted...)
}

// eventually waits for something that another process does.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// writeSample makes a tree with one of everything that a table stores.
func writeSample(t testing.TB, dir string) {
	t.Helper()
	for name, data := range map[string][]byte{
		"notes.txt": []byte("hello\n"), "empty": nil, "zeros": make([]byte, 1<<20), "bin/tool": []byte("#!/bin/sh\n"),
		"media/a.bin": noise(1, 700<<10), "media/b.bin": noise(2, 700<<10), "media/c.bin": noise(3, 1500<<10),
		"deep/er/with space é": bytes.Repeat([]byte("text "), 5000),
	} {
		write(t, filepath.Join(dir, name), data)
	}
	testutil.Check(t, os.Mkdir(dir+"/hollow", 0o700))
	testutil.Check(t, os.Chmod(dir+"/bin/tool", 0o751))
	testutil.Check(t, os.Symlink("../notes.txt", dir+"/bin/link"))
	testutil.Check(t, os.Symlink("/no/such/place", dir+"/dangling"))
	testutil.Check(t, unix.Setxattr(dir+"/notes.txt", "user.colour", []byte("blue"), 0))
	testutil.Check(t, unix.Setxattr(dir+"/media", "user.long", noise(4, 2000), 0))
	for i, name := range slices.Sorted(maps.Keys(describe(t, dir))) {
		setTime(t, filepath.Join(dir, name), time.Unix(1_600_000_000+int64(i), 123456789))
	}
}

func setTime(t testing.TB, path string, when time.Time) {
	t.Helper()
	stamp := unix.NsecToTimespec(when.UnixNano())
	testutil.Check(t, unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{stamp, stamp}, unix.AT_SYMLINK_NOFOLLOW))
}

// describe gives, by path, all that a faithful copy of a tree keeps.
func describe(t testing.TB, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	testutil.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		testutil.Check(t, err)
		info, err := entry.Info()
		testutil.Check(t, err)
		stat := info.Sys().(*syscall.Stat_t)
		target, _ := os.Readlink(path)
		text := fmt.Sprintf("%v %d:%d %d %q %s", info.Mode(), stat.Uid, stat.Gid, info.ModTime().UnixNano(), target, xattrsOf(t, path))
		if info.Mode().IsRegular() {
			text += fmt.Sprintf(" %d %x", info.Size(), sha256.Sum256(read(t, path)))
		}
		name, err := filepath.Rel(dir, path)
		found[name] = text
		return err
	}))
	return found
}

// xattrsOf asks for each size first, as borg does.
func xattrsOf(t testing.TB, path string) (described []string) {
	t.Helper()
	fetch := func(get func([]byte) (int, error)) []byte {
		size, err := get(nil)
		testutil.Check(t, err)
		data := make([]byte, size)
		size, err = get(data)
		testutil.Check(t, err)
		return data[:size]
	}
	for name := range strings.SplitSeq(string(fetch(func(p []byte) (int, error) { return unix.Llistxattr(path, p) })), "\x00") {
		if strings.HasPrefix(name, "user.") {
			value := fetch(func(p []byte) (int, error) { return unix.Lgetxattr(path, name, p) })
			described = append(described, fmt.Sprintf("%s=%.4x", name, sha256.Sum256(value)))
		}
	}
	slices.Sort(described)
	return described
}

func expectSame(t testing.TB, got, want map[string]string) {
	t.Helper()
	names := maps.Clone(got)
	maps.Copy(names, want)
	for name := range names {
		if got[name] != want[name] {
			t.Errorf("%q:\n got %s\nwant %s", name, got[name], want[name])
		}
	}
}

// packSample returns a CLI in whose directory src is packed as t.parquet.
func packSample(t testing.TB, flags ...string) *clitest.CLI {
	t.Helper()
	cli := clitest.New(t)
	writeSample(t, cli.Path("src"))
	write(t, cli.Path("keys"), "k1=000102030405060708090a0b0c0d0e0f\n")
	cli.Must(append([]string{"pack", "src", "t.parquet"}, flags...)...)
	return cli
}

// damage flips a bit in the middle of an incompressible file of a table.
func damage(t testing.TB, table string, content []byte) {
	t.Helper()
	stored := read(t, table)
	at := bytes.Index(stored, content[len(content)/2:][:32])
	if at < 0 {
		t.Fatal("the content is not stored as it is")
	}
	stored[at] ^= 1
	write(t, table, stored)
}

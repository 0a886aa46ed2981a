package interop

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

// entry is a row of the portable format.
type entry struct {
	Path           string
	RawPath        []byte
	Mode, UID, GID uint32
	Length         int64
	Mtime          int64 // in nanoseconds
	Target         []byte
	Xattrs         map[string][]byte
	// Checksum is the stored one, and Inline the digest of the bytes that were read.
	Checksum, Inline string
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func noise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

func prose(seed, size int) []byte {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, "line %d of some text\n", random.IntN(5000))
	}
	return text[:size]
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	testutil.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testutil.Check(t, os.WriteFile(path, data, 0o644))
}

// makeTree fills dir with every kind of entry, and returns its rows.
func makeTree(t *testing.T, dir string) []entry {
	t.Helper()
	for name, data := range map[string][]byte{
		"big/frames.txt": prose(1, 900<<10), "big/streamed.txt": prose(2, 2<<20+1), "big/noise.bin": noise(3, 400<<10),
		"big/zeros": make([]byte, 1<<20), "empty": nil, "caf\xe9/\xff\xfe.txt": []byte("Latin-1"),
		"caf%E9/twin": []byte("escaped alike"), "猫 and\nnewline": []byte("cat"), "-first": []byte("sorts before the root"),
	} {
		write(t, filepath.Join(dir, name), data)
	}
	for i := range 300 {
		write(t, filepath.Join(dir, fmt.Sprintf("small/%d/%03d.txt", i%3, i)), prose(i, i*i%4000))
	}
	// Enough rows without bytes to make pages of nothing else.
	for i := range 90 {
		testutil.Check(t, os.MkdirAll(filepath.Join(dir, fmt.Sprint("void/", i)), 0o700))
		write(t, filepath.Join(dir, fmt.Sprint("zero/", i)), nil)
	}
	testutil.Check(t, os.Symlink("big/frames.txt", filepath.Join(dir, "link")))
	testutil.Check(t, os.Symlink("no\xffwhere", filepath.Join(dir, "dangling")))
	testutil.Check(t, os.Chmod(filepath.Join(dir, "empty"), 0o751|fs.ModeSetuid))
	testutil.Check(t, os.Chtimes(filepath.Join(dir, "empty"), time.Time{}, time.Unix(-86400, 123456789)))
	for _, name := range []string{"big", "empty", "small/1/100.txt"} {
		for key, value := range map[string][]byte{"user.empty": {}, "user.bytes": noise(4, 300), "user.猫": []byte(name)} {
			testutil.Check(t, unix.Setxattr(filepath.Join(dir, name), key, value, 0))
		}
	}
	return rowsOf(t, dir)
}

// rowsOf returns the rows that a directory should have, in their order.
func rowsOf(t *testing.T, dir string) (rows []entry) {
	t.Helper()
	testutil.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name, stat := testutil.Must(filepath.Rel(dir, path)), info.Sys().(*syscall.Stat_t)
		e := entry{Path: escape(name), Mode: stat.Mode, UID: stat.Uid, GID: stat.Gid, Mtime: info.ModTime().UnixNano(), Xattrs: xattrsOf(t, path)}
		if e.Path != name {
			e.RawPath = []byte(name)
		}
		switch info.Mode().Type() {
		case 0:
			e.Length, e.Inline = info.Size(), digest(testutil.Must(os.ReadFile(path)))
			e.Checksum = "SHA-256:" + e.Inline
		case fs.ModeSymlink:
			e.Length, e.Target = info.Size(), []byte(testutil.Must(os.Readlink(path)))
		}
		rows = append(rows, e)
		return nil
	}))
	return sorted(rows)
}

func sorted(rows []entry) []entry {
	slices.SortFunc(rows, func(a, b entry) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), bytes.Compare(a.RawPath, b.RawPath))
	})
	return rows
}

func escape(name string) (escaped string) {
	for name != "" {
		_, size := utf8.DecodeRuneInString(name)
		if utf8.ValidString(name[:size]) {
			escaped += name[:size]
		} else {
			escaped += fmt.Sprintf("%%%02X", name[0])
		}
		name = name[size:]
	}
	return escaped
}

func xattrsOf(t *testing.T, path string) (xattrs map[string][]byte) {
	buffer := make([]byte, 4096)
	size, err := unix.Llistxattr(path, buffer)
	if errors.Is(err, unix.ENOTSUP) || err == nil && size == 0 {
		return nil
	}
	testutil.Check(t, err)
	xattrs = map[string][]byte{}
	for name := range strings.SplitSeq(string(buffer[:size-1]), "\x00") {
		xattrs[name] = bytes.Clone(buffer[:testutil.Must(unix.Lgetxattr(path, name, buffer))])
	}
	return xattrs
}

func compareRows(t *testing.T, label string, got contents, want []entry) {
	t.Helper()
	if got.Error != "" || len(got.Entries) != len(want) {
		t.Errorf("%s: %d rows, want %d; %.600s", label, len(got.Entries), len(want), got.Error)
		return
	}
	for i, e := range got.Entries {
		if !reflect.DeepEqual(e, want[i]) {
			t.Errorf("%s: row %d:\n got %+v\nwant %+v", label, i, e, want[i])
			return
		}
	}
}

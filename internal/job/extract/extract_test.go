package extract_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/job/extract"
	"github.com/parquetfs/parquetfs/internal/testutil"
	. "github.com/parquetfs/parquetfs/internal/testutil/memtree" //nolint:staticcheck // trees read best bare
	"github.com/parquetfs/parquetfs/internal/view"
)

// run returns the problems and notices, a line each.
func run(t *testing.T, target string, tree *Tree, o extract.Options) string {
	t.Helper()
	var mu sync.Mutex
	var said strings.Builder
	o.Notify = func(message string) {
		mu.Lock()
		defer mu.Unlock()
		said.WriteString(message + "\n")
	}
	o.Problem = func(err error) { o.Notify(err.Error()) }
	o.Progress = func(int64) {}
	testutil.Check(t, extract.Into(t.Context(), target, tree, o))
	return said.String()
}

// snapshot describes everything below dir, by path.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	testutil.Check(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		info, err := d.Info()
		testutil.Check(t, err)
		data, _ := os.Readlink(path)
		if d.Type().IsRegular() {
			content, err := os.ReadFile(path)
			testutil.Check(t, err)
			data = string(content)
		}
		found[path[len(dir)+1:]] = strings.TrimSpace(info.Mode().String() + " " + data)
		return nil
	}))
	return found
}

func expect(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if got := snapshot(t, dir); !maps.Equal(got, want) {
		t.Errorf("got  %.80q\nwant %.80q", got, want)
	}
}

func TestRestoresAttributesButNoPrivileges(t *testing.T) {
	defer unix.Umask(unix.Umask(0o027))
	then := time.Unix(1_600_000_000, 123456789)
	tool := &Node{Name: "tool", Mode: unix.S_IFREG | 0o6555, Data: "x", Mtime: then,
		Xattrs: []view.Xattr{{Name: "user.a", Value: []byte("1")}, {Name: "trusted.b", Value: []byte("2")}}}
	link := &Node{Name: "link", Mode: unix.S_IFLNK | 0o777, Data: "tool", Mtime: then}
	out := t.TempDir()
	t.Cleanup(func() { _ = os.Chmod(out+"/bin", 0o755) })
	tree := New(
		&Node{Name: "bin", Mode: unix.S_IFDIR | 0o555, Mtime: then, Children: []*Node{tool, link}},
		&Node{Name: "plain", Mode: unix.S_IFDIR | 0o555, Assumed: true, Children: []*Node{{Name: "empty", Mode: unix.S_IFREG | 0o444, Assumed: true}}},
	)
	for _, force := range []bool{false, true} {
		said := run(t, out, tree, extract.Options{Force: force})
		if strings.Count(said, "\n") != 2 || !strings.Contains(said, "setuid") || !strings.Contains(said, "outside user.*") {
			t.Errorf("said %q", said)
		}
		expect(t, out, map[string]string{
			"bin": "dr-xr-xr-x", "bin/tool": "-r-xr-xr-x x", "bin/link": "Lrwxrwxrwx tool",
			"plain": "drwxr-x---", "plain/empty": "-rw-r-----",
		})
		for _, name := range []string{"bin", "bin/tool", "bin/link"} {
			if info, _ := os.Lstat(filepath.Join(out, name)); !info.ModTime().Equal(then) {
				t.Errorf("%s has time %v", name, info.ModTime())
			}
		}
		names := make([]byte, 256)
		n, err := unix.Listxattr(out+"/bin/tool", names)
		testutil.Check(t, err)
		if got := string(names[:n]); !strings.Contains(got, "user.a") || strings.Contains(got, "trusted.b") {
			t.Errorf("xattrs %q", got)
		}
	}
}

func TestGoesOnPastFaultsAndLeavesNoPartialFile(t *testing.T) {
	bad, short := File("bad", strings.Repeat("x", 2<<20)), Dir("short", File("listed", "1"))
	bad.Fault, short.Fault = errors.New("row 3 is damaged"), errors.New("a shard is damaged")
	out := t.TempDir()
	said := run(t, out, New(bad, short, File("good", "2")), extract.Options{})
	if !strings.Contains(said, "/bad: row 3 is damaged") || !strings.Contains(said, "/short: a shard is damaged") {
		t.Errorf("said %q", said)
	}
	expect(t, out, map[string]string{"good": "-rw-r--r-- 2", "short": "drwxr-xr-x", "short/listed": "-rw-r--r-- 1"})
}

func TestCancellingLeavesNoPartialFile(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	out := t.TempDir()
	err := extract.Into(ctx, out, New(File("big", strings.Repeat("x", 2<<20))), extract.Options{Progress: func(int64) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expect(t, out, nil)
}

func TestOverwritesOnlyWhenForced(t *testing.T) {
	out := t.TempDir()
	run(t, out, New(File("a", "old"), File("d", "old"), Dir("keep")), extract.Options{})
	tree := New(File("a", "new"), File("b", "new"), Dir("d"), File("keep", "new"))
	if said := run(t, out, tree, extract.Options{}); strings.Count(said, "pass option Force") != 3 {
		t.Errorf("said %q", said)
	}
	expect(t, out, map[string]string{"a": "-rw-r--r-- old", "b": "-rw-r--r-- new", "d": "-rw-r--r-- old", "keep": "drwxr-xr-x"})
	if said := run(t, out, tree, extract.Options{Force: true}); !strings.Contains(said, "keep: a directory is in the way") {
		t.Errorf("said %q", said)
	}
	expect(t, out, map[string]string{"a": "-rw-r--r-- new", "b": "-rw-r--r-- new", "d": "drwxr-xr-x", "keep": "drwxr-xr-x"})
}

func TestPathsMayOverlapOrBeMissing(t *testing.T) {
	tree := New(Dir("a", File("1", ""), File("2", "")), Dir("b", File("1", ""), File("2", "")), File("c", ""))
	out := t.TempDir()
	said := run(t, out, tree, extract.Options{Paths: []string{"a/1", "./a/", "a/2", "/b/2", "nope"}})
	if strings.Count(said, "\n") != 1 || !strings.HasPrefix(said, "nope: no such file") {
		t.Errorf("said %q", said)
	}
	const dir, file = "drwxr-xr-x", "-rw-r--r--"
	expect(t, out, map[string]string{"a": dir, "a/1": file, "a/2": file, "b": dir, "b/2": file})
}

// Trees reuse a few names for links, files and directories, in one run and over
// several, so that links left earlier lie in the way of later entries.
func TestNothingIsWrittenOutsideTheTarget(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	base := t.TempDir()
	outside := filepath.Join(base, "outside")
	run(t, outside, New(File("a", "safe"), Dir("b")), extract.Options{})
	var grow func(depth int) []*Node
	grow = func(depth int) (nodes []*Node) {
		for range random.IntN(5) {
			name := pick("a", "a", "b", "b", "..", ".", "", "../outside", "a/b", outside, "nul\x00")
			switch kind := random.IntN(3); {
			case kind == 0:
				nodes = append(nodes, Link(name, pick(outside, outside+"/a", outside+"/new", "../outside", "..", "b")))
			case kind == 1 && depth > 0:
				nodes = append(nodes, Dir(name, grow(depth-1)...))
			default:
				nodes = append(nodes, File(name, "stray"))
			}
		}
		return nodes
	}
	for round := range 150 {
		target := filepath.Join(base, fmt.Sprint("target", round))
		for range 3 {
			run(t, target, New(grow(2)...), extract.Options{Force: random.IntN(2) == 0})
		}
		testutil.Check(t, os.RemoveAll(target))
		expect(t, base, map[string]string{"outside": "drwxr-xr-x", "outside/a": "-rw-r--r-- safe", "outside/b": "drwxr-xr-x"})
	}
}

package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// recipe is one tool's section of docs/guides/backups.md.
type recipe struct {
	*clitest.CLI
	t               *testing.T
	tool            string
	backUp, restore string
}

func eachRecipe(t *testing.T, prepare func(*testing.T) *clitest.CLI, test func(*testing.T, recipe)) {
	t.Parallel()
	for _, tool := range []string{"restic", "borg", "rsync", "tar"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			test(t, setUpRecipe(t, prepare(t), tool))
		})
	}
}

// setUpRecipe takes a recipe's first step, which makes the place for the backups.
func setUpRecipe(t *testing.T, cli *clitest.CLI, tool string) recipe {
	testutil.Need(t, tool)
	docs := string(read(t, testutil.Testdata("..", "docs", "guides", "backups.md")))
	_, section, _ := strings.Cut(docs, "\n### "+tool+"\n")
	steps := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, 3)
	cli.Env = append(cli.Env, "RESTIC_PASSWORD=test", "BORG_PASSPHRASE=test", "BORG_HOST_ID=test", "BORG_SELFTEST=disabled")
	if tool == "restic" {
		setUpRestic(t, cli, steps[0][1])
	} else {
		cli.Shell(steps[0][1])
	}
	return recipe{cli, t, tool, steps[1][1], steps[2][1]}
}

// emptyResticRepo is what restic init wrote when it was first needed. Later tests get a
// copy, because init spends seconds on timing its key derivation.
var emptyResticRepo struct {
	sync.Mutex
	files map[string]string
}

func setUpRestic(t *testing.T, cli *clitest.CLI, script string) {
	emptyResticRepo.Lock()
	defer emptyResticRepo.Unlock()
	if emptyResticRepo.files == nil {
		cli.Shell(script)
		emptyResticRepo.files = contentsBelow(t, cli.Path("restic-repo"))
		return
	}
	for name, data := range emptyResticRepo.files {
		write(t, cli.Path("restic-repo", name), data)
	}
}

// backUpMount mounts afresh, and returns the files that the tool read.
func (r recipe) backUpMount(args ...string) []string {
	r.t.Helper()
	mount := r.MountAt("mnt", args...)
	defer mount.Unmount()
	reads := watchReads(r.t, mount.Dir)
	r.Shell(r.backUp)
	return reads()
}

// expectReads leaves out tar, which is not incremental.
func (r recipe) expectReads(got []string, want ...string) {
	r.t.Helper()
	if r.tool != "tar" && !slices.Equal(got, want) {
		r.t.Errorf("%s read %q, want %q", r.tool, got, want)
	}
}

func (r recipe) restored() map[string]string {
	r.t.Helper()
	r.Shell(r.restore)
	defer r.Shell("chmod -R u+w . 2>/dev/null || true; rm -r restored")
	return describe(r.t, r.Path("restored", "mnt"))
}

// watchReads has the kernel note which files below dir are read.
func watchReads(t *testing.T, dir string) (stop func() []string) {
	t.Helper()
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	testutil.Check(t, err)
	watched := map[int32]string{}
	testutil.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			var watch int
			watch, err = unix.InotifyAddWatch(fd, filepath.Join(dir, name), unix.IN_ACCESS)
			watched[int32(watch)] = name
		}
		return err
	}))
	return func() (names []string) {
		defer unix.Close(fd)
		buffer := make([]byte, 4<<20)
		n, err := unix.Read(fd, buffer)
		if errors.Is(err, unix.EAGAIN) {
			return nil
		}
		testutil.Check(t, err)
		for events := bytes.NewBuffer(buffer[:n]); events.Len() > 0; {
			var event unix.InotifyEvent
			testutil.Check(t, binary.Read(events, binary.NativeEndian, &event))
			name := string(bytes.TrimRight(events.Next(int(event.Len)), "\x00"))
			if event.Mask&unix.IN_ISDIR == 0 {
				names = append(names, filepath.Join(watched[event.Wd], name))
			}
		}
		slices.Sort(names)
		return slices.Compact(names)
	}
}

func TestBackupsOfAPackedTree(t *testing.T) {
	eachRecipe(t, func(t *testing.T) *clitest.CLI { return packSample(t) }, func(t *testing.T, r recipe) {
		if first := r.backUpMount("t.parquet"); !slices.Contains(first, "media/a.bin") {
			t.Fatalf("the first backup read only %q", first)
		}
		expectSame(t, r.restored(), describe(t, r.Path("src")))
		r.expectReads(r.backUpMount("t.parquet"))

		// New content under the old size and time.
		info, err := os.Stat(r.Path("src", "notes.txt"))
		testutil.Check(t, err)
		write(t, r.Path("src", "notes.txt"), "HELLO\n")
		setTime(t, r.Path("src", "notes.txt"), info.ModTime())
		r.Must("pack", "--force", "src", "t.parquet")
		if r.tool == "rsync" {
			r.backUp = strings.Replace(r.backUp, "rsync", "rsync --checksum", 1)
			r.backUpMount("t.parquet")
			r.backUp = strings.Replace(r.backUp, " --checksum", "", 1)
		} else {
			r.expectReads(r.backUpMount("t.parquet"), "notes.txt")
		}

		mount := r.MountAt("mnt", "--rw", "t.parquet")
		write(t, mount.Path("media", "b.bin"), "edited")
		edited := describe(t, mount.Dir)
		mount.Unmount()
		r.expectReads(r.backUpMount("t.parquet"), "media/b.bin")
		expectSame(t, r.restored(), edited)
	})
}

func TestBackupsOfAnEncryptedTreeWithSelfReferences(t *testing.T) {
	eachRecipe(t, func(t *testing.T) *clitest.CLI {
		return packSample(t, "--format=file", "--self-ref-threshold=4K", "--keys=keys", "--footer-key=k1")
	}, func(t *testing.T, r recipe) {
		r.backUpMount("--keys=keys", "t.parquet")
		r.expectReads(r.backUpMount("--keys=keys", "t.parquet"))
		expectSame(t, r.restored(), describe(t, r.Path("src")))
	})
}

func TestBackupsOfAHuggingFaceFolder(t *testing.T) {
	eachRecipe(t, func(t *testing.T) *clitest.CLI { return clitest.New(t) }, func(t *testing.T, r recipe) {
		folder := testutil.Testdata("tables", "hf_repo_3_shards")
		if first := r.backUpMount(folder); len(first) != 12 {
			t.Errorf("the first backup read %q", first)
		}
		r.expectReads(r.backUpMount(folder))
		restored := r.restored()
		expectSame(t, restored, describe(t, r.MountAt("mnt", folder).Dir))
	})
}

func TestBackupsNameADamagedFileAndSaveTheRest(t *testing.T) {
	eachRecipe(t, func(t *testing.T) *clitest.CLI { return packSample(t) }, func(t *testing.T, r recipe) {
		const damaged = "media/b.bin"
		damage(t, r.Path("t.parquet"), read(t, r.Path("src", damaged)))
		mount := r.MountAt("mnt", "t.parquet")
		result := r.Finish(r.Program("bash", "-ec", r.backUp))
		mount.Unmount()
		if want := map[string][]int{"restic": {3}, "borg": {1}, "rsync": {23}, "tar": {1, 2}}[r.tool]; !slices.Contains(want, result.Status) {
			t.Errorf("exit status %d, want %d", result.Status, want)
		}
		contains(t, result.Stderr, damaged)
		contains(t, mount.Log(), "t.parquet", "row ")

		got, want := r.restored(), describe(t, r.Path("src"))
		delete(want, damaged)
		if r.tool == "tar" { // which pads the file with zeros
			delete(got, damaged)
		}
		expectSame(t, got, want)
	})
}

// Package edittest makes random edits and applies them to a real directory, so
// that tests can hold an overlay or a mount to what the kernel's own filesystems
// do.
package edittest

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Kind is a kind of edit.
type Kind string

// The edits. Hold keeps a file open in a slot, whatever becomes of its name.
const (
	Create      Kind = "create"
	Mkdir       Kind = "mkdir"
	Symlink     Kind = "symlink"
	Write       Kind = "write"
	Truncate    Kind = "truncate"
	Unlink      Kind = "unlink"
	Rmdir       Kind = "rmdir"
	Rename      Kind = "rename"
	Chmod       Kind = "chmod"
	Touch       Kind = "touch"
	SetXattr    Kind = "setxattr"
	RemoveXattr Kind = "removexattr"
	Hold        Kind = "hold"
	WriteHeld   Kind = "write held"
	Link        Kind = "link"
	Punch       Kind = "punch" // as many bytes as Data has
)

// Op is one edit. It may well fail.
type Op struct {
	Kind  Kind
	Path  string
	Name  string // the new name of a rename or a hard link, a symbolic link's target or an attribute's name
	Mode  uint32
	Flags uint // of renameat2
	Slot  int
	Off   int64
	Data  []byte
	Time  time.Time
}

func (op Op) String() string {
	return fmt.Sprintf("%s %q %q mode %o flags %d slot %d at %d, %d bytes",
		op.Kind, op.Path, op.Name, op.Mode, op.Flags, op.Slot, op.Off, len(op.Data))
}

// Next makes an edit that mostly suits a tree, or its outline.
func Next(r *rand.Rand, tree Tree) Op {
	pick := func(prefix string) string {
		var paths []string
		for _, p := range slices.Sorted(maps.Keys(tree)) {
			if p != "." && !isHeld(p) && strings.HasPrefix(tree[p], prefix) {
				paths = append(paths, p)
			}
		}
		if len(paths) == 0 {
			return "missing"
		}
		return paths[r.IntN(len(paths))]
	}
	fresh := func() string {
		name := []string{"a", "a.b", "b", "c d", "é", "\xff", "z"}[r.IntN(7)]
		if r.IntN(3) == 0 {
			return name
		}
		return path.Join(strings.TrimPrefix(pick("4"), "missing"), name)
	}
	size := func() int { return r.IntN([]int{10, 5000, 100_000}[r.IntN(3)]) }
	kinds := []Kind{
		Create, Create, Create, Mkdir, Mkdir, Symlink, Write, Write, Write, Write, Write, Truncate, Truncate, Unlink, Rmdir,
		Rename, Rename, Rename, Rename, Chmod, Touch, SetXattr, RemoveXattr, Hold, WriteHeld, Link, Link, Link, Unlink, Punch,
	}
	op := Op{
		Kind: kinds[r.IntN(len(kinds))], Path: pick(""), Name: fmt.Sprint("user.", r.IntN(2)), Mode: 0o700 | r.Uint32N(0o100),
		Slot: r.IntN(3), Off: int64(size()), Data: make([]byte, 1+size()), Time: time.Unix(r.Int64N(recent), r.Int64N(1e9)),
	}
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], r.Uint64())
	// Written to empty files, these make duplicates.
	isStock := op.Kind == Write && r.IntN(2) == 0
	if isStock {
		seed = [32]byte{byte(r.IntN(2))}
		op.Off, op.Data = 0, make([]byte, 700+2000*int(seed[0]))
	}
	_, _ = rand.NewChaCha8(seed).Read(op.Data)
	switch op.Kind {
	case Create, Mkdir, Symlink:
		op.Path = fresh()
	case Write, Truncate, Hold, Punch:
		op.Path = pick("10")
		for tries := 0; isStock && tries < 5 && !strings.Contains(tree[op.Path], " 0 bytes "); tries++ {
			op.Path = pick("10")
		}
	case Link:
		op.Path, op.Name = pick("1"), fresh()
	case Rmdir:
		op.Path = pick("4")
	case SetXattr:
		op.Data = op.Data[:len(op.Data)%50]
	case Rename:
		op.Flags = []uint{0, 0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE}[r.IntN(5)]
		op.Name = fresh()
		if r.IntN(3) == 0 {
			op.Name = pick("")
		}
	}
	return op
}

// recent is later than any time that an Op sets, and earlier than the present.
const recent = 1_500_000_000

// Tree describes each entry by its path, and each held file by Held.
type Tree map[string]string

// Held is the key in a Tree of the file in a slot.
func Held(slot int) string { return fmt.Sprint("/", slot) }

func isHeld(key string) bool { return key[0] == '/' }

// Diff lists the entries that differ.
func (t Tree) Diff(want Tree) string {
	all := maps.Clone(t)
	maps.Copy(all, want)
	var diff strings.Builder
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if t[key] != want[key] {
			fmt.Fprintf(&diff, "%q:\n   got %s\n  want %s\n", key, t[key], want[key])
		}
	}
	return diff.String()
}

// Describe is a Tree's value for an entry. content is a file's bytes or a link's
// target.
func Describe(mode uint32, mtime time.Time, content []byte, xattrs map[string]string) string {
	when := "recent"
	if mtime.Unix() < recent {
		when = fmt.Sprint(mtime.UnixNano())
	}
	sum := sha256.Sum256(content)
	return fmt.Sprintf("%o %s %d bytes %x %q", mode, when, len(content), sum[:6], xattrs)
}

// Dir is a real directory, or a mount.
type Dir struct {
	Root string
	held map[int]*os.File
}

// Release closes the held files.
func (d *Dir) Release() {
	for _, f := range d.held {
		_ = f.Close()
	}
	d.held = nil
}

// Apply makes an edit.
func (d *Dir) Apply(op Op) error {
	p := filepath.Join(d.Root, op.Path)
	withFile := func(flags int, use func(*os.File) error) error {
		f, err := os.OpenFile(p, flags|unix.O_NOFOLLOW, 0o600)
		if err != nil {
			return err
		}
		defer f.Close()
		return use(f)
	}
	write := func(f *os.File) error {
		_, err := f.WriteAt(op.Data, op.Off)
		return err
	}
	switch op.Kind {
	case Create:
		return withFile(os.O_CREATE|os.O_EXCL, func(*os.File) error { return nil })
	case Mkdir:
		return unix.Mkdir(p, 0o700)
	case Symlink:
		return unix.Symlink(op.Name, p)
	case Write:
		return withFile(os.O_WRONLY, write)
	case Truncate:
		return withFile(os.O_WRONLY, func(f *os.File) error { return f.Truncate(op.Off) })
	case Punch:
		return withFile(os.O_WRONLY, func(f *os.File) error {
			// Filesystems differ on whether a hole beyond the end is a change.
			if info, err := f.Stat(); err != nil || op.Off >= info.Size() {
				return err
			}
			return unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, op.Off, int64(len(op.Data)))
		})
	case Link:
		return unix.Link(p, filepath.Join(d.Root, op.Name))
	case Unlink:
		return unix.Unlink(p)
	case Rmdir:
		return unix.Rmdir(p)
	case Rename:
		return unix.Renameat2(unix.AT_FDCWD, p, unix.AT_FDCWD, filepath.Join(d.Root, op.Name), op.Flags)
	case Chmod:
		return withFile(os.O_RDONLY, func(f *os.File) error { return f.Chmod(os.FileMode(op.Mode)) })
	case Touch:
		t := unix.NsecToTimespec(op.Time.UnixNano())
		return unix.UtimesNanoAt(unix.AT_FDCWD, p, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
	case SetXattr:
		return unix.Lsetxattr(p, op.Name, op.Data, 0)
	case RemoveXattr:
		return unix.Lremovexattr(p, op.Name)
	case Hold:
		f, err := os.OpenFile(p, os.O_RDWR|unix.O_NOFOLLOW, 0)
		if err != nil {
			return err
		}
		if d.held == nil {
			d.held = map[int]*os.File{}
		}
		_ = d.held[op.Slot].Close()
		d.held[op.Slot] = f
		return nil
	}
	if d.held[op.Slot] == nil {
		return unix.EBADF
	}
	return write(d.held[op.Slot])
}

// Tree describes the directory as it is now.
func (d *Dir) Tree() (Tree, error) {
	tree := Tree{}
	for slot, f := range d.held {
		content, err := io.ReadAll(io.NewSectionReader(f, 0, math.MaxInt64))
		if err != nil {
			return nil, err
		}
		tree[Held(slot)] = Describe(0, time.Now(), content, nil)
	}
	inodes := Inodes{}
	err := filepath.WalkDir(d.Root, func(p string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(d.Root, p)
		var st unix.Stat_t
		tree[name], err = describe(p, &st)
		if st.Mode&unix.S_IFMT != unix.S_IFDIR {
			inodes.Add(name, st.Ino, uint32(st.Nlink))
		}
		return err
	})
	inodes.Describe(tree)
	return tree, err
}

// Outline is a Tree with only the entries' modes and sizes. That is all that Next
// needs, and no file is read for it.
func (d *Dir) Outline() (Tree, error) {
	tree := Tree{}
	err := filepath.WalkDir(d.Root, func(p string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(d.Root, p)
		var st unix.Stat_t
		err = unix.Lstat(p, &st)
		tree[name] = fmt.Sprintf("%o %d bytes long", st.Mode, st.Size)
		return err
	})
	return tree, err
}

// Inodes gathers the names of each file and symbolic link, and their link counts.
type Inodes map[uint64]map[string]uint32

// Add notes one name.
func (inodes Inodes) Add(name string, ino uint64, links uint32) {
	if inodes[ino] == nil {
		inodes[ino] = map[string]uint32{}
	}
	inodes[ino][name] = links
}

// Describe adds to each hard link in a tree its count, and the first of its names.
func (inodes Inodes) Describe(tree Tree) {
	for _, names := range inodes {
		for name, links := range names {
			if links != 1 || len(names) != 1 {
				tree[name] += fmt.Sprintf(", %d links with %q", links, slices.Min(slices.Collect(maps.Keys(names))))
			}
		}
	}
}

func describe(p string, st *unix.Stat_t) (string, error) {
	var content []byte
	err := unix.Lstat(p, st)
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		content, err = os.ReadFile(p)
	case unix.S_IFLNK:
		var target string
		target, err = os.Readlink(p)
		content = []byte(target)
	}
	if err != nil {
		return "", err
	}
	buffer := make([]byte, 4096)
	n, err := unix.Llistxattr(p, buffer)
	if err != nil {
		return "", err
	}
	xattrs := map[string]string{}
	for name := range strings.SplitSeq(string(buffer[:n]), "\x00") {
		if strings.HasPrefix(name, "user.") {
			n, err = unix.Lgetxattr(p, name, buffer)
			if err != nil {
				return "", err
			}
			xattrs[name] = string(buffer[:n])
		}
	}
	return Describe(st.Mode, time.Unix(st.Mtim.Unix()), content, xattrs), nil
}

package overlay

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
	"github.com/parquetfs/parquetfs/internal/view"
)

// killedWith leaves a synced journal that holds one file, and returns the files.
func killedWith(t testing.TB, f flavor, root string) (img image, segment string) {
	s := start(t, f.config(t, sourceIn(root)))
	s.do(edittest.Op{Kind: edittest.Mkdir, Path: "dir"})
	s.writeFile("dir/old", "committed")
	s.commit()
	s.writeFile("f", "synced")
	testutil.Check(t, s.Sync())
	segment, _ = filepath.Rel(root, s.journal.segments[0].path)
	s.kill()
	return newSimDisk(t, root).crash(newRandom(0), 0), segment
}

func TestDamageToSyncedBytesIsAnError(t *testing.T) {
	for _, f := range []flavor{plain, encrypted} {
		root := fastDir(t)
		img, segment := killedWith(t, f, root)
		for _, name := range []string{segment, filepath.Join(filepath.Dir(segment), headName)} {
			whole := img[name]
			for at := range whole {
				flipped := slices.Clone(whole)
				flipped[at] ^= 1 << (at % 8)
				for _, img[name] = range [][]byte{flipped, whole[:at]} {
					img.restore(t, root)
					s, err := tryOpen(t, f.config(t, sourceIn(root)), quickDisk{})
					if err == nil {
						_, err = s.readFile("f")
						if _, commitErr := s.Close(t.Context()); commitErr == nil {
							t.Fatalf("%s: damage at byte %d of %s was committed", f.name, at, name)
						}
					}
					if !errors.Is(err, corrupt.Err) && (err == nil || !strings.Contains(err.Error(), "newer parquetfs")) {
						t.Fatalf("%s: damage at byte %d of %s gave %v", f.name, at, name, err)
					}
					if kept, _ := os.ReadFile(filepath.Join(root, name)); !bytes.Equal(kept, img[name]) {
						t.Fatalf("%s: the damaged %s was changed", f.name, name)
					}
				}
			}
			img[name] = whole
		}
	}
}

func TestDamagedDataCostsOneFile(t *testing.T) {
	root := t.TempDir()
	img, segment := killedWith(t, plain, root)
	img[segment] = bytes.Replace(img[segment], []byte("synced"), []byte("sinked"), 1)
	img.restore(t, root)
	s := start(t, plain.config(t, sourceIn(root)))
	s.wantFile("dir/old", "committed")
	testutil.Check(t, s.Remove(view.Root, "f", false))
	s.close()
}

func TestNewerFormatIsRefusedByName(t *testing.T) {
	root := t.TempDir()
	img, segment := killedWith(t, plain, root)
	le.PutUint32(img[segment][len(magic):], formatVersion+1)
	img.restore(t, root)
	_, err := Open(t.Context(), plain.config(t, sourceIn(root)))
	testutil.WantError(t, err, segment, "format 3", "newer parquetfs")
}

// replayAll checks that whatever replays can be committed, unless its data is damaged.
func replayAll(t *testing.T, root string) {
	s, err := tryOpen(t, plain.config(t, sourceIn(root)), quickDisk{})
	if err != nil {
		return
	}
	defer s.kill()
	for _, n := range s.nodes {
		if n.attr.Size > 1<<20 {
			_, _ = s.ReadAt(t.Context(), n.id, make([]byte, 100), n.attr.Size-50)
			return
		}
	}
	if _, err := s.Commit(t.Context(), ""); err != nil && !errors.Is(err, corrupt.Err) {
		t.Fatal(err)
	}
}

func FuzzSegment(f *testing.F) {
	root := fastDir(f)
	img, segment := killedWith(f, plain, root)
	f.Add(img[segment])
	f.Fuzz(func(t *testing.T, data []byte) {
		img[segment] = append([]byte{}, data...)
		img.restore(t, root)
		replayAll(t, root)
	})
}

// FuzzRecords reaches past the checksums.
func FuzzRecords(f *testing.F) {
	root := fastDir(f)
	img, segment := killedWith(f, plain, root)
	var seed []byte
	for _, r := range []record{
		{op: opBind, node: 2, dir: 1, name: "dir"},
		{op: opBind, node: 3, dir: 2, name: "old"},
		{op: opCreate, node: 4, dir: 1, name: "new", mode: syscall.S_IFDIR},
		{op: opCreate, node: 5, dir: 4, name: "link", mode: syscall.S_IFLNK, value: "target"},
		{op: opDetach, node: 2},
		{op: opAttach, node: 2, dir: 4, name: "moved"},
		{op: opWrite, node: 3, offset: 3},
		{op: opAttr, node: 3, mode: syscall.S_IFREG, offset: 5},
		{op: opXattrs, node: 3, value: encodeXattrs([]view.Xattr{{Name: "user.a", Value: []byte("b")}})},
	} {
		r.time = time.Unix(1, 2)
		seed = r.append(seed)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, records []byte) {
		img.restore(t, root)
		s, err := openSegment(quickDisk{}, filepath.Join(root, segment), nil)
		testutil.Check(t, err)
		_, err = s.append(new([]byte), records, []byte("data"))
		testutil.Check(t, err)
		s.drop()
		replayAll(t, root)
	})
}

func TestPunchedGarbageIsNotATornTail(t *testing.T) {
	root, restored := fastDir(t), fastDir(t)
	disk := newSimDisk(t, root)
	s, err := tryOpen(t, plain.config(t, sourceIn(root)), disk)
	testutil.Check(t, err)
	defer s.kill()
	s.writeFile("garbage", strings.Repeat("x", 10_000))
	testutil.Check(t, s.Remove(view.Root, "garbage", false))
	s.writeFile("f", "synced")
	testutil.Check(t, s.punchGarbage(false))
	for seed := range uint64(20) {
		disk.crash(newRandom(seed), 0.5).restore(t, restored)
		recovered := start(t, plain.config(t, sourceIn(restored)))
		recovered.wantFile("f", "synced")
		recovered.kill()
	}
}

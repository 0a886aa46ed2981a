package overlay

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
	"github.com/parquetfs/parquetfs/internal/view"
)

func incompressible(size int) []byte {
	data, r := make([]byte, size), newRandom(uint64(size))
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return data
}

// heldByDeleted is the length of the deleted files below dir that are still open,
// but for the ballast.
func (s *driver) heldByDeleted(dir string) (size int64) {
	s.journal.freeing.Wait()
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		target, _ := os.Readlink(link)
		if info, err := os.Stat(link); err == nil && strings.HasPrefix(target, dir) &&
			strings.HasSuffix(target, "(deleted)") && !strings.Contains(target, ballastName) {
			size += info.Size()
		}
	}
	return size
}

func TestWhatIsOpenHoldsAboutItsOwnSize(t *testing.T) {
	dir := t.TempDir()
	s := start(t, parquets[0].config(t, sourceIn(dir)))
	s.writeFile("bulk", string(incompressible(2<<20)))
	s.writeFile("sparse", "head")
	s.do(edittest.Op{Kind: edittest.Write, Path: "sparse", Off: 8 << 20, Data: []byte("tail")})
	s.commit()
	listing, err := s.List(t.Context(), view.Root)
	testutil.Check(t, err)
	defer listing.Close()
	s.writeFile("staged", "small")
	s.writeFile("more bulk", string(incompressible(1<<20)))
	sparse, _ := s.find("sparse")
	staged, _ := s.find("staged")
	s.do(edittest.Op{Kind: edittest.Unlink, Path: "sparse"}, edittest.Op{Kind: edittest.Unlink, Path: "staged"})
	for round := range 2 {
		testutil.Check(t, s.WriteAt(staged.ID, []byte{'0' + byte(round)}, int64(round)))
		s.writeFile(fmt.Sprint(round), string(incompressible(1<<20)))
		s.commit()
		if held := s.heldByDeleted(dir); held > 256<<10 {
			t.Errorf("deleted files hold %d bytes after commit %d", held, round)
		}
	}
	want := append(append([]byte("head"), make([]byte, 8<<20-4)...), "tail"...)
	if got := s.content(staged); string(got) != "01all" || !bytes.Equal(s.content(sparse), want) {
		t.Errorf("the removed files have changed; one holds %q", got)
	}
	var names []string
	testutil.Check(t, listing.From(t.Context(), 0, func(e view.Entry) bool { names = append(names, e.Name); return true }))
	if got := strings.Join(names, " "); got != "bulk sparse" {
		t.Errorf("the open listing has %q", got)
	}
}

func TestCommitGivesUpOnRemovedBytes(t *testing.T) {
	for _, removal := range []edittest.Op{{Kind: edittest.Unlink, Path: "zeros"}, {Kind: edittest.Truncate, Path: "zeros", Off: 3}} {
		s := start(t, parquets[0].config(t, sourceIn(t.TempDir())))
		s.writeFile("kept", "kept")
		s.writeFile("zeros", "abc")
		s.do(edittest.Op{Kind: edittest.Truncate, Path: "zeros", Off: 1 << 40})
		s.duringWrite = func() {
			s.duringWrite = nil
			s.do(removal)
		}
		if cost := s.commit().Compressed; cost > 10 {
			t.Errorf("after %v the commit compressed %d bytes", removal, cost)
		}
		if _, waiting := s.Uncommitted(); waiting {
			t.Errorf("after %v edits still wait", removal)
		}
		s.wantFile("kept", "kept")
	}
}

func TestRemovalsDoNotStarveACommit(t *testing.T) {
	s, _ := startPlain(t)
	s.restartAt = 1 << 10
	s.writeFile("f", strings.Repeat("x", 8<<10))
	attempts := 0
	s.duringWrite = func() {
		attempts++
		s.do(edittest.Op{Kind: edittest.Unlink, Path: "f"})
		s.writeFile("f", strings.Repeat("x", 8<<10))
	}
	if !s.commit().Changed || attempts != 5 {
		t.Errorf("the commit took %d attempts", attempts)
	}
}

func TestWaitingForACommitCanBeGivenUp(t *testing.T) {
	s, _ := startPlain(t)
	s.writeFile("f", "x")
	s.duringWrite = func() {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := s.Commit(ctx, "")
		testutil.WantError(t, err, "waiting for another commit")
	}
	s.commit()
}

// countingTable counts the listings.
type countingTable struct {
	view.Table
	lists *atomic.Int64
}

func (c countingTable) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	c.lists.Add(1)
	return c.Table.List(ctx, dir, from, yield)
}

func wrapTables(c Config, wrap func(view.Table) view.Table) Config {
	opener := c.Open
	c.Open = func(state []byte) (view.Table, error) {
		table, err := opener(state)
		return wrap(table), err
	}
	return c
}

func TestRenamingADirectoryLoadsNothing(t *testing.T) {
	var lists atomic.Int64
	c := wrapTables(plain.config(t, sourceIn(t.TempDir())), func(table view.Table) view.Table { return countingTable{table, &lists} })
	s := start(t, c)
	s.do(edittest.Op{Kind: edittest.Mkdir, Path: "top"}, edittest.Op{Kind: edittest.Mkdir, Path: "dir"}, edittest.Op{Kind: edittest.Mkdir, Path: "dir/sub"})
	for i := range 2 * worthShrinking {
		s.writeFile(fmt.Sprint("dir/sub/", i), "x")
	}
	s.commit()
	if len(s.nodes) != 1 || s.mostNodes != 1 {
		t.Errorf("a commit leaves %d nodes, in maps for %d", len(s.nodes), s.mostNodes)
	}
	s.do(edittest.Op{Kind: edittest.Rename, Path: "dir", Name: "beside"}, edittest.Op{Kind: edittest.Rename, Path: "beside", Name: "top/below"})
	s.kill()
	s = start(t, c)
	if lists.Load() > 0 || len(s.nodes) != 3 {
		t.Errorf("the renames and their replay took %d listings and %d nodes", lists.Load(), len(s.nodes))
	}
	s.commit()
	s.wantFile("top/below/sub/7", "x")
}

func TestMovesKeepToTheDepthLimit(t *testing.T) {
	s := start(t, parquets[0].config(t, sourceIn(t.TempDir())))
	deep := view.Root // has room for two levels
	for range view.MaxDepth - 2 {
		a, err := s.Create(deep, "d", New{Mode: syscall.S_IFDIR | 0o700})
		testutil.Check(t, err)
		deep = a.ID
	}
	s.do(edittest.Op{Kind: edittest.Mkdir, Path: "a"}, edittest.Op{Kind: edittest.Mkdir, Path: "b"})
	s.writeFile("b/f", "x")
	s.commit()
	s.do(edittest.Op{Kind: edittest.Rename, Path: "b", Name: "a/b"})
	for range 2 { // while b is only moved into a, and once the table has it there
		wantErrno(t, "a move past the depth", s.Rename(view.Root, "a", deep, "a", Replace), syscall.ENAMETOOLONG)
		s.commit()
	}
	// The table still has the deepest entry there, but it has left.
	s.do(edittest.Op{Kind: edittest.Rename, Path: "a/b/f", Name: "f"})
	testutil.Check(t, s.Rename(view.Root, "a", deep, "a", Replace))
	s.close()
}

package fs_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

const aheadFiles = 600

func aheadName(i int) string { return fmt.Sprintf("d%02d/%03d", i/50, i) }

func aheadContent(i int) []byte { return append(fmt.Append(nil, i), noise(byte(i), 20_000)...) }

func packForAhead(t *testing.T) *clitest.CLI {
	cli := clitest.New(t)
	for i := range aheadFiles {
		testutil.Check(t, os.MkdirAll(filepath.Dir(cli.Path("src", aheadName(i))), 0o755))
		put(t, cli.Path("src", aheadName(i)), aheadContent(i))
	}
	cli.Must("pack", "src", "t.parquet")
	return cli
}

func readInMount(t *testing.T, m *clitest.Mount, order ...int) {
	t.Helper()
	for _, i := range order {
		if got, err := os.ReadFile(m.Path(aheadName(i))); !bytes.Equal(got, aheadContent(i)) {
			t.Fatalf("file %d has %d bytes (%v)", i, len(got), err)
		}
	}
}

// isCached reports whether the kernel has the start of a file.
func isCached(t *testing.T, path string) bool {
	f := testutil.Must(os.Open(path))
	defer f.Close()
	page := testutil.Must(unix.Mmap(int(f.Fd()), 0, 1, unix.PROT_READ, unix.MAP_SHARED))
	defer func() { testutil.Check(t, unix.Munmap(page)) }()
	var resident byte
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&page[0])), 1, uintptr(unsafe.Pointer(&resident))); errno != 0 {
		t.Fatal(errno)
	}
	return resident&1 != 0
}

func awaitCached(t *testing.T, m *clitest.Mount, i int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !isCached(t, m.Path(aheadName(i))); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("file %d was not read ahead", i)
		}
	}
}

func TestOnlyFilesJustAheadOfARunAreLoaded(t *testing.T) {
	testutil.NeedRoot(t, "be sure of a mount namespace")
	cli := packForAhead(t)
	table := testutil.Must(os.ReadFile(cli.Path("t.parquet")))
	table[bytes.Index(table, aheadContent(104)[:50])+60] ^= 1
	put(t, cli.Path("t.parquet"), table)
	m := cli.Mount("t.parquet")
	unread := rand.New(rand.NewPCG(1, 1)).Perm(aheadFiles - 400)
	for _, i := range unread[:40] {
		readInMount(t, m, 400+i)
	}
	readInMount(t, m, 100, 101, 102, 103)
	awaitCached(t, m, 106)
	for _, i := range unread[40:] {
		if isCached(t, m.Path(aheadName(400+i))) || isCached(t, m.Path(aheadName(120+i))) {
			t.Fatalf("file %d or %d was loaded", 400+i, 120+i)
		}
	}
	if strings.Contains(m.Log(), "ERROR") {
		t.Errorf("a file that nobody read was reported:\n%s", m.Log())
	}
	_, err := os.ReadFile(m.Path(aheadName(104)))
	wantErrno(t, "reading the damaged file", err, unix.EIO)
}

// The thread that reads ahead is left waiting for a server that has gone silent.
func TestReadingAheadHoldsUpNeitherUmountNorKill(t *testing.T) {
	testutil.NeedRoot(t, "be sure of a mount namespace")
	cli := packForAhead(t)
	cli.Must("pack", "--force", "--row-group-size", "1M", "src", "t.parquet")
	for _, kill := range []bool{false, true} {
		var dead atomic.Bool
		asked := make(chan struct{}, 100)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if dead.Load() {
				asked <- struct{}{}
				<-r.Context().Done()
				return
			}
			http.ServeFile(w, r, cli.Path("t.parquet"))
		}))
		t.Cleanup(server.Close)
		m := cli.Mount("--cache-dir", t.TempDir(), server.URL+"/t.parquet")
		// What the reader itself needs is fetched beforehand, in no order.
		for _, i := range []int{3, 300, 2, 301, 1, 302, 0, 303} {
			f := testutil.Must(os.Open(m.Path(aheadName(i))))
			testutil.Must(f.Read(make([]byte, 30_000)))
			testutil.Check(t, unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
			testutil.Check(t, f.Close())
		}
		dead.Store(true)
		readInMount(t, m, 0, 1, 2, 3)
		<-asked
		if kill {
			m.Signal(unix.SIGKILL)
			m.Wait()
			cli.Must("unmount", m.Dir)
			continue
		}
		testutil.Check(t, unix.Unmount(m.Dir, 0))
		dead.Store(false)
		server.CloseClientConnections()
		m.Wait()
	}
}

func TestRandomLookupsBringTheirSiblings(t *testing.T) {
	testutil.NeedRoot(t, "be sure of a mount namespace")
	m := packForAhead(t).Mount("t.parquet")
	const last = aheadFiles - 1
	readInMount(t, m, rand.New(rand.NewPCG(1, 1)).Perm(last)[:400]...)
	// Only the kernel's cache of names can answer this.
	isKnown := func() bool {
		const resolveCached = 0x20
		fd, err := unix.Openat2(unix.AT_FDCWD, m.Path(aheadName(last)), &unix.OpenHow{Flags: unix.O_PATH, Resolve: resolveCached})
		return err == nil && unix.Close(fd) == nil
	}
	for deadline := time.Now().Add(time.Minute); !isKnown(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a name that nobody looked up is not known")
		}
	}
	readInMount(t, m, last)
}

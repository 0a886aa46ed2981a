package fs_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// Two programs wait for one page from a server that has gone silent. One is killed,
// and must be let go. The other gets a harmless signal, and must get its answer.
func TestAReaderOfADeadServerCanBeKilled(t *testing.T) {
	cli := clitest.New(t)
	testutil.Check(t, os.MkdirAll(cli.Path("src"), 0o755))
	for i := range 8 {
		put(t, cli.Path(fmt.Sprint("src/", i)), noise(byte(i), 1<<20))
	}
	cli.Must("pack", "--row-group-size", "1M", "src", "t.parquet")
	var dead atomic.Bool
	asked, revived := make(chan struct{}, 100), make(chan struct{})
	revive := sync.OnceFunc(func() { close(revived) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if dead.Load() {
			asked <- struct{}{}
			<-revived
		}
		http.ServeFile(w, r, cli.Path("t.parquet"))
	}))
	defer server.Close()
	defer revive()
	m := cli.Mount(server.URL + "/t.parquet")
	dead.Store(true)

	killed := exec.Command("stat", m.Dir+"/4")
	testutil.Check(t, killed.Start())
	<-asked
	testutil.Check(t, killed.Process.Signal(syscall.SIGTERM))
	ended := make(chan struct{})
	go func() {
		_ = killed.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-asked:
		t.Fatal("the reader was held until the request had timed out and been repeated")
	}

	var said bytes.Buffer
	patient := exec.Command("bash", "-c", `trap : USR1; echo >&3; test -s "$0"`, m.Dir+"/4")
	ready, pipe, err := os.Pipe()
	testutil.Check(t, err)
	patient.ExtraFiles, patient.Stderr = []*os.File{pipe}, &said
	testutil.Check(t, patient.Start())
	testutil.Must(ready.Read(make([]byte, 1)))
	for range 10 {
		_ = patient.Process.Signal(syscall.SIGUSR1)
		time.Sleep(20 * time.Millisecond)
	}
	revive()
	if err := patient.Wait(); err != nil {
		t.Errorf("the other reader failed: %v %s\n%s", err, &said, m.Log())
	}
}

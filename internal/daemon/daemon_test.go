package daemon

import (
	"crypto/rand"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestLinesOfTheMountTable(t *testing.T) {
	lines, err := mountinfo.GetMountsFromReader(strings.NewReader(`40 22 0:45 / /mnt/a\040-\040b rw,nosuid shared:2 master:3 - fuse.parquetfs /x\134040.parquet rw,user_id=1000,group_id=1000
41 22 0:46 / /c ro - fuse.parquetfs s3://b/k ro,user_id=0,group_id=0,allow_other
`), nil)
	testutil.Check(t, err)
	got := []Mount{mountOf(lines[0]), mountOf(lines[1])}
	want := []Mount{
		{Dir: "/mnt/a - b", Source: `/x\040.parquet`, Owner: 1000, Writable: true, id: "40", device: "0:45"},
		{Dir: "/c", Source: "s3://b/k", id: "41", device: "0:46"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

// listen stands in for a daemon that signs its replies with name.
func listen(t *testing.T, m Mount, name string) {
	t.Helper()
	stop, err := m.Listen(func(r Request) Reply { return Reply{Error: name + " got " + string(r)} })
	if err != nil {
		t.Error(err)
		return
	}
	t.Cleanup(stop)
}

func TestTheNewestDaemonOfADeviceAnswers(t *testing.T) {
	m := Mount{Owner: os.Geteuid(), device: rand.Text()}
	listen(t, m, "old")
	listen(t, m, "new")
	if reply, err := m.Call(Commit); err != nil || reply.Error != "new got c" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

// asNobody runs f on a thread of its own with another effective user.
func asNobody(t *testing.T, f func()) {
	t.Helper()
	testutil.NeedRoot(t, "act as another user")
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		const keep, nobody = ^uintptr(0), 65534
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, keep, nobody, keep); errno != 0 {
			t.Error(errno)
			return
		}
		f()
	}()
	<-done
}

func TestAnotherUsersSocketIsPassedOver(t *testing.T) {
	m := Mount{device: rand.Text()}
	listen(t, m, "owner")
	asNobody(t, func() { listen(t, m, "stranger") })
	if reply, err := m.Call(Unmount); err != nil || reply.Error != "owner got u" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestAnotherUserGetsNoAnswer(t *testing.T) {
	m := Mount{device: rand.Text()}
	listen(t, m, "owner")
	asNobody(t, func() {
		if _, err := m.Call(Commit); !errors.Is(err, os.ErrPermission) {
			t.Errorf("got %v", err)
		}
		// The daemon does not rely on the client's own check.
		conn, err := m.dial()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = conn.Write([]byte{byte(Commit)})
		if n, _ := conn.Read(make([]byte, 100)); n > 0 {
			t.Error("the daemon answered")
		}
	})
}

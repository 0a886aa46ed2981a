package daemon

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// listen stands in for a daemon that signs its replies with name.
func listen(t *testing.T, m Mount, name string) {
	t.Helper()
	stop, err := m.Listen(new(Clients), func(_ context.Context, r Request) Reply { return Reply{Error: name + " got " + string(r.Action)} })
	if err != nil {
		t.Error(err)
		return
	}
	t.Cleanup(stop)
}

func TestTheNewestDaemonOfADeviceAnswers(t *testing.T) {
	m := Mount{sys.Mount{Owner: os.Geteuid(), Device: rand.Text()}}
	listen(t, m, "old")
	listen(t, m, "new")
	if reply, err := m.Call(t.Context(), Request{Action: Commit}, func(Progress) {}); err != nil || reply.Error != "new got c" {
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
	m := Mount{sys.Mount{Device: rand.Text()}}
	listen(t, m, "owner")
	asNobody(t, func() { listen(t, m, "stranger") })
	if reply, err := m.Call(t.Context(), Request{Action: Unmount}, func(Progress) {}); err != nil || reply.Error != "owner got u" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestAnotherUserGetsNoAnswer(t *testing.T) {
	m := Mount{sys.Mount{Device: rand.Text()}}
	listen(t, m, "owner")
	asNobody(t, func() {
		if _, err := m.Call(t.Context(), Request{Action: Commit}, func(Progress) {}); !errors.Is(err, os.ErrPermission) {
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

func TestNewsArriveAndHangingUpAbandons(t *testing.T) {
	m, clients, abandoned := Mount{sys.Mount{Owner: os.Geteuid(), Device: rand.Text()}}, new(Clients), make(chan struct{})
	stop, err := m.Listen(clients, func(ctx context.Context, _ Request) Reply {
		clients.Notify("careful")
		clients.Advance(7)
		<-ctx.Done()
		close(abandoned)
		return Reply{}
	})
	testutil.Check(t, err)
	defer stop()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var notices []string
	_, err = m.Call(ctx, Request{Action: Commit}, func(n Progress) {
		notices = append(notices, n.Notices...)
		if n.Bytes == 7 {
			cancel()
		}
	})
	<-abandoned
	if !errors.Is(err, context.Canceled) || !slices.Equal(notices, []string{"careful"}) {
		t.Errorf("got %q and %v", notices, err)
	}
}

// The first release sends one byte, and takes the first reply for the answer.
func TestAnOldClientGetsOnlyTheAnswer(t *testing.T) {
	m := Mount{sys.Mount{Owner: os.Geteuid(), Device: rand.Text()}}
	stop, err := m.Listen(new(Clients), func(context.Context, Request) Reply {
		time.Sleep(2 * progressInterval)
		return Reply{Changed: true}
	})
	testutil.Check(t, err)
	defer stop()
	conn, err := m.dial()
	testutil.Check(t, err)
	defer conn.Close()
	_, _ = conn.Write([]byte{byte(Commit)})
	if got, err := io.ReadAll(conn); string(got) != `{"changed":true}`+"\n" {
		t.Errorf("got %q and %v", got, err)
	}
}

// The first release reads one byte, answers and hangs up.
func TestAnOldDaemonIsUnderstood(t *testing.T) {
	m := Mount{sys.Mount{Owner: os.Geteuid(), Device: rand.Text()}}
	listener, err := net.Listen("unix", "@parquetfs/"+m.Device+"/"+"old")
	testutil.Check(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			request := make([]byte, 1)
			_, _ = conn.Read(request)
			_ = json.NewEncoder(conn).Encode(map[string]bool{"changed": request[0] == 'c'})
		}
	}()
	if reply, err := m.Call(t.Context(), Request{Action: Commit}, func(Progress) {}); err != nil || !reply.Changed {
		t.Errorf("got %+v and %v", reply, err)
	}
}

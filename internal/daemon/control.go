package daemon

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// The control socket has the abstract address
//
//	@parquetfs/DEVICE/TIME-RANDOM
//
// and clients find it in /proc/net/unix. Nobody can take the address first,
// since it is random. Anybody can make one like it, or connect, so each end
// asks the kernel who the other is. TIME tells a mount's daemon from that of an
// earlier mount which had the same device number and is still committing.

// Request is what a command asks of a daemon, as one byte.
type Request byte

// The requests.
const (
	Commit  Request = 'c'
	Unmount Request = 'u'
)

// Reply is a daemon's answer. A daemon may be older than the command that
// calls it, so fields are only ever added.
type Reply struct {
	Error string `json:"error,omitempty"`
	Busy  bool   `json:"busy,omitempty"` // the error is that the mount is in use

	Changed    bool  `json:"changed,omitempty"`
	Compressed int64 `json:"compressed,omitempty"`
	Copied     int64 `json:"copied,omitempty"`
}

// ErrUnreachable says that no daemon of the mount's owner answers for it.
var ErrUnreachable = errors.New("its daemon does not answer")

// requestTimeout bounds how long a silent client can delay the daemon's exit.
const requestTimeout = 5 * time.Second

func (m Mount) socketPrefix() string { return "@parquetfs/" + m.device + "/" }

// Listen answers requests from this user and root. stop returns once those
// under way have been answered.
func (m Mount) Listen(answer func(Request) Reply) (stop func(), err error) {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now); err != nil {
		return nil, err
	}
	address := fmt.Sprintf("%s%016x-%s", m.socketPrefix(), now.Nano(), rand.Text())
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
	if err != nil {
		return nil, err
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.AcceptUnix()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // out of descriptors, for now
				time.Sleep(100 * time.Millisecond)
			case !peerIs(conn, m.Owner, 0):
				_ = conn.Close()
			default:
				serving.Go(func() { serve(conn, answer) })
			}
		}
	})
	return func() {
		_ = listener.Close()
		serving.Wait()
	}, nil
}

func serve(conn *net.UnixConn, answer func(Request) Reply) {
	defer conn.Close()
	var request [1]byte
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout))
	if _, err := io.ReadFull(conn, request[:]); err == nil {
		_ = json.NewEncoder(conn).Encode(answer(Request(request[0]))) // the client may have given up
	}
}

// Call sends a request to the mount's daemon, and waits for as long as it takes.
func (m Mount) Call(request Request) (Reply, error) {
	if user := os.Geteuid(); user != m.Owner && user != 0 {
		return Reply{}, fmt.Errorf("%w: user %d mounted it, and only that user or root can do this", os.ErrPermission, m.Owner)
	}
	conn, err := m.dial()
	if err != nil {
		return Reply{}, err
	}
	defer conn.Close()
	var reply Reply
	if _, err = conn.Write([]byte{byte(request)}); err == nil {
		err = json.NewDecoder(conn).Decode(&reply)
	}
	if err != nil {
		return Reply{}, fmt.Errorf("its daemon went away before it answered (%w)", err)
	}
	return reply, nil
}

func (m Mount) dial() (*net.UnixConn, error) {
	// The kernel shows a mount a moment before its daemon listens, and a listing
	// of sockets may skip a line when others close meanwhile.
	for pause := time.Millisecond; pause < time.Second; pause *= 4 {
		sockets, err := os.ReadFile("/proc/net/unix")
		if err != nil {
			return nil, err
		}
		addresses := slices.DeleteFunc(strings.Fields(string(sockets)), func(field string) bool {
			return !strings.HasPrefix(field, m.socketPrefix())
		})
		slices.Sort(addresses)
		for _, address := range slices.Backward(slices.Compact(addresses)) {
			conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: address})
			if err != nil {
				continue
			}
			if peerIs(conn, m.Owner) {
				return conn, nil
			}
			_ = conn.Close()
		}
		time.Sleep(pause)
	}
	return nil, ErrUnreachable
}

// peerIs reports whether the other end belongs to one of users.
func peerIs(conn *net.UnixConn, users ...int) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	known := false
	_ = raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		known = err == nil && slices.Contains(users, int(peer.Uid))
	})
	return known
}

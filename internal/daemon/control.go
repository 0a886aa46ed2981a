package daemon

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// Anybody can connect to a control socket, or make one with an address like it, so
// each end asks the kernel who the other is.
//
// A client sends the byte of its Action, and gets a Reply as JSON. Each further byte that
// it sends asks for one interim Reply before that. A client that hangs up abandons its
// request. If the Request has more than an Action, the client sends the byte detailed, and
// then the whole Request as a gob.
//
// A mount outlives an upgrade of the binary, so the daemon may be older than its client. The
// one-byte form lets it still be committed and unmounted, and it refuses what it does not know.

// Action is what a command asks a daemon to do.
type Action byte

// The actions.
const (
	Commit  Action = 'c'
	Unmount Action = 'u'
	Status  Action = 's'
	Discard Action = 'd'
	// Locate does nothing, and so gets only the Place that every Reply has.
	Locate Action = 'l'

	detailed Action = '+'
)

// Request is an Action, and what it needs.
type Request struct {
	Action  Action
	Message string   // of a commit
	Paths   []string // to discard
	// CreatePR makes a commit open a pull request.
	CreatePR bool
}

func (r Request) writeTo(w io.Writer) error {
	if r.Message == "" && r.Paths == nil && !r.CreatePR {
		_, err := w.Write([]byte{byte(r.Action)})
		return err
	}
	if _, err := w.Write([]byte{byte(detailed)}); err != nil {
		return err
	}
	return gob.NewEncoder(w).Encode(r)
}

func readRequest(in *bufio.Reader) (r Request, err error) {
	first, err := in.ReadByte()
	r.Action = Action(first)
	if err == nil && r.Action == detailed {
		err = gob.NewDecoder(in).Decode(&r)
	}
	return r, err
}

// Changes is a change.Set whose paths need not be UTF-8, as those in JSON must.
type Changes struct{ change.Set }

// MarshalText implements encoding.TextMarshaler.
func (c Changes) MarshalText() ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(c.Set)
	return base64.StdEncoding.AppendEncode(nil, encoded.Bytes()), err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Changes) UnmarshalText(text []byte) error {
	return gob.NewDecoder(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(text))).Decode(&c.Set)
}

// Reply is a daemon's answer. A daemon may be older than the command that
// calls it, so fields are only ever added.
type Reply struct {
	Error string `json:"error,omitempty"`
	Busy  bool   `json:"busy,omitempty"` // the error is that the mount is in use
	// Conflict says that the error is that someone else has changed the source.
	Conflict bool `json:"conflict,omitempty"`
	// Changes answers Status, and has the problems of a commit that was refused.
	Changes *Changes `json:"changes,omitempty"`

	Changed    bool          `json:"changed,omitempty"`
	Compressed int64         `json:"compressed,omitempty"`
	Copied     int64         `json:"copied,omitempty"`
	Counts     change.Counts `json:"counts,omitzero"`

	Place
	Progress
	Interim bool `json:"interim,omitempty"`
}

// Place has what a remote source's URL leaves open, and a command's settings may not share
// with the daemon's. Server is empty for a source on disk.
type Place struct {
	Server   string `json:"server,omitempty"`
	CacheDir string `json:"cache_dir,omitempty"`
}

// ErrUnreachable says that no daemon of the mount's owner answers for it.
var ErrUnreachable = errors.New("its daemon does not answer, perhaps because it runs in another network namespace")

// requestTimeout bounds how long a silent client can delay the daemon's exit.
const requestTimeout = 5 * time.Second

const (
	askForProgress   = '?'
	progressInterval = 100 * time.Millisecond
)

// Answerer carries a request out, and gives up when ctx ends.
type Answerer func(ctx context.Context, r Request) Reply

// Listen answers requests from this user and root. stop returns once those
// under way have been answered.
func (m Mount) Listen(clients *Clients, answer Answerer) (stop func(), err error) {
	address, err := m.NewSocketAddress()
	if err != nil {
		return nil, err
	}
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
				serving.Go(func() { serve(conn, clients, answer) })
			}
		}
	})
	return func() {
		_ = listener.Close()
		serving.Wait()
	}, nil
}

func serve(conn *net.UnixConn, clients *Clients, answer Answerer) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout))
	request, err := readRequest(in)
	if err != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	progress, leave := clients.join()
	defer leave()
	ctx, abandon := context.WithCancel(context.Background())
	defer abandon()
	var asked atomic.Bool
	go func() {
		defer abandon()
		for {
			if _, err := in.ReadByte(); err != nil {
				return
			}
			asked.Store(true)
		}
	}()
	answered := make(chan Reply, 1)
	go func() { answered <- answer(ctx, request) }()
	out := json.NewEncoder(conn)
	for {
		select {
		case reply := <-answered:
			reply.Progress = progress()
			_ = out.Encode(reply) // the client may have given up
			return
		case <-time.After(progressInterval):
			if asked.Swap(false) {
				_ = out.Encode(Reply{Progress: progress(), Interim: true})
			}
		}
	}
}

// Call sends a request to the mount's daemon, and passes its progress on until it has
// answered. When ctx ends, the request is abandoned.
func (m Mount) Call(ctx context.Context, request Request, report func(Progress)) (Reply, error) {
	if user := os.Geteuid(); user != m.Owner && user != 0 {
		return Reply{}, fmt.Errorf("%w: user %d mounted it, and only that user or root can do this", os.ErrPermission, m.Owner)
	}
	conn, err := m.dial()
	if err != nil {
		return Reply{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	reply, err := exchange(ctx, conn, request, report)
	if err != nil {
		return Reply{}, cmp.Or(ctx.Err(), fmt.Errorf("its daemon went away before it answered (%w)", err))
	}
	return reply, nil
}

func exchange(ctx context.Context, conn net.Conn, request Request, report func(Progress)) (Reply, error) {
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	if err := request.writeTo(conn); err != nil {
		return Reply{}, err
	}
	in := json.NewDecoder(conn)
	for {
		_, _ = conn.Write([]byte{askForProgress}) // the daemon may have answered and gone
		var reply Reply
		if err := in.Decode(&reply); err != nil {
			return Reply{}, err
		}
		report(reply.Progress)
		if !reply.Interim {
			return reply, nil
		}
	}
}

func (m Mount) dial() (*net.UnixConn, error) {
	// The kernel shows a mount a moment before its daemon listens, and a listing
	// of sockets may skip a line when others close meanwhile.
	for pause := time.Millisecond; pause < time.Second; pause *= 4 {
		addresses, err := m.SocketAddresses()
		if err != nil {
			return nil, err
		}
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
	_ = raw.Control(func(fd uintptr) { known = slices.Contains(users, sys.PeerUser(fd)) })
	return known
}

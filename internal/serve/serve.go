// Package serve shows a source's tree, read-only, over HTTP and WebDAV.
//
// A table may come from anyone and may be secret. So every path starts with a
// random token, a request must name this machine as its host, and nothing that
// is sent may run a script or load anything from elsewhere.
package serve

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Limits on clients.
const (
	maxConnections = 256
	maxHeader      = 64 << 10
	maxBody        = 64 << 10
	requestTimeout = 5 * time.Second // to send all of a request
	idleTimeout    = 30 * time.Second
	stallTimeout   = time.Minute // to take any more of an answer
)

// Server answers for one source.
type Server struct {
	// URL is the address of the top directory.
	URL string

	tree     *source.Source
	name     string // of the top directory, for people
	token    string
	hosts    []string // the names, besides addresses, that mean this machine
	listener net.Listener
	problem  func(error)
}

// Listen opens address, as HOST:PORT. problem hears of what cannot be read.
func Listen(tree *source.Source, name, address string, problem func(error)) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{tree: tree, name: shown(name), token: strings.ToLower(rand.Text()), listener: listener, problem: problem}
	host, _, _ := net.SplitHostPort(address)
	machine, _ := os.Hostname()
	s.hosts = []string{"localhost", host, machine}
	at := listener.Addr().(*net.TCPAddr)
	if at.IP.IsUnspecified() {
		host = machine
	}
	_, port, _ := net.SplitHostPort(at.String())
	s.URL = "http://" + net.JoinHostPort(host, port) + s.href(".", true)
	return s, nil
}

// IsLocal reports whether only this machine can connect.
func (s *Server) IsLocal() bool { return s.listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler: http.HandlerFunc(s.answer), MaxHeaderBytes: maxHeader, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(netutil.LimitListener(s.listener, maxConnections)); ctx.Err() == nil {
		return err
	}
	return nil
}

// exchange is a request for an entry of the tree, and its answer.
type exchange struct {
	*Server
	http.ResponseWriter
	request *http.Request
	ctx     context.Context
	begun   bool // some of the answer's body has been written
}

// entry is a file or a directory, at the end of any symbolic links.
type entry struct {
	path string // as the client knows it
	id   view.ID
	kind uint32
}

func (e entry) isDir() bool { return e.kind == syscall.S_IFDIR }

// refusal is an error that is the client's to put right.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	x := &exchange{Server: s, ResponseWriter: w, request: r, ctx: r.Context()}
	x.protect()
	err := task.Catch(x.dispatch)
	if err == nil {
		return
	}
	refused, isRefusal := errors.AsType[refusal](err)
	switch {
	case isRefusal:
	case view.IsAnswer(err), errors.Is(err, view.ErrOutside):
		refused = refusal{http.StatusNotFound, err.Error()}
	case x.ctx.Err() == nil:
		s.problem(err)
		refused = refusal{http.StatusInternalServerError, err.Error()}
	}
	if x.begun || refused.status == 0 {
		// A broken connection, so that what was sent cannot pass for the whole.
		panic(http.ErrAbortHandler)
	}
	clear(w.Header())
	x.protect()
	http.Error(w, refused.reason, refused.status)
}

func (x *exchange) protect() {
	h := x.Header()
	h.Set("Content-Security-Policy", "sandbox; default-src 'none'; img-src 'self' data:; media-src 'self'; style-src 'unsafe-inline'")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	if h.Set("Cache-Control", "private, no-cache"); x.tree.Encrypted() {
		h.Set("Cache-Control", "no-store")
	}
}

// Write gives up on a client that has stopped reading.
func (x *exchange) Write(p []byte) (int, error) {
	x.begun = true
	_ = http.NewResponseController(x.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout))
	n, err := x.ResponseWriter.Write(p)
	if err != nil {
		err = refusal{reason: err.Error()}
	}
	return n, err
}

func (x *exchange) dispatch() error {
	const methods = "OPTIONS, GET, HEAD, PROPFIND"
	r := x.request
	token, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case !x.isOurHost(r.Host):
		return refusal{http.StatusMisdirectedRequest, "this server answers only to an IP address, localhost, its machine's name, or the host in --listen"}
	case subtle.ConstantTimeCompare([]byte(token), []byte(x.token)) != 1:
		return refusal{http.StatusNotFound, "use the whole URL that parquetfs serve printed"}
	case r.ContentLength > maxBody:
		return refusal{http.StatusRequestEntityTooLarge, "the request is too large"}
	case r.Method == http.MethodOptions:
		x.Header().Set("Allow", methods)
		x.Header().Set("DAV", "1")
		return nil
	case r.Method != http.MethodGet && r.Method != http.MethodHead && r.Method != "PROPFIND":
		x.Header().Set("Allow", methods)
		http.Error(x, "the tree is read-only", http.StatusMethodNotAllowed)
		return nil
	}
	e, err := x.find(name)
	switch {
	case err != nil:
		return err
	case r.Method == "PROPFIND":
		return x.sendProperties(e)
	case !e.isDir():
		return x.sendFile(e)
	case !strings.HasSuffix(r.URL.Path, "/"):
		http.Redirect(x, r, x.href(e.path, true), http.StatusMovedPermanently)
		return nil
	}
	x.Header().Set("Vary", "Accept")
	x.Header().Set("Content-Type", "text/html; charset=utf-8")
	if strings.Contains(r.Header.Get("Accept"), "text/html") {
		return x.sendPage(e)
	}
	return x.sendIndex(e)
}

// isOurHost keeps out a web page whose own name has been pointed at this machine.
// The port may be any, as it is through a tunnel.
func (s *Server) isOurHost(header string) bool {
	host := (&url.URL{Host: header}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || host != "" && slices.ContainsFunc(s.hosts, func(ours string) bool { return strings.EqualFold(ours, host) })
}

// find follows symbolic links, as long as they stay in the tree.
func (x *exchange) find(name string) (entry, error) {
	id, _, err := view.Follow(x.ctx, x.tree, name, true)
	if err != nil {
		return entry{}, err
	}
	attr, err := x.tree.Stat(x.ctx, id)
	if name = strings.Trim(name, "/"); name == "" {
		name = "."
	}
	return entry{name, id, attr.Mode & syscall.S_IFMT}, err
}

// href escapes all but letters, digits and -_.~, so it can stand anywhere.
func (s *Server) href(path string, isDir bool) string {
	href := "/" + s.token
	if path != "." {
		href += "/" + escapePath(path)
	}
	if isDir {
		href += "/"
	}
	return href
}

var queryToPath = strings.NewReplacer("+", "%20", "%2F", "/")

func escapePath(path string) string { return queryToPath.Replace(url.QueryEscape(path)) }

// Package serve shows a source over HTTP: as pages for a browser, and as plain links
// and WebDAV for programs.
//
// A URL's path is that of a file or a folder in the source's tree, and its query
// holds all that a person has chosen. Pages are whole without their script, which
// adds keys, and fetches counts that take a while. Package browse finds the rows.
//
// A table may come from anyone and may be secret. So every path starts with a
// random token, a request must name this machine as its host, only our own script
// may run, and nothing may be loaded from elsewhere.
package serve

import (
	"context"
	"crypto/rand"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/option"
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
	// URL is the address of the top directory, once the server listens.
	URL string

	versions versions
	name     string // of the top directory, for people
	token    string
	hosts    []string // the names, besides addresses, that mean this machine
	listener net.Listener
	problem  func(error)
}

// Config says what to serve.
type Config struct {
	Sources []string
	Read    option.Read
	// Writable lets pages edit the one source. Their journal is in Staging, or beside it.
	Writable bool
	Staging  string
	Write    option.Write
	// KeepsVersions says that a commit can be reverted, and can have a message.
	KeepsVersions bool
	// Problem hears of what cannot be read.
	Problem func(error)
}

// Open opens the sources.
func Open(c Config) (*Server, error) {
	s := &Server{versions: versions{Config: c}, name: shown(store.Base(store.Display(c.Sources[0]))), token: strings.ToLower(rand.Text()), problem: c.Problem}
	return s, s.versions.reopen()
}

// HasEdits reports whether any are waiting to be committed.
func (s *Server) HasEdits() bool {
	s.versions.mu.Lock()
	defer s.versions.mu.Unlock()
	return s.versions.latest.hasEdits()
}

// Close closes the sources. It lets a commit finish, and leaves other edits in the journal.
func (s *Server) Close() error { return s.versions.close() }

// Listen opens address, as HOST:PORT.
func (s *Server) Listen(address string) (err error) {
	s.listener, err = net.Listen("tcp", address)
	if err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(address)
	machine, _ := os.Hostname()
	s.hosts = []string{"localhost", host, machine}
	at := s.listener.Addr().(*net.TCPAddr)
	if at.IP.IsUnspecified() {
		host = machine
	}
	_, port, _ := net.SplitHostPort(at.String())
	s.URL = "http://" + net.JoinHostPort(host, port) + s.href(".", true)
	return nil
}

// IsLocal reports whether only this machine can connect.
func (s *Server) IsLocal() bool { return s.listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler: http.HandlerFunc(s.answer), MaxHeaderBytes: maxHeader, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout,
		ErrorLog: log.New(io.Discard, "", 0), DisableGeneralOptionsHandler: true,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(netutil.LimitListener(s.listener, maxConnections)); ctx.Err() == nil {
		return err
	}
	return nil
}

// isOurHost keeps out a web page whose own name has been pointed at this machine.
// The port may be any, as it is through a tunnel.
func (s *Server) isOurHost(header string) bool {
	host := (&url.URL{Host: header}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || host != "" && slices.ContainsFunc(s.hosts, func(ours string) bool { return strings.EqualFold(ours, host) })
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

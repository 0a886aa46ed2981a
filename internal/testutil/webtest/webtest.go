// Package webtest counts what a web server is asked for, in tests and benchmarks.
package webtest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// Traffic is what a server has done.
type Traffic struct {
	Requests int64
	// Sent counts the bytes of all answers, and Repeated those that had been sent before.
	Sent, Repeated int64
}

func (t Traffic) String() string {
	return fmt.Sprintf("%d requests for %d KiB, of which %d KiB twice", t.Requests, t.Sent>>10, t.Repeated>>10)
}

// Server listens on loopback.
type Server struct {
	*httptest.Server

	mu       sync.Mutex
	requests int64
	ranges   map[string][]*byteRange // that were sent, by path
}

type byteRange struct{ start, end int64 }

// Start serves a handler until Close.
func Start(handler http.Handler) *Server {
	s := &Server{ranges: map[string][]*byteRange{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests++
		s.mu.Unlock()
		handler.ServeHTTP(&countedAnswer{ResponseWriter: w, server: s, path: r.URL.Path}, r)
	}))
	return s
}

// Traffic returns the counts since the start, or since Reset.
func (s *Server) Traffic() Traffic {
	s.mu.Lock()
	defer s.mu.Unlock()
	traffic := Traffic{Requests: s.requests}
	for _, ranges := range s.ranges {
		traffic.add(ranges)
	}
	return traffic
}

// Reset forgets all that has been counted. Answers that are under way no longer count.
func (s *Server) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = 0
	clear(s.ranges)
}

// add counts the ranges of one file.
func (t *Traffic) add(ranges []*byteRange) {
	slices.SortFunc(ranges, func(a, b *byteRange) int { return cmp.Compare(a.start, b.start) })
	var covered int64
	for _, r := range ranges {
		t.Sent += r.end - r.start
		t.Repeated += max(min(covered, r.end)-r.start, 0)
		covered = max(covered, r.end)
	}
}

type countedAnswer struct {
	http.ResponseWriter
	server *Server
	path   string
	sent   *byteRange // nil until the first byte
}

// Write counts first, so that a client never has bytes that are not counted yet.
func (a *countedAnswer) Write(p []byte) (int, error) {
	s := a.server
	s.mu.Lock()
	if a.sent == nil {
		var start int64
		_, _ = fmt.Sscanf(a.Header().Get("Content-Range"), "bytes %d-", &start) // a whole file has none
		a.sent = &byteRange{start, start}
		s.ranges[a.path] = append(s.ranges[a.path], a.sent)
	}
	a.sent.end += int64(len(p))
	s.mu.Unlock()
	return a.ResponseWriter.Write(p)
}

func (a *countedAnswer) Flush() { _ = http.NewResponseController(a.ResponseWriter).Flush() }

func (a *countedAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

// Package web is the store's backend for http:// and https:// URLs. The other remote
// backends make their downloads with its Source too.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
)

func init() {
	for _, scheme := range []string{"http", "https"} {
		store.Register(scheme, func(s *store.Store) store.Backend { return backend{s} })
	}
}

type backend struct{ store *store.Store }

func (b backend) Open(location string, via *store.Referral) (store.Object, error) {
	u, err := Parse(location)
	if err != nil {
		return nil, store.Failure(location, err)
	}
	source := NewSource(b.store, u)
	source.via = via
	if via == nil || via.SameOrigin() {
		source.Token = BearerToken
	}
	return remote.Of(b.store).Open(location, source.Get, "")
}

func (backend) List(location string) ([]store.Listed, error) {
	return nil, store.Failure(location, ErrNoListing)
}

// ErrNoListing is the error for a URL that is taken for a folder.
var ErrNoListing = errors.New("only a local folder, an s3:// prefix or an hf:// repository can be listed; give the URL of each Parquet file")

const maxRedirects = 10

// Source makes the GET requests for one URL. It follows redirects itself, to
// decide at each hop what may be sent there, and to keep URLs out of errors.
// Set its fields before the first request.
type Source struct {
	Origin string                              // the only one that gets credentials
	Token  func(origin string) (string, error) // nil if none may be sent
	Pinned func() *url.URL                     // what to ask for in place of the URL; may be nil
	// HubAdvice is nil unless Origin is a Hub's. It says what to do about a refusal there.
	HubAdvice func(response *http.Response, hadToken bool) string

	transport http.RoundTripper
	url       *url.URL
	via       *store.Referral // nil for a source, which may redirect anywhere

	// answered is the URL that last gave bytes, such as a signed one.
	answered  atomic.Pointer[url.URL]
	resolving chan struct{} // held by the one request that looks for that URL
	expired   atomic.Bool   // such a URL has failed before
	linked    atomic.Pointer[Resolution]
}

// NewSource returns a Source that sends no token.
func NewSource(s *store.Store, u *url.URL) *Source {
	return &Source{transport: remote.Of(s).Transport(), url: u, Origin: store.Origin(u), resolving: make(chan struct{}, 1)}
}

// Resolution is what a Hub says of a file as it redirects. Either may be "".
type Resolution struct{ Commit, Hash string }

// Resolved returns what the Hub has said so far.
func (h *Source) Resolved() Resolution { return *cmp.Or(h.linked.Load(), &Resolution{}) }

// Answered returns the URL that last gave bytes, or nil.
func (h *Source) Answered() *url.URL { return h.answered.Load() }

// Parse reads a URL. Its error does not quote it.
func Parse(location string) (*url.URL, error) {
	u, err := url.Parse(location)
	if err != nil || !store.IsHTTP(u.Scheme) || u.Hostname() == "" {
		return nil, errors.New("it is not a valid http:// or https:// URL") // err would quote it
	}
	return u, nil
}

// Get is a remote.Getter.
func (h *Source) Get(ctx context.Context, byteRange, ifETag string) (*remote.Response, error) {
	response, err := h.getOnce(ctx, byteRange, ifETag)
	if errors.Is(err, errStaleURL) {
		response, err = h.getOnce(ctx, byteRange, "")
	}
	if errors.Is(err, errStaleURL) {
		err = remote.Transient(err)
	}
	return response, err
}

var errStaleURL = errors.New("the URL that it redirects to is refused")

func (h *Source) getOnce(ctx context.Context, byteRange, ifETag string) (*remote.Response, error) {
	known := h.answered.Load()
	if known == nil {
		select {
		case h.resolving <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		known = h.answered.Load()
		if known == nil {
			defer func() { <-h.resolving }()
			return h.resolve(ctx, byteRange)
		}
		<-h.resolving
	}
	response, err := h.follow(ctx, known, byteRange, ifETag, false)
	if err == nil || ctx.Err() != nil || known == h.url || IsBusy(err) || remote.HasStatus(err, http.StatusRequestedRangeNotSatisfiable) {
		return response, err
	}
	// Servers report an expired signature under many statuses, so any failure
	// asks for a new one.
	h.expired.Store(true)
	h.answered.CompareAndSwap(known, nil)
	if _, refused := errors.AsType[*remote.StatusError](err); refused {
		err = fmt.Errorf("%w: %w", errStaleURL, err)
	}
	return nil, err
}

// IsBusy reports whether a server has asked us to slow down.
func IsBusy(err error) bool {
	return remote.HasStatus(err, http.StatusTooManyRequests, http.StatusServiceUnavailable)
}

// resolve starts from the URL that was given.
func (h *Source) resolve(ctx context.Context, byteRange string) (*remote.Response, error) {
	start := h.url
	if h.Pinned != nil {
		start = h.Pinned()
	}
	// No If-Match: the ETag is the last hop's, and the first may have its own.
	response, err := h.follow(ctx, start, byteRange, "", h.HubAdvice != nil)
	if status, ok := errors.AsType[*remote.StatusError](err); ok && h.expired.Load() && status.Code == http.StatusForbidden && status.Header.Get("X-Error-Code") == "" {
		// The new signature may have been about to expire as well.
		err = remote.Transient(err)
	}
	return response, err
}

// follow goes through redirects. With bare, a Hub's resolve URL is asked for no
// range, since the signature that it hands out may then serve that range alone.
func (h *Source) follow(ctx context.Context, at *url.URL, byteRange, ifETag string, bare bool) (*remote.Response, error) {
	for range maxRedirects + 1 {
		asked, atHub := byteRange, h.HubAdvice != nil && h.isHome(at)
		if bare && atHub && strings.Contains(at.Path, "/resolve/") {
			asked = ""
		}
		response, err := h.send(ctx, at, asked, ifETag)
		if err != nil {
			return nil, err
		}
		if commit := response.Header.Get("X-Repo-Commit"); atHub && commit != "" && h.Resolved().Hash == "" {
			h.linked.Store(&Resolution{commit, store.BareETag(response.Header.Get("X-Linked-Etag"))})
		}
		if response.StatusCode == http.StatusOK && asked != byteRange && (response.ContentLength < 0 || response.ContentLength > remote.TailSize) {
			_ = response.Body.Close()
			bare = false // the Hub serves this file itself
			continue
		}
		if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
			h.answered.Store(at)
			return accept(response)
		}
		_, _ = io.CopyN(io.Discard, response.Body, 4096) // so that the connection is used again
		_ = response.Body.Close()
		if !IsRedirect(response.StatusCode) {
			err := &remote.StatusError{Code: response.StatusCode, Header: response.Header, Advice: h.advice(response, at)}
			if !h.isHome(at) && IsBusy(err) {
				h.answered.Store(at) // its signature is good
			}
			return nil, err
		}
		at, err = h.redirect(at, response.Header.Get("Location"))
		if err != nil {
			return nil, err
		}
		ifETag = ""
	}
	return nil, fmt.Errorf("the server redirected more than %d times", maxRedirects)
}

func (h *Source) isHome(at *url.URL) bool { return store.SameServer(store.Origin(at), h.Origin) }

// IsRedirect reports whether a status sends us to another URL.
func IsRedirect(status int) bool { return slices.Contains([]int{301, 302, 303, 307, 308}, status) }

func (h *Source) send(ctx context.Context, at *url.URL, byteRange, ifETag string) (*http.Response, error) {
	request := (&http.Request{Method: http.MethodGet, URL: at, Header: http.Header{
		"Accept-Encoding": {"identity"},
		"User-Agent":      {"parquetfs"},
	}}).WithContext(ctx)
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	if ifETag != "" {
		request.Header.Set("If-Match", ifETag)
	}
	if h.isHome(at) {
		if err := h.authorize(request); err != nil {
			return nil, err
		}
	}
	response, err := h.transport.RoundTrip(request)
	if err != nil {
		return nil, remote.NetworkError(err)
	}
	return response, nil
}

func (h *Source) authorize(request *http.Request) error {
	if user := h.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
		return nil
	}
	if h.Token == nil {
		return nil
	}
	token, err := h.Token(h.Origin)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return err
}

func (h *Source) redirect(from *url.URL, location string) (*url.URL, error) {
	next, err := from.Parse(location)
	if err != nil || location == "" || !store.IsHTTP(next.Scheme) {
		return nil, errors.New("the server redirected to something that is not an http:// or https:// URL")
	}
	if h.via == nil {
		return next, nil
	}
	to, err := h.via.Redirect(next.String())
	if err != nil {
		return nil, fmt.Errorf("after a redirect, %w", err)
	}
	return Parse(to)
}

func (h *Source) advice(response *http.Response, at *url.URL) string {
	switch status := response.StatusCode; {
	case h.HubAdvice != nil && h.isHome(at):
		return h.HubAdvice(response, response.Request.Header.Get("Authorization") != "")
	case status == http.StatusNotFound:
		return "check the path"
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return ""
	case !h.isHome(at):
		return "that was " + at.Host + ", after a redirect, where no token is sent"
	case h.Token == nil:
		return "a token is sent only to the source's own host"
	case store.IsHubOrigin(h.Origin):
		return "set $HF_TOKEN to a token that may read it"
	case at.RawQuery != "":
		return "if the URL is signed, it may have expired"
	}
	return "set $PARQUETFS_TOKEN or $PARQUETFS_TOKEN_FILE to a bearer token that may read it"
}

func accept(response *http.Response) (*remote.Response, error) {
	r := &remote.Response{Body: response.Body, Length: response.ContentLength, ETag: response.Header.Get("ETag"), Header: response.Header}
	r.ModTime, _ = http.ParseTime(response.Header.Get("Last-Modified"))
	r.ContentRange = response.Header.Get("Content-Range")
	var err error
	// aws-chunked is how it was uploaded, which some servers keep as a label.
	if encoding := response.Header.Get("Content-Encoding"); !slices.Contains([]string{"", "identity", "aws-chunked"}, strings.ToLower(encoding)) {
		err = fmt.Errorf("the server sends it with Content-Encoding %.20q, which cannot be read in ranges; download it and use the copy", encoding)
	} else if response.StatusCode == http.StatusPartialContent && r.ContentRange == "" {
		err = errors.New("the server sent a part of it without saying which")
	}
	if err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return r, nil
}

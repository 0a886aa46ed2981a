package store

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

	"github.com/parquetfs/parquetfs/internal/sys"
)

const maxRedirects = 10

// httpSource makes the requests for one URL. It follows redirects itself, to
// decide at each hop what may be sent there, and to keep URLs out of errors.
type httpSource struct {
	transport http.RoundTripper
	url       *url.URL
	origin    string                              // the only one that gets credentials
	token     func(origin string) (string, error) // nil if none may be sent
	via       *referral                           // nil for a source, which may redirect anywhere
	hub       *hubRepo                            // nil unless origin is a Hub's
	pinned    func() *url.URL                     // what to ask for in place of url; may be nil

	// answered is the URL that last gave bytes, such as a signed one.
	answered  atomic.Pointer[url.URL]
	resolving chan struct{} // held by the one request that looks for that URL
	expired   atomic.Bool   // such a URL has failed before
	linked    atomic.Pointer[resolution]
}

// resolution is what a Hub says of a file as it redirects. Either may be "".
type resolution struct{ commit, hash string }

func (s *Store) newHTTPSource(u *url.URL) *httpSource {
	return &httpSource{transport: s.transport, url: u, origin: originOf(u), resolving: make(chan struct{}, 1)}
}

func (h *httpSource) resolved() resolution { return *cmp.Or(h.linked.Load(), &resolution{}) }

type httpScheme struct{ *Store }

func (s httpScheme) open(location string, via *referral) (Object, error) {
	u, err := parseHTTP(location)
	if err != nil {
		return nil, failure(location, err)
	}
	if p, ok := hubDownload(location); ok {
		return s.openDownload(location, u, p, via)
	}
	source := s.newHTTPSource(u)
	if source.via = via; via == nil || via.to.origin == via.from.origin {
		source.token = bearerToken
	}
	return s.openRemote(location, source.get, "")
}

func (httpScheme) list(location string) ([]Listed, error) {
	return nil, fmt.Errorf("%s: only a local folder, an s3:// prefix or an hf:// repository can be listed; give the URL of each Parquet file", Display(location))
}

func (httpScheme) target(location, _ string, _ sys.Disk) (Target, error) {
	return nil, fmt.Errorf("%s cannot be written: only a path or an s3:// URL can; download it, or use an s3:// object", Display(location))
}

func parseHTTP(location string) (*url.URL, error) {
	u, err := url.Parse(location)
	if err != nil || !isHTTP(u.Scheme) || u.Hostname() == "" {
		return nil, errors.New("it is not a valid http:// or https:// URL") // err would quote it
	}
	return u, nil
}

func originOf(u *url.URL) string { return urlParts{scheme: u.Scheme, host: u.Host}.origin() }

func (h *httpSource) get(ctx context.Context, byteRange, ifETag string) (*Response, error) {
	response, err := h.getOnce(ctx, byteRange, ifETag)
	if errors.Is(err, errStaleURL) {
		response, err = h.getOnce(ctx, byteRange, "")
	}
	if errors.Is(err, errStaleURL) {
		err = &transientError{err.Error()}
	}
	return response, err
}

var errStaleURL = errors.New("the URL that it redirects to is refused")

func (h *httpSource) getOnce(ctx context.Context, byteRange, ifETag string) (*Response, error) {
	known := h.answered.Load()
	if known == nil {
		select {
		case h.resolving <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if known = h.answered.Load(); known == nil {
			defer func() { <-h.resolving }()
			return h.resolve(ctx, byteRange)
		}
		<-h.resolving
	}
	response, err := h.follow(ctx, known, byteRange, ifETag, false)
	if err == nil || ctx.Err() != nil || known == h.url || isBusy(err) || hasStatus(err, http.StatusRequestedRangeNotSatisfiable) {
		return response, err
	}
	// Servers report an expired signature under many statuses, so any failure
	// asks for a new one.
	h.expired.Store(true)
	h.answered.CompareAndSwap(known, nil)
	if _, refused := errors.AsType[*StatusError](err); refused {
		err = fmt.Errorf("%w: %w", errStaleURL, err)
	}
	return nil, err
}

func isBusy(err error) bool {
	return hasStatus(err, http.StatusTooManyRequests, http.StatusServiceUnavailable)
}

// resolve starts from the URL that was given.
func (h *httpSource) resolve(ctx context.Context, byteRange string) (*Response, error) {
	start := h.url
	if h.pinned != nil {
		start = h.pinned()
	}
	// No If-Match: the ETag is the last hop's, and the first may have its own.
	response, err := h.follow(ctx, start, byteRange, "", h.hub != nil)
	if status, ok := errors.AsType[*StatusError](err); ok && h.expired.Load() && status.Code == http.StatusForbidden && status.Header.Get("X-Error-Code") == "" {
		// The new signature may have been about to expire as well.
		err = &transientError{err.Error()}
	}
	return response, err
}

// follow goes through redirects. With bare, a Hub's resolve URL is asked for no
// range, since the signature that it hands out may then serve that range alone.
func (h *httpSource) follow(ctx context.Context, at *url.URL, byteRange, ifETag string, bare bool) (*Response, error) {
	for range maxRedirects + 1 {
		asked, atHub := byteRange, h.hub != nil && originOf(at) == h.origin
		if bare && atHub && strings.Contains(at.Path, "/resolve/") {
			asked = ""
		}
		response, err := h.send(ctx, at, asked, ifETag)
		if err != nil {
			return nil, err
		}
		if commit := response.Header.Get("X-Repo-Commit"); atHub && commit != "" && h.resolved().hash == "" {
			h.linked.Store(&resolution{commit, bareETag(response.Header.Get("X-Linked-Etag"))})
		}
		if response.StatusCode == http.StatusOK && asked != byteRange && (response.ContentLength < 0 || response.ContentLength > tailSize) {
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
		if !isRedirect(response.StatusCode) {
			err := &StatusError{response.StatusCode, response.Header, h.advice(response, at)}
			if originOf(at) != h.origin && isBusy(err) {
				h.answered.Store(at) // its signature is good
			}
			return nil, err
		}
		if at, err = h.redirect(at, response.Header.Get("Location")); err != nil {
			return nil, err
		}
		ifETag = ""
	}
	return nil, fmt.Errorf("the server redirected more than %d times", maxRedirects)
}

func isRedirect(status int) bool { return slices.Contains([]int{301, 302, 303, 307, 308}, status) }

func (h *httpSource) send(ctx context.Context, at *url.URL, byteRange, ifETag string) (*http.Response, error) {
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
	if originOf(at) == h.origin {
		if err := h.authorize(request); err != nil {
			return nil, err
		}
	}
	response, err := h.transport.RoundTrip(request)
	if err != nil {
		return nil, NetworkError(err)
	}
	return response, nil
}

func (h *httpSource) authorize(request *http.Request) error {
	if user := h.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
		return nil
	}
	if h.token == nil {
		return nil
	}
	token, err := h.token(h.origin)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return err
}

func (h *httpSource) redirect(from *url.URL, location string) (*url.URL, error) {
	next, err := from.Parse(location)
	if err != nil || location == "" || !isHTTP(next.Scheme) {
		return nil, errors.New("the server redirected to something that is not an http:// or https:// URL")
	}
	if h.via == nil {
		return next, nil
	}
	to := parseAddress(next.String(), true)
	if err := permit(to, h.via.prefixes); err != nil {
		return nil, fmt.Errorf("after a redirect, %w", err)
	}
	return parseHTTP(to.String())
}

func (h *httpSource) advice(response *http.Response, at *url.URL) string {
	switch status := response.StatusCode; {
	case h.hub != nil && originOf(at) == h.origin:
		return h.hub.advice(response, response.Request.Header.Get("Authorization") != "")
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return ""
	case originOf(at) != h.origin:
		return "that was " + at.Host + ", after a redirect, where no token is sent"
	case h.token == nil:
		return "a token is sent only to the source's own host"
	case isHubOrigin(h.origin):
		return "set $HF_TOKEN to a token that may read it"
	case at.RawQuery != "":
		return "if the URL is signed, it may have expired"
	}
	return "set $PARQUETFS_TOKEN or $PARQUETFS_TOKEN_FILE to a bearer token that may read it"
}

func accept(response *http.Response) (*Response, error) {
	r := &Response{Body: response.Body, Length: response.ContentLength, ETag: response.Header.Get("ETag"), header: response.Header}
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

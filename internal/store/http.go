package store

import (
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
	origin    string
	useToken  bool
	via       *referral // nil for a source, which may redirect anywhere
	// answered is the URL that last gave bytes, such as a signed one.
	answered atomic.Pointer[url.URL]
	expired  atomic.Bool // such a URL has failed before
}

type httpScheme struct{ *Store }

func (s httpScheme) open(location string, via *referral) (Object, error) {
	u, err := parseHTTP(location)
	if err != nil {
		return nil, failure(location, err)
	}
	source := &httpSource{transport: s.transport, url: u, origin: originOf(u), useToken: via == nil || via.to.origin == via.from.origin, via: via}
	return s.openRemote(location, source.get, "")
}

func (httpScheme) list(location string) ([]Listed, error) {
	return nil, fmt.Errorf("%s: only a local folder or an s3:// prefix can be listed; give the URL of each Parquet file", Display(location))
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
	if known := h.answered.Load(); known != nil {
		response, err := h.follow(ctx, known, byteRange, ifETag)
		if err == nil || ctx.Err() != nil || hasStatus(err, http.StatusTooManyRequests, http.StatusServiceUnavailable) {
			return response, err
		}
		if known == h.url {
			return nil, err
		}
		// Servers report an expired signature under many statuses, so any
		// failure asks for a new one.
		h.expired.Store(true)
		h.answered.CompareAndSwap(known, nil)
		if _, refused := errors.AsType[*StatusError](err); !refused {
			return nil, err
		}
	}
	// No If-Match: the ETag is the last hop's, and the first may have its own.
	response, err := h.follow(ctx, h.url, byteRange, "")
	if h.expired.Load() && hasStatus(err, http.StatusForbidden) {
		// The new signature may have been about to expire as well.
		err = &transientError{err.Error()}
	}
	return response, err
}

func (h *httpSource) follow(ctx context.Context, at *url.URL, byteRange, ifETag string) (*Response, error) {
	for range maxRedirects + 1 {
		response, err := h.send(ctx, at, byteRange, ifETag)
		if err != nil {
			return nil, err
		}
		if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
			h.answered.Store(at)
			return accept(response)
		}
		_, _ = io.CopyN(io.Discard, response.Body, 4096) // so that the connection is used again
		_ = response.Body.Close()
		if !slices.Contains([]int{301, 302, 303, 307, 308}, response.StatusCode) {
			return nil, &StatusError{response.StatusCode, response.Header, h.advice(response.StatusCode, at)}
		}
		if at, err = h.redirect(at, response.Header.Get("Location")); err != nil {
			return nil, err
		}
		ifETag = ""
	}
	return nil, fmt.Errorf("the server redirected more than %d times", maxRedirects)
}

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
	if !h.useToken {
		return nil
	}
	token, err := bearerToken(h.origin)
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

func (h *httpSource) advice(status int, at *url.URL) string {
	switch {
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return ""
	case originOf(at) != h.origin:
		return "that was " + at.Host + ", after a redirect, where no token is sent"
	case !h.useToken:
		return "a token is sent only to the source's own host"
	case h.origin == hubOrigin:
		return "set $HF_TOKEN to a token that may read it"
	case at.RawQuery != "":
		return "if the URL is signed, it may have expired"
	}
	return "set $PARQUETFS_TOKEN or $PARQUETFS_TOKEN_FILE to a bearer token that may read it"
}

func accept(response *http.Response) (*Response, error) {
	r := &Response{Body: response.Body, Length: response.ContentLength, ETag: response.Header.Get("ETag")}
	r.ModTime, _ = http.ParseTime(response.Header.Get("Last-Modified"))
	r.ContentRange = response.Header.Get("Content-Range")
	var err error
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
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

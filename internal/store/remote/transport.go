package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"
	"time"
)

// leastRate, in bytes a second, is how fast an answer must come, so that a server
// cannot hold a read for ever by sending a byte now and then.
const leastRate = 1 << 10

// Transport makes a backend's HTTP requests. It follows no redirect, and ends a request
// that stalls.
func (c *Client) Transport() http.RoundTripper { return c.Watch(c.transport, c.config.Timeout) }

// UploadTransport is Transport for uploads, where a server may rightly be silent for a while.
func (c *Client) UploadTransport() http.RoundTripper { return c.Watch(c.transport, 8*c.config.Timeout) }

// TuneTransport sets up a transport for ranged reads: bytes as they are stored, and a
// connection for each request in flight.
func TuneTransport(t *http.Transport) *http.Transport {
	t.DisableCompression = true
	t.MaxIdleConnsPerHost, t.MaxIdleConns, t.IdleConnTimeout = maxRequests, 2*maxRequests, 15*time.Second
	// Under HTTP/2, all requests would share the window of one connection.
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	if t.TLSClientConfig != nil {
		t.TLSClientConfig.NextProtos = nil
	}
	t.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return proxyRefusal(response.StatusCode)
		}
		return nil
	}
	return t
}

// Watch makes requests with a transport, or with the HTTPClient if there is one. It ends a
// request once the server is silent for timeout, or that far behind the least rate.
func (c *Client) Watch(transport http.RoundTripper, timeout time.Duration) http.RoundTripper {
	if c.config.HTTPClient != nil {
		client := *c.config.HTTPClient
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		transport = clientTransport{&client}
	}
	return watcher{transport, timeout}
}

type clientTransport struct{ client *http.Client }

func (t clientTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the URL may hold a signature
	}
	return response, err
}

type watcher struct {
	transport http.RoundTripper
	timeout   time.Duration
}

func (w watcher) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	expire := func() { cancel(os.ErrDeadlineExceeded) }
	sending := time.AfterFunc(w.timeout, expire)
	defer sending.Stop()
	var answered atomic.Bool
	defer answered.Store(true)
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = sentBody{request.Body, func() {
			if !answered.Load() {
				sending.Reset(w.timeout)
			}
		}}
	}
	response, err := w.transport.RoundTrip(request)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		cancel(nil)
		return nil, err
	}
	response.Body = &watchedBody{ReadCloser: response.Body, ctx: ctx, cancel: cancel, timeout: w.timeout, left: w.timeout}
	return response, nil
}

// sentBody reports each time that the connection is ready for more of it.
type sentBody struct {
	io.ReadCloser
	moved func()
}

func (b sentBody) Read(p []byte) (int, error) {
	b.moved()
	return b.ReadCloser.Read(p)
}

// watchedBody has an allowance of time, which waiting uses up and bytes earn back.
type watchedBody struct {
	io.ReadCloser
	ctx           context.Context
	cancel        context.CancelCauseFunc
	timeout, left time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	start := time.Now()
	timer := time.AfterFunc(b.left, func() { b.cancel(os.ErrDeadlineExceeded) })
	// A chunked body may fill p before it returns, so p holds no more than the allowance pays for.
	n, err := b.ReadCloser.Read(p[:min(len(p), max(int(b.timeout*leastRate/time.Second), 1<<10))])
	timer.Stop()
	b.left = min(b.timeout, b.left-time.Since(start)+time.Duration(n)*time.Second/leastRate)
	if err != nil && !errors.Is(err, io.EOF) {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

package remote

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestFaultsOfTLSAndProxiesGetTheirOwnAdvice(t *testing.T) {
	secure := httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	answering := func(status int) *httptest.Server {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		return server
	}
	through := func(proxy *httptest.Server) *http.Transport {
		return &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()})}
	}
	strict, busy, gone := answering(http.StatusProxyAuthRequired), answering(http.StatusBadGateway), answering(http.StatusOK)
	gone.Close()
	misnamed := secure.Client().Transport.(*http.Transport).Clone()
	misnamed.TLSClientConfig.ServerName = "other.test"

	for _, c := range []struct {
		transport   *http.Transport
		server      *httptest.Server
		want        string
		isTransient bool
	}{
		{new(http.Transport), secure, "set $SSL_CERT_FILE", false},
		{misnamed, secure, "not other.test; check the address", false},
		{new(http.Transport), strict, "does not use TLS", false},
		{through(strict), secure, "the proxy answered 407", false},
		{through(busy), secure, "the proxy answered 502", true},
		{through(gone), secure, "cannot reach the proxy", true},
	} {
		request := &http.Request{URL: &url.URL{Scheme: "https", Host: c.server.Listener.Addr().String()}, Header: http.Header{}}
		response, err := TuneTransport(c.transport).RoundTrip(request)
		if err == nil {
			_ = response.Body.Close()
			t.Fatalf("%s: the request succeeded", c.want)
		}
		err = NetworkError(err)
		if _, isTransient := errors.AsType[*transientError](err); !strings.Contains(err.Error(), c.want) || isTransient != c.isTransient {
			t.Errorf("got %q (transient: %t), want %q", err, isTransient, c.want)
		}
	}
}

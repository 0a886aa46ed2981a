package hub

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
	"github.com/parquetfs/parquetfs/internal/store/web"
)

const (
	maxRedirects = 5
	// A request that fails after this long has used up the time for retries by itself,
	// so it is given a few more.
	longRequest = 20 * time.Second
	longRetries = 3
)

// request is a call that writes, or leads to a write.
type request struct {
	method, url string
	// bearer is the token for that URL's origin. Without one, only the Hub is sent a token.
	bearer      string
	signed      bool // the URL is its own authority, and takes no token
	contentType string
	body        func() io.Reader // from its start; nil if there is none
	size        int64
}

type answer struct {
	body   []byte
	header http.Header
}

func post(location, contentType string, body []byte) request {
	open := func() io.Reader { return bytes.NewReader(body) }
	return request{method: http.MethodPost, url: location, contentType: contentType, body: open, size: int64(len(body))}
}

func postJSON[T any](location string, value T) request {
	body, _ := json.Marshal(value) // it holds only text and numbers
	return post(location, "application/json", body)
}

// send makes a request that is safe to repeat. A refusal comes with its answer.
func (c *client) send(ctx context.Context, r request) (a answer, err error) {
	spare := longRetries
	err = c.remote.Retry(ctx, func() (startAgain bool, err error) {
		start := time.Now()
		a, err = c.sendOnce(ctx, r)
		if time.Since(start) > longRequest {
			spare--
			return spare >= 0, err
		}
		return false, err
	})
	return a, err
}

// sendFor is send, for an answer in JSON.
func sendFor[T any](ctx context.Context, c *client, r request) (value T, err error) {
	a, err := c.send(ctx, r)
	if err == nil && json.Unmarshal(a.body, &value) != nil {
		err = errNotHub
	}
	return value, err
}

// sendOnce follows redirects itself, to choose the token at each hop.
func (c *client) sendOnce(ctx context.Context, r request) (answer, error) {
	at, err := web.Parse(r.url)
	if err != nil {
		return answer{}, err
	}
	first := store.Origin(at)
	for range maxRedirects {
		response, err := c.roundTrip(ctx, r, at)
		if err != nil {
			return answer{}, err
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, maxHubAnswer))
		_ = response.Body.Close()
		a := answer{body, response.Header}
		switch status := response.StatusCode; {
		case err != nil:
			return answer{}, remote.CutShort(err)
		case status/100 == 2:
			return a, nil
		case status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect:
			return a, &remote.StatusError{Code: status, Header: response.Header, Advice: c.adviceOnWriting(response, at, body)}
		}
		at, err = at.Parse(response.Header.Get("Location"))
		if err != nil || !store.IsHTTP(at.Scheme) {
			return answer{}, errors.New("the server redirected to something that is not an http:// or https:// URL")
		}
		if store.Origin(at) != first {
			r.bearer = ""
		}
	}
	return answer{}, fmt.Errorf("the server redirected more than %d times", maxRedirects)
}

func (c *client) roundTrip(ctx context.Context, r request, at *url.URL) (*http.Response, error) {
	out := (&http.Request{Method: r.method, URL: at, Header: http.Header{"User-Agent": {"parquetfs"}}}).WithContext(ctx)
	if r.contentType != "" {
		out.Header.Set("Content-Type", r.contentType)
	}
	if r.contentType == lfsType {
		out.Header.Set("Accept", lfsType)
	}
	if r.body != nil {
		out.Body, out.ContentLength = io.NopCloser(r.body()), r.size
	}
	if err := c.authorize(out, r); err != nil {
		return nil, err
	}
	response, err := c.remote.UploadTransport().RoundTrip(out)
	if err != nil {
		return nil, remote.NetworkError(err)
	}
	response.Request = out
	return response, nil
}

func (c *client) authorize(out *http.Request, r request) (err error) {
	token := r.bearer
	if token == "" && !r.signed && c.isEndpoint(out.URL) {
		if user := out.URL.User; user != nil { // a mirror's, in $HF_ENDPOINT
			password, _ := user.Password()
			out.SetBasicAuth(user.Username(), password)
			return nil
		}
		token, err = web.BearerToken(store.Origin(out.URL))
	}
	if token != "" {
		out.Header.Set("Authorization", "Bearer "+token)
	}
	return err
}

func (c *client) isEndpoint(u *url.URL) bool {
	endpoint, err := web.Parse(c.Endpoint)
	return err == nil && store.SameServer(store.Origin(u), store.Origin(endpoint))
}

func (c *client) adviceOnWriting(response *http.Response, at *url.URL, body []byte) string {
	hadToken := response.Request.Header.Get("Authorization") != ""
	switch {
	case !c.isEndpoint(at):
		return "that was " + at.Host + ", where the Hub stores files"
	case response.StatusCode == http.StatusUnauthorized && !hadToken:
		return "writing needs a login: " + howToLogIn()
	}
	var said struct{ Error, Message string } // as the API puts it, and as LFS does
	_ = json.Unmarshal(body, &said)
	response.Header.Set("X-Error-Message", cmp.Or(response.Header.Get("X-Error-Message"), said.Error, said.Message))
	return c.advice(response, hadToken)
}

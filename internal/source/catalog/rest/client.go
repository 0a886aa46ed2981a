package rest

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
)

const (
	maxAnswer   = 256 << 20
	longestWait = 2 * time.Minute // for one whole answer
)

// client is a connection to one catalog.
type client struct {
	store    *store.Store
	name     string
	settings settings
	uri      *url.URL
	http     *http.Client
	login    *login
}

func connect(s *store.Store, name string) (c *client, err error) {
	c = &client{store: s, name: name}
	c.settings, err = loadSettings(name)
	if err != nil {
		return nil, err
	}
	c.uri, err = c.findURI()
	if err != nil {
		return nil, err
	}
	c.http, err = newHTTPClient(c.settings, s)
	if err == nil {
		c.login, err = newLogin(c)
	}
	if err != nil {
		return nil, fmt.Errorf("the catalog %s: %w", name, err)
	}
	return c, c.configure(s.Context())
}

// findURI refuses the kinds of catalog that are not REST.
func (c *client) findURI() (*url.URL, error) {
	uri := strings.TrimSpace(c.settings["uri"])
	kind := cmp.Or(strings.ToLower(c.settings["type"]), c.settings["py-catalog-impl"])
	switch {
	case kind == "" && strings.HasPrefix(uri, "thrift"):
		kind = "hive"
	case kind == "" && (strings.HasPrefix(uri, "sqlite") || strings.HasPrefix(uri, "postgresql")):
		kind = "sql"
	}
	parsed, err := url.Parse(uri)
	switch {
	case kind != "" && kind != "rest" && !strings.HasSuffix(kind, ".RestCatalog"):
		return nil, fmt.Errorf("the catalog %s is of the type %s, and parquetfs asks only REST catalogs; "+
			"give the table's metadata file as the source, which pyiceberg has in table.metadata_location", c.name, kind)
	case uri == "":
		return nil, fmt.Errorf("the catalog %s has no uri; %s", c.name, advise(c.name, "uri"))
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return nil, fmt.Errorf("the uri of the catalog %s must be a URL that starts with http:// or https://; %s", c.name, advise(c.name, "uri"))
	}
	return parsed, nil
}

func isSameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host)
}

// newHTTPClient follows no redirect, which could take a secret elsewhere.
func newHTTPClient(s settings, shared *store.Store) (*http.Client, error) {
	security := new(tls.Config)
	if path := s["ssl.cabundle"]; path != "" {
		bundle, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("ssl.cabundle: %w", err)
		}
		security.RootCAs = x509.NewCertPool()
		if !security.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("ssl.cabundle: %s has no certificate in PEM", path)
		}
	}
	if path := s["ssl.client.cert"]; path != "" {
		certificate, err := tls.LoadX509KeyPair(path, cmp.Or(s["ssl.client.key"], path))
		if err != nil {
			return nil, fmt.Errorf("ssl.client.cert: %w", err)
		}
		security.Certificates = []tls.Certificate{certificate}
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: security, DisableKeepAlives: true}
	return &http.Client{
		Transport: remote.Of(shared).Watch(remote.TuneTransport(transport), shared.Config().Timeout), Timeout: longestWait,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// configure puts the user's settings between the catalog's defaults and its overrides.
func (c *client) configure(ctx context.Context) error {
	query := url.Values{}
	if warehouse := c.settings["warehouse"]; warehouse != "" {
		query.Set("warehouse", warehouse)
	}
	var config struct{ Defaults, Overrides settings }
	err := c.get(ctx, "config", query, &config)
	if remote.HasStatus(err, http.StatusBadRequest, http.StatusNotFound) {
		if len(query) == 0 {
			return fmt.Errorf("the catalog %s gives no configuration: %w; check its uri, which must not end in /v1, and if it needs a warehouse, %s",
				c.name, err, advise(c.name, "warehouse"))
		}
		return fmt.Errorf("the catalog %s gives no configuration for the warehouse %q: %w; check that name, and the uri", c.name, query.Get("warehouse"), err)
	}
	if err != nil {
		return c.explain(err)
	}
	c.settings = merged(config.Defaults, c.settings, config.Overrides)
	if uri, err := url.Parse(config.Overrides["uri"]); err == nil && isSameOrigin(uri, c.uri) {
		c.uri = uri
	}
	return nil
}

// address returns the URL of an escaped path below /v1.
func (c *client) address(path string) string {
	base := *c.uri
	base.RawQuery, base.Fragment = "", ""
	return strings.TrimRight(base.String(), "/") + "/v1/" + path
}

// get decodes an answer. If a token has expired early, it logs in again, once.
func (c *client) get(ctx context.Context, path string, query url.Values, answer any) error {
	address := strings.TrimSuffix(c.address(path)+"?"+query.Encode(), "?")
	attempt := func() (bool, error) { return false, c.getOnce(ctx, address, answer) }
	err := remote.Of(c.store).Retry(ctx, attempt)
	if isUnauthorized(err) && c.login.forgetToken() {
		err = remote.Of(c.store).Retry(ctx, attempt)
	}
	return err
}

func isUnauthorized(err error) bool {
	const tokenExpired = 419
	return remote.HasStatus(err, http.StatusUnauthorized, tokenExpired)
}

func (c *client) getOnce(ctx context.Context, address string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return errors.New("its prefix cannot be part of a URL")
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("X-Iceberg-Access-Delegation", "vended-credentials")
	c.addHeaders(request)
	if err := c.login.authorize(request); err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return unreachable(c.uri.String(), err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch {
	case err != nil:
		return remote.CutShort(err)
	case len(body) > maxAnswer:
		return fmt.Errorf("its answer is over the limit of %d MiB", maxAnswer>>20)
	case response.StatusCode != http.StatusOK:
		return c.newRefusal(response, body)
	case json.Unmarshal(body, answer) != nil:
		return fmt.Errorf("the answer from %s is not a REST catalog's; check the uri", store.Display(c.uri.String()))
	}
	return nil
}

func (c *client) addHeaders(request *http.Request) {
	for name, value := range c.settings {
		if header, isHeader := strings.CutPrefix(name, "header."); isHeader {
			request.Header.Set(header, value)
		}
	}
}

func unreachable(address string, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot reach %s: %w", store.Display(address), remote.NetworkErrorWith(err, "the catalog's ssl.cabundle"))
}

// UnmarshalJSON takes a number or a boolean as its text, since not every catalog quotes them.
func (s *settings) UnmarshalJSON(data []byte) error {
	var values map[string]json.RawMessage
	err := json.Unmarshal(data, &values)
	*s = settings{}
	for name, raw := range values {
		text := string(raw)
		_ = json.Unmarshal(raw, &text)
		if string(raw) != "null" {
			(*s)[strings.ToLower(name)] = text
		}
	}
	return err
}
